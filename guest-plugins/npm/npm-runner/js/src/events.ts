// The reference's events. Each listener of a plugin is one listener in dsh, so order and grants are the kernel's.
import { agentFor, latest, scopeOf, type Agent, type Known } from "./agents.ts";
import { native, unit } from "./boot.ts";
import { execFor, parse, text, textOf, toOutcome, toResult } from "./calls.ts";
import { promised, withSignal, type Frame } from "./host.ts";
import type { Done, Loose } from "./native.d.ts";
import { disposerOf, withLazySignal, type Disposer } from "./registration.ts";
import { coded } from "./report.ts";
import { events } from "./support.ts";
import { eventToPlugin } from "./version.ts";
import type { ChangeIntent, Context, Events, Precondition, Review, RunInfo } from "./wit.d.ts";

type Listener = (...args: Loose[]) => Loose;
type Handler<K extends keyof Events> = (
  listener: Listener,
  frame: Frame,
  event: Events[K]["event"],
  next: (cx?: Context, event?: Events[K]["event"]) => Promise<Events[K]["result"]>,
) => Promise<Events[K]["result"]> | Events[K]["result"];

const agentIn = (frame: Frame, id: string, known?: Known): Agent => agentFor(id, { cx: frame.cx, ...known });
const actorOf = (frame: Frame, agent?: string): object | undefined =>
  agent ? { agent: agentIn(frame, agent) } : undefined;
const targetOf = (path: string): object => ({ targetKey: path, displayPath: path });
const toRunInfo = ({ runId, provider, child, local }: RunInfo): object => ({ runId, provider, id: child, local });
const changed = async (listener: Listener): Promise<void> => void (await listener());

export function toIntent({ tag, val }: Loose): Loose {
  return tag === "any"
    ? undefined
    : tag === "absent"
      ? { kind: "createIfAbsent" }
      : { kind: "replaceIfVersion", version: val };
}

export function toPrecondition(intent: Loose): Precondition {
  if (!intent) return { tag: "any" };
  return intent.kind === "createIfAbsent" ? { tag: "absent" } : { tag: "version", val: intent.version };
}

async function onIntent(
  listener: Listener,
  frame: Frame,
  { path, agent }: ChangeIntent,
  next: () => Promise<Precondition>,
): Promise<Precondition> {
  return toPrecondition(await listener(targetOf(path), actorOf(frame, agent), async () => toIntent(await next())));
}

function toDecision({ verdict, contexts }: Review): Loose {
  const more = contexts.length > 0 ? { additionalContexts: contexts } : {};
  if (verdict.tag === "block") return { kind: "block", feedback: text(verdict.val), ...more };
  if (verdict.tag === "replace-value") return { kind: "accept", value: parse(verdict.val), ...more };
  return { kind: "accept", ...(verdict.tag === "replace-content" && { content: verdict.val }), ...more };
}

function toVerdict(decision: Loose): Review["verdict"] {
  if (decision.kind === "block") return { tag: "block", val: textOf(decision.feedback) };
  if (decision.kind !== "accept") throw new TypeError(`a listener of tools/post-execute answered ${decision.kind}`);
  if (Object.hasOwn(decision, "value")) return { tag: "replace-value", val: JSON.stringify(decision.value) };
  return decision.content ? { tag: "replace-content", val: decision.content } : { tag: "accept" };
}

