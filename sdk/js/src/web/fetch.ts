import { Headers } from "headers-polyfill";
import { ownContext } from "../background.ts";
import { kernel } from "../bindings.ts";
import { Context } from "../context.ts";
import { TextDecoder } from "./encoding.ts";

export { Headers };

/** The whole body has arrived by the time that there is a response. */
class Response {
  readonly ok: boolean;

  constructor(
    readonly url: string,
    readonly status: number,
    readonly headers: globalThis.Headers,
    private content: Uint8Array,
  ) {
    this.ok = status >= 200 && status < 300;
  }

  bytes = async (): Promise<Uint8Array> => this.content;
  arrayBuffer = async (): Promise<ArrayBufferLike> => this.content.slice().buffer;
  text = async (): Promise<string> => new TextDecoder().decode(this.content);
  json = async (): Promise<unknown> => JSON.parse(await this.text());
}

/** The bytes or the text of a body, and the media type that goes with it. */
function bodyOf(body: RequestInit["body"]): [string | Uint8Array, string?] {
  if (body == null) return [""];
  if (typeof body === "string") return [body, "text/plain;charset=UTF-8"];
  if (body instanceof ArrayBuffer) return [new Uint8Array(body)];
  if (ArrayBuffer.isView(body)) return [new Uint8Array(body.buffer, body.byteOffset, body.byteLength)];
  if (Object.prototype.toString.call(body) === "[object URLSearchParams]")
    return [String(body), "application/x-www-form-urlencoded;charset=UTF-8"];
  throw new TypeError("a body must be text, bytes or URLSearchParams");
}

export async function fetch(url: string | URL, { method = "GET", signal, ...rest }: RequestInit = {}): Promise<Response> {
  signal?.throwIfAborted();
  const [headers, [body, mediaType]] = [new Headers(rest.headers), bodyOf(rest.body)];
  if (mediaType && !headers.has("content-type")) headers.set("content-type", mediaType);
  const canceller = new (kernel().Canceller)(ownContext());
  const [cx, cancel] = [new Context(canceller.context()), () => canceller.cancel()];
  signal?.addEventListener("abort", cancel);
  try {
    const reply = await cx.fetch(String(url), { method: method.toUpperCase(), headers: Object.fromEntries(headers), body });
    return new Response(String(url), reply.status, new Headers(reply.headers), reply.body);
  } catch (error) {
    throw signal?.aborted ? signal.reason : error;
  } finally {
    signal?.removeEventListener("abort", cancel);
    [cx.raw, canceller].forEach((handle) => handle[Symbol.dispose]());
  }
}
