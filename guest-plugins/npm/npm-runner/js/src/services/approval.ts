import { Service } from "@deepseek-ai/cordis";
import type { Session } from "../agents.ts";
import { block, call, context, withSignal } from "../host.ts";
import type { Loose } from "../native.d.ts";

export default class Approval extends Service {
  request({ agent, toolName, callId, reason, signal }: Loose): Promise<string> {
    return withSignal(signal, (cx) => call("approval/approval.ask", cx, { agent: agent.id, toolName, callId, reason }));
  }

  overrideOf(session: Session): string {
    return block("approval/approval.policy-of", context(), session.id);
  }
}
