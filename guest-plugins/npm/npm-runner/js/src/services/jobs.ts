import { Service } from "@deepseek-ai/cordis";
import { agentFor, scopeOfAgent, type Agent } from "../agents.ts";
import { native, unit } from "../boot.ts";
import { block, call, context, need, withSignal, type Frame } from "../host.ts";
import type { Loose } from "../native.d.ts";
import type { Disposer } from "../registration.ts";
import { unsupported } from "../report.ts";
import type { Ending, Job } from "../wit.d.ts";

/** 0.1 names an owner by its agent, and 0.2 by its id. */
type Owner = Agent | string | undefined;

/** The output of this plugin's own jobs. dsh can't ask for it while the plugin waits for dsh. */
const ownOutput = new Map<string, () => string>();

function idOf(owner: Owner): string {
  if (owner === undefined) throw unsupported("a job that no agent owns");
  return typeof owner === "string" ? owner : owner.id;
}

function toSnapshot({ id, spec: { kind, label, agent }, status, ...rest }: Job): Loose {
  const { detail, startedAt, finishedAt, reported } = rest;
  const state = status.tag === "ended" ? status.val : status.tag;
  return { id, kind, label, owner: agent, ownerSession: agent, status: state, detail, startedAt, finishedAt, reported };
}

class Work {
  hooks: Loose;
  failure: unknown;
  answer?: string;
  /** What a job of 0.2 has appended, and how far each of its sources has been read. */
  appended = "";
  readonly #offsets: number[] = [];

  constructor(readonly sources: Loose[]) {}

  begin(): void {}

  async run({ signal }: Frame): Promise<Ending> {
    if (!this.hooks) throw this.failure;
    signal.addEventListener("abort", () => this.hooks.cancel());
    const { status, detail, output, result } = await this.hooks.done;
    return { kind: status, detail, output: (this.answer = output ?? result) };
  }

  read(): string {
    let text = this.appended + (this.hooks?.readOutput?.() ?? "");
    this.appended = "";
    this.sources.forEach((source, index) => {
      const part = source.read(this.#offsets[index] ?? 0);
      this.#offsets[index] = part.nextOffset;
      text += part.text;
    });
    return text;
  }
}

export default class Jobs extends Service {
  start({ kind, label, owner, output = [], run }: Loose): string {
    const [agent, work] = [idOf(owner), new Work(output)];
    let key = "";
    const target = Object.assign(work, { release: () => void ownOutput.delete(key) });
    const callback = native.callback(scopeOfAgent(agentFor(agent)), "jobs/work", target);
    const spec = { agent, kind, label, awaited: true, extra: JSON.stringify({ begun: true }) };
    try {
      const id = block("jobs/launcher.start", context(), spec, callback);
      const append = (text: string): void => void (work.appended += text);
      work.hooks = run({ id, append, updateProgress: (line: string) => append(`${line}\n`) });
      ownOutput.set((key = `${agent} ${id}`), () => work.answer ?? work.read());
      return id;
    } catch (error) {
      throw (work.failure = error);
    } finally {
      native.drop(callback);
    }
  }

  list(owner: Owner): Loose[] {
    need("jobs", "ctx.jobs.list");
    return block("jobs/jobs.all", context(), idOf(owner)).map(toSnapshot);
  }

  get(id: string, owner: Owner): Loose {
    const found = this.list(owner).find((job) => job.id === id);
    if (!found) throw new Error(`there is no job ${id}`);
    return found;
  }

  read(id: string, owner: Owner): object {
    const snapshot = this.get(id, owner);
    const own = ownOutput.get(`${idOf(owner)} ${id}`);
    const text = own ? own() : block("jobs/jobs.read", context(), idOf(owner), id).text;
    return { text, snapshot, job: snapshot, chunks: text ? [{ at: 0, text }] : [], lossy: false };
  }

  kill(id: string, owner: Owner): string {
    need("jobs", "ctx.jobs.kill");
    const { status } = block("jobs/jobs.kill", context(), idOf(owner), id);
    return status.tag === "ended" ? "already-finished" : "requested";
  }

  async wait(id: string, timeoutMs: number, owner: Owner, signal?: AbortSignal): Promise<Loose> {
    need("jobs", "ctx.jobs.wait");
    return toSnapshot(await withSignal(signal, (cx) => call("jobs/jobs.wait", cx, idOf(owner), id, timeoutMs)));
  }

  onJobDone(listener: (snapshot: object, owner: Agent) => unknown): Disposer {
    return unit("events").listen(this.ctx, "jobs/done", (job: Job) =>
      listener(toSnapshot(job), agentFor(job.spec.agent)),
    );
  }
}
