import { Service } from "@deepseek-ai/cordis";
import { scopeOf, scopeOfAgent, type Agent } from "../agents.ts";
import { native, unit } from "../boot.ts";
import { callIdOf, execFor, parse, text, toOutcome, toResult } from "../calls.ts";
import { block, call, context, need, withSignal, type Frame } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { disposerOf, register, type Disposer } from "../registration.ts";
import { messageOf, once } from "../report.ts";
import type { Call, Definition, Outcome } from "../wit.d.ts";

const registered = new Map<string, Loose>();

async function run(tool: Loose, frame: Frame, toolCall: Call): Promise<Outcome> {
  const [exec, additionalContexts] = [execFor(frame, toolCall), [] as unknown[]];
  exec.deferContext = (message: unknown): void => void additionalContexts.push(message);
  exec.concludeTurn = (): void => once("warn", `its tool ${tool.name} asks to end the turn, which dsh does not allow`);
  let result: Loose;
  try {
    const value = await tool.execute(exec.arguments, exec);
    if (value === undefined) throw new TypeError(`the tool ${tool.name} returned no value`);
    const [content, meta] = [
      tool.output.render(exec.arguments, value),
      tool.output.presentationMeta?.(exec.arguments, value),
    ];
    result = {
      isError: false,
      value,
      content: typeof content === "string" ? text(content) : content,
      meta,
      additionalContexts,
    };
  } catch (error: Loose) {
    const [message, code] = [messageOf(error), typeof error?.code === "string" ? error.code : "PLUGIN_ERROR"];
    const info = { name: String(error?.name ?? "Error"), code };
    result = { isError: true, error: { message, info }, content: text(`Error: ${message}`), additionalContexts };
  }
  for (const step of ["projectContent", "finalizeContent"])
    result.content = tool[step]?.(exec, result) ?? result.content;
  if (tool.presentCall || tool.presentResult) result.meta = unit("cards").withCard(tool, exec.arguments, result);
  return toOutcome(result);
}

/** Some plugins pass the short form that `defineTool` takes, which no provider would accept as it is. */
function schemaOf(parameters: Loose): unknown {
  if (typeof parameters.type === "string") return parameters;
  return unit("@deepseek-ai/dsh-tools").parameterSchemaSpecToJsonSchema(parameters);
}

function definitions(agent?: Agent): Definition[] {
  return block("tools/catalog.definitions", agent ? scopeOfAgent(agent) : context());
}

function toCall({ callId, rootCallId, name, agent, parent, arguments: args }: Loose): Call {
  const where = { agent: agent?.id, cwd: agent?.session.header.cwd };
  return {
    id: callId,
    name,
    arguments: JSON.stringify(args),
    ...where,
    parentId: callIdOf(parent),
    rootId: rootCallId,
  };
}

export default class Tools extends Service {
  register(tool: Loose): Disposer {
    if (typeof tool.output?.render !== "function")
      throw new TypeError(`the tool ${tool.name} must declare \`output\` with \`schema\` and \`render\``);
    const definition: Definition = {
      name: tool.name,
      description: tool.description,
      parameters: JSON.stringify(schemaOf(tool.parameters)),
      output: JSON.stringify(tool.output.schema),
      concurrency: "exclusive",
      traits: { readOnly: false, timeoutMs: tool.timeoutMs, selfChecking: true },
    };
    const end = register(
      this.ctx,
      "tools/tool",
      { run: (frame, toolCall) => run(tool, frame, toolCall) },
      (cx, callback) => block("tools/registry.register", cx, definition, callback),
    );
    registered.set(tool.name, tool);
    return end;
  }

  restrict({ allow, deny }: { allow?: string[]; deny?: string[] }): Disposer {
    need("tools/scoping", "ctx.tools.restrict");
    return this.ctx.effect(() => {
      const cx = scopeOf(this.ctx);
      const lifetime = native.lifetime(cx);
      block("tools/scoping.restrict", cx, { allow, deny }, lifetime);
      return disposerOf(lifetime);
    });
  }

  guard(guard: (exec: Loose) => string | undefined): Disposer {
    return unit("events").listen(this.ctx, "tools/guard", guard);
  }

  /** Another plugin's tool has only its schemas here. */
  get(name: string, agent?: Agent): Loose {
    const found = definitions(agent).find((definition) => definition.name === name);
    if (!found) return undefined;
    const { description, parameters, output } = found;
    return (
      registered.get(name) ?? { name, description, parameters: parse(parameters), output: { schema: parse(output) } }
    );
  }

  schemas(agent?: Agent): Loose[] {
    return definitions(agent).map(({ name, description, parameters }) => ({
      name,
      description,
      parameters: parse(parameters),
    }));
  }

  executionMode(input: Loose): { kind: string } {
    need("tools/executor", "ctx.tools.executionMode");
    return { kind: block("tools/executor.is-parallel", context(), toCall(input)) ? "parallel" : "exclusive" };
  }

  async execute(input: Loose): Promise<Loose> {
    need("tools/executor", "ctx.tools.execute");
    return toResult(await withSignal(input.signal, (cx) => call("tools/executor.execute", cx, toCall(input))));
  }
}
