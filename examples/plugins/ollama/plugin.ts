// Offers the provider "ollama". This adapter waits for each whole reply, whereas a fuller one would stream it.
import { type Context, type Services, PluginError, defineConfig, onStart, t } from "dsh";

type Request = Services["llm/adapter"]["open"]["parameters"][0];
type Message = Request["messages"][number];
type Block = Message["content"][number];

interface Reply {
  message: { content: string; tool_calls?: { function: { name: string; arguments: unknown } }[] };
  done_reason: string;
  prompt_eval_count?: number;
  eval_count?: number;
}

const config = defineConfig({ url: t.string().default("http://127.0.0.1:11434") });

/** Returns the whole conversation. The history stays with the session, so an adapter has to fetch it. */
async function conversation({ history, messages }: Request, cx: Context): Promise<Message[]> {
  const earlier: Message[] = [];
  while (history && history.start + earlier.length < history.end) {
    earlier.push(...(await cx.use("llm/history").read(history.source, history.start + earlier.length, history.end)));
  }
  return [...earlier, ...messages];
}

function textOf(blocks: Block[]): string {
  return blocks
    .map((block) => ("text" in block ? block.text : "tool-result" in block ? textOf(block["tool-result"].content) : ""))
    .join("");
}

function encode({ role, source, content }: Message): unknown {
  const calls = content.flatMap((block) => ("tool-call" in block ? [block["tool-call"]] : []));
  return {
    role: typeof source === "object" && "tool" in source ? "tool" : role,
    content: textOf(content),
    tool_calls: calls.map((call) => ({ function: { name: call.name, arguments: JSON.parse(call.arguments) } })),
  };
}

async function ask(request: Request, cx: Context): Promise<Reply> {
  const system = request.system ? [{ role: "system", content: request.system }] : [];
  const messages = [...system, ...(await conversation(request, cx)).map(encode)];
  const tools = (JSON.parse(request.tools) as object[]).map((tool) => ({ type: "function", function: tool }));
  const body = JSON.stringify({ model: request.config.model, messages, tools, stream: false });
  const response = await cx.fetch(`${config.url}/api/chat`, { method: "POST", body });
  if (!response.ok) throw new PluginError(`HTTP_${response.status}`, response.text());
  return response.json() as Reply;
}

async function open(request: Request, cx: Context) {
  const { message, done_reason, prompt_eval_count = 0, eval_count = 0 } = await ask(request, cx);
  const calls = (message.tool_calls ?? []).map(({ function: call }, position) => ({
    "tool-call": { id: `call-${Date.now()}-${position}`, name: call.name, arguments: JSON.stringify(call.arguments) },
  }));
  const reason = done_reason === "length" ? "max-tokens" : calls.length > 0 ? "tool-calls" : "stop";
  const chunks = [
    ...[...(message.content ? [{ text: message.content }] : []), ...calls].flatMap((block, index) => [
      { "block-start": { index, blockType: Object.keys(block)[0] } },
      { "block-end": { index, block } },
    ]),
    { usage: { inputTokens: prompt_eval_count, outputTokens: eval_count } },
    { finish: { reason } } as const,
  ];
  return cx.callback("llm/chunks", { next: () => chunks.splice(0) });
}

onStart(async (cx) => {
  const adapter = await cx.callback("llm/adapter", { describe: (config) => ({ config }), open });
  await cx.use("llm/registry").register({ name: "ollama" }, adapter);
});
