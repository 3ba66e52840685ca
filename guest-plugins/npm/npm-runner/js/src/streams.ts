// A model's request and its streamed reply, between dsh's callbacks and the reference's async iterables.
import { native, own } from "./boot.ts";
import { parse } from "./calls.ts";
import { call, cancellable, context, type Frame } from "./host.ts";
import type { Loose } from "./native.d.ts";
import { messageOf } from "./report.ts";
import { fromPlugin, toPlugin } from "./version.ts";
import type { Callback, Context, Request } from "./wit.d.ts";

/** The last conversation that was read. Within a generation, messages are only added. */
let known = { generation: -1, start: 0, messages: [] as Loose[] };

async function historyOf(cx: Context, { history }: Request): Promise<Loose[]> {
  if (!history) return [];
  const { source, generation, start, end } = history;
  const messages = known.generation === generation && known.start === start ? known.messages.slice(0, end - start) : [];
  while (start + messages.length < end) {
    messages.push(...(await call("llm/history.read", source, cx, start + messages.length, end)));
  }
  known = { generation, start, messages };
  return messages;
}

export async function toOptions(cx: Context, request: Request, signal: AbortSignal): Promise<Loose> {
  const { config, system, session, purpose } = request;
  const [messages, tools] = [
    [...(await historyOf(cx, request)), ...request.messages].map(toPlugin),
    parse(request.tools),
  ];
  return { ...config, system, messages, ...(tools.length > 0 && { tools }), sessionId: session, purpose, signal };
}

export function toRequest(options: Loose): Request {
  const { provider, model, reasoningEffort, temperature, maxTokens, stop, system } = options;
  // Since 0.2, a message in a request needs neither an id nor a source.
  const messages = options.messages.map((message: Loose) => ({
    id: crypto.randomUUID(),
    source: { kind: "user" },
    ...fromPlugin(message),
  }));
  const config = { provider, model, reasoningEffort, temperature, maxTokens, stop };
  // A request without a purpose would pass for a step of the agent.
  const purpose = options.purpose ?? "plugin";
  return { config, system, tools: JSON.stringify(options.tools ?? []), messages, session: options.sessionId, purpose };
}

export async function* read(
  open: (cx: Context) => Promise<Callback>,
  signal?: AbortSignal,
  parent?: Context,
): AsyncGenerator<Loose> {
  const { cx, release } = cancellable(parent ?? context(signal), signal);
  let chunks: Callback | undefined;
  try {
    chunks = await open(cx);
    for (let batch; (batch = await call("llm/chunks.next", chunks, cx)).length > 0;) yield* batch;
  } finally {
    if (chunks) native.drop(chunks);
    release();
  }
}

/** Serves chunks to dsh. A failure becomes the last chunk. `first` is a step of the iterator that was already taken. */
export function serve(
  iterator: AsyncIterator<Loose>,
  controller: AbortController,
  first?: Promise<IteratorResult<Loose>>,
): Callback {
  let isFinished = false;
  const abort = (): void => controller.abort();
  return native.callback(own, "llm/chunks", {
    async next({ signal }) {
      if (isFinished) return [];
      signal.addEventListener("abort", abort);
      try {
        const step = first ?? iterator.next();
        first = undefined;
        const { done, value } = await step;
        if (done) throw Object.assign(new Error("the reply ended without a finish"), { code: "STREAM_CLOSED" });
        isFinished = value.type === "finish";
        return [value];
      } catch (error: Loose) {
        isFinished = true;
        const failure = error?.failure ?? { message: messageOf(error), code: String(error?.code ?? "PLUGIN_ERROR") };
        return [{ type: "finish", reason: { kind: controller.signal.aborted ? "aborted" : "error", failure } }];
      }
    },
    release() {
      if (!isFinished) abort();
      iterator.return?.().catch(() => {});
    },
  });
}

/** Runs a listener of `llm/stream`. It may call `next` only before its first chunk, since the event ends there. */
export async function intercept(
  listener: Loose,
  frame: Frame,
  request: Request,
  next: () => Promise<Callback>,
): Promise<Callback> {
  const controller = new AbortController();
  frame.signal.addEventListener("abort", () => controller.abort());
  const options = await toOptions(frame.cx, request, controller.signal);
  const iterator = listener(options, () => read(() => next(), controller.signal, own))[Symbol.asyncIterator]();
  const first = iterator.next();
  await first.catch(() => {});
  return serve(iterator, controller, first);
}
