// Hashes and random values. There are no ciphers, keys or signatures.
import { native } from "../boot.ts";
import { stub } from "../builtins.ts";
import type { Loose } from "../native.d.ts";
import { unsupported } from "../report.ts";

const BLOCK_BYTES: Record<string, number> = { md5: 64, sha1: 64, sha224: 64, sha256: 64, sha384: 128, sha512: 128 };
const MISSING =
  "createCipheriv createDecipheriv createPrivateKey createPublicKey createSign createVerify generateKeyPairSync pbkdf2Sync scryptSync sign verify";

function toBuffer(data: Loose, encoding?: BufferEncoding): Buffer {
  return ArrayBuffer.isView(data)
    ? Buffer.from(new Uint8Array(data.buffer, data.byteOffset, data.byteLength))
    : Buffer.from(data, encoding);
}

function algorithmOf(given: Loose): string {
  const name = String(given.name ?? given)
    .toLowerCase()
    .replace("-", "");
  if (!Object.hasOwn(BLOCK_BYTES, name)) throw unsupported(`the hash ${name}`);
  return name;
}

const digest = (algorithm: string, ...parts: Uint8Array[]): Buffer =>
  Buffer.from(native.hash(algorithm, Buffer.concat(parts))!);

class Hash {
  constructor(
    readonly finish: (data: Buffer) => Buffer,
    readonly parts: Buffer[] = [],
  ) {}

  update(data: unknown, encoding?: BufferEncoding): this {
    this.parts.push(toBuffer(data, encoding));
    return this;
  }

  copy(): Hash {
    return new Hash(this.finish, [...this.parts]);
  }

  digest(encoding?: BufferEncoding | "buffer"): Buffer | string {
    const bytes = this.finish(Buffer.concat(this.parts));
    return encoding && encoding !== "buffer" ? bytes.toString(encoding) : bytes;
  }
}

function createHash(name: unknown): Hash {
  const algorithm = algorithmOf(name);
  return new Hash((data) => digest(algorithm, data));
}

/** RFC 2104. */
function createHmac(name: unknown, secret: unknown): Hash {
  const [algorithm, key] = [algorithmOf(name), toBuffer(secret)];
  const block = new Uint8Array(BLOCK_BYTES[algorithm]);
  block.set(key.length > block.length ? digest(algorithm, key) : key);
  const padded = (pad: number): Uint8Array => block.map((byte) => byte ^ pad);
  return new Hash((data) => digest(algorithm, padded(0x5c), digest(algorithm, padded(0x36), data)));
}

function getRandomValues<T extends ArrayBufferView>(view: T): T {
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength).set(native.random(view.byteLength));
  return view;
}

function randomUUID(): string {
  const bytes = native.random(16);
  [bytes[6], bytes[8]] = [(bytes[6] & 0x0f) | 0x40, (bytes[8] & 0x3f) | 0x80];
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function randomInt(...bounds: number[]): number {
  const [least, limit] = bounds.length > 1 ? bounds : [0, bounds[0]];
  if (!(limit > least)) throw new RangeError("max must be greater than min");
  const [high, low] = getRandomValues(new BigUint64Array(2));
  return least + Number(((high << 64n) | low) % BigInt(limit - least));
}

function randomBytes(length: number, done?: (error: null, bytes: Buffer) => void): Buffer | void {
  const bytes = Buffer.from(native.random(length));
  return done ? queueMicrotask(() => done(null, bytes)) : bytes;
}

function timingSafeEqual(first: unknown, second: unknown): boolean {
  const [one, other] = [toBuffer(first), toBuffer(second)];
  if (one.length !== other.length) throw new RangeError("Input buffers must have the same byte length");
  return one.reduce((differences, byte, index) => differences | (byte ^ other[index]), 0) === 0;
}

const digestAsync = async (name: unknown, data: unknown): Promise<ArrayBufferLike> =>
  new Uint8Array(digest(algorithmOf(name), toBuffer(data))).buffer;
const subtle = new Proxy({}, { get: (_, name) => (name === "digest" ? digestAsync : stub("crypto.subtle")[name]) });

export default {
  createHash,
  createHmac,
  getHashes: (): string[] => Object.keys(BLOCK_BYTES),
  getRandomValues,
  hash: (name: string, data: unknown, encoding: BufferEncoding = "hex"): unknown =>
    createHash(name).update(data).digest(encoding),
  randomBytes,
  randomFillSync: <T extends Uint8Array>(view: T, offset = 0, length = view.length - offset): T => (
    getRandomValues(view.subarray(offset, offset + length)),
    view
  ),
  randomInt,
  randomUUID,
  subtle,
  timingSafeEqual,
  webcrypto: { getRandomValues, randomUUID, subtle },
  ...Object.fromEntries(MISSING.split(" ").map((name) => [name, stub(`crypto.${name}`)])),
};
