// The reference's views of a tool call, as one of dsh's cards.
import { textOf } from "./calls.ts";
import type { Loose } from "./native.d.ts";
import { messageOf, once } from "./report.ts";

function sectionsOf(call: Loose, view: Loose): object[] {
  const code = (lines: string[], language?: string): object[] => [{ type: "code", text: lines.join("\n"), language }];
  switch (view.card) {
    case "terminal":
      return [{ type: "terminal", command: call?.title ?? "", text: view.output ?? textOf(view.content) }];
    case "diff":
      return view.diffs.map((diff: Loose) => ({ type: "diff", ...diff, oldText: diff.oldText ?? "" }));
    case "read":
      return code(
        view.lines.map((line: Loose) => line.text),
        view.lang,
      );
    case "search": {
      if (view.shape === "paths") return code(view.paths);
      const rowsOf = ({ path, matches }: Loose): string[][] =>
        matches.map(({ lineNumber, line }: Loose) => [path, String(lineNumber), line]);
      return [{ type: "table", columns: ["File", "Line", "Text"], rows: view.files.flatMap(rowsOf) }];
    }
    case "web": {
      const answer = view.answer ? [{ type: "markdown", text: view.answer }] : [];
      return [...answer, { type: "links", links: view.sources ?? [{ url: view.url, title: view.url }] }];
    }
    default:
      return [{ type: "text", text: textOf(view.content) }];
  }
}

/** Returns the result's `meta` with a card in it, if the tool has a view. A view that fails leaves the call as it is. */
export function withCard(tool: Loose, args: unknown, { content, isError, meta }: Loose): unknown {
  const hasRoom = meta === undefined || (meta?.constructor === Object && !("card" in meta));
  try {
    const call = tool.presentCall?.(args);
    const result = tool.presentResult?.(args, { content, isError, meta });
    if (isError || !hasRoom || !(call ?? result)) return meta;
    const view = { card: call?.card, diffs: call?.diffs, ...result, content: result?.content ?? content };
    return { ...meta, card: { title: result?.title ?? call?.title ?? "", sections: sectionsOf(call, view) } };
  } catch (error) {
    once("warn", `the card of its tool ${tool.name} failed: ${messageOf(error)}`);
    return meta;
  }
}
