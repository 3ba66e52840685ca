import timers from "../timers.ts";

function wait<T>(delay?: number, value?: T, { signal }: { signal?: AbortSignal } = {}): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      timers.clearTimeout(timer);
      reject(
        Object.assign(new Error("The operation was aborted", { cause: signal!.reason }), {
          name: "AbortError",
          code: "ABORT_ERR",
        }),
      );
    };
    const timer = timers.setTimeout(() => (signal?.removeEventListener("abort", abort), resolve(value)), delay);
    if (signal?.aborted) abort();
    else signal?.addEventListener("abort", abort);
  });
}

export default {
  ...timers,
  promises: { setTimeout: wait, setImmediate: <T>(value?: T) => wait(0, value), scheduler: { wait, yield: wait } },
};
