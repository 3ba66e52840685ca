// Requests, on top of `fetch`. There are no servers, sockets or agents.
import { Readable, Writable } from "node:stream";
import { stub } from "../builtins.ts";
import type { Loose } from "../native.d.ts";

class ClientRequest extends Writable {
  readonly #headers: Headers;
  readonly #parts: Buffer[] = [];
  readonly #controller = new AbortController();
  #timer?: NodeJS.Timeout;

  constructor(
    readonly url: string,
    readonly options: Loose,
  ) {
    super({ autoDestroy: false });
    this.#headers = new Headers(options.headers);
    if (options.timeout) this.setTimeout(options.timeout);
    options.signal?.addEventListener("abort", () => this.destroy(options.signal.reason));
  }

  setHeader(name: string, value: string): this {
    this.#headers.set(name, value);
    return this;
  }

  setTimeout(milliseconds: number, listener?: () => void): this {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.emit("timeout"), milliseconds);
    return listener ? this.once("timeout", listener) : this;
  }

  override _write(bytes: Buffer, _: unknown, done: () => void): void {
    this.#parts.push(bytes);
    done();
  }

  override _final(done: (error?: Error) => void): void {
    const body = this.#parts.length > 0 ? Buffer.concat(this.#parts) : undefined;
    const init = {
      method: this.options.method,
      headers: this.#headers,
      body,
      redirect: "manual" as const,
      signal: this.#controller.signal,
    };
    fetch(this.url, init).then(
      ({ status, headers, body }) => {
        clearTimeout(this.#timer);
        done();
        const response = Readable.from(body!, { objectMode: false });
        this.emit("response", Object.assign(response, { statusCode: status, headers: Object.fromEntries(headers) }));
      },
      (error) => this.destroy(error.cause ?? error),
    );
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#timer);
    this.#controller.abort();
    done(error);
  }
}

export function clientFor(usualProtocol: string): object {
  function request(...args: Loose[]): ClientRequest {
    const url = typeof args[0] === "string" || args[0] instanceof URL ? new URL(args.shift()) : undefined;
    const [options, listener] = [
      typeof args[0] === "object" ? args[0] : {},
      args.find((arg) => typeof arg === "function"),
    ];
    const {
      protocol = url?.protocol ?? usualProtocol,
      host = url?.hostname ?? "localhost",
      hostname = host,
      port = url?.port,
    } = options;
    const path = options.path ?? (url ? url.pathname + url.search : "/");
    const made = new ClientRequest(`${protocol}//${hostname}${port ? `:${port}` : ""}${path}`, options);
    return listener ? made.once("response", listener) : made;
  }
  const missing = ["Agent", "createServer", "Server"].map((name) => [
    name,
    stub(`${usualProtocol.slice(0, -1)}.${name}`),
  ]);
  return { request, get: (...args: unknown[]) => request(...args).end(), ...Object.fromEntries(missing) };
}

export default clientFor("http:");
