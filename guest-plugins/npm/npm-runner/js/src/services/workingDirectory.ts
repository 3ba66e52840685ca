import { Service } from "@deepseek-ai/cordis";
import type { Agent, Session } from "../agents.ts";
import { cwd } from "../boot.ts";

/** It is new in 0.2. A session of dsh keeps the folder that it began in. */
export default class WorkingDirectory extends Service {
  readonly defaultDirectory = cwd();

  get(session: Session): string {
    return session.header.cwd ?? this.defaultDirectory;
  }

  async ensure(agent: Agent): Promise<string> {
    return this.get(agent.session);
  }
}
