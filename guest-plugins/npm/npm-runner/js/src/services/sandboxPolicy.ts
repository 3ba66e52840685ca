import { Service } from "@deepseek-ai/cordis";
import { latest, type Session } from "../agents.ts";
import { cwd, native } from "../boot.ts";
import { context } from "../host.ts";

/** It only reports. The host enforces the caller's confinement, whatever policy a plugin passes back. */
export default class SandboxPolicy extends Service {
  get workspaceRoot(): string {
    return cwd();
  }

  get defaultMode(): string {
    return native.confinement(context())?.mode ?? "read-only";
  }

  resolve({ session }: { session?: Session } = {}): object {
    return { mode: this.defaultMode, workspaceRoot: session?.header.cwd ?? this.workspaceRoot, sessionId: session?.id };
  }

  overrideOf(session: Session): string | undefined {
    return latest(session, "sandbox/mode")?.mode;
  }
}
