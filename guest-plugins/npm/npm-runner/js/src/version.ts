// What the reference's 0.2 changed in ways that 0.1 plugins would notice. Its mere additions are there for all.
import type { Loose } from "./native.d.ts";

let isLater = false;

/** A package is for 0.2 if its peers name that version and not 0.1. */
export function chooseVersion(manifest: Loose): void {
  const peers = Object.entries<string>(manifest?.peerDependencies ?? {}).filter(([name]) =>
    name.startsWith("@deepseek-ai/dsh"),
  );
  isLater = peers.some(([, range]) => /^[\^~>=\s]*0\.[2-9]\b/.test(range) && !/\b0\.1\b/.test(range));
}

/** In 0.2, a tool's result is a message with a role of its own, and no longer a block. */
export function toPlugin(message: Loose): Loose {
  if (!isLater || message.content[0]?.type !== "tool-result") return message;
  const { toolCallId, content, isError } = message.content[0];
  return { ...message, role: "tool", toolCallId, content, isError };
}

export function fromPlugin(message: Loose): Loose {
  if (message.role !== "tool") return message;
  const { toolCallId, content, isError, ...rest } = message;
  return { ...rest, role: "user", content: [{ type: "tool-result", toolCallId, content, isError }] };
}

export function eventToPlugin(event: Loose): Loose {
  return isLater && event.type === "tool/result"
    ? { ...event, data: { ...event.data, message: toPlugin(event.data.message) } }
    : event;
}

/** The exports that 0.2 added to the embedded packages. These only give a value a type. */
export const ADDED_BRANDS = ["LlmAttemptId", "SessionLogOffset", "SessionSeq", "ToolCallId"];
