// Tells the user what a plugin was refused, what it lacks and what it threw.
import { isFirstRun, native, unit } from "./boot.ts";
import type { Level, Loose } from "./native.d.ts";

/** A row that warns of more than 16 KB in ten seconds is ended, so further warnings are shown only with `-v`. */
const WARNING_BYTES = 8 << 10;
const WINDOW_MS = 10_000;
const MAX_REMEMBERED = 500;
const told = new Set<string>();
let recent: { time: number; bytes: number }[] = [];

export function log(level: Level, message: string): void {
  if (level === "warn" || level === "error") {
    recent = recent.filter(({ time }) => Date.now() - time <= WINDOW_MS);
    const bytes = Math.min(native.encode(message).length, 4096) + 128;
    if (recent.reduce((sum, line) => sum + line.bytes, bytes) > WARNING_BYTES) level = "info";
    else recent.push({ time: Date.now(), bytes });
  }
  native.log(level, message);
}

export function once(level: Level, message: string): void {
  if (told.has(message)) return;
  if (told.size < MAX_REMEMBERED) told.add(message);
  log(level, message);
}

/** Names an optional part that can't run here. The user can do nothing about it, so only the first run warns. */
export function leftOut(message: string): void {
  once(isFirstRun ? "warn" : "info", message);
}

export function coded(code: string, message: string, more?: object): Error & { code: string } {
  return Object.assign(new Error(message), { code }, more);
}

/** The plugin may swallow the error, so the user is told as well. */
export function unsupported(what: string): Error {
  once("warn", `it uses ${what}, which dsh does not support`);
  return coded("ERR_NOT_SUPPORTED", `${what} is not supported by dsh`);
}

export function grantLine(grant: string, name: string): string {
  return `add \`${grant}: [${name}]\` to the row's \`grants\``;
}

export function messageOf(thrown: Loose): string {
  return typeof thrown?.message === "string" ? thrown.message : unit("node:util").format(thrown);
}

/** The message, with the innermost place in the plugin's own files. The whole stack is logged for `-vv`. */
export function describe(thrown: Loose): string {
  if (thrown?.stack) log("debug", `${messageOf(thrown)}\n${thrown.stack}`);
  const place = /[( ](\/[^\n()]+:\d+):\d+\)?$/m.exec(String(thrown?.stack ?? ""))?.[1];
  return messageOf(thrown) + (place ? ` (at ${place})` : "");
}

export function uncaught(thrown: unknown): void {
  log("error", `uncaught error: ${describe(thrown)}`);
}

const unhandled = new Map<Promise<unknown>, unknown>();

/** A promise counts as unhandled if it still is when the queued jobs have run. */
export function rejected(promise: Promise<unknown>, reason: unknown, isHandled: boolean): void {
  if (isHandled) return void unhandled.delete(promise);
  if (unhandled.size === 0) {
    setTimeout(() => {
      unhandled.forEach(uncaught);
      unhandled.clear();
    });
  }
  unhandled.set(promise, reason);
}
