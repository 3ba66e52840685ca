import { useEffect, useState } from "react";
import { useStore } from "../store";
import { type Args, call, connection, type Method, type Result } from "./client";

const RETRY_MS = 1000;

export const sleep = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export interface Fetched<T> {
  value?: T;
  error?: string;
}

/** Calls a method whenever its arguments, `version` or the connection change, and again after `pollMs`. */
export function useCall<M extends Method>(
  method: M,
  args: Args<M> | undefined,
  { pollMs = 0, version = "" as unknown } = {},
): Fetched<Result<M>> {
  const [fetched, setFetched] = useState<Fetched<Result<M>> & { key?: string }>({});
  const { epoch } = useStore(connection);
  const key = JSON.stringify(args) as string | undefined;
  useEffect(() => {
    if (!key || !epoch) return;
    const stop = new AbortController();
    const show = (next: Fetched<Result<M>>) => stop.signal.aborted || setFetched({ ...next, key });
    void (async () => {
      do {
        await call(method, JSON.parse(key) as Args<M>, stop.signal).then(
          (value) => show({ value }),
          (error: Error) => show({ error: error.message }),
        );
        await sleep(pollMs);
      } while (pollMs && !stop.signal.aborted);
    })();
    return () => stop.abort();
  }, [method, key, epoch, pollMs, version]);
  return key && fetched.key === key ? fetched : {};
}

type Watchable = "ui.sessions/watch" | "ui.prompts/watch" | "ui.output/watch";

/** Follows a `watch` method from one revision to the next, while it has `args`. */
export function useWatch<M extends Watchable>(
  method: M,
  args: Omit<Args<M>, "seen"> | undefined,
): Result<M> | undefined {
  const [watched, setWatched] = useState<{ key?: string; value?: Result<M> }>({});
  const { epoch } = useStore(connection);
  const key = JSON.stringify(args) as string | undefined;
  useEffect(() => {
    if (!key || !epoch) return;
    const stop = new AbortController();
    void (async () => {
      for (let seen = 0; !stop.signal.aborted;) {
        const given = { ...(JSON.parse(key) as object), seen };
        const next = await call<Watchable>(method, given, stop.signal).catch(() => undefined);
        seen = next?.revision ?? 0;
        if (next) setWatched({ key, value: next as Result<M> });
        else await sleep(RETRY_MS);
      }
    })();
    return () => stop.abort();
  }, [method, key, epoch]);
  return key && watched.key === key ? watched.value : undefined;
}
