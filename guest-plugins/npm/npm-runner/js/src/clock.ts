// Keeps the embedded packages from reading the clock as a plugin starts, which would keep its row from being dormant.
import { Logger } from "@deepseek-ai/cordis";
import { Time } from "@deepseek-ai/cosmokit";
import type { Loose } from "./native.d.ts";

/** cosmokit notes the offset from UTC as it loads, when the clock still shows 1970. This notes it at its first use. */
export function deferTimeZoneOffset(): void {
  const { setTimezoneOffset } = Time;
  let isNoted = false;
  for (const name of ["getTimezoneOffset", "setTimezoneOffset", "getDateNumber", "fromDateNumber"]) {
    const original = (Time as Loose)[name];
    (Time as Loose)[name] = (...args: unknown[]): unknown => {
      if (!isNoted) setTimezoneOffset(new Date().getTimezoneOffset());
      isNoted = true;
      return original(...args);
    };
  }
}

/** Cordis gives each log message a time. While `canSkip` holds, a message goes straight to `print` instead. */
export function skipLogTimes(
  canSkip: () => boolean,
  print: (message: { type: string; args: unknown[] }) => void,
): void {
  const prototype: Loose = Logger.prototype;
  const { _method } = prototype;
  prototype._method = function (type: string, level: number): unknown {
    const log = _method.call(this, type, level);
    return (...args: unknown[]): void =>
      canSkip() && !(args[0] instanceof Error) ? print({ type, args }) : log(...args);
  };
}
