// The reference's live agents and sessions, as views that ask dsh only for what is read.
import { cwd, native, own } from "./boot.ts";
import { block, call, context, need } from "./host.ts";
import type { Loose } from "./native.d.ts";
import { root } from "./plugin.ts";
import { unsupported } from "./report.ts";
import { eventToPlugin, toPlugin } from "./version.ts";
import type { Context, InboxQueue } from "./wit.d.ts";

const HEADER_FIELDS = ["createdAt", "parentSession", "seedLength", "origin", "delegationDepth", "agentPreset"];

/** What calls and events have told of an agent, so that reading it needs no grant. */
export interface Known {
  header?: Loose;
  cwd?: string;
  options?: Loose;
  /** A context in the agent's scope. */
  cx?: Context;
}

export class Session {
  readonly #known: Known;
  #events: readonly Loose[] = [];

  constructor(
    readonly id: string,
    known: Known,
  ) {
    this.#known = known;
  }

  get header(): Loose {
    const known = this.#known;
    if (native.available("session/log")) known.header ??= block("session/log.header-of", context(), this.id);
    if (known.header) return known.header;
    const header = {
      version: 0,
      id: this.id,
      cwd: known.cwd ?? native.confinement(context())?.roots[0] ?? cwd(),
    };
    for (const field of HEADER_FIELDS) {
      Object.defineProperty(header, field, { get: () => need("session/log", `session.header.${field}`) });
    }
    return header;
  }

  /** Only the events since the last read cross. */
  get events(): readonly Loose[] {
    need("session/log", "session.events");
    for (let more = true; more;) {
      const page = block("session/log.read", context(), this.id, this.#events.length, []);
      if (page.events.length > 0)
        this.#events = Object.freeze(this.#events.concat(page.events.flat().map(eventToPlugin)));
      more = page.more;
    }
    return this.#events;
  }

  get seq(): number {
    return this.events.length;
  }

  /** The seqs of the events that the model sees, and how often some have been replaced. */
  get surface(): { nodes: number[]; replaceGeneration: number } {
    const surface = { nodes: [] as number[], replaceGeneration: 0 };
    for (const { seq, surfaceOp } of this.events) {
      if (surfaceOp === "append") surface.nodes.push(seq);
      else if (surfaceOp) {
        const [first, last] = [surfaceOp.start, surfaceOp.end].map((end) => surface.nodes.indexOf(end));
        surface.nodes.splice(first, last - first + 1, seq);
        surface.replaceGeneration++;
      }
    }
    return surface;
  }

  snapshotEvents(from?: number, to?: number): readonly Loose[] {
    return this.events.slice(from, to);
  }

  get inheritedEventCount(): number {
    return this.header.seedLength ?? 0;
  }

  ownEvents(): readonly Loose[] {
    return this.events.slice(this.inheritedEventCount);
  }

  isOwnSeq(seq: number): boolean {
    return seq >= this.inheritedEventCount;
  }

  eventAt(seq: number): Loose {
    return this.events[seq];
  }

  append(type: string, data: unknown, intent?: object): Loose {
    need("session/store", "session.append");
    const event = { type, seq: 0, time: Date.now(), data, ...intent };
    return { ...event, seq: block("session/store.append", context(), this.id, [event]) };
  }

  requestHeader(): Loose {
    return latest(this, "request/header")?.header;
  }

  requestContext(): Loose {
    return latest(this, "request/context");
  }

  deriveMessages(): Loose[] {
    need("session/log", "session.deriveMessages");
    const { source, start, end } = block("session/log.history", context(), this.id);
    const messages: Loose[] = [];
    while (start + messages.length < end) {
      messages.push(...block("llm/history.read", source, context(), start + messages.length, end));
    }
    return messages.map(toPlugin);
  }
}

/** The data of a session's last event of one type. */
export function latest(session: Session, type: string): Loose {
  need("session/log", "the session's log");
  return block("session/log.latest", context(), session.id, type)?.[0].data;
}

/** dsh adds a message only at the end of a queue, so `prepend` and `replace` do too. */
class Inbox {
  constructor(readonly agent: Agent) {}

  #queue(target: InboxQueue): Loose[] {
    const queue: Loose[] = [];
    for (const { type, data } of this.agent.session.ownEvents()) {
      if (type === "agent/inbox/spliced" && data.target === target)
        queue.splice(data.start, data.removedCount ?? 0, ...data.inserted);
    }
    return queue;
  }

  get nextTurn(): Loose[] {
    return this.#queue("next-turn");
  }

  get nextStep(): Loose[] {
    return this.#queue("next-step");
  }

