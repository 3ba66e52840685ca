import { useEffect, useState } from "react";
import { call, type CallError, connection } from "../api/client";
import { pause } from "../api/hooks";
import { useStore } from "../store";
import type { LogEvent } from "./events";
import { BLANK, change, type Standing } from "./standing";
import { type Call, type Item, Transcript } from "./transcript";

const RETRY_MS = 1000;

export interface Log {
  items: Item[];
  /** Without chunks. */
  events: LogEvent[];
  standing: Standing;
  notices: string[];
  pendingCall(id: string): Call | undefined;
}

export const EMPTY: Log = { items: [], events: [], standing: BLANK, notices: [], pendingCall: () => undefined };

class Fold {
  private transcript = new Transcript();
  private events: LogEvent[] = [];
  private standing = BLANK;

  take(lines: string, notices: string[]): Log {
    for (const line of lines.split("\n").filter(Boolean)) {
      const event = JSON.parse(line) as LogEvent;
      if (!/chunks?$/.test(event.type)) this.events.push(event);
      try {
        this.transcript.add(event);
        const changed = change(this.standing, event);
        if (changed) this.standing = { ...this.standing, ...changed };
      } catch {
        // A plugin wrote an event in a shape of its own. The ledger still shows it.
      }
    }
    const pendingCall = (id: string) => this.transcript.pendingCall(id);
    return {
      items: this.transcript.snapshot(),
      events: [...this.events],
      standing: this.standing,
      notices,
      pendingCall,
    };
  }
}

/** Follows a session's log. Each connection starts from the top, since a crash may have cut the log short. */
export function useLog(session: string | undefined): { log?: Log; error?: string } {
  const [state, setState] = useState<{ session?: string; log?: Log; error?: string }>({});
  const { epoch } = useStore(connection);
  useEffect(() => {
    if (!session || !epoch) return;
    const stop = new AbortController();
    void (async () => {
      for (let fold = new Fold(), start: number | undefined; !stop.signal.aborted;) {
        try {
          const page = await call("ui.sessions/follow", { session, start }, stop.signal);
          if (!stop.signal.aborted) setState({ session, log: fold.take(page.lines, page.notices) });
          start = page.next;
        } catch (thrown) {
          const error = thrown as CallError;
          if (!stop.signal.aborted && error.code !== "DISCONNECTED") setState({ session, error: error.message });
          [fold, start] = [new Fold(), undefined];
          await pause(RETRY_MS);
        }
      }
    })();
    return () => stop.abort();
  }, [session, epoch]);
  return state.session === session ? state : {};
}
