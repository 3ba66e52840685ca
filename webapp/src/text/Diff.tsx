import { diffLines } from "diff";
import { useMemo } from "react";
import { highlight } from "./Code";

export interface Hunk {
  path: string;
  oldText: string;
  newText: string;
}

const MAX_EDITS = 2000;
const MAX_HIGHLIGHTED_LINES = 400;

export const languageOf = (path: string): string => path.split(".").pop()!.toLowerCase();

export function linesOf({ oldText, newText }: Hunk): { sign: "+" | "-" | " "; text: string }[] {
  const whole = [
    { value: oldText, added: false, removed: true },
    { value: newText, added: true, removed: false },
  ];
  const parts = diffLines(oldText, newText, { maxEditLength: MAX_EDITS, ignoreNewlineAtEof: true }) ?? whole;
  return parts.flatMap(({ value, added, removed }) => {
    const lines = value ? value.replace(/\n$/, "").split("\n") : [];
    return lines.map((text) => ({ sign: added ? ("+" as const) : removed ? ("-" as const) : (" " as const), text }));
  });
}

export function Diff({ path, oldText, newText }: Hunk) {
  const rows = useMemo(() => {
    const lines = linesOf({ path, oldText, newText });
    const language = lines.length > MAX_HIGHLIGHTED_LINES ? "" : languageOf(path);
    return lines.map(({ sign, text }, index) => {
      const Line = ({ "+": "ins", "-": "del", " ": "div" } as const)[sign];
      return (
        <Line key={index} data-sign={sign}>
          {highlight(text, language)}
        </Line>
      );
    });
  }, [path, oldText, newText]);
  return (
    <div className="diff" tabIndex={0}>
      {rows}
    </div>
  );
}
