// The files that the agent works on. Every call runs under the confinement of the call that is being served.
import { Service, type Context } from "@deepseek-ai/cordis";
import { FsError } from "@deepseek-ai/dsh-fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { cwd as ownCwd, native } from "../boot.ts";
import { toIntent, toPrecondition } from "../events.ts";
import { call, context, current, withSignal } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { uncaught } from "../report.ts";
import type { Context as Caller, FilePart, Precondition } from "../wit.d.ts";

interface Target {
  targetKey: string;
  displayPath: string;
}
type Signal = AbortSignal | undefined;

const CODES: Record<string, string> = {
  ABORTED: "FS_ABORTED",
  DENIED: "FS_PERMISSION_DENIED",
  TOO_LARGE: "FS_TOO_LARGE",
  FS_ALREADY_EXISTS: "FS_NOT_OBSERVED",
};
const fail = (code: string, message: string): Error => new FsError(message, (CODES[code] ?? code) as Loose);
const absolute = (path: string, cwd = ownCwd()): string => (/^~(\/|$)/.test(path) ? path : resolve(cwd, path));
const withLineFeeds = (text: string): string => text.replaceAll("\r\n", "\n");

function attempt<T>(signal: Signal, work: (cx: Caller) => Promise<T>): Promise<T> {
  return withSignal(signal, work).catch((error) => Promise.reject(fail(error.code, error.message)));
}

function read({ targetKey }: Target, signal: Signal, length = Number.MAX_SAFE_INTEGER): Promise<FilePart> {
  return attempt(signal, (cx) => call("fs/fs.read", cx, targetKey, 0, length));
}

function decode(target: Target, bytes: Uint8Array): string {
  const text = native.decode(bytes, false);
  if (text === undefined || text.includes("\0")) throw fail("FS_NOT_TEXT", `${target.displayPath} is not UTF-8 text`);
  return text;
}

async function write({ targetKey }: Target, text: string, expect: Precondition, signal: Signal): Promise<string> {
  return (await attempt(signal, (cx) => call("fs/fs.write", cx, targetKey, native.encode(text), expect))).version;
}

async function stat(path: string, followLinks: boolean, signal: Signal): Promise<Loose> {
  const info = await attempt(signal, (cx) => call("fs/fs.stat", cx, path, followLinks));
  return info && { version: info.version, type: info.kind, size: info.size };
}

/** Passes the events that a file tool sends on to dsh, where the policy on stale files hears them. */
function forwardEvents(ctx: Loose): void {
  const add = (name: string, callback: Loose): unknown =>
    (ctx.events._hooks[name] ??= []).push({ ctx, callback, global: true });
  for (const name of ["fs/write-intent", "fs/edit-intent"] as const) {
    add(name, async ({ targetKey }: Target, actor: Loose, next: () => unknown) => {
      const intent = await attempt(actor?.signal, (cx) => call(name, cx, { agent: actor?.agent?.id, path: targetKey }));
      return toIntent(intent) ?? next();
    });
  }
  add("fs/observed", ({ targetKey }: Target, { version }: Loose, actor: Loose) => {
    current?.pending.push(
      call("fs/observed", context(actor?.signal), { agent: actor?.agent?.id, path: targetKey, version }).catch(
        uncaught,
      ),
    );
  });
}

export default class FileSystem extends Service {
  /** A tool that saw a mode here would offer the model a wider one, which only dsh's own tools can get. */
  readonly sandboxMode = undefined;

  constructor(ctx: Context, name: string) {
    super(ctx, name);
    forwardEvents(ctx);
  }

  async resolve(path: string, { cwd, signal }: { cwd?: string; signal?: AbortSignal } = {}): Promise<Target> {
    const displayPath = absolute(path, cwd);
    return { targetKey: await attempt(signal, (cx) => call("fs/fs.resolve", cx, displayPath)), displayPath };
  }

