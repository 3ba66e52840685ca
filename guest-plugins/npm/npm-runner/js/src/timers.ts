// Timers. However many there are, the runner has one wait open, for the earliest.
import { native } from "./boot.ts";
import { current, enter } from "./host.ts";
import { uncaught } from "./report.ts";
import type { Handle } from "./wit.d.ts";

type Work = (...args: unknown[]) => void;

const MAX_DELAY_MS = 2 ** 31 - 1;
/** In the order in which they are due. */
const queue: Timeout[] = [];
let alarm: { due: number; call: Handle<"call"> } | undefined;
let lastId = 0;

class Timeout {
  readonly id = ++lastId;
  readonly frame = current;
  due = 0;
  #isCleared = false;

  constructor(
    readonly work: () => void,
    readonly delay: number,
    readonly repeats: boolean,
  ) {
    this.refresh();
  }

  refresh(): this {
    if (this.#isCleared) return this;
    this.#leaveQueue();
    this.due = performance.now() + this.delay;
    queue.splice(queue.findLastIndex((other) => other.due <= this.due) + 1, 0, this);
    arm();
    return this;
  }

  close(): this {
    this.#isCleared = true;
    this.#leaveQueue();
    return this;
  }

  #leaveQueue(): void {
    const index = queue.indexOf(this);
    if (index >= 0) queue.splice(index, 1);
  }

  // No timer keeps dsh running, so these change nothing.
  ref = (): this => this;
  unref = (): this => this;
  hasRef = (): boolean => false;

  [Symbol.toPrimitive](): number {
    return this.id;
  }
}

function arm(): void {
  const due = queue[0]?.due;
  if (due === undefined || (alarm && alarm.due <= due)) return;
  if (alarm) native.abandon(alarm.call);
  const wait = Math.max(0, Math.ceil(due - performance.now()));
  alarm = { due, call: native.start("kernel/wait.sleep", [wait], () => fire(due)) };
}

/** Runs one timer, so that its jobs run before the next. */
function fire(due: number): void {
  alarm = undefined;
  const timer = queue[0]?.due <= due ? queue.shift() : undefined;
  if (timer?.repeats) timer.refresh();
  arm();
  enter(timer?.frame);
  try {
    timer?.work();
  } catch (error) {
    uncaught(error);
  }
}

function start(work: Work, delay: unknown, args: unknown[], repeats: boolean): Timeout {
  if (typeof work !== "function") throw new TypeError("a timer needs a function");
  const milliseconds = Number(delay);
  return new Timeout(
    () => work(...args),
    milliseconds >= 0 && milliseconds <= MAX_DELAY_MS ? milliseconds : 0,
    repeats,
  );
}

function clear(timer?: Timeout | number): void {
  (timer instanceof Timeout ? timer : queue.find(({ id }) => id === timer))?.close();
}

export default {
  setTimeout: (work: Work, delay?: number, ...args: unknown[]): Timeout => start(work, delay, args, false),
  setInterval: (work: Work, delay?: number, ...args: unknown[]): Timeout => start(work, delay, args, true),
  setImmediate: (work: Work, ...args: unknown[]): Timeout => start(work, 0, args, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
};
