import { Service } from "@deepseek-ai/cordis";
import { latest, Session } from "../agents.ts";
import { native } from "../boot.ts";
import { context } from "../host.ts";
import type { Loose } from "../native.d.ts";

export default class PermissionPresets extends Service {
  /** Version 0.1.0 passes the session's events, and later ones the session. */
  current(of: Session | Loose[]): string {
    const chosen =
      of instanceof Session
        ? latest(of, "permission/preset")
        : of.findLast(({ type }) => type === "permission/preset")?.data;
    return chosen?.preset ?? native.confinement(context())?.mode ?? "custom";
  }
}
