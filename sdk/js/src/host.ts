// The key-value store, watched files and WebSockets. Each needs its interface under `uses` in plugin.yml.

import { ownContext, spawn } from "./background.ts";
import { PluginError, type Raw, call, checked, find, kernel } from "./bindings.ts";

const values = (name: string, ...given: unknown[]): Promise<Raw> =>
  call(null, find("host/key-value", "imported", "uses"), name, ...given);

/** JSON values that outlast a run. */
export const store = {
  get: async <T = unknown>(key: string): Promise<T | undefined> => {
    const json = await values("get", key);
    return json === null ? undefined : JSON.parse(json);
  },
  set: (key: string, value: unknown): Promise<void> => values("set", key, JSON.stringify(value ?? null)),
  remove: (key: string): Promise<void> => values("remove", key),
  keys: (prefix = ""): Promise<string[]> => values("keys", prefix),
};

/** Calls `listener` after each change to a file or a folder within the `fs` grant. Gives a function that stops it. */
export async function watch(path: string, listener: () => unknown): Promise<() => void> {
  const [files, canceller] = [find("host/watch", "imported", "uses"), new (kernel().Canceller)(ownContext())];
  const cx = canceller.context();
  let seen = await call(cx, files, "changed", path, null);
  spawn(async () => {
    try {
      for (;;) {
        seen = await call(cx, files, "changed", path, seen);
        spawn(listener);
      }
    } catch (error) {
      if (!(error instanceof PluginError && error.code === "ABORTED")) throw error;
    }
  });
  return () => canceller.cancel();
}

export interface Socket {
  send(message: string | Uint8Array): Promise<void>;
  /** Gives null once the connection is closed. */
  receive(): Promise<string | Uint8Array | null>;
  close(): void;
}

/** A WebSocket to a granted origin. The host adds the secret that the grant names. */
export async function connect(url: string, headers: Record<string, string> = {}): Promise<Socket> {
  const { Connection } = find("host/websocket", "imported", "uses").module;
  const canceller = new (kernel().Canceller)(ownContext());
  const cx = canceller.context();
  const connection = await checked(() => Connection.open(cx, url, Object.entries(headers)));
  let waiting = 0;
  // A handle can't be dropped while a call has borrowed it.
  const release = () => cx.isCancelled() && waiting === 0 && connection[Symbol.dispose]();

  async function use(work: () => unknown): Promise<Raw> {
    if (cx.isCancelled()) throw new PluginError("ABORTED", "the WebSocket is closed");
    waiting++;
    return checked(work).finally(() => (waiting--, release()));
  }

  return {
    send: (val) => use(() => connection.send(cx, { tag: typeof val === "string" ? "text" : "binary", val })),
    receive: () =>
      use(() => connection.receive(cx)).then(
        (message) => message?.val ?? null,
        (error) => (cx.isCancelled() ? null : Promise.reject(error)),
      ),
    close: () => void (cx.isCancelled() || (canceller.cancel(), release())),
  };
}
