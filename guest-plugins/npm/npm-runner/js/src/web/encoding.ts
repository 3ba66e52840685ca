import { native } from "../boot.ts";
import { coded, unsupported } from "../report.ts";

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text: unknown = ""): Uint8Array {
    return native.encode(String(text));
  }
}

/** How many bytes at the end are the start of a character. */
function unfinished(bytes: Uint8Array): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const byte = bytes[bytes.length - back];
    if (byte >> 6 !== 0b10) return Math.clz32(~byte << 24) > back ? back : 0;
  }
  return 0;
}

export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  #held: Uint8Array = new Uint8Array();
  #hasBegun = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) throw unsupported(`TextDecoder for ${label}`);
    [this.fatal, this.ignoreBOM] = [fatal, ignoreBOM];
  }

  decode(input: ArrayBufferView | ArrayBuffer = new Uint8Array(), { stream = false } = {}): string {
    const added = ArrayBuffer.isView(input)
      ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
      : new Uint8Array(input);
    const bytes = new Uint8Array(this.#held.length + added.length);
    bytes.set(this.#held);
    bytes.set(added, this.#held.length);
    const end = bytes.length - (stream ? unfinished(bytes) : 0);
    this.#held = bytes.slice(end);
    const [text, isStart] = [native.decode(bytes.subarray(0, end), !this.fatal), !this.#hasBegun];
    this.#hasBegun = stream && (this.#hasBegun || end > 0);
    if (text === undefined)
      throw Object.setPrototypeOf(
        coded("ERR_ENCODING_INVALID_ENCODED_DATA", "the data is not valid UTF-8"),
        TypeError.prototype,
      );
    return isStart && !this.ignoreBOM && text.startsWith("\ufeff") ? text.slice(1) : text;
  }
}
