// What a plugin declares at its top level. It all takes effect, in order, when the plugin starts.

import { type Handlers, type Interface, type Raw, call, find, interfaces, addTarget } from "./bindings.ts";
import { type Context, type ToolCall, handle } from "./context.ts";
import { type Fields, type Infer, t, withDefaults } from "./schema.ts";
import type { Answer, EventOf, Events, Maybe, Provider, ResultOf, Sent, Services } from "./types.ts";

export const starters: ((cx: Context) => unknown)[] = [];
export const providers: [Interface, Handlers][] = [];
export const toolNames: string[] = [];
export const config = { schema: t.object({}).json, values: {} };

/** Runs a function when the plugin starts. An error from it keeps the plugin from starting. */
export function onStart(starter: (cx: Context) => unknown): void {
  starters.push(starter);
}

/** The row's config, which is checked against these fields and filled in at the start. */
export function defineConfig<F extends Fields>(fields: F): Infer<F> {
  config.schema = t.object(fields).json;
  return config.values as Infer<F>;
}

/** Offers a function to the model. It returns text or JSON. Calls to a `readOnly` tool may overlap others. */
export function tool<F extends Fields>(
  name: string,
  { description, parameters, readOnly = false }: { description: string; parameters?: F; readOnly?: boolean },
  body: (parameters: Infer<F>, cx: Context) => unknown,
): void {
  toolNames.push(name);
  const schema = t.object(parameters ?? {}).json;
  const concurrency = readOnly ? "parallel" : "exclusive";
  const definition = {
    name,
    description,
    parameters: JSON.stringify(schema),
    output: "{}",
    concurrency,
    traits: { readOnly },
  };
  async function run(toolCall: ToolCall, cx: Context): Promise<unknown> {
    cx.call = toolCall;
    const result = await body(withDefaults(schema, JSON.parse(toolCall.arguments)) as Infer<F>, cx);
    const value = JSON.stringify(result ?? null);
    const meta = cx.card && JSON.stringify({ card: cx.card });
    return { content: [{ text: typeof result === "string" ? result : value }], value, meta };
  }
  onStart(async (cx) =>
    call(cx.raw, interfaces["tools/registry"], "register", definition, await handle(cx, "tools/tool", { run })),
  );
}

/** Adds to the system prompt. A function is called for each step. A lower `order` comes first. */
export function section(name: string, text: string | ((cx: Context) => Maybe<string>), { order = 500 } = {}): void {
  const part = { kind: "section", name, order, text: typeof text === "string" ? text : null };
  const get = (_: unknown, cx: Context): unknown => (typeof text === "string" ? text : text(cx));
  onStart(async (cx) => {
    await call(
      cx.raw,
      interfaces["system-prompt/registry"],
      "register",
      part,
      await handle(cx, "system-prompt/text", { get }),
    );
  });
}

/** A waterfall's listener runs the rest of the chain with `next`, at most once. */
export function on<E extends keyof Events & string>(
  name: E,
  listener: (
    event: EventOf<E>,
    cx: Context,
    next: (event: Sent<EventOf<E>>) => Promise<ResultOf<E>>,
  ) => Answer<ResultOf<E>>,
  options: { topics?: string[]; prepend?: boolean; once?: boolean } = {},
): void {
  onStart((cx) => {
    const owner = find(name, "exported", "grants.listen");
    const on = (event: Raw, cx: Context, via: Raw): unknown =>
      listener(event, cx, (event) => call(cx.raw, owner, "on", via, event));
    return call(cx.raw, interfaces["kernel/fiber"], "listen", owner.name, addTarget(owner, { on }), options);
  });
}

/** Makes an object the provider of a service. Its methods get the context last. */
export function provide<N extends keyof Services & string>(name: N, provider: Provider<Services[N], Context>): void {
  onStart(() => providers.push([find(name, "exported", "grants.provide"), provider as Handlers]));
}
