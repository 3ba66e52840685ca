// Watches files by looking at them again and again.
import { EventEmitter } from "node:events";
import { basename, join } from "node:path";
import { existing, find, list } from "./disk.ts";
import { enter } from "./host.ts";

const INTERVAL_MS = 500;

function versions(
  path: string,
  isRecursive: boolean,
  prefix = "",
  found = new Map<string, string>(),
): Map<string, string> {
  try {
    for (const { name, kind } of list(path)) {
      found.set(prefix + name, kind === "directory" ? kind : (find(join(path, name), false)?.version ?? ""));
      if (isRecursive && kind === "directory") versions(join(path, name), true, `${prefix}${name}/`, found);
    }
  } catch {
    // What can no longer be listed is reported as gone.
  }
  return found;
}

export function poll(look: () => void, interval = INTERVAL_MS): () => void {
  const timer = setInterval(() => {
    enter(undefined);
    look();
  }, interval);
  return () => clearInterval(timer);
}

export class Watcher extends EventEmitter {
  readonly #stop: () => void;

  constructor(path: string, isRecursive: boolean) {
    super();
    const isFolder = existing(path, true, "watch").kind === "directory";
    const look = (): Map<string, string> =>
      isFolder
        ? versions(path, isRecursive)
        : new Map([find(path)].flatMap((info) => (info ? [[basename(path), info.version]] : [])));
    let before = look();
    this.#stop = poll(() => {
      const [last, now] = [before, (before = look())];
      for (const name of new Set([...last.keys(), ...now.keys()])) {
        if (last.get(name) !== now.get(name))
          this.emit("change", last.has(name) && now.has(name) ? "change" : "rename", name);
      }
    });
  }

  close(): void {
    this.#stop();
    this.emit("close");
  }

  ref = (): this => this;
  unref = (): this => this;
}
