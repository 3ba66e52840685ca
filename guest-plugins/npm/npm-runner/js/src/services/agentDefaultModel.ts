import { Service } from "@deepseek-ai/cordis";
import { block, context } from "../host.ts";

export default class AgentDefaultModel extends Service {
  currentSelection(): object {
    const { provider, model, reasoningEffort } = block("agent/default-model.config", context());
    return { provider, model, ...(reasoningEffort && { reasoningEffort }) };
  }
}
