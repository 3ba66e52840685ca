import { Service } from "@deepseek-ai/cordis";
import { call, withSignal } from "../host.ts";
import type { Loose } from "../native.d.ts";

export default class UserQuestions extends Service {
  async ask({ questions: asked, agent, signal }: Loose): Promise<object> {
    if (!agent) throw new TypeError("a question needs the `agent` whose user it is for");
    const questions = asked.map(({ id, header, question, detail, options = [], multiSelect = false }: Loose) => ({
      id,
      header,
      text: question,
      detail,
      choices: options,
      multiSelect,
    }));
    const { answers } = await withSignal(signal, (cx) =>
      call("questions/questions.ask", cx, { agent: agent.id, questions }),
    );
    return { answers };
  }
}
