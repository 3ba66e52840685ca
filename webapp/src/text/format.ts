export function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${milliseconds < 10 ? +milliseconds.toFixed(2) : Math.round(milliseconds)} ms`;
  if (milliseconds < 60_000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${Math.floor(milliseconds / 60_000)} min ${Math.floor((milliseconds % 60_000) / 1000)} s`;
}

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const compactNumber = (count: number): string => COMPACT.format(count);

export const dollars = (amount: number): string => `$${amount.toFixed(amount < 1 ? 4 : 2)}`;

export const megabytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MB`;

export const timeOfDay = (time: number): string => new Date(time).toLocaleTimeString([], { hour12: false });

export const baseName = (path: string): string => path.split("/").findLast(Boolean) ?? path;

export const dateOf = (time: number): string => new Date(time).toLocaleDateString([], { dateStyle: "medium" });

/** The shortest end of `path` that none of `others` shares. */
export function shortPath(path: string, others: string[]): string {
  const parts = path.split("/").filter(Boolean);
  const ends = parts.map((_, index) => parts.slice(-1 - index).join("/"));
  return ends.find((end) => !others.some((other) => other !== path && other.endsWith(`/${end}`))) ?? path;
}

/** Escapes the characters that could hide or reorder a part of a command. */
export const escapeInvisible = (text: string): string =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)!.toString(16)}}`);
