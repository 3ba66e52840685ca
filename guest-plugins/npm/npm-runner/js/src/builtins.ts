// Node's own modules. One that is missing can be imported, and fails when it is used.
import { unit } from "./boot.ts";
import type { Loose } from "./native.d.ts";
import { unsupported } from "./report.ts";
import { missingModules, modules } from "./support.ts";

/** The modules that are a property of another. */
const PARTS: Record<string, [string, string]> = {
  "assert/strict": ["assert", "strict"],
  "fs/promises": ["fs", "promises"],
  "path/posix": ["path", "posix"],
  "stream/promises": ["stream", "promises"],
  "timers/promises": ["timers", "promises"],
  "util/types": ["util", "types"],
};

export function isBuiltin(specifier: string): boolean {
  if (specifier === "sqlite") return false;
  return specifier.startsWith("node:") || modules.includes(specifier) || missingModules.includes(specifier);
}

/** Stands for a function, a class or an object that is missing. It can be extended and passed around. */
export function stub(name: string): Loose {
  const fail = (): never => {
    throw unsupported(name);
  };
  return new Proxy(function () {}, {
    apply: fail,
    construct: fail,
    get: (target, key) =>
      typeof key === "symbol" || key in target || key === "then" || key === "__esModule"
        ? Reflect.get(target, key)
        : stub(`${name}.${key}`),
  });
}

export function builtin(name: string): Loose {
  if (!modules.includes(name)) return stub(`node:${name}`);
  return name in PARTS ? builtin(PARTS[name][0])[PARTS[name][1]] : unit(`node/${name.replace("/", "-")}`).default;
}
