import { useCall } from "../api/hooks";

export interface Suggestion {
  /** The text that replaces the word being typed. */
  word: string;
  detail?: string;
}

/** The `/command` or `@file` that ends at the caret. */
export const wordAtCaret = (beforeCaret: string): string | undefined =>
  /^\/[\w-]*$|(?<=^|\s)@\S*$/.exec(beforeCaret)?.[0];

/** `agent` is the session once it is live, which is when it has commands. */
export function useSuggestions(word: string | undefined, cwd: string, agent: string | undefined): Suggestion[] {
  const [sigil, text] = [word?.[0], word?.slice(1) ?? ""];
  const commands = useCall("commands/all", sigil === "/" && agent ? { agent } : undefined).value ?? [];
  const skills = useCall("skill.skills/all", sigil === "/" ? { cwd } : undefined).value?.skills ?? [];
  const files = useCall("ui.sessions/findFiles", sigil === "@" ? { cwd, text } : undefined).value ?? [];
  const named = [...commands, ...skills.filter((skill) => skill.userInvocable)].filter(({ name }) =>
    name.startsWith(text.toLowerCase()),
  );
  return [
    ...named.map(({ name, description }) => ({ word: `/${name}`, detail: description })),
    ...files.map((path) => ({ word: /\s/.test(path) ? `@${JSON.stringify(path)}` : `@${path}` })),
  ];
}
