import { sha1 } from "@noble/hashes/legacy.js";
import { sha256, sha384, sha512 } from "@noble/hashes/sha2.js";
import { ownContext } from "../background.ts";
import { interfaces } from "../bindings.ts";

const bytesOf = (data: BufferSource): Uint8Array =>
  ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data);

function getRandomValues<T extends ArrayBufferView<ArrayBuffer>>(array: T): T {
  // Values from the build would be the same in every run.
  ownContext();
  const bytes = bytesOf(array);
  for (let at = 0; at < bytes.length; at += 16) {
    const random = BigUint64Array.from(interfaces["kernel/basics"].module.random(), (half: bigint) => BigInt(half));
    bytes.set(bytesOf(random).subarray(0, bytes.length - at), at);
  }
  return array;
}

function randomUUID(): string {
  const bytes = getRandomValues(new Uint8Array(16));
  [bytes[6], bytes[8]] = [(bytes[6] & 0x0f) | 0x40, (bytes[8] & 0x3f) | 0x80];
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

async function digest(algorithm: string | { name: string }, data: BufferSource): Promise<ArrayBuffer> {
  const name = (typeof algorithm === "string" ? algorithm : algorithm.name).toUpperCase();
  const hash = new Map([["SHA-1", sha1], ["SHA-256", sha256], ["SHA-384", sha384], ["SHA-512", sha512]]).get(name);
  if (!hash) throw new DOMException(`there is no digest ${name}`, "NotSupportedError");
  return hash(bytesOf(data)).slice().buffer;
}

export const crypto = { getRandomValues, randomUUID, subtle: { digest } };