const handlers: { [K in keyof Events]?: Handler<K> } = {
  "agent/created": async (listener, frame, { header, config }) => {
    const agent = agentIn(frame, header.id, { header, options: config });
    const payload = Object.defineProperty({ agent }, "source", {
      get: () => (latest(agent.session, "session/end-seed") ? "resume" : "startup"),
    });
    await listener(withLazySignal(frame, payload));
  },
  "agent/disposed": async (listener, _, id) => void (await listener({ agent: agentFor(id) })),
  "agent/error": async (listener, frame, { agent, at, failure }) => {
    await listener({ agent: agentIn(frame, agent), ...at, error: coded(failure.code, failure.message, { failure }) });
  },
  "agent/inbox": async (listener, frame, { agent, message, turn }) => {
    await listener({ agent: agentIn(frame, agent), message, turn });
  },
  "agent/pre-step": async (listener, frame, event, next) => {
    const payload = withLazySignal(frame, {
      agent: agentIn(frame, event.agent),
      messages: event.messages,
      ...event.at,
    });
    const decision = await listener(payload, async () => {
      const inner = await next(frame.cx, { ...event, messages: payload.messages });
      return inner.tag === "enter" ? { kind: "enter", messages: inner.val } : { kind: "reject" };
    });
    return decision.kind === "enter" ? { tag: "enter", val: decision.messages } : { tag: "reject" };
  },
  "agent/request": (listener, frame, { agent, at }, next) =>
    listener(withLazySignal(frame, { agent: agentIn(frame, agent), ...at }), () => next()),
  "agent/request-error": async (listener, frame, { agent, at, provider, failure, retryPolicy }, next) => {
    const payload = { agent: agentIn(frame, agent), ...at, provider, failure, retryPolicy: parse(retryPolicy) };
    const action = await listener(withLazySignal(frame, payload), async () =>
      (await next()) === "retry" ? { kind: "retry" } : undefined,
    );
    return action?.kind === "retry" ? "retry" : "give-up";
  },
  "agent/session-start": async (listener, frame, { agent, source }) => {
    await listener({ agent: agentIn(frame, agent), source });
  },
  "agent/status": async (listener, frame, { agent, status }) =>
    void (await listener({ agent: agentIn(frame, agent), status })),
  "agent/turn-stopping": async (listener, frame, { agent, turn }) => {
    await listener(withLazySignal(frame, { agent: agentIn(frame, agent), turn }));
  },
  "approval/request": (listener, frame, { agent, toolName, callId, reason }, next) =>
    listener(withLazySignal(frame, { agent: agentIn(frame, agent), toolName, callId, reason }), () => next()),
  "commands/change": changed,
  "fs/edit-intent": onIntent,
  "fs/observed": async (listener, frame, { path, version, agent }) => {
    await listener(targetOf(path), version ? { kind: "present", version } : { kind: "absent" }, actorOf(frame, agent));
  },
  "fs/write-intent": onIntent,
  "jobs/done": async (listener, _, job) => void (await listener(job)),
  "llm/adapters-updated": changed,
  "llm/stream": (listener, frame, request, next) => unit("streams").intercept(listener, frame, request, next),
  "session/created": async (listener, frame, header) =>
    void (await listener(agentIn(frame, header.id, { header }).session)),
  "session/disposed": async (listener, _, id) => void (await listener(agentFor(id).session)),
  "session/event": async (listener, frame, { session, event }) => {
    const view = agentIn(frame, session).session;
    await Promise.all(event.map((one) => listener(view, eventToPlugin(one))));
  },
  "session/flush": async (listener, frame, { session }) => void (await listener(agentIn(frame, session).session)),
  "settings/updated": async (listener, _, section) => void (await listener(section)),
  "subagent/end": async (listener, _, { run, outcome: { stopReason, output } }) =>
    void (await listener({ ...toRunInfo(run), stopReason, lastAssistantMessage: output })),
  "subagent/start": async (listener, _, run) => void (await listener(toRunInfo(run))),
  "system-prompt/assemble": async (listener, frame, event, next) => {
    const view = ({ sections, contexts, tools, variables }: typeof event): Loose => ({
      sections,
      contexts,
      tools: parse(tools),
      variables: Object.fromEntries(variables.map(({ name, text }) => [name, text])),
    });
    const store = ({ sections, contexts, tools, variables }: Loose): typeof event => {
      const defined = Object.entries<string>(variables).filter(([, text]) => text !== undefined);
      return {
        ...event,
        sections,
        contexts,
        tools: JSON.stringify(tools),
        variables: defined.map(([name, text]) => ({ name, text })),
      };
    };
    const [assembly, agent] = [view(event), event.agent && agentIn(frame, event.agent)];
    const rest = async (): Promise<unknown> => view(await next(frame.cx, store(assembly)));
    return store(await listener(assembly, withLazySignal(frame, { agent, scope: agent }), rest));
  },
  "system-prompt/change": changed,
  "tools/change": changed,
  "tools/execute": async (listener, frame, call, next) => {
    const exec = execFor(frame, call);
    let [inner, shown]: Loose[] = [];
    const result = await listener(exec, async () => (shown = toResult((inner = await withSignal(exec.signal, next)))));
    return result === shown ? inner : toOutcome(result);
  },
  "tools/guard": (listener, frame, call) => listener(execFor(frame, call)),
  "tools/post-execute": async (listener, frame, { call, outcome }, next) => {
    let inner: Review | undefined;
    const decision = await listener(execFor(frame, call), toResult(outcome), async () =>
      toDecision((inner = await next())),
    );
    return { verdict: toVerdict(decision), contexts: decision.additionalContexts ?? [], extra: inner?.extra };
  },
  "tools/pre-execute": async (listener, frame, call, next) => {
    const { kind, reason } = await listener(execFor(frame, call), async () => {
      const { tag, val }: Loose = await next();
      return { kind: tag, reason: val };
    });
    return kind === "cancel" ? { tag: "deny", val: "a plugin cancelled the call" } : { tag: kind, val: reason };
  },
  "tools/result": async (listener, frame, { call, outcome }) =>
    void (await listener(execFor(frame, call), toResult(outcome))),
};

/** Listens to one of dsh's events for as long as the fiber of `ctx` lasts. */
export function listen(
  ctx: Loose,
  event: keyof Events,
  listener: Listener,
  prepend = false,
  topics: string[] = [],
): Disposer {
  const handler = handlers[event] as Handler<Loose>;
  const on = (frame: Frame, payload: unknown, rest: (cx: Context, event: unknown, done: Done) => void): unknown =>
    handler(listener, frame, payload, (cx = frame.cx, changed = payload) =>
      promised((done) => rest(cx, changed, done)),
    );
  return ctx.effect(() => disposerOf(native.listen(scopeOf(ctx), event, topics, prepend, { on })), event);
}

export function subscribe(ctx: Loose, name: string, listener: Listener, options?: { prepend?: boolean }): Disposer {
  const [event, prepend] = [events[name] as keyof Events, Boolean(options?.prepend)];
  const ends = [listen(ctx, event, listener, prepend, event === name ? [] : [name.slice(event.length + 1)])];
  // What the plugin itself sends of a file goes through dsh. Any other event that it sends stays here.
  if (!name.startsWith("fs/"))
    ends.push(ctx.events.register(name, (ctx.events._hooks[name] ??= []), listener, options));
  return () => ends.forEach((end) => end());
}
