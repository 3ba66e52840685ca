// A service that one row's plugin provides and another's uses. Its methods and properties cross as JSON.
import { native, own } from "./boot.ts";
import { block, call, context } from "./host.ts";
import type { Loose } from "./native.d.ts";
import { uncaught } from "./report.ts";
import type { Callback } from "./wit.d.ts";

type Members = Record<string, "value" | "function" | "async">;

/** The call that lists the members. No member has this name. */
const DESCRIBE = "";
const offers = new Map<string, Callback>();
const imported = new Set<string>();

function encode(key: string, value: unknown): string {
  return JSON.stringify(value, (_, item) => {
    const isPlain =
      typeof item !== "object" ||
      item === null ||
      Array.isArray(item) ||
      [Object.prototype, null].includes(Object.getPrototypeOf(item));
    if (isPlain && typeof item !== "function") return item;
    throw new TypeError(
      `only JSON can pass between two plugins, and a use of \`${key}\` passed a function or an instance`,
    );
  });
}

function membersOf(service: Loose): Members {
  const members: Members = Object.create(null);
  for (let holder = service; holder && holder !== Object.prototype; holder = Object.getPrototypeOf(holder)) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(holder))) {
      if (name === "constructor" || name === "ctx") continue;
      members[name] ??=
        typeof value !== "function" ? "value" : value[Symbol.toStringTag] === "AsyncFunction" ? "async" : "function";
    }
  }
  return members;
}

/** Offers a service to other rows, or without `service` takes it back. */
export function offer(key: string, service: Loose): void {
  if (imported.has(key)) return;
  if (offers.has(key)) native.end(offers.get(key)!);
  offers.delete(key);
  if (!service) return;
  const callback = native.callback(own, "code/bindings", {
    async call(_frame, name, args) {
      const members = membersOf(service);
      if (name === DESCRIBE) return JSON.stringify(members);
      // Nothing else is in reach, such as the provider's `ctx` and with it the provider's grants.
      if (!members[name]) throw new TypeError(`\`${key}\` has no member ${name}`);
      const result =
        members[name] === "value" ? service[name] : service[name](...JSON.parse(args).map((arg: Loose) => arg.value));
      return encode(key, { isPromise: result instanceof Promise, value: await result });
    },
  });
  offers.set(key, callback);
  block("host/named-services.offer", key, callback);
}

function proxyFor(key: string, provider: Callback): object {
  const pack = (args: unknown[]): string =>
    encode(
      key,
      args.map((value) => ({ value })),
    );
  const now = (name: string, args: unknown[]): unknown => {
    const { isPromise, value } = JSON.parse(block("code/bindings.call", provider, context(), name, pack(args)));
    return isPromise ? Promise.resolve(value) : value;
  };
  const later = async (name: string, args: unknown[]): Promise<unknown> =>
    JSON.parse(await call("code/bindings.call", provider, context(), name, pack(args))).value;
  const members: Members = JSON.parse(block("code/bindings.call", provider, own, DESCRIBE, "[]"));
  const proxy = {};
  for (const [name, kind] of Object.entries(members)) {
    const method = (...args: unknown[]): unknown => (kind === "async" ? later : now)(name, args);
    Object.defineProperty(
      proxy,
      name,
      kind === "value" ? { get: () => now(name, []) } : { value: method, writable: true },
    );
  }
  return proxy;
}

/** Keeps another row's service in the context for as long as that row offers it. Returns when it first does. */
export function connect(root: Loose, key: string): Promise<void> {
  const follow = async (arrived: () => void): Promise<never> => {
    for (;;) {
      const provider = await call("host/named-services.find", own, key);
      let withdraw: (() => Promise<void>) | undefined;
      if (!offers.has(key)) {
        imported.add(key);
        withdraw = root.provide(key, proxyFor(key, provider));
      }
      arrived();
      await call("kernel/wait.gone", provider);
      await withdraw?.();
      imported.delete(key);
    }
  };
  return new Promise((resolve) => void follow(resolve).catch(uncaught));
}
