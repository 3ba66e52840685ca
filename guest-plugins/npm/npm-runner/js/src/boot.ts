// The first unit, which loads the others. It can import nothing.
import type { Launch, Loose, Native } from "./native.d.ts";
import type { Context } from "./wit.d.ts";

export let native: Native;
export let launch: Launch;
/** The context of the row's own work. */
export let own: Context;
/** Whether this version of the plugin has not run before. */
export let isFirstRun: boolean;

const loaded = new Map<string, { exports: Loose }>();

let knownCwd: string | undefined;

/** The working folder of dsh. A plugin that asks for it as it starts is dormant only while that stays the same. */
export function cwd(): string {
  return (knownCwd ??= native.cwd());
}

export function unit(name: string): Loose {
  if (name.startsWith("node:")) return unit("builtins").builtin(name.slice("node:".length));
  let module = loaded.get(name);
  if (!module) {
    const body = native.unit(name);
    if (!body) throw new Error(`the runner has no unit ${name}`);
    loaded.set(name, (module = { exports: {} }));
    body(module, module.exports, unit);
  }
  return module.exports;
}

/** Returns the functions that the Rust half calls. */
export function boot(self: object, given: Native, cx: Context, config: string, isCacheEmpty: boolean): object {
  [native, own, launch, isFirstRun] = [given, cx, JSON.parse(config), isCacheEmpty];
  loaded.set("boot", { exports: self });
  unit("globals");
  return unit("hooks");
}
