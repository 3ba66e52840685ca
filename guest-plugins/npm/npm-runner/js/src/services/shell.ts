import { Service } from "@deepseek-ai/cordis";
import { cwd, native } from "../boot.ts";
import { stub } from "../builtins.ts";
import { call, context, withSignal } from "../host.ts";
import type { Loose } from "../native.d.ts";

export default class Shell extends Service {
  resolve(request: Loose): Loose {
    return { ...request, workdir: request.workdir ?? native.confinement(context())?.roots[0] ?? cwd() };
  }

  /** The form of 0.2, of which only waiting for the result is supported. */
  async execute(spec: Loose): Promise<object> {
    const result = this.run(spec);
    return {
      result: () => result,
      readOutput: stub("ctx.shell.execute().readOutput"),
      kill: stub("ctx.shell.execute().kill"),
    };
  }

  async run({ command, workdir, timeoutMs, env, stdin, signal }: Loose): Promise<object> {
    const request = {
      dialect: "bash",
      command,
      cwd: workdir,
      timeoutMs,
      env: Object.entries<string>(env ?? {}),
      stdin,
    };
    const { status, sandbox, ...result } = await withSignal(signal, (cx) => call("shell/shell.run", cx, request));
    return {
      ...result,
      exitCode: status.tag === "code" ? status.val : null,
      signal: status.tag === "signal" ? status.val : null,
      aborted: false,
      sandbox: sandbox && { mode: sandbox.mode, denied: sandbox.denied !== undefined },
    };
  }
}
