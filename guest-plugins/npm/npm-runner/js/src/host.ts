// Calls to and from dsh, and the context that each runs under.
//
// The reference passes no context, so the current one follows the flow of control: each entry from Rust sets the frame
// of the call that it continues, and the jobs that it causes run before the next entry.
import { launch, native, own } from "./boot.ts";
import type { Done, Loose } from "./native.d.ts";
import { coded, grantLine, messageOf, once } from "./report.ts";
import type { Context, Handle, Imports } from "./wit.d.ts";

type Arguments<K extends keyof Imports> = Parameters<Imports[K]>;
type Result<K extends keyof Imports> = ReturnType<Imports[K]>;

/** One call from dsh into the plugin. */
export class Frame {
  isOver = false;
  /** Work that the plugin did not await, and that must be done before the call returns. */
  readonly pending: Promise<unknown>[] = [];
  #signal?: AbortSignal;
  #watch?: Handle<"call">;

  constructor(readonly cx: Context) {}

  /** Aborted when the caller cancels. */
  get signal(): AbortSignal {
    if (this.#signal) return this.#signal;
    const controller = new AbortController();
    if (!this.isOver) {
      this.#watch = native.start("kernel/wait.cancelled", [this.cx], () => {
        current = this as Frame;
        controller.abort();
      });
    }
    frames.set(controller.signal, this);
    return (this.#signal = controller.signal);
  }

  end(): void {
    this.isOver = true;
    if (this.#watch) native.abandon(this.#watch);
    native.drop(this.cx);
  }
}

export let current: Frame | undefined;
const frames = new WeakMap<AbortSignal, Frame>();

export function enter(frame: Frame | undefined): void {
  current = frame;
}

/** The context of the call that is being served. The call's own `signal` identifies it even across a shared queue. */
export function context(signal?: AbortSignal): Context {
  const frame = (signal && frames.get(signal)) ?? current;
  return frame && !frame.isOver ? frame.cx : own;
}

/** The context for files, programs and requests: that of a confined caller, or else the row's own. */
export function ambient(): Context {
  const cx = context();
  return native.confinement(cx) ? cx : own;
}

/** A context that `signal` cancels too. It must be released. */
export function cancellable(parent: Context, signal?: AbortSignal | null): { cx: Context; release(): void } {
  const [canceller, cx] = native.canceller(parent);
  const cancel = (): void => native.cancel(canceller);
  if (signal?.aborted) cancel();
  signal?.addEventListener("abort", cancel);
  const release = (): void => {
    signal?.removeEventListener("abort", cancel);
    [canceller, cx].forEach(native.drop);
  };
  return { cx, release };
}

export async function withSignal<T>(signal: AbortSignal | undefined, work: (cx: Context) => Promise<T>): Promise<T> {
  const { cx, release } = cancellable(context(signal), signal);
  try {
    return await work(cx);
  } finally {
    release();
  }
}

export function promised<T>(begin: (done: Done) => void): Promise<T> {
  const frame = current;
  return new Promise((resolve, reject) =>
    begin((error, value) => {
      current = frame;
      if (error) reject(coded(error.code, error.message));
      else resolve(value);
    }),
  );
}

export function call<K extends keyof Imports>(name: K, ...args: Arguments<K>): Promise<Result<K>> {
  return promised((done) => native.start(name, args, done));
}

/** Waits for the answer, for the parts of the reference's API that are synchronous. No other code runs meanwhile. */
export function block<K extends keyof Imports>(name: K, ...args: Arguments<K>): Result<K> {
  return native.block(name, args);
}

/** Why the row can't call one of dsh's services, with the remedy. */
export function whyUnavailable(service: string): string {
  return launch.grants.call?.includes(service)
    ? `no row of the profile provides \`${service}\``
    : `if you trust it with this, ${grantLine("call", service)}`;
}

export function need(service: string, what: string): void {
  if (native.available(service)) return;
  const message = `it can't use ${what}: ${whyUnavailable(service)}`;
  once("warn", message);
  throw coded("EACCES", message);
}

/** Serves a call from dsh. */
export async function invoke(target: Loose, method: string, cx: Context, args: unknown[], done: Done): Promise<void> {
  const frame = (current = new Frame(cx));
  try {
    const value = await target[method](frame, ...args);
    while (frame.pending.length > 0) await frame.pending.shift();
    done(undefined, value);
  } catch (error) {
    const code = (error as Loose)?.code;
    done({ code: typeof code === "string" ? code : "PLUGIN_ERROR", message: messageOf(error) });
  } finally {
    frame.end();
  }
}
