import { Service } from "@deepseek-ai/cordis";
import { allAgents, type Agent } from "../agents.ts";

export default class Agents extends Service {
  list(): Agent[] {
    return allAgents();
  }

  get(id: string): Agent | undefined {
    return allAgents().find((agent) => agent.id === id);
  }

  roots(): Agent[] {
    return allAgents().filter(({ session: { header } }) => header.origin !== "subagent" && !header.delegationDepth);
  }
}
