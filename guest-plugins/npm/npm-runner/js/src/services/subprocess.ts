// On top of `node:child_process`, so that the row's `process` grant names each program.
import { Service } from "@deepseek-ai/cordis";
import { spawn } from "node:child_process";
import type { Readable } from "node:stream";
import type { Loose } from "../native.d.ts";

/** Keeps the last `maxBytes` of a stream. */
function collect(stream: Readable, { maxBytes }: { maxBytes: number }): object {
  let [parts, kept, total] = [[] as Buffer[], 0, 0];
  const tail = (): Buffer => {
    parts = [Buffer.concat(parts).subarray(Math.max(0, kept - maxBytes))];
    kept = parts[0].length;
    return parts[0];
  };
  stream.on("data", (bytes: Buffer) => {
    parts.push(bytes);
    total += bytes.length;
    if ((kept += bytes.length) > 2 * maxBytes) tail();
  });
  return {
    readFrom(offset: number): object {
      const bytes = tail();
      const skipped = offset - (total - bytes.length);
      return { text: bytes.subarray(Math.max(0, skipped)).toString(), nextOffset: total, lossy: skipped < 0 };
    },
  };
}

export default class Subprocess extends Service {
  /** The host looks for the program when it is started. */
  async resolveExecutable(command: string): Promise<string> {
    return command;
  }

  spawn({ argv: [program, ...args], cwd, env, stdio, graceMs, signal }: Loose): object {
    const modes = [stdio.stdin, stdio.stdout, stdio.stderr].map((mode) => (typeof mode === "string" ? mode : "pipe"));
    const child: Loose = spawn(program, args, { cwd, env, stdio: modes as Loose });
    if (stdio.stdin.data !== undefined) child.stdin.on("error", () => {}).end(stdio.stdin.data);
    let killing: NodeJS.Timeout | undefined;
    const terminate = (): void => {
      if (child.kill("SIGTERM")) killing ??= setTimeout(() => child.kill("SIGKILL"), graceMs);
    };
    if (signal?.aborted) terminate();
    signal?.addEventListener("abort", terminate);
    const done = new Promise((resolve, reject) => {
      child.once("error", reject).once("close", (exitCode: unknown, signal: unknown) => resolve({ exitCode, signal }));
    });
    const ended = done
      .catch(() => {})
      .then(() => {
        clearTimeout(killing);
        signal?.removeEventListener("abort", terminate);
        return true;
      });
    const piped = (name: string): unknown => (stdio[name] === "pipe" ? child[name] : undefined);
    const collected = ["stdout", "stderr"].filter((name) => typeof stdio[name] === "object");
    return {
      pid: -1,
      stdin: piped("stdin"),
      stdout: piped("stdout"),
      stderr: piped("stderr"),
      collected: Object.fromEntries(collected.map((name) => [name, collect(child[name], stdio[name])])),
      done,
      terminate,
      waitForExit: (patience?: AbortSignal): Promise<boolean> =>
        new Promise((resolve) => {
          if (patience?.aborted) resolve(false);
          patience?.addEventListener("abort", () => resolve(false));
          void ended.then(resolve);
        }),
    };
  }
}
