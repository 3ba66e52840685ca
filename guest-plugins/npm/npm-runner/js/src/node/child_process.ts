// Programs that the row's `process` grant names. They run in the sandbox of the call that is being served.
import { EventEmitter } from "node:events";
import { PassThrough, Writable } from "node:stream";
import { promisify } from "node:util";
import { native, own } from "../boot.ts";
import { toPath } from "../disk.ts";
import { ambient, block, call } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { coded, once, uncaught, unsupported } from "../report.ts";
import type { Context, ExitStatus, Handle } from "../wit.d.ts";
import { variables } from "./process.ts";

const MAX_BUFFER = 1 << 20;
type Status = [code: number | null, signal: string | null];

const toStatus = (exit: ExitStatus): Status => (exit.tag === "code" ? [exit.val, null] : [null, exit.val]);
const decoded = (bytes: Buffer, encoding?: string): Buffer | string =>
  encoding && encoding !== "buffer" ? bytes.toString(encoding as BufferEncoding) : bytes;

/** Node lets a caller leave out the arguments, the options or both. */
function split(rest: Loose[]): [args: string[], options: Loose, done?: Loose] {
  return [
    rest.find(Array.isArray) ?? [],
    rest.find((item) => item && typeof item === "object" && !Array.isArray(item)) ?? {},
    rest.find((item) => typeof item === "function"),
  ];
}

function launch(
  file: string,
  args: string[],
  { cwd = ".", env = {}, shell }: Loose,
  pipeStdin: boolean,
): Handle<"child"> {
  const words = [file, ...args].map(String);
  const argv = shell ? [shell === true ? "sh" : shell, "-c", words.join(" ")] : words;
  // The host starts from the user's environment, so only what the plugin changed is passed.
  const added = Object.entries(env).filter(([name, value]) => value !== undefined && value !== variables[name]);
  try {
    return block("host/process.spawn", ambient(), {
      argv,
      cwd: toPath(cwd),
      env: added.map(([name, value]): [string, string] => [name, String(value)]),
      pipeStdin,
    });
  } catch (error: Loose) {
    if (error.code !== "SPAWN_FAILED") once("warn", error.message);
    const code = error.code === "SPAWN_FAILED" ? "ENOENT" : "EACCES";
    throw coded(code, `spawn ${file} ${code}: ${error.message}`, {
      syscall: `spawn ${file}`,
      path: file,
      spawnargs: args,
    });
  }
}

class ChildProcess extends EventEmitter {
  readonly stdout = new PassThrough();
  readonly stderr = new PassThrough();
  readonly stdin: Writable;
  exitCode: number | null = null;
  signalCode: string | null = null;
  killed = false;
  #child?: Handle<"child">;

  constructor(file: string, args: string[], options: Loose) {
    super();
    const send = (bytes: Uint8Array, done: (error?: Error) => void): void =>
      void (this.#child
        ? call("host/process.child.write", this.#child, own, bytes).then(
            () => done(),
            () => done(bytes.length ? coded("EPIPE", "write EPIPE") : undefined),
          )
        : done());
    this.stdin = new Writable({
      write: (bytes, _, done) => (bytes.length ? send(bytes, done) : done()),
      final: (done) => send(new Uint8Array(), done),
    });
    const stdio = [0, 1, 2].map((fd) => (Array.isArray(options.stdio) ? options.stdio[fd] : options.stdio) ?? "pipe");
    [this.stdout, this.stderr].forEach((stream, index) => stdio[index + 1] !== "pipe" && stream.resume());
    try {
      this.#child = launch(file, args, options, stdio[0] === "pipe");
      this.#follow(this.#child, options).catch(uncaught);
    } catch (error) {
      setImmediate(() => (this.emit("error", error), this.#close([-2, null])));
    }
  }

  async #follow(child: Handle<"child">, { signal, timeout, killSignal }: Loose): Promise<void> {
    const abort = (): void => {
      this.kill(killSignal);
      this.emit("error", coded("ABORT_ERR", "The operation was aborted", { name: "AbortError", cause: signal.reason }));
    };
    const timer = timeout > 0 ? setTimeout(() => this.kill(killSignal), timeout) : undefined;
    await Promise.resolve();
    this.emit("spawn");
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    let status: Status | undefined;
    while (!status) {
      for (const { tag, val } of await call("host/process.child.next", child, own)) {
        if (tag === "exit") status = toStatus(val);
        else this[tag].write(Buffer.from(val));
      }
    }
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
    this.#child = undefined;
    native.drop(child);
    [this.exitCode, this.signalCode] = status;
    this.emit("exit", ...status);
    this.#close(status);
  }

  #close(status: Status): void {
    const ended = [this.stdout, this.stderr].map(
      (stream) =>
        new Promise((resolve) => {
          if (stream.destroyed) return resolve(undefined);
          stream.once("close", resolve).end();
          if (stream.readableFlowing === null && stream.listenerCount("readable") === 0) stream.resume();
        }),
    );
    Promise.all(ended)
      .then(() => this.emit("close", ...status))
      .catch(uncaught);
  }

