import { EventEmitter } from "node:events";
import { cwd, launch, native } from "../boot.ts";
import type { Level, Loose } from "../native.d.ts";
import { coded, grantLine, leftOut, log, once, uncaught, unsupported } from "../report.ts";
import { secretNames, standInFor } from "../secrets.ts";

/** The version of Node whose API this follows. */
const VERSION = "22.19.0";
const { home, dshHome, platform, arch } = launch.machine;

const given = [
  ["HOME", home],
  ["DSH_HOME", dshHome],
  ...(launch.grants.env ?? []).map((name) => [name, native.env(name)]),
  ...secretNames.map((name) => [name, standInFor(name)]),
];
export const variables: Readonly<Record<string, string>> = Object.fromEntries(
  given.filter(([, value]) => value !== undefined),
);

// Libraries look for many variables that are rarely set, so a miss is no warning.
const env = new Proxy(
  { ...variables },
  {
    get(target, name) {
      if (typeof name === "string" && !(name in target) && !launch.grants.env?.includes(name)) {
        once("info", `it looked for the variable ${name}; to show it, ${grantLine("env", name)}`);
      }
      return Reflect.get(target, name);
    },
  },
);

function output(level: Level): object {
  const write = (text: unknown, ...rest: Loose[]): boolean => {
    log(level, String(text).trimEnd());
    rest.find((item) => typeof item === "function")?.();
    return true;
  };
  return Object.assign(new EventEmitter(), { isTTY: false, write });
}

const nanoseconds = (): bigint => BigInt(Math.round(performance.now() * 1e6));

function hrtime([seconds, rest] = [0, 0]): number[] {
  const elapsed = nanoseconds() - BigInt(seconds) * 1_000_000_000n - BigInt(rest);
  return [Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)];
}

const process = Object.assign(new EventEmitter(), {
  [Symbol.toStringTag]: "process",
  arch,
  argv: ["node", "dsh"],
  execArgv: [],
  execPath: "node",
  env,
  platform,
  stdout: output("info"),
  stderr: output("warn"),
  version: `v${VERSION}`,
  versions: { node: VERSION },
  cwd,
  emitWarning: (warning: unknown): void => once("warn", String(warning)),
  hrtime: Object.assign(hrtime, { bigint: nanoseconds }),
  kill(target: number, signal?: unknown): true {
    if (signal !== 0) throw unsupported("process.kill");
    if (target === native.pid()) return true;
    // To the plugin, the process is there but out of reach, so it won't take a lock for a stale one.
    leftOut("it asks whether another process is alive, which dsh does not tell");
    throw coded("EPERM", "kill EPERM");
  },
  nextTick: (work: (...args: unknown[]) => void, ...args: unknown[]): void =>
    void Promise.resolve()
      .then(() => work(...args))
      .catch(uncaught),
  uptime: (): number => performance.now() / 1000,
});
// A plugin that reads the id can't be dormant. It is not enumerable, since an import reads every property that is.
Object.defineProperty(process, "pid", { get: () => native.pid(), configurable: true });
for (const name of ["chdir", "exit", "memoryUsage"]) {
  (process as Loose)[name] = (): never => {
    throw unsupported(`process.${name}`);
  };
}
process.on("newListener", (name) => leftOut(`it listens to the process's \`${String(name)}\`, which dsh never sends`));

export default process;
