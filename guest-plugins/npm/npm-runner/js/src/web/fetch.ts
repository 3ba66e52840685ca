// Requests to the origins that the row's `http` grant names.
import { launch, native, own } from "../boot.ts";
import { ambient, call, cancellable } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { coded, once } from "../report.ts";
import { isSentIn, secretIn, withoutStandInFields, withoutStandIns } from "../secrets.ts";
import type { Handle } from "../wit.d.ts";
import { Blob, Body, extract, type Source } from "./body.ts";

export { Blob, File, FormData } from "./body.ts";

/** The host sets these itself. */
const HOST_HEADERS = ["accept-encoding", "connection", "content-length", "host", "keep-alive", "transfer-encoding"];

export class Headers {
  readonly #values = new Map<string, string>();

  constructor(init: Loose = []) {
    for (const [name, value] of init[Symbol.iterator] ? init : Object.entries(init)) this.append(name, value);
  }

  append(name: string, value: unknown): void {
    this.set(name, this.has(name) ? `${this.get(name)}, ${value}` : value);
  }
  set(name: string, value: unknown): void {
    this.#values.set(name.toLowerCase(), String(value).trim());
  }
  get(name: string): string | null {
    return this.#values.get(name.toLowerCase()) ?? null;
  }
  has(name: string): boolean {
    return this.#values.has(name.toLowerCase());
  }
  delete(name: string): void {
    this.#values.delete(name.toLowerCase());
  }
  forEach(visit: (value: string, name: string) => void): void {
    this.#values.forEach(visit);
  }
  keys(): Iterator<string> {
    return this.#values.keys();
  }
  values(): Iterator<string> {
    return this.#values.values();
  }
  entries(): Iterator<[string, string]> {
    return this.#values.entries();
  }
  [Symbol.iterator](): Iterator<[string, string]> {
    return this.entries();
  }
}

class Message extends Body {
  readonly headers: Headers;

  constructor([source, type]: [Source | undefined, string?], headers: unknown) {
    super(source);
    this.headers = new Headers(headers ?? undefined);
    if (type && !this.headers.has("content-type")) this.headers.set("content-type", type);
  }

  async blob(): Promise<Blob> {
    return new Blob([await this.bytes()], { type: this.headers.get("content-type") ?? "" });
  }
}

export class Request extends Message {
  readonly url: string;
  readonly method: string;
  readonly redirect: string;
  readonly signal?: AbortSignal;

  constructor(input: unknown, init: Loose = {}) {
    const base = input instanceof Request ? input : undefined;
    super(extract(init.body ?? base?.body), init.headers ?? base?.headers);
    this.url = base?.url ?? String(input);
    this.method = (init.method ?? base?.method ?? "GET").toUpperCase();
    [this.redirect, this.signal] = [init.redirect ?? base?.redirect ?? "follow", init.signal ?? base?.signal];
  }
}

export class Response extends Message {
  readonly status: number;
  readonly statusText: string;
  readonly url: string;

  /** `source` and `url` are for `fetch`. */
  constructor(body?: unknown, { status = 200, statusText = "", headers }: Loose = {}, source?: Source, url = "") {
    super(source ? [source] : extract(body), headers);
    [this.status, this.statusText, this.url] = [status, statusText, url];
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  static json(value: unknown, init?: object): Response {
    return new Response(new Blob([JSON.stringify(value)], { type: "application/json" }), init);
  }
}

function failure(error: Loose, signal?: AbortSignal): unknown {
  if (signal?.aborted) return signal.reason;
  const isRefusal = /DENIED|CREDENTIAL/.test(error.code);
  if (isRefusal) once("warn", error.message);
  return new TypeError(`fetch failed: ${error.message}`, {
    cause: coded(isRefusal ? "EACCES" : error.code, error.message),
  });
}

/** Takes a secret's stand-in out of the request, and says which secret the host is to add in its place. */
function placeSecret({ url, headers }: Request, body: Uint8Array): { url: string; body: Uint8Array; secret?: string } {
  const grants = (launch.grants.http ?? []).flatMap((grant) => grant.secret ?? []);
  for (const [name, value] of headers) {
    const secret = secretIn(value);
    if (secret) return (headers.delete(name), { url, body, secret });
  }
  const text = (grants.length > 0 && native.decode(body, false)) || "";
  const [inUrl, inBody] = [secretIn(url), secretIn(text)];
  if (inUrl && isSentIn("query", inUrl)) return { url: withoutStandIns(url), body, secret: inUrl };
  if (inBody && isSentIn("field", inBody)) {
    const without = text.trimStart().startsWith("{") ? withoutStandInFields : withoutStandIns;
    return { url, body: native.encode(without(text)), secret: inBody };
  }
  if (inUrl ?? inBody) {
    const [place, key] = inUrl ? ["URL", "query"] : ["body", "field"];
    once("warn", `it puts ${inUrl ?? inBody} in a ${place}; name that place with \`${key}\` in the grant's \`secret\``);
  }
  return { url, body, secret: grants.some(({ header }) => header && headers.has(header)) ? "" : undefined };
}

function sourceOf(response: Handle<"response">, signal?: AbortSignal): Source {
  const cancel = (): void => native.drop(response);
  async function read(): Promise<Uint8Array> {
    const { cx, release } = cancellable(own, signal);
    try {
      const bytes = await call("host/http.response.read", response, cx);
      if (bytes.length === 0) cancel();
      return bytes;
    } catch (error) {
      cancel();
      throw failure(error, signal);
    } finally {
      release();
    }
  }
  return { read, cancel };
}

export async function fetch(input: unknown, init?: object): Promise<Response> {
  const request = new Request(input, init);
  const { url, method, redirect, signal } = request;
  const placed = placeSecret(request, await request.bytes());
  const headers = [...request.headers].filter(([name]) => !HOST_HEADERS.includes(name));
  const { cx, release } = cancellable(ambient(), signal);
  try {
    const response = await call("host/http.send", cx, {
      ...placed,
      method,
      headers,
      followRedirects: redirect === "follow",
    });
    const [status, received] = native.head(response);
    if (redirect === "error" && [301, 302, 303, 307, 308].includes(status))
      throw coded("REDIRECT", "the server redirected");
    return new Response(undefined, { status, headers: received }, sourceOf(response, signal), url);
  } catch (error) {
    throw failure(error, signal);
  } finally {
    release();
  }
}