  kill(signal: string | number = "SIGTERM"): boolean {
    if (!this.#child || signal === 0) return Boolean(this.#child);
    native.kill(this.#child, typeof signal === "number" ? (signal === 9 ? "SIGKILL" : "SIGTERM") : signal);
    return (this.killed = true);
  }

  ref(): void {}
  unref(): void {}
}

function execFile(file: string, ...rest: Loose[]): ChildProcess {
  const [args, options, done] = split(rest);
  const { encoding = "utf8", maxBuffer = MAX_BUFFER } = options;
  const child = new ChildProcess(file, args, { ...options, stdio: "pipe" });
  let failure: Error | undefined;
  const outputs = [child.stdout, child.stderr].map((stream) => {
    const parts: Buffer[] = [];
    let size = 0;
    stream.on("data", (bytes) => {
      if ((size += bytes.length) <= maxBuffer) return void parts.push(bytes);
      failure ??= coded("ERR_CHILD_PROCESS_STDIO_MAXBUFFER", "maxBuffer length exceeded");
      child.kill();
    });
    return parts;
  });
  child.on("error", (error) => (failure ??= error));
  child.on("close", (code, signal) => {
    const [[stdout, stderr], cmd] = [
      outputs.map((parts) => decoded(Buffer.concat(parts), encoding)),
      [file, ...args].join(" "),
    ];
    if (code !== 0)
      failure ??= Object.assign(new Error(`Command failed: ${cmd}\n${stderr}`), {
        code,
        signal,
        killed: child.killed,
        cmd,
      });
    done?.(failure ?? null, stdout, stderr);
  });
  return child;
}

function exec(command: string, ...rest: Loose[]): ChildProcess {
  const [, options, done] = split(rest);
  return execFile(command, { ...options, shell: options.shell ?? true }, done);
}

for (const run of [exec, execFile]) {
  (run as Loose)[promisify.custom] = (first: string, ...rest: unknown[]): Promise<unknown> => {
    const { promise, resolve, reject } = Promise.withResolvers();
    const done = (error: Error | null, stdout: unknown, stderr: unknown): void =>
      error ? reject(Object.assign(error, { stdout, stderr })) : resolve({ stdout, stderr });
    return Object.assign(promise, { child: run(first, ...rest, done) });
  };
}

function waitFor(
  child: Handle<"child">,
  cx: Context,
  { input, maxBuffer = MAX_BUFFER }: Loose,
  parts: Record<string, Uint8Array[]>,
): Status {
  try {
    for (const bytes of input?.length ? [Buffer.from(input), new Uint8Array()] : [])
      block("host/process.child.write", child, cx, bytes);
  } catch (error: Loose) {
    if (error.code !== "STDIN_CLOSED") throw error;
  }
  for (let size = 0; size <= maxBuffer;) {
    for (const { tag, val } of block("host/process.child.next", child, cx)) {
      if (tag === "exit") return toStatus(val);
      parts[tag].push(val);
      size += val.length;
    }
  }
  throw coded("ENOBUFS", "maxBuffer length exceeded");
}

function spawnSync(file: string, ...rest: Loose[]): Loose {
  const [args, options] = split(rest);
  const parts = { stdout: [], stderr: [] };
  let [status, signal]: Status = [null, null];
  let [child, error]: [Handle<"child">?, Error?] = [];
  try {
    child = launch(file, args, options, Boolean(options.input?.length));
    native.deadline(options.timeout);
    [status, signal] = waitFor(child, ambient(), options, parts);
  } catch (thrown: Loose) {
    [error, signal] = [thrown, child ? "SIGKILL" : null];
  } finally {
    native.deadline(undefined);
    // Dropping it kills a program that is still running.
    if (child) native.drop(child);
  }
  const [stdout, stderr] = [parts.stdout, parts.stderr].map((bytes) => decoded(Buffer.concat(bytes), options.encoding));
  return { status, signal, stdout, stderr, output: [null, stdout, stderr], ...(error && { error }) };
}

function execFileSync(file: string, ...rest: Loose[]): unknown {
  const { error, ...result } = spawnSync(file, ...rest);
  if (result.status === 0) return result.stdout;
  throw Object.assign(
    error ?? new Error(`Command failed: ${[file, ...split(rest)[0]].join(" ")}\n${result.stderr}`),
    result,
  );
}

export default {
  ChildProcess,
  exec,
  execFile,
  execFileSync,
  execSync: (command: string, options: Loose = {}): unknown =>
    execFileSync(command, { ...options, shell: options.shell ?? true }),
  fork: (): never => {
    throw unsupported("child_process.fork");
  },
  spawn: (file: string, ...rest: Loose[]): ChildProcess => new ChildProcess(file, split(rest)[0], split(rest)[1]),
  spawnSync,
};
