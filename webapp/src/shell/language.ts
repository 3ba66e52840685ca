import { CHINESE } from "./chinese";
import { language } from "./preferences";

/** The English text is the key, so a text without a translation does not compile. */
export const t = (text: keyof typeof CHINESE): string => (language.get() === "zh" ? CHINESE[text] : text);

/** A state or an outcome, as the server spells it. One that is not known stays as it is. */
export function word(spelled: string): string {
  const text = ({ aborted: "cancelled", error: "failed" } as Record<string, unknown>)[spelled];
  const english = typeof text === "string" ? text : spelled.replace(/[-_]/g, " ");
  return Object.hasOwn(CHINESE, english) ? t(english as keyof typeof CHINESE) : english;
}