  get hasPending(): boolean {
    return this.nextTurn.length + this.nextStep.length > 0;
  }

  append(target: InboxQueue, message: Loose): void {
    this.agent.send(message, target, false);
  }

  prepend(target: InboxQueue, message: Loose): void {
    this.append(target, message);
  }

  remove(id: string): boolean {
    need("agent/agents", "agent.inbox");
    return block("agent/agents.withdraw", context(), this.agent.id, id) !== undefined;
  }

  replace(id: string, message: Loose): boolean {
    const target = this.nextTurn.some((other) => other.id === id) ? "next-turn" : "next-step";
    return this.remove(id) && (this.append(target, message), true);
  }
}

export class Agent {
  readonly session: Session;
  readonly #known: Known;
  #fiber: Loose;
  #ctx: Loose;

  constructor(
    readonly id: string,
    known: Known,
  ) {
    this.#known = known;
    this.session = new Session(id, known);
  }

  get options(): Loose {
    if (!this.#known.options && native.available("agent/agents")) allAgents();
    return this.#known.options ?? this.session.requestHeader()?.config ?? {};
  }

  get status(): string {
    need("agent/agents", "agent.status");
    return block("agent/agents.status", context(), this.id);
  }

  get inbox(): Inbox {
    return new Inbox(this);
  }

  /** What is registered through this context applies to this agent alone, and ends with it. */
  get ctx(): Loose {
    this.#fiber ??= root.plugin(() => {});
    return (this.#ctx ??= this.#fiber.ctx.extend({ agent: this }));
  }

  send(message: Loose, target: InboxQueue, wakeup: boolean): void {
    need("agent/agents", "agent.send");
    block("agent/agents.send", context(), this.id, message, target, wakeup);
  }

  followup(message: Loose): void {
    this.send(message, "next-turn", true);
  }

  steer(message: Loose): void {
    this.send(message, "next-step", true);
  }

  inject(message: Loose): void {
    this.send(message, "next-step", false);
  }

  cancel(cause: Loose, options?: { keepInbox?: boolean }): void {
    need("agent/agents", "agent.cancel");
    block("agent/agents.cancel", context(), this.id, cause, options?.keepInbox ?? false);
  }

  async whenIdle(): Promise<void> {
    need("agent/agents", "agent.whenIdle");
    await call("agent/agents.when-idle", context(), this.id);
  }

  runMaintenance(): never {
    throw unsupported("agent.runMaintenance");
  }

  static async forget(agent: Agent): Promise<void> {
    await agent.#fiber?.dispose();
  }
}

const live = new Map<string, { agent: Agent; known: Known }>();
/** The last few that have ended, since their last events may still be on their way. */
const ended = new Map<string, Agent>();
const MAX_ENDED = 32;

/** The one object for an agent. `known.cx` must be in the agent's scope, whose end then lets the object go. */
export function agentFor(id: string, { cx, ...facts }: Known = {}): Agent {
  if (ended.has(id) && !facts.header) return ended.get(id)!;
  ended.delete(id);
  let entry = live.get(id);
  if (!entry) {
    const known = {};
    live.set(id, (entry = { agent: new Agent(id, known), known }));
  }
  const { agent, known } = entry;
  known.header ??= facts.header;
  known.cwd ??= facts.cwd;
  known.options ??= facts.options;
  if (cx && !known.cx) {
    const scope = (known.cx = native.detach(cx));
    const lifetime = native.lifetime(scope);
    void call("kernel/wait.gone", lifetime).then(() => {
      [scope, lifetime].forEach(native.drop);
      live.delete(id);
      ended.set(id, agent);
      if (ended.size > MAX_ENDED) ended.delete(ended.keys().next().value!);
      return Agent.forget(agent);
    });
  }
  return agent;
}

export function allAgents(): Agent[] {
  need("agent/agents", "the list of agents");
  return block("agent/agents.all", context()).map(({ header, config }) =>
    agentFor(header.id, { header, options: config }),
  );
}

/** The context in which to register something for a Cordis context: its agent's scope, or else the row's. */
export function scopeOf(ctx: Loose): Context {
  const agent: Agent | undefined = Reflect.has(ctx, "agent") ? ctx.agent : undefined;
  return agent ? scopeOfAgent(agent) : own;
}

export function scopeOfAgent({ id }: Agent): Context {
  if (!live.get(id)?.known.cx) {
    need("agent/agents", "agent.ctx");
    agentFor(id, { cx: block("agent/agents.context-of", own, id) });
  }
  return live.get(id)!.known.cx!;
}
