import { Service } from "@deepseek-ai/cordis";
import { agentFor, type Session } from "../agents.ts";
import { block, call, context, need } from "../host.ts";

export default class Sessions extends Service {
  list(): Session[] {
    return block("session/log.sessions", context()).map((header) => agentFor(header.id, { header }).session);
  }

  get(id: string): Session | undefined {
    return this.list().find((session) => session.id === id);
  }

  async flush(session: Session): Promise<boolean> {
    need("session/store", "ctx.sessions.flush");
    await call("session/store.flush", context(), session.id, "disk");
    return true;
  }
}
