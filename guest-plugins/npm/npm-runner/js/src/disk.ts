// The host's file calls, with Node's errors. They all wait for their answer, since a local disk is quick.
import { dirname, resolve } from "node:path";
import { launch, own, unit } from "./boot.ts";
import { ambient, block } from "./host.ts";
import type { Loose } from "./native.d.ts";
import { coded, once } from "./report.ts";
import type { Context, DirEntry, FileInfo } from "./wit.d.ts";

const ERRNO: Record<string, [string, number]> = {
  DENIED: ["EACCES", 13],
  FS_ALREADY_EXISTS: ["EEXIST", 17],
  FS_NOT_DIRECTORY: ["ENOTDIR", 20],
  FS_NOT_EMPTY: ["ENOTEMPTY", 39],
  FS_NOT_FOUND: ["ENOENT", 2],
  FS_NOT_REGULAR_FILE: ["EISDIR", 21],
  FS_PERMISSION_DENIED: ["EACCES", 13],
  FS_SANDBOX_DENIED: ["EACCES", 13],
  FS_STALE_VERSION: ["EBUSY", 16],
  INVALID: ["EINVAL", 22],
  TOO_LARGE: ["EFBIG", 27],
};
const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);
const granted = (launch.grants.fs ?? []).map((grant) => grant.path);

export function toPath(path: Loose): string {
  if (path?.protocol === "file:") return unit("node:url").fileURLToPath(path);
  if (typeof path !== "string" && !(path instanceof Uint8Array))
    throw coded("ERR_INVALID_ARG_TYPE", "a path must be a string, a Buffer or a URL");
  return resolve(String(path));
}

export function fsError(hostCode: string, detail: string, syscall: string, path: string): Error {
  const [code, errno] = ERRNO[hostCode] ?? ["EIO", 5];
  return coded(code, `${code}: ${detail}, ${syscall} '${path}'`, { errno: -errno, syscall, path });
}

/** The plugin's code and its `storage` folders are its own affair. Other paths are bound by the caller too. */
export function attempt<T>(syscall: string, path: string, work: (cx: Context) => T): T {
  try {
    return work(launch.ownPaths.some((folder) => isWithin(path, folder)) ? own : ambient());
  } catch (error: Loose) {
    if (error.code === "DENIED") once("warn", error.message);
    throw fsError(error.code, error.message, syscall, path);
  }
}

/** A folder on the way to a granted path. The row may not look at it, but it knows that it is there. */
function leadsToGrant(path: string): boolean {
  return granted.some((grant) => isWithin(grant, path)) && !granted.some((grant) => isWithin(path, grant));
}

export function find(path: string, followLinks = true): FileInfo | undefined {
  if (leadsToGrant(path)) return { path, kind: "directory", size: 0, modifiedMs: 0, version: "" };
  return attempt("stat", path, (cx) => block("host/files.stat", cx, path, followLinks));
}

export function existing(path: string, followLinks = true, syscall = "stat"): FileInfo {
  const info = find(path, followLinks);
  if (!info) throw fsError("FS_NOT_FOUND", "no such file or directory", syscall, path);
  return info;
}

export function read(path: string, offset = 0, length = Number.MAX_SAFE_INTEGER): Uint8Array {
  return attempt("open", path, (cx) => block("host/files.read", cx, path, offset, length).bytes);
}

export function list(path: string): DirEntry[] {
  return attempt("scandir", path, (cx) => block("host/files.list-dir", cx, path));
}

export function write(path: string, bytes: Uint8Array, isExclusive = false): void {
  attempt("open", path, (cx) => block("host/files.write", cx, path, bytes, { tag: isExclusive ? "absent" : "any" }));
}

export function append(path: string, bytes: Uint8Array): void {
  attempt("open", path, (cx) => block("host/entries.append", cx, path, bytes));
}

export function remove(path: string): void {
  attempt("unlink", path, (cx) => block("host/entries.remove", cx, path));
}

export function setMode(path: string, mode: number): void {
  attempt("chmod", path, (cx) => block("host/entries.set-mode", cx, path, mode));
}

export function makeDir(path: string, mode: number): void {
  if (granted.includes(path) && !find(path)) {
    // The parents of a granted folder may be missing too, and only a write may make those.
    write(`${path}/.new`, new Uint8Array());
    remove(`${path}/.new`);
    if (mode !== 0o777) setMode(path, mode);
  } else attempt("mkdir", path, (cx) => block("host/entries.make-dir", cx, path, mode));
}

/** Returns the first folder that it made. */
export function makeDirs(path: string, mode: number): string | undefined {
  if (find(path)?.kind === "directory") return undefined;
  const first = granted.includes(path) ? undefined : makeDirs(dirname(path), mode);
  try {
    makeDir(path, mode);
  } catch (error) {
    // Another process may have made it meanwhile.
    if (find(path)?.kind !== "directory") throw error;
  }
  return first ?? path;
}
