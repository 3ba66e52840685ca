// Children that answer once.
import { Service } from "@deepseek-ai/cordis";
import { agentFor } from "../agents.ts";
import { native } from "../boot.ts";
import { parse } from "../calls.ts";
import { block, call, cancellable, context } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { unsupported } from "../report.ts";

export default class Subagents extends Service {
  list(): string[] {
    return block("subagent/subagents.providers", context()).map(({ name }) => name);
  }

  getProvider(name: string): object | undefined {
    const found = block("subagent/subagents.providers", context()).find((provider) => provider.name === name);
    if (!found) return undefined;
    const start = (request: object): Promise<object> => this.start(name, request);
    return { name, capabilities: found.capabilities, inheritsParentContext: found.inheritsContext, start };
  }

  async start(provider: string, { parent, signal, agentOptions, outputSchema, ...rest }: Loose): Promise<Loose> {
    const disposal = new AbortController();
    const { cx, release } = cancellable(context(signal), AbortSignal.any([disposal.signal, signal ?? disposal.signal]));
    const request = { ...rest, parent: parent.id, model: agentOptions, outputSchema: JSON.stringify(outputSchema) };
    const { id, run } = await call("subagent/subagents.start", cx, provider, request).catch((error) => {
      release();
      throw error;
    });
    const result = call("subagent/run.finish", run, cx)
      .then((outcome) => ({ ...outcome, structured: parse(outcome.structured) }))
      .finally(() => (native.drop(run), release()));
    const dispose = async (): Promise<void> => {
      disposal.abort();
      await result.catch(() => {});
    };
    return { id, localAgent: ["spawn", "fork"].includes(provider) ? agentFor(id) : undefined, result, dispose };
  }

  /** The form of 0.2. */
  async startActivation({ provider, label, request, signal, delivery }: Loose): Promise<object> {
    if (delivery !== "caller") throw unsupported("a subagent that reports to its parent");
    const { id, result, dispose } = await this.start(provider, { ...request, label, signal });
    return { childId: id, result, dispose };
  }
}
