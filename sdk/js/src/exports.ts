// The exports that the engine calls. Each passes the call on to the plugin's own function.

import { hasStarted, setOwnContext } from "./background.ts";
import { type Handlers, type Interface, PluginError, type Raw, interfaces, targets } from "./bindings.ts";
import { Context } from "./context.ts";
import { config, providers, starters } from "./declarations.ts";
import { withDefaults } from "./schema.ts";
import { type Shape, camelCase, lift, lower, shapes } from "./values.ts";

const global = globalThis as Raw;

// At build time there is no log yet.
const logger =
  (level: string) =>
  (...values: unknown[]) => {
    const shown = values.map((value) =>
      typeof value === "object" && !(value instanceof Error) ? JSON.stringify(value) : String(value),
    );
    if (hasStarted()) interfaces["kernel/basics"].module.log(level, shown.join(" ").toWellFormed());
  };
global.console = {
  log: logger("info"),
  info: logger("info"),
  debug: logger("debug"),
  warn: logger("warn"),
  error: logger("error"),
};

// The engine's generator is seeded at build time, so it would give the same numbers in every run.
const atBuildTime = Math.random;
Math.random = () =>
  hasStarted() ? Number(BigInt(interfaces["kernel/basics"].module.random()[0]) >> 11n) / 2 ** 53 : atBuildTime();

export function bind(table: Record<string, Interface>, types: Shape[], modules: Record<number, Raw>): void {
  for (const [name, entry] of Object.entries(table)) interfaces[name] = { ...entry, module: modules[entry.number] };
  shapes.push(...types);
}

/** The plugin's own frames. The build leaves the source of each line of the bundle in `__dshLines`. */
function stackOf(error: Error): string {
  const frames = [...(error.stack ?? "").matchAll(/at (.*?) ?\(?[^\s(]*:(\d+):\d+/g)];
  const places = frames.map(([, name, line]) => [name || "<anonymous>", global.__dshLines[Number(line) - 1]]);
  return places.map(([name, place]) => (place ? `\n  at ${name} (${place})` : "")).join("");
}

async function withErrorResult(work: () => Promise<unknown>): Promise<unknown> {
  try {
    return await work();
  } catch (thrown) {
    const described = thrown instanceof Error ? `${thrown}${stackOf(thrown)}` : String(thrown);
    const { code, message } = thrown instanceof PluginError ? thrown : { code: "EXCEPTION", message: described };
    throw Object.assign(new Error(message), { payload: { code, message: message.toWellFormed() } });
  }
}

const entryPoints: Handlers = {
  apply: (cx: Raw, given: string) =>
    withErrorResult(async () => {
      setOwnContext(cx.copy());
      Object.assign(config.values, withDefaults(config.schema, JSON.parse(given)));
      for (const starter of starters) await starter(new Context(cx));
    }),
  release: async (token: number) => void targets.delete(token),
  unload: async () => {},
};

/** Interfaces that share a last name are told apart by the token. */
async function serve(candidates: Interface[], name: string, given: Raw[]): Promise<unknown> {
  const isService = !("token" in given[0]);
  const target = isService ? providers.find(([owner]) => candidates.includes(owner)) : targets.get(given[0].token());
  if (!target)
    throw new PluginError("UNAVAILABLE", `the plugin has nothing that answers ${name} of ${candidates[0].name}`);
  const [owner, handlers] = target;
  const { functions } = owner;
  if (!handlers[camelCase(name)])
    throw new PluginError("UNIMPLEMENTED", `the plugin does not implement \`${name}\` of ${owner.name}`);
  const skipped = isService ? 1 : 2;
  const own = functions[name].parameters.slice(skipped).map((type, at) => lift(given[skipped + at], type));
  const answer = await handlers[camelCase(name)](...own, new Context(given[skipped - 1]), given[0]);
  return lower(answer, functions[name].result, `the result of ${camelCase(name)}`);
}

export function exported(lastName: string): Handlers {
  const handlers: Handlers = {};
  const all = Object.values(interfaces).filter((entry) => entry.exported && entry.name.split(/[/@]/)[1] === lastName);
  for (const owner of all) {
    for (const name of Object.keys(owner.functions)) {
      const candidates = all.filter((other) => name in other.functions);
      if (candidates.filter((other) => other.role === "service").length > 1) {
        throw new Error(`one JavaScript plugin can't provide two services named ${lastName} that both have ${name}`);
      }
      const forward = (...given: Raw[]): unknown => withErrorResult(() => serve(candidates, name, given));
      handlers[camelCase(name)] = owner.name.startsWith("dsh:kernel/") ? entryPoints[name] : forward;
    }
  }
  return handlers;
}
