import { Service } from "@deepseek-ai/cordis";
import { agentFor, type Agent } from "../agents.ts";
import { block, call, context, need, withSignal, type Frame } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { register, withLazySignal, type Disposer } from "../registration.ts";
import { coded, messageOf } from "../report.ts";
import type { Invocation, Reply } from "../wit.d.ts";

const registered = new Map<string, Loose>();

export default class Commands extends Service {
  register(command: Loose): Disposer {
    const run = async (frame: Frame, { id, agent, input }: Invocation): Promise<Reply> => {
      const invocation = {
        commandId: id,
        agent: agentFor(agent, { cx: frame.cx }),
        rawInput: input && ` ${input}`,
        attachments: [],
      };
      const { kind, text = "", sourceEventSeq } = await command.handler(withLazySignal(frame, invocation));
      if (kind !== "success") throw coded("COMMAND_FAILED", text);
      return { text, sourceSeq: sourceEventSeq };
    };
    // Without a hint dsh would refuse text after the name, which the reference passes on.
    const { name, description, input = { hint: "[text]" }, recordInput } = command;
    const definition = { name, description, inputHint: input.hint, hidesInput: recordInput === false };
    const end = register(this.ctx, "commands/command", { run }, (cx, callback) =>
      block("commands/registry.register", cx, definition, callback),
    );
    registered.set(name, command);
    return end;
  }

  list(agent: Agent): Loose[] {
    need("commands", "ctx.commands.list");
    const all = block("commands/commands.all", context(), agent.id);
    return all.map(({ name, description, inputHint }) => ({
      name,
      description,
      ...(inputHint && { input: { hint: inputHint } }),
    }));
  }

  find(agent: Agent, name: string): Loose {
    return registered.get(name) ?? this.list(agent).find((command) => command.name === name);
  }

  async execute(agent: Agent, line: string, _images?: unknown, signal?: AbortSignal): Promise<Loose> {
    need("commands", "ctx.commands.execute");
    try {
      const reply = await withSignal(signal, (cx) => call("commands/commands.execute", cx, agent.id, line));
      return reply && { result: { kind: "success", text: reply.text, sourceEventSeq: reply.sourceSeq } };
    } catch (error) {
      return { result: { kind: "error", text: messageOf(error) } };
    }
  }
}
