// Open files. The host keeps none open, so a descriptor is only a path and a position.
import * as disk from "./disk.ts";
import type { Loose } from "./native.d.ts";
import { coded } from "./report.ts";

export const FLAGS = { O_RDONLY: 0, O_WRONLY: 1, O_RDWR: 2, O_CREAT: 64, O_EXCL: 128, O_TRUNC: 512, O_APPEND: 1024 };
const { O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND } = FLAGS;
const open = new Map<number, { path: string; flags: number; position: number }>();
let last = 2;

function toBits(flags: string | number): number {
  if (typeof flags === "number") return flags;
  const base = flags.includes("w") ? O_CREAT | O_TRUNC : flags.includes("a") ? O_CREAT | O_APPEND : 0;
  return base | (flags.includes("+") ? O_RDWR : base ? O_WRONLY : 0) | (flags.includes("x") ? O_EXCL : 0);
}

export function fileOf(fd: number): { path: string; flags: number; position: number } {
  const file = open.get(fd);
  if (!file) throw coded("EBADF", "EBADF: bad file descriptor");
  return file;
}

export function openSync(name: unknown, how: string | number = "r", mode?: number): number {
  const [path, flags] = [disk.toPath(name), toBits(how)];
  const isNew = flags & O_CREAT ? Boolean(flags & O_EXCL) || !disk.find(path) : !disk.existing(path, true, "open");
  if (isNew || flags & O_TRUNC) disk.write(path, new Uint8Array(), Boolean(flags & O_EXCL));
  // The file is still empty, so nothing private has been readable. The mask is the usual umask.
  if (isNew && mode !== undefined) disk.setMode(path, mode & 0o755);
  open.set(++last, { path, flags, position: 0 });
  return last;
}

export function closeSync(fd: number): void {
  fileOf(fd);
  open.delete(fd);
}

export function readSync(fd: number, buffer: Uint8Array, ...rest: Loose[]): number {
  const given = typeof rest[0] === "object" ? [rest[0]?.offset, rest[0]?.length, rest[0]?.position] : rest;
  const [file, offset] = [fileOf(fd), given[0] ?? 0];
  const isPositioned = given[2] != null && given[2] >= 0;
  const bytes = disk.read(
    file.path,
    isPositioned ? Number(given[2]) : file.position,
    given[1] ?? buffer.length - offset,
  );
  buffer.set(bytes, offset);
  if (!isPositioned) file.position += bytes.length;
  return bytes.length;
}

export function writeSync(fd: number, data: string | Uint8Array, ...rest: Loose[]): number {
  if (fd === 1 || fd === 2) return (process.stdout.write(data), data.length);
  const [file, start] = [fileOf(fd), rest[0] ?? 0];
  if (!(file.flags & (O_WRONLY | O_RDWR))) throw coded("EBADF", "EBADF: the file is not open for writing");
  const [bytes, position] =
    typeof data === "string"
      ? [Buffer.from(data, rest[1]), rest[0]]
      : [data.subarray(start, rest[1] == null ? undefined : start + rest[1]), rest[2]];
  const at = position ?? file.position;
  if (file.flags & O_APPEND || at === disk.existing(file.path).size) disk.append(file.path, bytes);
  else {
    const before = disk.read(file.path);
    const after = Buffer.concat([before], Math.max(before.length, at + bytes.length));
    after.set(bytes, at);
    disk.write(file.path, after);
  }
  if (position == null) file.position += bytes.length;
  return bytes.length;
}
