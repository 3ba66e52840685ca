// Tool calls and their results, between dsh's shapes and the reference's.
import { agentFor } from "./agents.ts";
import type { Frame } from "./host.ts";
import type { Loose } from "./native.d.ts";
import type { Call, Outcome } from "./wit.d.ts";

const MAX_RECENT = 64;
/** Plugins key their state by an execution or its token, so each stage of a call must see the same one. */
const recent = new Map<string, { exec: Loose; frame: Frame; signal?: AbortSignal }>();
const callIds = new WeakMap<object, string>();

export const parse = (json: string | undefined): Loose => (json === undefined ? undefined : JSON.parse(json));
export const text = (text: string): Loose[] => [{ type: "text", text }];
export const textOf = (content: Loose[]): string => content.map((block) => block.text ?? "").join("");
export const callIdOf = (token: object | undefined): string | undefined => token && callIds.get(token);

function argumentsOf(call: Call): unknown {
  try {
    return JSON.parse(call.arguments);
  } catch {
    return call.arguments;
  }
}

function tokenFor(id: string): object {
  const token = {};
  callIds.set(token, id);
  return token;
}

export function execFor(frame: Frame, call: Call): Loose {
  const key = JSON.stringify([call.agent, call.id, call.name, call.arguments]);
  let entry = recent.get(key);
  if (!entry) {
    const exec = {
      callId: call.id,
      rootCallId: call.rootId ?? call.id,
      name: call.name,
      arguments: argumentsOf(call),
      agent: call.agent === undefined ? undefined : agentFor(call.agent, { cx: frame.cx, cwd: call.cwd }),
      token: tokenFor(call.id),
      parent: call.parentId === undefined ? undefined : tokenFor(call.parentId),
      get signal(): AbortSignal {
        return entry!.signal ?? entry!.frame.signal;
      },
      set signal(signal: AbortSignal) {
        entry!.signal = signal;
      },
    };
    recent.set(key, (entry = { exec, frame }));
    if (recent.size > MAX_RECENT) recent.delete(recent.keys().next().value!);
  }
  [entry.frame, entry.signal] = [frame, undefined];
  return entry.exec;
}

export function toResult({ content, value, error, meta, contexts }: Outcome): Loose {
  const shared = { content, meta: parse(meta), ...(contexts.length > 0 && { additionalContexts: contexts }) };
  if (!error) return { isError: false, value: parse(value), ...shared };
  return { isError: true, error: { message: textOf(content).replace(/^Error: /, ""), info: error }, ...shared };
}

export function toOutcome(result: Loose): Outcome {
  return {
    content: result.content,
    value: result.isError ? undefined : JSON.stringify(result.value),
    error: result.isError ? (result.error?.info ?? { name: "Error", code: "PLUGIN_ERROR" }) : undefined,
    meta: JSON.stringify(result.meta),
    contexts: result.additionalContexts ?? [],
    concludesTurn: false,
  };
}
