import { Store, useStore } from "../store";
import type { Args, Method, Result } from "./client";
import { type Fetched, useCall } from "./hooks";

const POLL_MS = 1000;

const changes = new Store(0);

/** Follows what dsh can't announce, since files and other programs change it too. */
export function usePolled<M extends Method>(method: M, args: Args<M> | undefined): Fetched<Result<M>> {
  return useCall(method, args, { pollMs: POLL_MS, version: useStore(changes) });
}

/** Has all that is polled fetched again as soon as `change` is made. */
export const refreshAfter = <T>(change: Promise<T>): Promise<T> => change.finally(() => changes.set(changes.get() + 1));