  processPath(target: Target): string {
    return target.targetKey;
  }

  fileUrl(target: Target): string {
    return pathToFileURL(target.targetKey).href;
  }

  contains(parent: Target, child: Target): boolean {
    return `${child.targetKey}/`.startsWith(join(parent.targetKey, "/"));
  }

  stat(target: Target, signal?: AbortSignal): Promise<Loose> {
    return stat(target.targetKey, true, signal);
  }

  lstat(path: string, options?: { cwd?: string }, signal?: AbortSignal): Promise<Loose> {
    return stat(absolute(path, options?.cwd), false, signal);
  }

  async readText(target: Target, signal?: AbortSignal): Promise<string> {
    return decode(target, (await read(target, signal)).bytes).replace(/^\ufeff/, "");
  }

  async streamText(target: Target, signal?: AbortSignal): Promise<AsyncIterable<string>> {
    const text = await this.readText(target, signal);
    return (async function* () {
      yield text;
    })();
  }

  async readBytes(target: Target, signal: Signal, maxBytes: number): Promise<Uint8Array> {
    const { bytes } = await read(target, signal, maxBytes + 1);
    if (bytes.length > maxBytes) throw fail("FS_TOO_LARGE", `${target.displayPath} has more than ${maxBytes} bytes`);
    return bytes;
  }

  async readByteRange({ targetKey }: Target, { offset, length }: Loose, signal?: AbortSignal): Promise<Uint8Array> {
    return (await attempt(signal, (cx) => call("fs/fs.read", cx, targetKey, offset, length))).bytes;
  }

  async listDir(target: Target, signal?: AbortSignal): Promise<Loose[]> {
    const entries = [];
    for (const { name } of await attempt(signal, (cx) => call("fs/fs.list-dir", cx, target.targetKey))) {
      const path = join(target.targetKey, name);
      const info = await attempt(signal, (cx) => call("fs/fs.stat", cx, path, true)).catch(() => undefined);
      const child = { targetKey: info?.path ?? path, displayPath: join(target.displayPath, name) };
      entries.push({ name, type: info?.kind ?? "other", target: child, version: info?.version, size: info?.size });
    }
    return entries;
  }

  async writeText(target: Target, after: string, expected?: Loose, signal?: AbortSignal): Promise<Loose> {
    const exists = await this.stat(target, signal);
    const before = exists ? await this.readText(target, signal).catch(() => null) : null;
    const version = await write(target, after, toPrecondition(expected), signal);
    return { operation: exists ? "update" : "create", version, before, after };
  }

  async editText(target: Target, edit: Loose, expected?: { version: string }, signal?: AbortSignal): Promise<Loose> {
    const [{ bytes, info }, path] = [await read(target, signal), target.displayPath];
    if (expected && expected.version !== info.version)
      throw fail("FS_STALE_VERSION", `${path} has changed since it was read`);
    const before = decode(target, bytes);
    const spell = (text: string): string =>
      before.includes("\r\n") && !before.includes(edit.oldString) ? withLineFeeds(text).replaceAll("\n", "\r\n") : text;
    const parts = edit.oldString === "" ? [] : before.split(spell(edit.oldString));
    if (parts.length < 2) throw fail("FS_EDIT_NOT_FOUND", `old_string is not in ${path}`);
    if (parts.length > 2 && !edit.replaceAll) {
      throw fail(
        "FS_AMBIGUOUS_EDIT",
        `old_string is in ${path} ${parts.length - 1} times; give more of it, or set replace_all`,
      );
    }
    const after = parts.join(
      /(?<!\r)\n/.test(before) || !before.includes("\n")
        ? spell(edit.newString)
        : withLineFeeds(edit.newString).replaceAll("\n", "\r\n"),
    );
    const version = await write(target, after, { tag: "version", val: info.version }, signal);
    return { version, before: withLineFeeds(before), after: withLineFeeds(after) };
  }
}
