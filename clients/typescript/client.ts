/**
 * Drives `dsh --profile sdk`.
 *
 *     const dsh = await Harness.start({ cwd: "my-project" });
 *     console.log((await dsh.run("fix the failing test")).text);
 *     await dsh.close();
 */
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { EventEmitter, on } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";

/** One line of a session's log. The fields of `data` that are named here are those that this client reads. */
export interface SessionEvent {
  type: string;
  seq: number;
  time: number;
  data: Record<string, unknown> & {
    inserted?: { id: string }[];
    message?: { content: { type: string; text?: string }[] };
    reason?: { kind: string; error?: { code: string; message: string } };
  };
}

export interface Approval {
  sessionId: string;
  toolName: string;
  reason: string | null;
  detail: string | null;
}

export interface Options {
  cwd?: string;
  provider?: string;
  model?: string;
  /** Decides each approval. Without this function, whatever needs an approval is refused. */
  approve?(approval: Approval): boolean | Promise<boolean>;
  command?: string[];
  env?: NodeJS.ProcessEnv;
}

export interface Result {
  sessionId: string;
  /** The text of the last reply that had any text. */
  text: string;
  /** How the last turn ended: `completed`, `aborted`, `max-tokens` or `blocked`. */
  outcome: string;
  events: SessionEvent[];
}

interface Message {
  id?: unknown;
  method?: string;
  params?: Approval & { event?: SessionEvent; status?: string };
  result?: { messageId?: string };
  error?: { message: string; data: { code: string } };
}

export class HarnessError extends Error {
  code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** One process, in which any number of sessions may run at once. */
export class Harness {
  private process;
  private messages = new EventEmitter().setMaxListeners(0);
  private ended: Promise<unknown>;
  private cause?: HarnessError;

  private constructor({ command: [program, ...args] = ["dsh", "--profile", "sdk"], cwd, env, approve }: Options) {
    this.process = spawn(program, args, { cwd, env, stdio: ["pipe", "pipe", "inherit"] });
    this.process.on("error", (error) => (this.cause = new HarnessError("CLOSED", error.message)));
    // A failed write is ignored, because the process's exit gives the better error.
    this.process.stdin.on("error", () => {});
    this.ended = new Promise((done) => this.process.on("close", done)).then((code) => {
      this.cause ??= new HarnessError("CLOSED", `dsh ended with exit code ${code}`);
      this.messages.emit("message", {});
    });
    createInterface(this.process.stdout).on("line", async (line) => {
      const message = JSON.parse(line) as Message;
      if (message.method !== "session/approve") return void this.messages.emit("message", message);
      this.send({ id: message.id, result: { allow: await approve?.(message.params!) } });
    });
  }

  static async start(options: Options = {}): Promise<Harness> {
    const [harness, { cwd = ".", provider, model, approve }] = [new Harness(options), options];
    try {
      await harness.request("initialize", { cwd: resolve(cwd), provider, model, approvals: !!approve });
      return harness;
    } catch (error) {
      await harness.close();
      throw error;
    }
  }

  /** Returns once the agent is idle. An existing `sessionId` continues that session. A failed turn throws. */
  async run(
    text: string,
    {
      sessionId = `session-${randomUUID()}`,
      onEvent,
    }: { sessionId?: string; onEvent?(event: SessionEvent): void } = {},
  ): Promise<Result> {
    const buffered: Message[] = [];
    const prompt = { sessionId, contentBlocks: [{ type: "text", text }] };
    const events: SessionEvent[] = [];
    let messageId: string | undefined;
    return this.exchange("session/prompt", prompt, (message, isResponse) => {
      if (isResponse) messageId = message.result?.messageId;
      else if (message.params?.sessionId === sessionId) buffered.push(message);
      for (const { params } of messageId ? buffered.splice(0) : []) {
        if (events.length && params?.status === "idle") return resultOf(sessionId, events);
        if (params?.event && (events.length || params.event.data.inserted?.some(({ id }) => id === messageId))) {
          events.push(params.event);
          onEvent?.(params.event);
        }
      }
    });
  }

  cancel(sessionId: string): Promise<void> {
    return this.request("session/cancel", { sessionId });
  }

  /** Stores the session and releases it for other processes. */
  closeSession(sessionId: string): Promise<void> {
    return this.request("session/close", { sessionId });
  }

  async close(): Promise<void> {
    this.process.stdin.end();
    await this.ended;
  }

  private async request(method: string, params: object): Promise<void> {
    await this.exchange(method, params, (_, isResponse) => isResponse || undefined);
  }

  /** Sends a request, and passes each message from then on to `read` until it returns a value. */
  private async exchange<T>(
    method: string,
    params: object,
    read: (message: Message, isResponse: boolean) => T | undefined,
  ): Promise<T> {
    if (this.cause) throw this.cause;
    const [id, messages] = [randomUUID(), on(this.messages, "message") as AsyncIterable<[Message]>];
    this.send({ id, method, params });
    for await (const [message] of messages) {
      if (!Object.keys(message).length) break;
      if (message.id === id && message.error) throw new HarnessError(message.error.data.code, message.error.message);
      const value = read(message, message.id === id);
      if (value !== undefined) return value;
    }
    throw this.cause;
  }

  private send(message: object): void {
    this.process.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }
}

function resultOf(sessionId: string, events: SessionEvent[]): Result {
  const last = (type: string) => events.filter((event) => event.type === type).reverse();
  const reason = last("turn/end")[0]?.data.reason;
  if (reason?.error) throw new HarnessError(reason.error.code, reason.error.message);
  const texts = last("assistant/message").map(({ data }) =>
    data.message?.content.map((block) => (block.type === "text" ? block.text : "")).join(""),
  );
  return { sessionId, text: texts.find(Boolean) ?? "", outcome: reason?.kind ?? "aborted", events };
}
