import { Service } from "@deepseek-ai/cordis";
import { block, call, need, withSignal } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { register, type Disposer } from "../registration.ts";
import type { Callbacks } from "../wit.d.ts";

const DEFAULT_RESULTS = 10;

export default class Web extends Service {
  registerSearchProvider(provider: Loose): Disposer {
    need("web/registry", "ctx.web.registerSearchProvider");
    const searcher: Callbacks["web/searcher"] = {
      isAvailable: () => Boolean(provider.available()),
      async search({ signal }, { text, maxResults }) {
        const { content, sources } = await provider.search({ query: text, maxResults }, signal);
        return { answer: content, sources };
      },
    };
    return register(this.ctx, "web/searcher", searcher, (cx, callback) =>
      block("web/registry.add-searcher", cx, provider.id, callback),
    );
  }

  registerFetchProvider(provider: Loose): Disposer {
    need("web/registry", "ctx.web.registerFetchProvider");
    const fetcher: Callbacks["web/fetcher"] = {
      isAvailable: () => Boolean(provider.available()),
      async fetch({ signal }, url) {
        const { url: reached, statusCode, body, truncated } = await provider.fetch({ url }, signal);
        return {
          url: reached,
          status: statusCode,
          content: body.content,
          markdown: body.kind === "html" ? body.content : undefined,
          truncated,
        };
      },
    };
    return register(this.ctx, "web/fetcher", fetcher, (cx, callback) =>
      block("web/registry.add-fetcher", cx, provider.id, callback),
    );
  }

  async search({ query, maxResults = DEFAULT_RESULTS }: Loose, signal?: AbortSignal): Promise<object> {
    need("web", "ctx.web.search");
    const { answer, sources } = await withSignal(signal, (cx) =>
      call("web/web.search", cx, { text: query, maxResults }),
    );
    return { content: answer, sources, truncated: false };
  }

  async fetch({ url }: Loose, signal?: AbortSignal): Promise<object> {
    need("web", "ctx.web.fetch");
    const page = await withSignal(signal, (cx) => call("web/web.fetch", cx, url)).catch((error) => {
      if (error.code === "HOST_DENIED")
        error.message = `the sandbox does not allow ${error.message}; --allow-host does`;
      throw error;
    });
    const body = { kind: page.markdown === undefined ? "text" : "html", content: page.content };
    return { url: page.url, statusCode: page.status, body, truncated: page.truncated };
  }
}
