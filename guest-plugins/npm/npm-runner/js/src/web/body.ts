// The bodies of requests and responses.
import { native } from "../boot.ts";
import type { Loose } from "../native.d.ts";

/** Gives the next part of a body, and an empty one at its end. */
export type Source = { read(): Promise<Uint8Array>; cancel(): void };

const contents = new WeakMap<object, Uint8Array>();

function concat(parts: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  parts.reduce((offset, part) => (whole.set(part, offset), offset + part.length), 0);
  return whole;
}

function bytesOf(part: Loose): Uint8Array {
  if (ArrayBuffer.isView(part)) return new Uint8Array(part.buffer, part.byteOffset, part.byteLength);
  return part instanceof ArrayBuffer ? new Uint8Array(part) : (contents.get(part) ?? native.encode(String(part)));
}

abstract class Readable {
  abstract bytes(): Promise<Uint8Array>;

  async arrayBuffer(): Promise<ArrayBufferLike> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(await this.bytes());
  }
}

export class Blob extends Readable {
  readonly type: string;
  readonly size: number;

  constructor(parts: unknown[] = [], { type = "" } = {}) {
    super();
    contents.set(this, concat(parts.map(bytesOf)));
    [this.type, this.size] = [type, bytesOf(this).length];
  }

  async bytes(): Promise<Uint8Array> {
    return bytesOf(this).slice();
  }
}

export class File extends Blob {
  constructor(
    parts: unknown[],
    readonly name: string,
    options?: { type?: string },
  ) {
    super(parts, options);
  }
}

export class FormData {
  #fields: [string, string | File][] = [];

  append(name: string, value: unknown, filename?: string): void {
    this.#fields.push([
      name,
      value instanceof Blob ? new File([value], filename ?? (value as File).name ?? "blob", value) : String(value),
    ]);
  }

  set(name: string, value: unknown, filename?: string): void {
    this.#fields = this.#fields.filter(([other]) => other !== name);
    this.append(name, value, filename);
  }

  get(name: string): string | File | null {
    return this.#fields.find(([other]) => other === name)?.[1] ?? null;
  }

  [Symbol.iterator](): Iterator<[string, string | File]> {
    return this.#fields.values();
  }
}

function multipart(form: FormData): Blob {
  const boundary = crypto.randomUUID();
  const quote = (text: string): string => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
  const parts = [...form].flatMap(([name, value]) => {
    const file =
      value instanceof File
        ? `; filename=${quote(value.name)}\r\nContent-Type: ${value.type || "application/octet-stream"}`
        : "";
    return [`--${boundary}\r\nContent-Disposition: form-data; name=${quote(name)}${file}\r\n\r\n`, value, "\r\n"];
  });
  return new Blob([...parts, `--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` });
}

/** A body that a plugin gave, and the content type that goes with it. */
export function extract(body: Loose): [Source | undefined, string?] {
  if (body == null) return [undefined];
  if (body[Symbol.asyncIterator]) {
    const parts = body[Symbol.asyncIterator]();
    const read = async (): Promise<Uint8Array> => {
      const { done, value } = await parts.next();
      return done ? new Uint8Array() : value.length > 0 ? bytesOf(value) : read();
    };
    return [{ read, cancel: () => void parts.return?.() }];
  }
  if (body instanceof FormData) return extract(multipart(body));
  const isForm = body[Symbol.toStringTag] === "URLSearchParams";
  const type = isForm
    ? "application/x-www-form-urlencoded;charset=UTF-8"
    : typeof body === "string"
      ? "text/plain;charset=UTF-8"
      : body.type;
  const left = [bytesOf(body)];
  return [{ read: async () => left.pop() ?? new Uint8Array(), cancel: () => {} }, type];
}

export class Body extends Readable {
  bodyUsed = false;
  readonly #source?: Source;
  #stream?: ReadableStream;

  constructor(source?: Source) {
    super();
    this.#source = source;
  }

  get body(): ReadableStream | null {
    const source = this.#source;
    if (!source) return null;
    const pull = async (to: ReadableStreamDefaultController): Promise<void> => {
      this.bodyUsed = true;
      const bytes = await source.read();
      return bytes.length > 0 ? to.enqueue(bytes) : to.close();
    };
    return (this.#stream ??= new ReadableStream({ pull, cancel: source.cancel }, { highWaterMark: 0 }));
  }

  async bytes(): Promise<Uint8Array> {
    if (this.bodyUsed) throw new TypeError("the body has already been read");
    this.bodyUsed = true;
    const parts = [];
    for (let part; (part = await this.#source?.read())?.length;) parts.push(part);
    return concat(parts);
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }
}
