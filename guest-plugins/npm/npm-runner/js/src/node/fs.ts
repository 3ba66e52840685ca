import { join } from "node:path";
import { native, unit } from "../boot.ts";
import { stub } from "../builtins.ts";
import { closeSync, fileOf, FLAGS, openSync, readSync, writeSync } from "../descriptors.ts";
import * as disk from "../disk.ts";
import { block, call } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { coded, uncaught } from "../report.ts";
import type { FileInfo, FileKind } from "../wit.d.ts";

const TYPE_BITS = { file: 0o100000, directory: 0o40000, symlink: 0o120000, other: 0 };
const MISSING = "chown lchown link symlink utimes lutimes statfs glob".split(" ");
/** How long asynchronous calls may follow each other before other work gets a turn. */
const TURN_MS = 100;
/** The first calls are not timed, since a plugin that reads the clock as it starts can't be dormant. */
const UNTIMED_CALLS = 100;

const pathOf = (file: Loose): string =>
  typeof file === "number" ? fileOf(file).path : disk.toPath(file?.fd ? fileOf(file.fd).path : file);
const optionsOf = (options: Loose): Loose => (typeof options === "string" ? { encoding: options } : (options ?? {}));

class Entry {
  constructor(readonly kind: FileKind) {}
  isFile(): boolean {
    return this.kind === "file";
  }
  isDirectory(): boolean {
    return this.kind === "directory";
  }
  isSymbolicLink(): boolean {
    return this.kind === "symlink";
  }
}
for (const name of ["isBlockDevice", "isCharacterDevice", "isFIFO", "isSocket"])
  (Entry.prototype as Loose)[name] = () => false;

class Dirent extends Entry {
  readonly path: string;

  constructor(
    kind: FileKind,
    readonly name: string,
    readonly parentPath: string,
  ) {
    super(kind);
    this.path = parentPath;
  }
}

/** The host tells one time, that of the last change to the content, and it stands for the others. */
class Stats extends Entry {
  readonly #path: string;

  constructor({ kind, path, size, modifiedMs, version }: FileInfo) {
    super(kind);
    this.#path = path;
    const [dev, ino] = version.split(":").map((part) => parseInt(part, 16) || 0);
    Object.assign(this, { size, dev, ino, nlink: 1 });
    for (const time of ["atime", "mtime", "ctime", "birthtime"])
      Object.assign(this, { [time]: new Date(modifiedMs), [`${time}Ms`]: modifiedMs });
  }

  get mode(): number {
    const path = this.#path;
    return (
      TYPE_BITS[this.kind] |
      (this.isSymbolicLink() ? 0o777 : disk.attempt("stat", path, (cx) => block("host/entries.mode", cx, path)))
    );
  }
}

function stat(file: unknown, options: Loose, followLinks: boolean): Stats | undefined {
  const info =
    options?.throwIfNoEntry === false ? disk.find(pathOf(file), followLinks) : disk.existing(pathOf(file), followLinks);
  return info && new Stats(info);
}

function writeFile(file: Loose, data: Loose, given: Loose, usualFlag: string): void {
  const { encoding, mode, flag = usualFlag } = optionsOf(given);
  const bytes =
    typeof data === "string"
      ? Buffer.from(data, encoding ?? undefined)
      : new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (typeof file === "number" || file?.fd) return void writeSync(file.fd ?? file, bytes);
  if (mode === undefined && /^(wx?|a)$/.test(flag))
    return flag === "a" ? disk.append(pathOf(file), bytes) : disk.write(pathOf(file), bytes, flag === "wx");
  if (flag === "w" && disk.find(pathOf(file))) return disk.write(pathOf(file), bytes);
  const fd = openSync(file, flag, mode);
  try {
    writeSync(fd, bytes);
  } finally {
    closeSync(fd);
  }
}

function readdir(folder: string, isRecursive: boolean): Dirent[] {
  const entries = disk.list(folder).map(({ name, kind }) => new Dirent(kind, name, folder));
  const folders = isRecursive ? entries.filter((entry) => entry.isDirectory()) : [];
  return entries.concat(folders.flatMap(({ name }) => readdir(join(folder, name), true)));
}

function rm(path: string, { force, recursive }: Loose = {}): void {
  const info = force ? disk.find(path, false) : disk.existing(path, false, "rm");
  if (info?.kind === "directory") {
    if (!recursive) throw coded("ERR_FS_EISDIR", `${path} is a directory`);
    for (const { name } of disk.list(path)) rm(join(path, name), { force, recursive });
  }
  if (info) disk.remove(path);
}

