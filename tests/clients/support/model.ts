// A scripted model on loopback that speaks the chat-completions stream protocol.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** The payloads of a stream. A promise among them holds back the rest. */
export type Reply = (object | Promise<unknown>)[];

export const delta = (delta) => ({ choices: [{ index: 0, delta }] });

export const ending = (reason = "stop") => ({
  choices: [{ index: 0, delta: {}, finish_reason: reason }],
  usage: { prompt_tokens: 1200, completion_tokens: 34 },
});

export const say = (content: string): Reply => [delta({ content }), ending()];

export const never = new Promise(() => {});

let calls = 0;

export function call(name: string, args: object): Reply {
  const called = {
    index: 0,
    id: `call_${++calls}`,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  };
  return [delta({ tool_calls: [called] }), ending("tool_calls")];
}

export const escalated = { sandbox_permissions: "danger-full-access", justification: "It lies outside the workspace." };

/** A promise that the test resolves by calling `open`. */
export function gate() {
  let open: () => void;
  return Object.assign(new Promise<void>((resolve) => (open = resolve)), { open });
}

export class Model {
  url: string;
  requests = [];
  private replies: Reply[] = [];
  private scripts = new Map<string, Reply[]>();
  private server = createServer(async (request, response) => {
    // Other programs probe a server before they use it.
    if (request.method !== "POST") return response.writeHead(404).end();
    const body = await json(request);
    const isTitle = body.messages && !body.tools?.length;
    if (!isTitle) this.requests.push({ ...body, headers: request.headers });
    const own = [...this.scripts].find(([prompt]) => body.messages?.some(({ content }) => content === prompt))?.[1];
    const reply = isTitle ? this.untooled : (own ?? this.replies).shift();
    if (!reply) return response.writeHead(400).end(JSON.stringify({ error: { message: "the script has ended" } }));
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const part of reply) {
      if (part instanceof Promise) await part;
      else response.write(`${part.type ? `event: ${part.type}\n` : ""}data: ${JSON.stringify(part)}\n\n`);
    }
    response.end(reply.at(-1).choices ? "data: [DONE]\n\n" : "");
  });
  /** The model's answer to a request without tools, such as one for a title. */
  untooled = say("A scripted session");

  async start() {
    await new Promise<void>((resolve) => this.server.listen(0, "127.0.0.1", resolve));
    this.url = `http://127.0.0.1:${this.server.address().port}`;
    return this;
  }

  script(...replies: Reply[]) {
    this.replies.push(...replies);
  }

  /** Scripts the agent that has this prompt, such as a subagent, apart from the others. */
  scriptFor(prompt: string, ...replies: Reply[]) {
    this.scripts.set(prompt, replies);
  }

  /** The contents of the last request's messages that have this role. */
  texts(role: string): string[] {
    return this.requests
      .at(-1)
      .messages.filter((message) => message.role === role)
      .map((message) => message.content);
  }

  stop() {
    this.server.close().closeAllConnections();
  }
}
