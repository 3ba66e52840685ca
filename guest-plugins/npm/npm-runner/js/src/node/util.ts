import { unit } from "../boot.ts";
import type { Loose } from "../native.d.ts";

const CUSTOM = Symbol.for("nodejs.util.promisify.custom");
const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);
const TAGGED =
  "ArrayBuffer AsyncFunction DataView Date GeneratorFunction Map Promise RegExp Set Uint8Array WeakMap WeakSet";

/** Plain text needs no formatter, which is slow to load. */
function format(...values: unknown[]): string {
  const isPlain =
    values.every((value) => typeof value === "string") && (values.length < 2 || !String(values[0]).includes("%"));
  return isPlain ? values.join(" ") : unit("inspect").format(...values);
}

function promisify(original: Loose): unknown {
  return (
    original[CUSTOM] ??
    function (this: unknown, ...args: unknown[]) {
      if (original === setTimeout) return unit("node:timers/promises").setTimeout(...args);
      return new Promise((resolve, reject) =>
        original.call(this, ...args, (error: unknown, value: unknown) => (error ? reject(error) : resolve(value))),
      );
    }
  );
}

function isDeepStrictEqual(one: Loose, other: Loose): boolean {
  if (Object.is(one, other)) return true;
  if (typeof one !== "object" || typeof other !== "object" || !one || !other) return false;
  if (Object.getPrototypeOf(one) !== Object.getPrototypeOf(other)) return false;
  if (one instanceof Date || one instanceof RegExp || one instanceof Error)
    return String(one) === String(other) && Object.is(+one, +other);
  if (one instanceof Map || one instanceof Set) {
    return (
      one.size === other.size && [...one].every((item) => [...other].some((theirs) => isDeepStrictEqual(item, theirs)))
    );
  }
  const keys = Object.keys(one);
  return (
    keys.length === Object.keys(other).length &&
    keys.every((key) => Object.hasOwn(other, key) && isDeepStrictEqual(one[key], other[key]))
  );
}

const util = {
  callbackify:
    (original: Loose) =>
    (...args: Loose[]) => {
      const done = args.pop();
      original(...args).then((value: unknown) => done(null, value), done);
    },
  debuglog: () => (): void => {},
  deprecate: <T>(same: T): T => same,
  format,
  inherits(child: Loose, parent: Loose): void {
    child.super_ = parent;
    Object.setPrototypeOf(child.prototype, parent.prototype);
  },
  inspect: Object.assign((...args: unknown[]): string => unit("inspect").inspect(...args), {
    custom: Symbol.for("nodejs.util.inspect.custom"),
  }),
  isDeepStrictEqual,
  promisify: Object.assign(promisify, { custom: CUSTOM }),
  stripVTControlCharacters: (text: string): string => unit("inspect").stripVTControlCharacters(text),
  types: {
    ...Object.fromEntries(TAGGED.split(" ").map((tag) => [`is${tag}`, (value: unknown) => tagOf(value) === tag])),
    isNativeError: (value: unknown): boolean => tagOf(value) === "Error",
    isTypedArray: (value: unknown): boolean => ArrayBuffer.isView(value) && !(value instanceof DataView),
  },
};
export default Object.defineProperties(util, {
  TextDecoder: { get: () => TextDecoder },
  TextEncoder: { get: () => TextEncoder },
});