function removeKind(path: string, isFolder: boolean): void {
  const syscall = isFolder ? "rmdir" : "unlink";
  if ((disk.existing(path, false, syscall).kind === "directory") === isFolder) return disk.remove(path);
  throw disk.fsError(isFolder ? "FS_NOT_DIRECTORY" : "FS_NOT_REGULAR_FILE", "wrong kind of entry", syscall, path);
}

function copyFile(source: unknown, target: unknown, how = 0): void {
  const from = pathOf(source);
  writeFile(target, disk.read(from), { flag: how & 1 ? "wx" : "w", mode: stat(from, {}, true)!.mode }, "w");
}

function cp(source: string, target: string, options: Loose = {}): void {
  if (options.filter?.(source, target) === false) return;
  if (disk.existing(source).kind !== "directory") {
    if (options.force !== false || options.errorOnExist || !disk.find(target))
      copyFile(source, target, options.force === false ? 1 : 0);
    return;
  }
  if (!options.recursive) throw coded("ERR_FS_EISDIR", `${source} is a directory`);
  const entries = disk.list(source);
  disk.makeDirs(target, 0o777);
  for (const { name } of entries) cp(join(source, name), join(target, name), options);
}

/** Each is Node's function of that name with `Sync` after it. The other two forms are made from these. */
const operations: Record<string, (...args: Loose[]) => Loose> = {
  access: (path) => void disk.existing(pathOf(path), true, "access"),
  appendFile: (file, data, options) => writeFile(file, data, options, "a"),
  chmod: (path, mode) => disk.setMode(pathOf(path), typeof mode === "string" ? parseInt(mode, 8) : mode),
  close: closeSync,
  copyFile,
  cp: (source, target, options) => cp(pathOf(source), pathOf(target), options),
  fchmod: (fd, mode) => operations.chmod(fd, mode),
  fdatasync: (fd) => void fileOf(fd),
  fstat: (fd) => stat(fd, {}, true),
  fsync: (fd) => void fileOf(fd),
  ftruncate: (fd, length) => operations.truncate(fd, length),
  lstat: (path, options) => stat(path, options, false),
  mkdir(path, options) {
    const mode = typeof options === "number" ? options : (options?.mode ?? 0o777);
    return (options?.recursive ? disk.makeDirs : disk.makeDir)(pathOf(path), mode);
  },
  mkdtemp(prefix) {
    const path = prefix + Buffer.from(native.random(3)).toString("hex");
    disk.makeDir(pathOf(path), 0o700);
    return path;
  },
  open: openSync,
  opendir(path) {
    const entries = readdir(pathOf(path), false);
    const dir = { path, readSync: () => entries.shift() ?? null, closeSync: () => void entries.splice(0) };
    return {
      ...dir,
      read: async () => dir.readSync(),
      close: async () => dir.closeSync(),
      async *[Symbol.asyncIterator]() {
        yield* entries;
      },
    };
  },
  read: readSync,
  readdir(path, options) {
    const folder = pathOf(path);
    const entries = readdir(folder, options?.recursive);
    return options?.withFileTypes
      ? entries
      : entries.map(({ name, parentPath }) => join(`.${parentPath.slice(folder.length)}`, name));
  },
  readFile(file, options) {
    const [bytes, { encoding }] = [disk.read(pathOf(file)), optionsOf(options)];
    const buffer = Buffer.from(bytes.buffer);
    return encoding ? buffer.toString(encoding) : buffer;
  },
  readlink(path) {
    if (disk.existing(pathOf(path), false, "readlink").kind === "symlink") return operations.realpath(path);
    throw disk.fsError("INVALID", "not a link", "readlink", pathOf(path));
  },
  realpath: (path) => disk.existing(pathOf(path), true, "realpath").path,
  rename: (source, target) =>
    disk.attempt("rename", pathOf(source), (cx) => block("host/entries.rename", cx, pathOf(source), pathOf(target))),
  rm: (path, options) => rm(pathOf(path), options),
  rmdir: (path, options) => (options?.recursive ? rm(pathOf(path), options) : removeKind(pathOf(path), true)),
  stat: (path, options) => stat(path, options, true),
  truncate: (file, length = 0) =>
    disk.write(pathOf(file), Buffer.concat([disk.read(pathOf(file)), Buffer.alloc(length)], length)),
  unlink: (path) => removeKind(pathOf(path), false),
  write: writeSync,
  writeFile: (file, data, options) => writeFile(file, data, options, "w"),
};

let turnBegan = 0;
let calls = 0;

