import { Service } from "@deepseek-ai/cordis";
import { agentFor } from "../agents.ts";
import { native } from "../boot.ts";
import { block, need, type Frame } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { register, withLazySignal, type Disposer } from "../registration.ts";
import type { PartKind } from "../wit.d.ts";

interface Part {
  name: string;
  order?: number;
  text: string | ((context: object) => string | undefined);
  complete?: boolean;
  interpolate?: boolean;
}

/** dsh has no table of the reference's orders. These put a part among those of its kind. */
const [TOOL_SECTION_ORDER, CONTEXT_ORDER] = [150, 150];

function add(ctx: Loose, kind: PartKind, { name, order = 0, text }: Part): Disposer {
  if (kind === "complete-section") need("system-prompt", "a section that replaces the whole prompt");
  const get = (frame: Frame, id?: string): string => {
    const agent = id === undefined ? undefined : agentFor(id, { cx: frame.cx });
    return typeof text === "string" ? text : (text(withLazySignal(frame, { agent, scope: agent })) ?? "");
  };
  const part = { kind, name, order: Math.round(order), text: typeof text === "string" ? text : undefined };
  const method = native.available("system-prompt")
    ? "system-prompt/system-prompt.shadow"
    : "system-prompt/registry.register";
  return register(ctx, "system-prompt/text", { get }, (cx, callback) => block(method, cx, part, callback));
}

export default class SystemPrompt extends Service {
  section(section: Part): Disposer {
    const { text, complete, interpolate = true } = section;
    // A zero-width space keeps a pair of braces from starting a variable.
    const literal = (context: object): string =>
      (typeof text === "string" ? text : (text(context) ?? "")).replace(/\{(?=\{)/g, "{\u200b");
    return add(
      this.ctx,
      complete ? "complete-section" : "section",
      interpolate ? section : { ...section, text: literal },
    );
  }

  getSectionOrder(): number {
    return TOOL_SECTION_ORDER;
  }

  getContextOrder(): number {
    return CONTEXT_ORDER;
  }

  context(context: Part): Disposer {
    return add(this.ctx, "context", context);
  }

  variable(name: string, text: Part["text"]): Disposer {
    return add(this.ctx, "variable", { name, text });
  }
}
