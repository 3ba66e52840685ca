// Mounts the plugin in a Cordis context of its own, whose services are made when the plugin first asks for them.
import { Context, type Fiber } from "@deepseek-ai/cordis";
import { launch, native, unit } from "./boot.ts";
import { deferTimeZoneOffset, skipLogTimes } from "./clock.ts";
import { whyUnavailable } from "./host.ts";
import { resolve } from "./loader.ts";
import type { Loose } from "./native.d.ts";
import { beginUnload } from "./registration.ts";
import { coded, describe, grantLine, leftOut, log, once, unsupported } from "./report.ts";
import { forgetSources, packageOf, resolveModule } from "./resolve.ts";
import { events, missingEvents, missingServices, services } from "./support.ts";
import { chooseVersion } from "./version.ts";

const OPEN_SERVICES: Record<string, string> = {
  commands: "commands/registry",
  systemPrompt: "system-prompt/registry",
  tools: "tools/registry",
};
/** How long a start waits for another plugin's service. */
const PATIENCE_MS = 10_000;

export const root: Loose = new Context();
const facades = new Set<string>();
let main: Fiber | undefined;
/** What went wrong while the plugin started, if it is still starting. */
let faults: string[] | undefined = [];
/** The errors that Cordis logged meanwhile. One of them may be the cause of the failure. */
const logged: Error[] = [];

/** No plugin can provide such a service, to dsh or to another plugin. */
function isOfReference(key: string): boolean {
  return key in services || missingServices.includes(key);
}

function whyMissing(key: string): string {
  const needed = services[key]?.call ?? OPEN_SERVICES[key];
  if (needed) return whyUnavailable(needed);
  if (missingServices.includes(key)) return "dsh does not have it";
  if (!launch.offered.includes(key)) return `no row has \`${key}\` in its \`provide\` grant`;
  return launch.grants.call?.includes(key) ? "the row that may provide it has not done so" : grantLine("call", key);
}

/** Makes the facade of one of the reference's services, if there is one and the row may use it. */
function ensure(key: string): void {
  const service = services[key];
  if (missingServices.includes(key)) leftOut(`it goes without the service \`${key}\`: ${whyMissing(key)}`);
  if (!service || facades.has(key)) return;
  const needed = service.call ?? OPEN_SERVICES[key];
  if (needed && !native.available(needed)) return leftOut(`it goes without the service \`${key}\`: ${whyMissing(key)}`);
  facades.add(key);
  const Facade = unit(key === "timer" ? "@deepseek-ai/cordis-plugin-timer" : `services/${key}`).default;
  for (const method of service.lacks ?? []) {
    Facade.prototype[method] = (): never => {
      throw unsupported(`ctx.${key}.${method}`);
    };
  }
  new Facade(root, key);
}

/** A listener without its grant fails the plugin, since a guard would otherwise be off. */
function onListener(this: Loose, name: unknown, listener: Loose, options: Loose): unknown {
  if (typeof name !== "string") return undefined;
  if (events[name]) return unit("events").subscribe(this, name, listener, options);
  if (missingEvents.test(name)) leftOut(`it listens to \`${name}\`, which dsh never sends`);
  return undefined;
}

function onDispatch(_mode: string, name: string): void {
  if (events[name] && !name.startsWith("fs/")) leftOut(`it sends \`${name}\`, which only its own listeners hear`);
}

function onService(key: string, value: unknown): void {
  if (!isOfReference(key)) {
    if (launch.grants.provide?.includes(key)) unit("sharing").offer(key, value);
  } else if (value && !facades.has(key)) {
    const message = `it provides \`${key}\`, but a JavaScript plugin can't replace one of dsh's own services`;
    if (faults) faults.push(message);
    else once("error", message);
  }
}

function prepareRoot(): void {
  const print = ({ type, args }: Loose): void => {
    // The error that fails a start is reported as the row's failure.
    const level = faults && args[0] instanceof Error && type === "error" ? "info" : type;
    if (level !== type) logged.push(args[0]);
    log(
      level,
      unit("node:util").format(...args.map((item: unknown) => (item instanceof Error ? describe(item) : item))),
    );
  };
  root.logger.exporter({ levels: { default: 3 }, export: print });
  const ownExporters = root.logger.exporters.size;
  skipLogTimes(() => faults !== undefined && root.logger.exporters.size === ownExporters, print);
  root.on("internal/plugin", (fiber: Fiber) => fiber.uid !== null && Object.keys(fiber.inject).forEach(ensure));
  root.on(
    "internal/get",
    (_ctx: unknown, key: string, _error: unknown, next: () => unknown) => {
      if (key in services) ensure(key);
      return next();
    },
    { global: true },
  );
  const reflect = Object.getPrototypeOf(root.reflect);
  const { get } = reflect;
  reflect.get = function (this: unknown, key: string, strict?: boolean): unknown {
    ensure(key);
    return get.call(this, key, strict);
  };
  root.on("internal/service", onService, { global: true });
  root.on("internal/dispatch", onDispatch, { global: true });
  root.on("internal/listener", onListener, { global: true });
}

async function settled(): Promise<void> {
  const fibers = (): Fiber[] => [...root.registry.values()].flatMap((runtime: Loose) => [...runtime.fibers]);
  for (let busy; (busy = fibers().find((fiber) => fiber.inertia));) await busy.inertia;
}

async function mount(entry: string): Promise<void> {
  deferTimeZoneOffset();
  chooseVersion(packageOf(entry)?.manifest);
  const exports = await import(entry);
  const plugin = exports.default?.__esModule
    ? (exports.default.default ?? exports.default)
    : (exports.default ?? exports);
  if (!root.registry.resolve(plugin)) throw new Error(`${entry} exports neither \`apply\` nor a plugin as its default`);
  prepareRoot();
  const shared = launch.offered.filter((key) => launch.grants.call?.includes(key) && !isOfReference(key));
  const arrivals = new Map<string, Promise<void>>(shared.map((key) => [key, unit("sharing").connect(root, key)]));
  const fiber: Fiber = (main = Object.getPrototypeOf(root.plugin(plugin, launch.config)));
  const missing = (): string[] => Object.keys(fiber.inject).filter((key) => !root.reflect._getImpl(key));
  if (missing().length > 0 && missing().every((key) => arrivals.has(key))) {
    const patience = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS));
    await Promise.race([Promise.all(missing().map((key) => arrivals.get(key))), patience]);
  }
  await settled();
  await fiber.await();
  faults!.push(...missing().map((key) => `it needs the service \`${key}\`: ${whyMissing(key)}`));
}

export async function start(): Promise<void> {
  let failure: unknown;
  try {
    const { path, specifier } = launch;
    const entry = specifier ? resolveModule(specifier, `${path}/package.json`, false) : path;
    if (launch.check) native.compile(resolve("", entry));
    else await mount(entry);
  } catch (error) {
    failure = error;
    faults!.push(describe(error));
  }
  forgetSources();
  const found = faults!;
  faults = undefined;
  for (const error of logged.splice(0)) if (error !== failure) log("error", describe(error));
  if (found.length > 0) throw coded("PLUGIN_ERROR", found.join("; "));
}

export async function stop(): Promise<void> {
  beginUnload();
  await main?.dispose();
}
