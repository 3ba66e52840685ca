// The common uses of Intl, with every time zone but few languages. As the standard says, a locale that is not known
// falls back to the default, and `resolvedOptions` tells which was used.
import { launch, native } from "../boot.ts";
import { stub } from "../builtins.ts";
import type { Loose } from "../native.d.ts";

type Part = { type: string; value: string };

/** The order of a numeric date, its separator, what comes before the time, and whether numbers are padded. */
const LOCALES: Record<string, [order: string, separator: string, join: string, isPadded: boolean]> = {
  "en-US": ["month day year", "/", ", ", false],
  "en-GB": ["day month year", "/", ", ", true],
  "en-CA": ["year month day", "-", ", ", true],
  "sv-SE": ["year month day", "-", " ", true],
  "zh-CN": ["year month day", "/", " ", false],
};
const MONTHS = "January February March April May June July August September October November December".split(" ");
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
const DATE = { year: "numeric", month: "numeric", day: "numeric" };
const TIME = { hour: "numeric", minute: "2-digit", second: "2-digit" };
const DATE_STYLES: Loose = {
  full: { ...DATE, month: "long", weekday: "long" },
  long: { ...DATE, month: "long" },
  medium: { ...DATE, month: "short" },
  short: { ...DATE, year: "2-digit" },
};

const pad = (number: number): string => String(number).padStart(2, "0");
const named = (name: string, style: string): string =>
  style === "long" ? name : name.slice(0, style === "short" ? 3 : 1);
const hasAny = (options: Loose, names: string): boolean => names.split(" ").some((name) => options[name]);

function localeOf(wanted?: string | string[]): string {
  const matches = [wanted ?? []]
    .flat()
    .map((tag) => Object.keys(LOCALES).find((known) => known === tag || known.startsWith(`${tag}-`)));
  return matches.find(Boolean) ?? "en-US";
}

function joined(parts: (Part | undefined)[], separator: string): Part[] {
  return parts
    .filter((part) => part !== undefined)
    .flatMap((part, index) => (index > 0 ? [{ type: "literal", value: separator }, part] : [part]));
}

function sequence(groups: Part[][], separator: string): Part[] {
  return groups
    .filter((group) => group.length > 0)
    .flatMap((group, index) => (index > 0 ? [{ type: "literal", value: separator }, ...group] : group));
}

function zoneName(style: string, seconds: number, abbreviation: string): string {
  const [sign, minutes] = [seconds < 0 ? "-" : "+", Math.abs(Math.trunc(seconds / 60))];
  if (style === "short" && /^(UTC|[ECMP][SD]T)$/.test(abbreviation)) return abbreviation;
  if (seconds === 0) return "GMT";
  if (style.startsWith("long")) return `GMT${sign}${pad(Math.trunc(minutes / 60))}:${pad(minutes % 60)}`;
  return `GMT${sign}${Math.trunc(minutes / 60)}${minutes % 60 ? `:${pad(minutes % 60)}` : ""}`;
}

class DateTimeFormat {
  readonly #options: Loose;

  constructor(locales?: string | string[], { dateStyle, timeStyle, ...given }: Loose = {}) {
    const options = {
      ...DATE_STYLES[dateStyle],
      ...(timeStyle && { ...TIME, second: timeStyle !== "short" && "2-digit" }),
      ...given,
    };
    const zone = native.zone(given.timeZone ?? launch.machine.timeZone, 0);
    if (!zone && given.timeZone) throw new RangeError(`Invalid time zone specified: ${given.timeZone}`);
    const fields = hasAny(options, "weekday year month day hour minute second") ? {} : DATE;
    this.#options = {
      ...options,
      ...fields,
      locale: localeOf(locales),
      timeZone: zone?.[0] ?? "UTC",
      calendar: "gregory",
      numberingSystem: "latn",
    };
  }

  resolvedOptions(): object {
    return { ...this.#options };
  }

  formatToParts(when: Date | number = Date.now()): Part[] {
    const options = this.#options;
    if (Number.isNaN(+when)) throw new RangeError("Invalid time value");
    const [, offset, abbreviation] = native.zone(options.timeZone, +when)!;
    const [local, [order, separator, join, isPadded]] = [new Date(+when + offset * 1000), LOCALES[options.locale]];
    const part = (type: string, value: string): Part | undefined => (options[type] ? { type, value } : undefined);
    const number = (type: string, value: number, pads = isPadded): Part | undefined =>
      part(type, options[type] === "2-digit" ? pad(value % 100) : pads ? pad(value) : String(value));
    const isWorded = /long|short|narrow/.test(options.month);
    const date: Loose = {
      year: number("year", local.getUTCFullYear()),
      month: isWorded
        ? part("month", named(MONTHS[local.getUTCMonth()], options.month))
        : number("month", local.getUTCMonth() + 1),
      day: number("day", local.getUTCDate(), isPadded && !isWorded),
    };
    const days = isWorded
      ? sequence([joined([date.month, date.day], " "), joined([date.year], "")], date.day ? ", " : " ")
      : joined(
          order.split(" ").map((field) => date[field]),
          separator,
        );
    const weekday = joined([part("weekday", named(WEEKDAYS[local.getUTCDay()], options.weekday))], "");
    const is12 =
      options.hour12 ?? (options.hourCycle ? /h1/.test(options.hourCycle) : /en-(US|CA)/.test(options.locale));
    const hours = local.getUTCHours();
    const clock = [
      number("hour", is12 ? hours % 12 || 12 : hours, !is12),
      number("minute", local.getUTCMinutes(), Boolean(options.hour)),
      number("second", local.getUTCSeconds(), Boolean(options.minute)),
    ];
    const period = options.hour && is12 ? { type: "dayPeriod", value: hours < 12 ? "AM" : "PM" } : undefined;
    const zone = part("timeZoneName", zoneName(options.timeZoneName ?? "", offset, abbreviation));
    return sequence(
      [sequence([weekday, days], ", "), sequence([joined(clock, ":"), joined([period, zone], " ")], " ")],
      join,
    );
  }

  readonly format = (when?: Date | number): string =>
    this.formatToParts(when)
      .map((part) => part.value)
      .join("");
}

