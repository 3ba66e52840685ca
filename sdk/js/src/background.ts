// Work that no call waits for. It runs under the plugin's own context, and ends when the plugin does.

import { type Raw, interfaces } from "./bindings.ts";

/** A wait can't be cancelled, so a long one is made in parts. A timer that was cleared is then soon gone. */
const MAX_SLEEP_MS = 1000;

let own: Raw;

export function setOwnContext(raw: Raw): void {
  own = raw;
}

export const hasStarted = (): boolean => own !== undefined;

export function ownContext(): Raw {
  if (!own) throw new Error("the top level of a plugin runs at build time; do this in a function, such as in onStart");
  return own;
}

/** Runs `work` without waiting for it. An error is logged, since there is nobody to throw it to. */
export function spawn(work: () => unknown): void {
  ownContext();
  void (async () => work())().catch((error) => console.warn("background work failed:", error));
}

/** Waits, unless `isWanted` turns false. Returns whether the time has passed. */
export async function pause(milliseconds: number, isWanted: () => boolean): Promise<boolean> {
  let left = Math.max(1, Math.round(milliseconds) || 0);
  for (; left > 0 && isWanted(); left -= MAX_SLEEP_MS) {
    await interfaces["kernel/wait"].module.sleep(BigInt(Math.min(left, MAX_SLEEP_MS)));
  }
  return isWanted();
}
