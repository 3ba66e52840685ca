// The parts of the session log that the page reads. See docs/using/sessions.md.

export interface Image {
  attachmentId: string;
  mediaType: string;
  name?: string;
  width: number;
  height: number;
}

export type Block =
  | { type: "text" | "reasoning"; text: string }
  | { type: "image"; attachment: Image }
  | { type: "tool-call" }
  | { type: "tool-result"; toolCallId: string; content: Block[]; isError?: boolean };

export interface Message {
  id: string;
  content: Block[];
  source: { kind: string; plugin?: string; summary?: string };
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  costUsd?: number;
}

export interface Todo {
  content: string;
  status: "pending" | "in_progress" | "completed";
}

export interface Goal {
  objective: string;
  phase: string;
}

export interface Decision {
  outcome: string;
  /** How long a yes holds, if that is longer than the call. */
  duration?: "session" | "project";
  /** Nobody was asked, since an earlier answer held. */
  remembered?: boolean;
}

interface StepPosition {
  turn: number;
  step: number;
}

interface NestedCall {
  subCallId: string;
  name: string;
  arguments: unknown;
}

export interface Data {
  "turn/start": { turn: number };
  "turn/end": { turn: number; reason: { kind: string; error?: { message: string } } };
  "step/start": StepPosition;
  "step/end": StepPosition;
  "user/message": Message;
  "assistant/chunk": StepPosition & { chunk: { type: string; index: number; text?: string } };
  "text-chunks": StepPosition & { index: number; texts: string[] };
  "reasoning-chunks": StepPosition & { index: number; texts: string[] };
  "assistant/message": StepPosition & { message: Message; usage?: Usage };
  "tool/call": { callId: string; name: string; arguments: string };
  "tool/result": { message: Message; meta?: unknown };
  "tool/code-dispatch-start": NestedCall;
  "tool/code-dispatch": NestedCall & { isError: boolean; content: Block[] };
  "todo/write": { todos: Todo[] };
  "request/header": {
    header: {
      config: { provider: string; model: string; reasoningEffort?: string };
      adapterDefaults?: Record<string, true>;
    };
  };
  "request/context": { contextWindow?: number };
  "agent/inbox/spliced": { target: Queue; start: number; removedCount?: number; inserted: Message[] };
  "agent-preset/selected": { agentPreset: string };
  "sandbox/mode": { mode: string };
  "plan/mode": { active: boolean };
  "goal/change": { goal?: Goal };
  "command/run": { commandId: string; name: string; args?: string };
  "command/done": { commandId: string; kind: string; text?: string };
  "compaction/start": object;
  "compaction/summary": object;
  "compaction/end": object;
  "session/end-seed": object;
  "job/started": object;
  "job/ended": object;
  "permission/preset": { preset: string };
  "approval/asked": { id: string; toolName: string; reason?: string };
  "approval/decided": { id: string } & Decision;
  "undo/warning": { text: string };
  "llm/retry": { failure?: { message?: string } };
  "subagent/run-start": { childId: string; label?: string };
  "subagent/run-end": { childId: string; stopReason: string };
  "tool-workflow/run-start": { runId: string; name: string };
  "tool-workflow/phase": { runId: string; title: string };
  "tool-workflow/agent-start": { runId: string; childId: string; label: string };
  "tool-workflow/agent-end": { runId: string };
  "tool-workflow/run-end": { runId: string; stopReason: string };
}

export type Queue = "next-turn" | "next-step";

export type LogEvent = {
  [T in keyof Data]: { type: T; seq: number; time: number; data: Data[T]; surfaceOp?: "append" | object };
}[keyof Data];

export const textOf = (content: Block[]): string =>
  content.map((block) => (block.type === "text" ? block.text : "")).join("");

export const imagesOf = (content: Block[]): Image[] =>
  content.flatMap((block) => (block.type === "image" ? [block.attachment] : []));

export const totalInputTokens = (usage: Usage): number =>
  usage.inputTokens + (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0);
