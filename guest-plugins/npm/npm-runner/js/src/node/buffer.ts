// The polyfill, with `base64url`, and with UTF-8 done natively.
import * as polyfill from "buffer/";
import { native } from "../boot.ts";
import type { Loose } from "../native.d.ts";

const Buffer: Loose = polyfill.Buffer;
const { from, byteLength, isEncoding } = Buffer;
const { toString } = Buffer.prototype;
const isUtf8 = (encoding: unknown): boolean => !encoding || /^utf-?8$/i.test(String(encoding));
/** The polyfill's `base64` reads both alphabets. */
const known = (encoding: unknown): unknown => (encoding === "base64url" ? "base64" : encoding);

Buffer.from = (value: unknown, encoding?: unknown, length?: number): unknown =>
  typeof value === "string" && isUtf8(encoding)
    ? from(native.encode(value).buffer)
    : from(value, known(encoding), length);
Buffer.byteLength = (value: unknown, encoding?: unknown): number =>
  typeof value === "string" && isUtf8(encoding) ? native.encode(value).length : byteLength(value, known(encoding));
Buffer.isEncoding = (encoding: unknown): boolean => isEncoding(known(encoding));
Buffer.prototype.toString = function (this: Uint8Array, encoding?: unknown, start?: number, end?: number): string {
  if (isUtf8(encoding)) return native.decode(Uint8Array.prototype.subarray.call(this, start, end), true)!;
  const text = toString.call(this, known(encoding), start, end);
  return encoding === "base64url" ? text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "") : text;
};

export default {
  ...polyfill,
  constants: { MAX_LENGTH: 2 ** 31 - 1, MAX_STRING_LENGTH: 2 ** 30 - 1 },
  isUtf8: (bytes: Uint8Array): boolean => native.decode(bytes, false) !== undefined,
  get Blob(): unknown {
    return Blob;
  },
};
