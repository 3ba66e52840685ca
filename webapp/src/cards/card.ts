// A tool call as data. dsh's own tools and those of plugins get the same kinds of section. See docs/plugins/web-app.md.
import type { Call } from "../log/transcript";
import { type Hunk, languageOf } from "../text/Diff";

export type Section =
  | { type: "text" | "markdown"; text: string }
  | { type: "code"; text: string; language: string }
  | { type: "terminal"; command: string; text: string }
  | ({ type: "diff" } & Hunk)
  | { type: "table"; columns: string[]; rows: string[][] }
  | { type: "links"; links: { url: string; title: string; snippet: string }[] };

export type Kind = "terminal" | "diff" | "read" | "search" | "web" | "agent" | "plugin" | "other";

export interface Card {
  kind: Kind;
  title: string;
  sections: Section[];
}

const MAX_ITEMS = 500;

export const record = (value: unknown) => (typeof value === "object" && value ? value : {}) as Record<string, unknown>;
export const list = (value: unknown): unknown[] => (Array.isArray(value) ? value.slice(0, MAX_ITEMS) : []);
export const text = (value: unknown): string =>
  typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);

/** Turns whatever a plugin wrote into a section whose fields are strings. */
export function section(raw: unknown): Section {
  const fields = record(raw);
  switch (fields.type) {
    case "text":
    case "markdown":
      return { type: fields.type, text: text(fields.text) };
    case "code":
      return { type: "code", text: text(fields.text), language: text(fields.language) };
    case "terminal":
      return { type: "terminal", command: text(fields.command), text: text(fields.text) };
    case "diff":
      return { type: "diff", path: text(fields.path), oldText: text(fields.oldText), newText: text(fields.newText) };
    case "table":
      return {
        type: "table",
        columns: list(fields.columns).map(text),
        rows: list(fields.rows).map((row) => list(row).map(text)),
      };
    case "links": {
      const links = list(fields.links).map(record);
      return {
        type: "links",
        links: links.map(({ url, title, snippet }) => ({ url: text(url), title: text(title), snippet: text(snippet) })),
      };
    }
    default:
      return { type: "text", text: text(raw) };
  }
}

/** The hunks in the `diffs` of a result's `meta`, or of a preview. */
export const diffsOf = (diffs: unknown): Hunk[] =>
  list(diffs)
    .map(record)
    .map(({ path, oldText, newText }) => ({ path: text(path), oldText: text(oldText), newText: text(newText) }));

/** A few words on an end that was not plain success, and whether it was a failure. */
export function statusOf({ result }: Call): { status: string; hasFailed: boolean } {
  const meta = record(result?.meta);
  return { status: text(meta.status), hasFailed: !!result?.isError || meta.failed === true };
}

function parse(json: string): Record<string, unknown> {
  try {
    return record(JSON.parse(json));
  } catch {
    return { arguments: json };
  }
}

/** `written` is what a call that is still running has written so far. */
export function cardOf({ name, arguments: json, result }: Call, written?: string): Card {
  const [args, meta] = [parse(json), record(result?.meta)];
  const card = (kind: Kind, title: unknown, ...sections: unknown[]) => ({
    kind,
    title: text(title),
    sections: sections.filter(Boolean).map(section),
  });
  const output = result?.text
    ? { type: "code", text: result.text }
    : written
      ? { type: "terminal", text: written }
      : undefined;
  const path = text(args.file_path ?? args.path);
  if (meta.card) return card("plugin", record(meta.card).title, ...list(record(meta.card).sections));
  if (meta.diffs)
    return card(
      "diff",
      path,
      ...diffsOf(meta.diffs).map((hunk) => ({ ...hunk, type: "diff" })),
      meta.truncated && { type: "text", text: "…" },
    );
  switch (name) {
    case "bash":
    case "pwsh":
    case "terminal_send": {
      const command = args.command ?? args.text;
      return card("terminal", command, { type: "terminal", command, text: result?.text ?? written });
    }
    case "edit":
    case "write":
      return card(
        "diff",
        path,
        { type: "diff", path, oldText: args.old_string, newText: args.new_string ?? args.content },
        output,
      );
    case "read":
    case "read_image":
      return card("read", path, output && { ...output, language: result?.isError ? "" : languageOf(path) });
    case "grep":
    case "glob":
      return card("search", args.pattern, output);
    case "web_search":
      return card(
        "web",
        list(args.queries).map(text).join(", "),
        meta.answer && { type: "markdown", text: meta.answer },
        meta.sources ? { type: "links", links: meta.sources } : output,
      );
    case "web_fetch":
      return card("web", args.url, output);
    case "subagent":
    case "subagent_fork":
      return card(
        "agent",
        args.description,
        { type: "text", text: args.prompt },
        output && { ...output, type: "markdown" },
      );
    case "run_code":
    case "workflow":
      return card(
        "terminal",
        args.description ?? record(args.meta).name,
        { type: "code", language: "typescript", text: args.code ?? args.script },
        output,
      );
    case "ask_user_question": {
      const questions = list(args.questions).map((asked) => text(record(asked).question));
      return card("other", questions[0], { type: "text", text: questions.join("\n") }, output);
    }
    case "todo_write": {
      const todos = list(args.todos).map(record);
      const lines = todos.map(({ content, status }) => `${status === "completed" ? "☑" : "☐"} ${text(content)}`);
      const current = todos.find(({ status }) => status === "in_progress")?.content;
      return card("other", current, { type: "text", text: lines.join("\n") }, result?.isError && output);
    }
    case "exit_plan_mode":
      return card("other", "", { type: "markdown", text: args.plan }, output);
    default: {
      const argsSection = { type: "code", language: "json", text: JSON.stringify(args, null, 2) };
      return card(
        "other",
        Object.values(args).find((value) => typeof value === "string"),
        Object.keys(args).length && argsSection,
        output,
      );
    }
  }
}
