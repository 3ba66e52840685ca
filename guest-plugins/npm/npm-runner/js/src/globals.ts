// The globals that Node has and QuickJS lacks. Most are loaded when they are first read.
import { native, unit } from "./boot.ts";
import { block } from "./host.ts";
import type { Level, Loose } from "./native.d.ts";
import { log } from "./report.ts";
import timers from "./timers.ts";

function define(name: string, value: unknown, on: object = globalThis): void {
  Object.defineProperty(on, name, { value, configurable: true, writable: true });
}

let timeOrigin: number | undefined;

/** A polyfill looks for a native version as it loads, and must find none. */
const loading = new Set<string>();

function lazy(name: string, from: string, pick = (exports: Loose): unknown => exports[name]): void {
  const set = (value: unknown): void => define(name, value);
  const get = (): unknown => {
    if (loading.has(from)) return undefined;
    loading.add(from);
    set(pick(unit(from)));
    loading.delete(from);
    return (globalThis as Loose)[name];
  };
  Object.defineProperty(globalThis, name, { configurable: true, set, get });
}

const EXPORTED_BY: Record<string, string> = {
  "node:buffer": "Buffer",
  "node:stream/web": "ReadableStream WritableStream TransformStream TextDecoderStream TextEncoderStream",
  "web/clone": "structuredClone",
  "web/encoding": "TextEncoder TextDecoder",
  "web/events": "Event EventTarget AbortController AbortSignal",
  "web/fetch": "fetch Headers Request Response Blob File FormData",
  "web/intl": "Intl",
  "web/url": "URL URLSearchParams",
  "web/websocket": "WebSocket",
};
for (const [from, names] of Object.entries(EXPORTED_BY)) {
  for (const name of names.split(" ")) lazy(name, from);
}
lazy("process", "node:process", (exports) => exports);
lazy("crypto", "node:crypto", (exports) => exports.webcrypto);
define("global", globalThis);
for (const [name, value] of Object.entries(timers)) define(name, value);

// QuickJS's own would need the clock at every start.
define("random", () => native.fraction(), Math);
define("performance", {
  now: (): number => native.monotonic(),
  get timeOrigin(): number {
    return (timeOrigin ??= Date.now() - native.monotonic());
  },
});

const printer =
  (level: Level) =>
  (...values: unknown[]): void =>
    log(level, unit("node:util").format(...values));
const [info, debug, warn] = [printer("info"), printer("debug"), printer("warn")];
const assert = (condition: unknown, ...values: unknown[]): unknown => condition || warn("Assertion failed", ...values);
define("console", { log: info, info, dir: info, table: info, debug, trace: debug, warn, error: warn, assert });

for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) {
  define(
    name,
    function (this: Date, ...args: unknown[]) {
      return unit("web/intl").formatDate(name, this, ...args);
    },
    Date.prototype,
  );
}
define(
  "toLocaleString",
  function (this: number, ...args: Loose[]) {
    return new Intl.NumberFormat(...args).format(this);
  },
  Number.prototype,
);
define(
  "localeCompare",
  function (this: string, other: string, ...args: Loose[]) {
    return new Intl.Collator(...args).compare(this, other);
  },
  String.prototype,
);

for (const name of ["dispose", "asyncDispose"]) {
  if (!(name in Symbol)) define(name, Symbol.for(`Symbol.${name}`), Symbol);
}

// There is one thread, so nothing can end such a wait early. Plugins use it to sleep.
if (!("Atomics" in globalThis)) define("Atomics", {});
define(
  "wait",
  (array: Int32Array, index: number, value: number, milliseconds: number): string => {
    if (array[index] !== value) return "not-equal";
    block("kernel/wait.sleep", Math.ceil(milliseconds));
    return "timed-out";
  },
  Atomics,
);

// The reference recognises plain objects by the way in which V8 prints a native function.
const { toString } = Function.prototype;
define(
  "toString",
  function (this: () => void) {
    return toString.call(this).replace(/\{\n {4}\[native code\]\n\}$/, "{ [native code] }");
  },
  Function.prototype,
);
