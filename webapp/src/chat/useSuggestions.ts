import { useCall } from "../api/hooks";
import { t } from "../shell/language";

export interface Suggestion {
  /** The text that replaces the word being typed. */
  word: string;
  detail?: string;
}

/** The `/command` or `@file` that ends at the caret. */
export const wordAtCaret = (beforeCaret: string): string | undefined =>
  /^\/[\w-]*$|(?<=^|\s)@\S*$/.exec(beforeCaret)?.[0];

/** The commands that the page carries out itself. */
const pageCommands = () => [
  { name: "clear", description: t("Start a new session in this folder") },
  { name: "help", description: t("List the keys and the commands") },
  { name: "new", description: t("Start a new session in this folder") },
];

/** The commands and skills, while `isWanted`. `agent` is the session once it is live, when it may have more. */
export function useCommands(isWanted: boolean, cwd: string, agent: string | undefined): Suggestion[] {
  const common = useCall("commands/common", isWanted && !agent ? {} : undefined).value;
  const own = useCall("commands/all", isWanted && agent ? { agent } : undefined).value;
  const skills = useCall("skill.skills/all", isWanted ? { cwd } : undefined).value?.skills ?? [];
  const commands = [...(own ?? common ?? []), ...(isWanted ? pageCommands() : [])];
  return [
    ...commands.toSorted((one, other) => one.name.localeCompare(other.name)),
    ...skills.filter((skill) => skill.userInvocable),
  ].map(({ name, description }) => ({ word: `/${name}`, detail: description }));
}

export function useSuggestions(word: string | undefined, cwd: string, agent: string | undefined): Suggestion[] {
  const commands = useCommands(word?.[0] === "/", cwd, agent);
  const files = useCall("ui.sessions/findFiles", word?.[0] === "@" ? { cwd, text: word.slice(1) } : undefined).value;
  return [
    ...commands.filter((command) => command.word.startsWith(word!.toLowerCase())),
    ...(files ?? []).map((path) => ({ word: /\s/.test(path) ? `@${JSON.stringify(path)}` : `@${path}` })),
  ];
}
