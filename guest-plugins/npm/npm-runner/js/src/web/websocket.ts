// WebSockets to the origins that the row's `http` grant names.
import { native, own } from "../boot.ts";
import { call, cancellable } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { once, uncaught } from "../report.ts";
import { withoutStandIns } from "../secrets.ts";
import type { Handle } from "../wit.d.ts";
import { Blob } from "./body.ts";
import { Event, EventTarget } from "./events.ts";

const STATES = { CONNECTING: 0, OPEN: 1, CLOSING: 2, CLOSED: 3 };
const [CLEAN, ABNORMAL] = [1000, 1006];

export class WebSocket extends EventTarget {
  readyState = STATES.CONNECTING;
  binaryType = "blob";
  readonly url: string;
  readonly #closing = new AbortController();
  readonly #call = cancellable(own, this.#closing.signal);
  #connection?: Handle<"connection">;
  /** Messages go out one at a time, so that they keep their order. */
  #sent: Promise<unknown> = Promise.resolve();

  constructor(url: unknown, protocols: string | string[] = []) {
    super();
    this.url = String(url);
    this.#run([protocols].flat()).catch(uncaught);
  }

  async #run(protocols: string[]): Promise<void> {
    const [{ cx, release }, headers] = [this.#call, [] as [string, string][]];
    if (protocols.length > 0) headers.push(["sec-websocket-protocol", protocols.join(", ")]);
    let code = CLEAN;
    try {
      this.#connection = await call("host/websocket.connection.open", cx, withoutStandIns(this.url), headers);
      this.readyState = STATES.OPEN;
      this.#emit("open");
      for (let message; (message = await call("host/websocket.connection.receive", this.#connection, cx));) {
        const { val } = message;
        const bytes = (it: Uint8Array): unknown => (this.binaryType === "blob" ? new Blob([it]) : it.buffer);
        this.#emit("message", { data: typeof val === "string" ? val : bytes(val) });
      }
    } catch (error: Loose) {
      if (/DENIED|CREDENTIAL/.test(error.code)) once("warn", error.message);
      if (!this.#closing.signal.aborted) {
        code = ABNORMAL;
        this.#emit("error", { error, message: error.message });
      }
    }
    this.readyState = STATES.CLOSED;
    if (this.#connection) native.drop(this.#connection);
    release();
    this.#emit("close", { code, reason: "", wasClean: code === CLEAN });
  }

  #emit(type: string, fields?: object): void {
    this.dispatchEvent(Object.assign(new Event(type), fields));
  }

  send(data: Loose): void {
    if (this.readyState === STATES.CONNECTING) throw new DOMException("It is still connecting", "InvalidStateError");
    if (this.readyState !== STATES.OPEN) return;
    const bytes = ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : data;
    const message: Loose =
      typeof data === "string" ? { tag: "text", val: data } : { tag: "binary", val: new Uint8Array(bytes) };
    // A connection that has failed is reported by `receive`.
    const send = (): Promise<void> => call("host/websocket.connection.send", this.#connection!, this.#call.cx, message);
    this.#sent = this.#sent.then(send).catch(() => {});
  }

  close(): void {
    if (this.readyState >= STATES.CLOSING) return;
    this.readyState = STATES.CLOSING;
    void this.#sent.then(() => this.#closing.abort());
  }
}

Object.assign(WebSocket, STATES);
Object.assign(WebSocket.prototype, STATES);
