import { CHINESE } from "./chinese";
import { language } from "./preferences";

/** The English text is the key, so a text without a translation does not compile. */
export const t = (text: keyof typeof CHINESE): string => (language.get() === "zh" ? CHINESE[text] : text);

/** For a text that comes from dsh. An unknown one is shown untranslated. */
export const translated = (text: string): string =>
  Object.hasOwn(CHINESE, text) ? t(text as keyof typeof CHINESE) : text;

/** Translates a state or an outcome as the server spells it. An unknown one is shown untranslated. */
export function statusLabel(status: string): string {
  const text = ({ aborted: "cancelled", error: "failed" } as Record<string, unknown>)[status];
  return translated(typeof text === "string" ? text : status.replace(/[-_]/g, " "));
}
