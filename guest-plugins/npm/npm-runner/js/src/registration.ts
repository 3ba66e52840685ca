// Ties a registration in dsh to the Cordis fiber that made it.
import { scopeOf } from "./agents.ts";
import { native } from "./boot.ts";
import type { Frame } from "./host.ts";
import type { Loose } from "./native.d.ts";
import type { Callback, Callbacks, Context } from "./wit.d.ts";

export type Disposer = () => void;

let isUnloading = false;

/** dsh ends a row's registrations itself as it unloads, and a row that leaves them to it need not wake for that. */
export function beginUnload(): void {
  isUnloading = true;
}

export function disposerOf(registration: Parameters<typeof native.end>[0]): Disposer {
  return () => void (isUnloading || native.end(registration));
}

/** Makes a callback, has `add` register it, and ends it with the fiber of `ctx`. */
export function register<K extends keyof Callbacks>(
  ctx: Loose,
  name: K,
  target: Callbacks[K],
  add: (cx: Context, callback: Callback) => void,
): Disposer {
  return ctx.effect(() => {
    const cx = scopeOf(ctx);
    const callback = native.callback(cx, name, target);
    try {
      add(cx, callback);
    } catch (error) {
      native.end(callback);
      throw error;
    }
    return disposerOf(callback);
  }, name);
}

/** Adds `signal` as a getter, since most plugins never read it and watching for a cancellation has a cost. */
export function withLazySignal<T extends object>(frame: Frame, object: T): T & { signal: AbortSignal } {
  return Object.defineProperty(object, "signal", { enumerable: true, get: () => frame.signal }) as Loose;
}
