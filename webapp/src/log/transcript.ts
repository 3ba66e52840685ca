import { errorText } from "../shell/errors";
import { type Block, type Decision, type Image, imagesOf, type LogEvent, textOf } from "./events";

export interface Call {
  kind: "call";
  id: string;
  name: string;
  arguments: string;
  isNested: boolean;
  startedAt: number;
  result?: { text: string; images: Image[]; isError: boolean; meta?: unknown; milliseconds: number };
}

type ModelText = { kind: "reply" | "reasoning"; text: string; isStreaming?: boolean };

type Body =
  | ModelText
  | Call
  | { kind: "prompt"; text: string; images: Image[] }
  | { kind: "note"; from: string; text: string }
  | { kind: "command"; line: string; text?: string; isError?: boolean }
  | { kind: "approval"; subject: string; decision?: Decision }
  | { kind: "retry" | "warning"; text: string }
  | { kind: "compaction" }
  | { kind: "end"; turn: number; outcome: string; text?: string; milliseconds: number };

export type Item = Body & { key: string };

/** What was said and done in a session. An item that changes is replaced, so the others need not be rendered again. */
export class Transcript {
  private items: Item[] = [];
  /** The blocks of the reply that is streaming. */
  private streaming = new Map<string, Item & ModelText>();
  /** The index in `items` of each call and command that has not ended. */
  private pending = new Map<string, number>();
  private turnStartedAt = 0;

  snapshot(): Item[] {
    return [...this.items, ...this.streaming.values()];
  }

  add(event: LogEvent): void {
    const { type, data, seq, time } = event;
    const push = (body: Body, key = String(seq)) => this.items.push({ ...body, key }) - 1;
    // A replacement event shortens only what the model sees. The page keeps showing the original.
    if (typeof event.surfaceOp === "object") return;
    switch (type) {
      case "turn/start":
        this.turnStartedAt = time;
        break;
      case "turn/end":
        push({
          kind: "end",
          turn: data.turn,
          outcome: data.reason.kind,
          text: data.reason.error && errorText(data.reason.error),
          milliseconds: time - this.turnStartedAt,
        });
        break;
      case "user/message": {
        const [text, { kind, plugin, summary }] = [textOf(data.content), data.source];
        const from = summary ?? plugin?.replace("@deepseek-ai/dsh-", "") ?? kind;
        push(kind === "user" ? { kind: "prompt", text, images: imagesOf(data.content) } : { kind: "note", from, text });
        break;
      }
      case "assistant/chunk":
        if (data.chunk.type === "text-delta") this.stream("reply", data, data.chunk.index, data.chunk.text);
        if (data.chunk.type === "reasoning-delta") this.stream("reasoning", data, data.chunk.index, data.chunk.text);
        break;
      case "text-chunks":
      case "reasoning-chunks":
        this.stream(type === "text-chunks" ? "reply" : "reasoning", data, data.index, data.texts.join(""));
        break;
      case "assistant/message":
        this.streaming.clear();
        data.message.content.forEach((block, index) => {
          if (!("text" in block) || !block.text.trim()) return;
          push({ kind: block.type === "text" ? "reply" : "reasoning", text: block.text }, keyOf(data, index));
        });
        break;
      case "step/end":
        // The run was killed or the reply broke off, so these blocks are all that there is of it.
        this.streaming.forEach((block) => push({ ...block, isStreaming: false }, block.key));
        this.streaming.clear();
        break;
      case "llm/retry":
        this.streaming.clear();
        push({ kind: "retry", text: data.failure ? errorText(data.failure) : "" });
        break;
      case "tool/call":
        this.pending.set(
          data.callId,
          push({
            kind: "call",
            id: data.callId,
            name: data.name,
            arguments: data.arguments,
            isNested: false,
            startedAt: time,
          }),
        );
        break;
      case "tool/code-dispatch-start":
        this.pending.set(
          data.subCallId,
          push({
            kind: "call",
            id: data.subCallId,
            name: data.name,
            arguments: JSON.stringify(data.arguments),
            isNested: true,
            startedAt: time,
          }),
        );
        break;
      case "tool/result": {
        const [block] = data.message.content;
        if (block?.type === "tool-result") this.addResult(block.toolCallId, time, block, data.meta);
        break;
      }
      case "tool/code-dispatch":
        this.addResult(data.subCallId, time, data);
        break;
      case "command/run":
        this.pending.set(data.commandId, push({ kind: "command", line: `/${data.name} ${data.args ?? ""}` }));
        break;
      case "command/done":
        this.finish(data.commandId, { text: data.text ?? "", isError: data.kind === "error" });
        break;
      case "approval/asked":
        this.pending.set(data.id, push({ kind: "approval", subject: data.reason ?? data.toolName }));
        break;
      case "approval/decided":
        this.finish(data.id, { decision: data });
        break;
      case "undo/warning":
        push({ kind: "warning", text: data.text });
        break;
      case "compaction/summary":
        push({ kind: "compaction" });
    }
  }

  /** The call with this id, while it has no result. */
  private pendingCall(id: string): Call | undefined {
    const item = this.items[this.pending.get(id) ?? -1];
    return item?.kind === "call" ? item : undefined;
  }

  private stream(kind: ModelText["kind"], at: { turn: number; step: number }, index: number, delta = ""): void {
    const key = keyOf(at, index);
    this.streaming.set(key, { key, kind, text: (this.streaming.get(key)?.text ?? "") + delta, isStreaming: true });
  }

  private addResult(
    id: string,
    time: number,
    { content, isError = false }: { content: Block[]; isError?: boolean },
    meta?: unknown,
  ): void {
    const milliseconds = time - (this.pendingCall(id)?.startedAt ?? time);
    this.finish(id, { result: { text: textOf(content), images: imagesOf(content), isError, meta, milliseconds } });
  }

  private finish(id: string, outcome: object): void {
    const index = this.pending.get(id) ?? -1;
    const item = this.items[index];
    if (item) this.items[index] = { ...item, ...outcome };
    this.pending.delete(id);
  }
}

const keyOf = ({ turn, step }: { turn: number; step: number }, index: number) => `${turn}.${step}.${index}`;
