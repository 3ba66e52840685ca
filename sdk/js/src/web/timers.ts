import { pause, spawn } from "../background.ts";

type Handler = (...given: unknown[]) => unknown;

const running = new Set<number>();
let lastId = 0;

function start(handler: Handler, milliseconds: number, given: unknown[], repeats: boolean): number {
  const id = ++lastId;
  running.add(id);
  spawn(async () => {
    while (await pause(milliseconds, () => running.has(id))) {
      if (!repeats) running.delete(id);
      spawn(() => handler(...given));
    }
  });
  return id;
}

export const setTimeout = (handler: Handler, milliseconds = 0, ...given: unknown[]): number =>
  start(handler, milliseconds, given, false);

export const setInterval = (handler: Handler, milliseconds = 0, ...given: unknown[]): number =>
  start(handler, milliseconds, given, true);

export const clearTimeout = (id = 0): void => void running.delete(id);

export const clearInterval = clearTimeout;
