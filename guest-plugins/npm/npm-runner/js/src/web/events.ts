import type { Loose } from "../native.d.ts";
import { uncaught } from "../report.ts";

export class Event {
  target: unknown = null;

  constructor(readonly type: string) {}
}

export class EventTarget {
  /** For each type, each listener with whether it is for one event only. */
  readonly #listeners = new Map<string, Map<Loose, boolean>>();

  addEventListener(type: string, listener: unknown, options?: Loose): void {
    if (options?.signal?.aborted) return;
    this.#listeners.set(type, (this.#listeners.get(type) ?? new Map()).set(listener, Boolean(options?.once)));
    options?.signal?.addEventListener("abort", () => this.removeEventListener(type, listener));
  }

  removeEventListener(type: string, listener: unknown): void {
    this.#listeners.get(type)?.delete(listener);
  }

  dispatchEvent(event: Event): boolean {
    event.target = this;
    const listeners = this.#listeners.get(event.type) ?? new Map();
    for (const [listener, isOnce] of [[(this as Loose)[`on${event.type}`], false], ...listeners]) {
      if (isOnce) listeners.delete(listener);
      try {
        if (typeof listener === "function") listener.call(this, event);
        else listener?.handleEvent(event);
      } catch (error) {
        uncaught(error);
      }
    }
    return true;
  }
}

export class AbortSignal extends EventTarget {
  aborted = false;
  reason: unknown;

  get [Symbol.toStringTag](): string {
    return "AbortSignal";
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  static abort(reason?: unknown): AbortSignal {
    const controller = new AbortController();
    controller.abort(reason);
    return controller.signal;
  }

  static timeout(milliseconds: number): AbortSignal {
    const controller = new AbortController();
    setTimeout(
      () => controller.abort(new DOMException("The operation was aborted due to timeout", "TimeoutError")),
      milliseconds,
    );
    return controller.signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const controller = new AbortController();
    for (const signal of signals) {
      if (signal.aborted) controller.abort(signal.reason);
      signal.addEventListener("abort", () => controller.abort(signal.reason), { signal: controller.signal });
    }
    return controller.signal;
  }
}

export class AbortController {
  readonly signal = new AbortSignal();

  abort(reason: unknown = new DOMException("This operation was aborted", "AbortError")): void {
    if (this.signal.aborted) return;
    Object.assign(this.signal, { aborted: true, reason });
    this.signal.dispatchEvent(new Event("abort"));
  }
}
