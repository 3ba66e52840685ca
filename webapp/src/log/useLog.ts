import { useEffect, useState } from "react";
import { call, type CallError, connection } from "../api/client";
import { sleep } from "../api/hooks";
import { useStore } from "../store";
import type { LogEvent } from "./events";
import { INITIAL_STATE, stateChange, type SessionState } from "./sessionState";
import { type Item, Transcript } from "./transcript";

const RETRY_MS = 1000;

export interface Log {
  items: Item[];
  /** The events of the log, without the streamed chunks. */
  events: LogEvent[];
  sessionState: SessionState;
  notices: string[];
}

export const EMPTY: Log = {
  items: [],
  events: [],
  sessionState: INITIAL_STATE,
  notices: [],
};

class LogReader {
  private transcript = new Transcript();
  private events: LogEvent[] = [];
  private sessionState = INITIAL_STATE;

  append(lines: string, notices: string[]): Log {
    for (const line of lines.split("\n").filter(Boolean)) {
      const event = JSON.parse(line) as LogEvent;
      if (!/chunks?$/.test(event.type)) this.events.push(event);
      try {
        this.transcript.add(event);
        const changed = stateChange(this.sessionState, event);
        if (changed) this.sessionState = { ...this.sessionState, ...changed };
      } catch {
        // A plugin wrote an event in a shape of its own. The event list still shows it.
      }
    }
    return {
      items: this.transcript.snapshot(),
      events: [...this.events],
      sessionState: this.sessionState,
      notices,
    };
  }
}

/** Follows a session's log. Each connection reads from the start, since a crash may have cut the log short. */
export function useLog(session: string | undefined): { log?: Log; error?: string } {
  const [state, setState] = useState<{ session?: string; log?: Log; error?: string }>({});
  const { epoch } = useStore(connection);
  useEffect(() => {
    if (!session || !epoch) return;
    const stop = new AbortController();
    void (async () => {
      for (let reader = new LogReader(), start: number | undefined; !stop.signal.aborted;) {
        try {
          const page = await call("ui.sessions/follow", { session, start }, stop.signal);
          if (!stop.signal.aborted) setState({ session, log: reader.append(page.lines, page.notices) });
          start = page.next;
        } catch (thrown) {
          const error = thrown as CallError;
          if (!stop.signal.aborted && error.code !== "DISCONNECTED") setState({ session, error: error.message });
          [reader, start] = [new LogReader(), undefined];
          await sleep(RETRY_MS);
        }
      }
    })();
    return () => stop.abort();
  }, [session, epoch]);
  return state.session === session ? state : {};
}
