import {
  PluginError,
  type Handlers,
  type Raw,
  call,
  checked,
  find,
  interfaces,
  kernel,
  addTarget,
  targets,
} from "./bindings.ts";
import type { Answer, Caller, EventOf, Events, Handle, Provider, ResultOf, Sent, Services } from "./types.ts";
import { camelCase, decode, encode } from "./values.ts";

const ALL = Number.MAX_SAFE_INTEGER;

export interface Response {
  status: number;
  ok: boolean;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body: Uint8Array;
  text(): string;
  json(): unknown;
}

export interface ToolCall {
  id: string;
  name: string;
  arguments: string;
  agent: string | null;
  cwd: string | null;
}

/** Who is calling, in which scope and under which confinement. It is valid until the call returns. */
export class Context {
  /** The tool call that is running. It is set only inside a tool. */
  call?: ToolCall;
  /** Set it in a tool, to say how the web app shows the call. The model never sees it. */
  card?: { title?: string; sections: object[] };

  constructor(readonly raw: Raw) {}

  /** Once true, wind down and return. */
  get isCancelled(): boolean {
    return this.raw.isCancelled();
  }

  /** A service, as in `await cx.use("session/log").sessions()`. A callback's functions take its handle first. */
  use<N extends keyof Services & string>(name: N): Caller<Services[N]> {
    const owner = find(name, "imported", "grants.call` or `uses");
    const bound = (name: string) => [camelCase(name), (...given: unknown[]) => call(this.raw, owner, name, ...given)];
    return Object.fromEntries(Object.keys(owner.functions).map(bound));
  }

  /** A handle through which others call `target`, as the callback interface `name`. */
  callback<N extends keyof Services & string>(name: N, target: Provider<Services[N], Context>): Promise<Handle> {
    return handle(this, name, target as Handlers);
  }

  /** Sends an event in its mode. A waterfall needs the `default` that its listeners wrap. */
  async dispatch<E extends keyof Events & string>(
    name: E,
    event: Sent<EventOf<E>>,
    options: { topic?: string; default?: (event: EventOf<E>, cx: Context) => Answer<ResultOf<E>> } = {},
  ): Promise<ResultOf<E>> {
    const owner = find(name, "imported", "grants.dispatch");
    if (owner.role === "waterfall" && !options.default)
      throw new TypeError(`${name} is a waterfall, so it needs a default`);
    const token = options.default ? [addTarget(owner, { on: options.default })] : [];
    const mode = new (kernel()[camelCase(`-${owner.role}`)])(options.topic ?? null, ...token);
    try {
      return await call(this.raw, owner, "on", mode, event);
    } finally {
      mode[Symbol.dispose]();
      targets.delete(token[0]);
    }
  }

  /** Logs an event of your own, in the session of the current tool call unless told another. Gives its seq. */
  async append(type: string, data: unknown, session = this.call?.agent): Promise<number> {
    if (!session) throw new PluginError("NO_AGENT", "outside an agent's tool call, name the session");
    const draft = { data: { other: { kind: type, data: JSON.stringify(data) } } };
    return call(this.raw, find("session/store", "imported", "grants.call"), "append", session, [draft]);
  }

  /** A request to a granted origin. The host adds the secret that the grant names. */
  async fetch(
    url: string,
    {
      method = "GET",
      headers = {},
      body = "",
    }: { method?: string; headers?: Record<string, string>; body?: string | Uint8Array } = {},
  ): Promise<Response> {
    const request = { method, url, headers: Object.entries(headers), body: encode(body), followRedirects: true };
    const open = await call(this.raw, find("host/http", "imported", "grants.http"), "send", request);
    try {
      const parts: Uint8Array[] = [];
      for (let part; (part = await checked(() => open.read(this.raw))).length > 0;) parts.push(part);
      const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
      parts.reduce((at, part) => (whole.set(part, at), at + part.length), 0);
      const [status, text] = [open.status(), () => decode(whole)];
      const ok = status >= 200 && status < 300;
      return {
        status,
        ok,
        headers: Object.fromEntries(open.headers()),
        body: whole,
        text,
        json: () => JSON.parse(text()),
      };
    } finally {
      open[Symbol.dispose]();
    }
  }

  /** A whole file within the `fs` grant. The path is absolute. */
  async readBytes(path: string): Promise<Uint8Array> {
    const { bytes } = await call(this.raw, find("host/files", "imported", "grants.fs"), "read", path, 0, ALL);
    const content = bytes.read(0n, BigInt(ALL));
    bytes[Symbol.dispose]();
    return content;
  }

  async readText(path: string): Promise<string> {
    return decode(await this.readBytes(path));
  }

  /** Replaces the content, making parent folders. */
  async writeFile(path: string, content: string | Uint8Array): Promise<void> {
    const [files, blob] = [find("host/files", "imported", "grants.fs"), new (kernel().Blob)(encode(content))];
    await call(this.raw, files, "write", path, blob, "any").finally(() => blob[Symbol.dispose]());
  }

  /** Removes a file, a link or an empty folder. It needs `host/entries` under `uses` in plugin.yml. */
  removeFile(path: string): Promise<void> {
    return call(this.raw, find("host/entries", "imported", "uses"), "remove", path);
  }

  /** Moves an entry atomically, in place of what is at `target`. It needs `host/entries` too. */
  renameFile(source: string, target: string): Promise<void> {
    return call(this.raw, find("host/entries", "imported", "uses"), "rename", source, target);
  }

  sleep(milliseconds: number): Promise<void> {
    return call(this.raw, interfaces["kernel/wait"], "sleep", Math.round(milliseconds));
  }
}

export function handle(cx: Context, name: string, handlers: Handlers): Promise<Handle> {
  const owner = find(name, "exported", "uses");
  return checked(() => kernel().Callback.create(cx.raw, owner.name, addTarget(owner, handlers)));
}
