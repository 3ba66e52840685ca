import { Service } from "@deepseek-ai/cordis";
import { block, call, context, need, withSignal } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { register, type Disposer } from "../registration.ts";
import { read, serve, toOptions, toRequest } from "../streams.ts";
import type { Callbacks, ModelInfo } from "../wit.d.ts";

const configurable = new Set<Loose[]>();

function adapt(adapter: Loose): Callbacks["llm/adapter"] {
  return {
    async describe({ signal }, config) {
      const model = await adapter.resolveModel(config.provider, config.model, signal);
      const defaults = { maxTokens: model.defaultMaxTokens, reasoningEffort: model.reasoning?.defaultEffort };
      const policy = adapter.providerRetryPolicy?.(config.provider);
      // The adapter gives its policy resolved, and dsh takes it as it is written in config.
      const { initialDelayMs, maxDelayMs, jitterRatio, ...rest } = policy ?? {};
      return {
        config: { ...defaults, ...config },
        contextWindow: model.context?.contextWindow,
        takesImages: model.inputModalities?.includes("image") ?? false,
        retryPolicy: policy && JSON.stringify({ backoff: { initialDelayMs, maxDelayMs, jitterRatio }, ...rest }),
      };
    },
    async open({ cx }, request) {
      const controller = new AbortController();
      return serve(adapter.stream(await toOptions(cx, request, controller.signal))[Symbol.asyncIterator](), controller);
    },
  };
}

function describe(config: Loose, signal?: AbortSignal): Promise<ModelInfo> {
  need("llm", "ctx.llm");
  return withSignal(signal, (cx) => call("llm/llm.describe", cx, config));
}

export default class Llm extends Service {
  registerAdapter(providers: string[], adapter: Loose): Disposer & { replace(providers: string[]): void } {
    need("llm/registry", "ctx.llm.registerAdapter");
    let ends: Disposer[] = [];
    const replace = (names: string[]): void => {
      ends.forEach((end) => end());
      ends = names.map((name) =>
        register(this.ctx, "llm/adapter", adapt(adapter), (cx, callback) =>
          block("llm/registry.register", cx, { name, models: [] }, callback),
        ),
      );
    };
    replace(providers);
    return Object.assign(() => replace([]), { replace });
  }

  /** These describe forms in the reference's web app, so they are only kept. */
  registerConfigurableProviders(entries: Loose[]): Disposer & { replace(entries: Loose[]): void } {
    const kept = [...entries];
    configurable.add(kept);
    return Object.assign(() => void configurable.delete(kept), {
      replace: (next: Loose[]) => void kept.splice(0, kept.length, ...next),
    });
  }

  listConfigurableProviders(): Loose[] {
    return [...configurable].flat();
  }

  listProviders(): Loose[] {
    need("llm", "ctx.llm.listProviders");
    return block("llm/llm.providers", context()).map(({ name }) => ({ id: name, name }));
  }

  async listModels(provider: string): Promise<Loose[]> {
    need("llm", "ctx.llm.listModels");
    const found = (await call("llm/llm.providers", context())).find(({ name }) => name === provider);
    return (found?.models ?? []).map((id) => ({ provider, id, name: id }));
  }

  async resolveModelInfo(provider: string, model: string, signal?: AbortSignal): Promise<Loose> {
    const { config, contextWindow, takesImages } = await describe({ provider, model }, signal);
    const inputModalities = takesImages ? ["text", "image"] : ["text"];
    return {
      provider,
      id: model,
      name: model,
      inputModalities,
      context: contextWindow && { contextWindow },
      defaultMaxTokens: config.maxTokens,
    };
  }

  async resolveCallConfig(config: Loose, signal?: AbortSignal): Promise<Loose> {
    return (await describe(config, signal)).config;
  }

  /** It is private in the reference, but plugins that wrap another provider call it. */
  registration(provider: string): object {
    const adapter = {
      listModels: () => this.listModels(provider),
      resolveModel: (_: string, model: string, signal?: AbortSignal) => this.resolveModelInfo(provider, model, signal),
      stream: (options: object) => this.stream({ ...options, provider }),
    };
    return { adapter };
  }

  stream(options: Loose): AsyncIterable<Loose> {
    need("llm", "ctx.llm.stream");
    return read((cx) => call("llm/llm.open", cx, toRequest(options)), options.signal);
  }
}