class NumberFormat {
  constructor(
    _locales?: unknown,
    readonly options: Loose = {},
  ) {}

  resolvedOptions(): object {
    return { ...this.options, locale: "en-US" };
  }

  readonly format = (given: number | bigint): string => {
    const {
      style,
      currency,
      notation,
      useGrouping = true,
      minimumFractionDigits,
      maximumFractionDigits,
    } = this.options;
    let value = Number(given) * (style === "percent" ? 100 : 1);
    if (!Number.isFinite(value)) return String(value).replace("Infinity", "∞");
    const scale = notation === "compact" ? Math.max(0, Math.min(4, Math.floor(Math.log10(Math.abs(value)) / 3))) : 0;
    value /= 1000 ** scale;
    const usual =
      notation === "compact" ? Number(Math.abs(value) < 10) : style === "currency" ? 2 : style === "percent" ? 0 : 3;
    const least = minimumFractionDigits ?? Math.min(style === "currency" ? 2 : 0, maximumFractionDigits ?? 2);
    const [whole, fraction = ""] = Math.abs(value)
      .toFixed(maximumFractionDigits ?? Math.max(least, usual))
      .split(".");
    const kept = fraction.replace(/0+$/, "").padEnd(least, "0");
    const digits = (useGrouping ? whole.replace(/\B(?=(\d{3})+$)/g, ",") : whole) + (kept && `.${kept}`);
    const prefix = style !== "currency" ? "" : currency === "USD" ? "$" : `${currency}\u00a0`;
    return `${value < 0 ? "-" : ""}${prefix}${digits}${["", "K", "M", "B", "T"][scale]}${style === "percent" ? "%" : ""}`;
  };
}

/** Orders by letters, then by accents, then with lower case first. */
class Collator {
  constructor(
    _locales?: unknown,
    readonly options: Loose = {},
  ) {}

  readonly compare = (one: string, other: string): number => {
    const { numeric, sensitivity } = this.options;
    const keys = (given: string): string[] => {
      const text = String(given)
        .normalize("NFD")
        .replace(/\d+/g, (digits) => (numeric ? digits.padStart(20, "0") : digits));
      const lower = text.toLowerCase();
      const cases = Array.from(text, (letter) => Number(letter !== letter.toLowerCase())).join("");
      return [
        lower.replace(/\p{M}/gu, ""),
        /base|case/.test(sensitivity) ? "" : lower,
        /base|accent/.test(sensitivity) ? "" : cases,
      ];
    };
    const theirs = keys(other);
    return (
      keys(one)
        .map((key, level) => Number(key > theirs[level]) - Number(key < theirs[level]))
        .find(Boolean) ?? 0
    );
  };
}

export function formatDate(method: string, date: Date, locales?: string, options: Loose = {}): string {
  if (Number.isNaN(+date)) return "Invalid Date";
  const [hasDate, hasTime] = [
    hasAny(options, "weekday year month day dateStyle"),
    hasAny(options, "hour minute second timeStyle"),
  ];
  const isBare = method === "toLocaleString" && !hasDate && !hasTime;
  const addsDate = isBare || (method === "toLocaleDateString" && !hasDate);
  const addsTime = isBare || (method === "toLocaleTimeString" && !hasTime);
  return new DateTimeFormat(locales, { ...(addsDate && DATE), ...(addsTime && TIME), ...options }).format(date);
}

/** These may be called without `new`. */
const callable = (made: Loose): unknown => new Proxy(made, { apply: (_, __, args) => new made(...args) });

export const Intl = {
  Collator: callable(Collator),
  DateTimeFormat: callable(DateTimeFormat),
  NumberFormat: callable(NumberFormat),
  ...Object.fromEntries(
    ["DisplayNames", "ListFormat", "PluralRules", "RelativeTimeFormat"].map((name) => [name, stub(`Intl.${name}`)]),
  ),
};