function later(operation: (...args: Loose[]) => Loose): (...args: Loose[]) => Promise<Loose> {
  return async (...args) => {
    args.at(-1)?.signal?.throwIfAborted();
    const result = operation(...args);
    if (++calls > UNTIMED_CALLS && performance.now() - turnBegan > TURN_MS) {
      await call("kernel/wait.sleep", 1);
      turnBegan = performance.now();
    }
    return result;
  };
}

function fileHandle(fd: number): object {
  const bound = (name: string): Loose => later((...args) => operations[name](fd, ...args));
  const handle: Loose = { fd, sync: bound("fsync"), datasync: bound("fsync"), stat: bound("fstat") };
  for (const name of ["appendFile", "chmod", "readFile", "truncate", "writeFile"]) handle[name] = bound(name);
  let isOpen = true;
  handle.close = handle[Symbol.asyncDispose] = async () => void (isOpen && ((isOpen = false), closeSync(fd)));
  handle.read = later((buffer, ...rest) => ({ bytesRead: readSync(fd, buffer, ...rest), buffer }));
  handle.write = later((buffer, ...rest) => ({ bytesWritten: writeSync(fd, buffer, ...rest), buffer }));
  return handle;
}

const polled = new Map<string, Map<unknown, () => void>>();
const constants = { F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4, COPYFILE_EXCL: 1, ...FLAGS };

const fs: Loose = {
  constants,
  Dirent,
  Stats,
  promises: { constants },
  existsSync(path: unknown): boolean {
    try {
      return disk.find(pathOf(path)) !== undefined;
    } catch {
      return false;
    }
  },
  watch(path: unknown, ...rest: Loose[]): unknown {
    const watcher = new (unit("watch").Watcher)(pathOf(path), Boolean(rest[0]?.recursive));
    rest[0]?.signal?.addEventListener("abort", () => watcher.close());
    return typeof rest.at(-1) === "function" ? watcher.on("change", rest.at(-1)) : watcher;
  },
  watchFile(file: unknown, ...rest: Loose[]): object {
    const [path, listener] = [pathOf(file), rest.at(-1)];
    const look = (): FileInfo =>
      (fs.existsSync(path) && disk.find(path)) || { path, kind: "other", size: 0, modifiedMs: 0, version: "" };
    let before = look();
    const stop = unit("watch").poll(() => {
      const [last, now] = [before, (before = look())];
      if (last.version !== now.version) listener(new Stats(now), new Stats(last));
    }, rest[0].interval);
    polled.set(path, (polled.get(path) ?? new Map()).set(listener, stop));
    const watcher = { ref: () => watcher, unref: () => watcher };
    return watcher;
  },
  unwatchFile(file: unknown, listener?: unknown): void {
    const stops = polled.get(pathOf(file));
    stops?.forEach((stop, key) => (!listener || key === listener) && (stop(), stops.delete(key)));
  },
  createReadStream(file: unknown, options: Loose): unknown {
    const { encoding, start = 0, end = Infinity, highWaterMark = 1 << 16 } = optionsOf(options);
    let position = start;
    function read(this: Loose): void {
      const pushed = (bytes: Uint8Array): void => (
        (position += bytes.length),
        this.push(bytes.length > 0 ? Buffer.from(bytes) : null)
      );
      later(disk.read)(pathOf(file), position, Math.min(highWaterMark, end + 1 - position)).then(pushed, (error) =>
        this.destroy(error),
      );
    }
    return new (unit("node:stream").Readable)({ encoding, read });
  },
  createWriteStream(file: unknown, options: Loose): unknown {
    const { flags = "w", mode } = optionsOf(options);
    let fd: number | undefined;
    return new (unit("node:stream").Writable)({
      construct: (done: Loose) =>
        fs.open(file, flags, mode, (error: unknown, opened: number) => ((fd = opened), done(error))),
      write: (chunk: Uint8Array, _: unknown, done: Loose) => fs.write(fd, chunk, done),
      destroy: (error: unknown, done: Loose) => (fd && closeSync(fd), done(error)),
    });
  },
};

for (const name of MISSING) operations[name] = stub(`fs.${name}`);
for (const [name, operation] of Object.entries(operations)) {
  fs[`${name}Sync`] = operation;
  fs.promises[name] = later(operation);
  fs[name] = (...args: Loose[]): void => {
    const done = args.pop();
    later(operation)(...args)
      .then((result) => done(null, result), done)
      .catch(uncaught);
  };
}
fs.promises.open = later((path, flags, mode) => fileHandle(openSync(path, flags, mode)));
fs.realpathSync.native = fs.realpathSync;
fs.realpath.native = fs.realpath;

export default fs;
