import type { Loose } from "../native.d.ts";

function clone(value: Loose, seen: Map<object, unknown>): Loose {
  if (typeof value === "function" || typeof value === "symbol")
    throw new DOMException(`a ${typeof value} could not be cloned`, "DataCloneError");
  if (typeof value !== "object" || value === null) return value;
  if (seen.has(value)) return seen.get(value);
  const keep = <T>(copy: T): T => (seen.set(value, copy), copy);
  if (value instanceof Date) return keep(new Date(value));
  if (value instanceof RegExp) return keep(new RegExp(value));
  if (value instanceof ArrayBuffer) return keep(value.slice(0));
  if (ArrayBuffer.isView(value)) return keep(new (globalThis as Loose)[(value as Loose)[Symbol.toStringTag]](value));
  if (value instanceof Error)
    return keep(Object.assign(new Error(value.message), { name: value.name, stack: value.stack }));
  const copy: Loose = keep(
    value instanceof Map
      ? new Map()
      : value instanceof Set
        ? new Set()
        : Array.isArray(value)
          ? new Array(value.length)
          : {},
  );
  if (value instanceof Map) value.forEach((item, key) => copy.set(clone(key, seen), clone(item, seen)));
  else if (value instanceof Set) value.forEach((item) => copy.add(clone(item, seen)));
  else {
    // A key such as `__proto__` must stay a key.
    for (const key of Object.keys(value))
      Object.defineProperty(copy, key, {
        value: clone(value[key], seen),
        writable: true,
        enumerable: true,
        configurable: true,
      });
  }
  return copy;
}

export function structuredClone<T>(value: T): T {
  return clone(value, new Map());
}
