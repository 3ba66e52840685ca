import type { ModelChoice } from "../api/aliases";
import { type Goal, totalInputTokens, type LogEvent, type Message, type Queue, type Todo } from "./events";

export interface Workflow {
  name: string;
  phase?: string;
  started: number;
  ended: number;
  outcome?: string;
}

export interface Child {
  label?: string;
  outcome?: string;
}

/** The current state of a session, as opposed to what was said in it. */
export interface SessionState {
  isRunning: boolean;
  /** What the agent is doing, and since when. */
  activity?: { kind: "waiting" | "working" | "compacting"; since: number };
  turns: number;
  /** These count the events after which the cost and the jobs must be asked for again. */
  replies: number;
  jobChanges: number;
  model?: ModelChoice;
  /** The name of the last permission preset. */
  permission?: string;
  mode?: string;
  preset?: string;
  isPlanning: boolean;
  contextUsed?: number;
  contextWindow?: number;
  inbox: Record<Queue, Message[]>;
  todos: Todo[];
  goal?: Goal;
  workflows: Record<string, Workflow>;
  children: Record<string, Child>;
}

export const INITIAL_STATE: SessionState = {
  isRunning: false,
  turns: 0,
  replies: 0,
  jobChanges: 0,
  isPlanning: false,
  inbox: { "next-turn": [], "next-step": [] },
  todos: [],
  workflows: {},
  children: {},
};

/** Returns the fields of the state that an event changes. */
export function stateChange(state: SessionState, { type, data, time }: LogEvent): Partial<SessionState> | undefined {
  const doing = (kind: NonNullable<SessionState["activity"]>["kind"]) => ({ activity: { kind, since: time } });
  const workflow = (id: string, update: (run: Workflow) => Partial<Workflow>) => {
    const run = state.workflows[id] ?? { name: "", started: 0, ended: 0 };
    return { workflows: { ...state.workflows, [id]: { ...run, ...update(run) } } };
  };
  const child = (id: string, update: Child) => ({
    children: { ...state.children, [id]: { ...state.children[id], ...update } },
  });
  switch (type) {
    case "turn/start":
      return { isRunning: true, turns: data.turn, ...doing("working") };
    case "turn/end":
    case "session/end-seed":
      return { isRunning: false, activity: undefined };
    case "step/start":
    case "llm/retry":
      return doing("waiting");
    case "assistant/chunk":
    case "text-chunks":
    case "reasoning-chunks":
      return state.activity?.kind === "waiting" ? doing("working") : undefined;
    case "compaction/start":
      return doing("compacting");
    case "compaction/end":
      return state.isRunning ? doing("waiting") : { activity: undefined };
    // Between turns, a compaction is logged only once it is done.
    case "command/run":
      return state.isRunning ? undefined : doing(data.name === "compact" ? "compacting" : "working");
    case "command/done":
      return state.isRunning ? undefined : { activity: undefined };
    case "job/started":
    case "job/ended":
      return { jobChanges: state.jobChanges + 1 };
    case "permission/preset":
      return { permission: data.preset };
    case "request/header": {
      const { config, adapterDefaults } = data.header;
      return {
        model: { ...config, reasoningEffort: adapterDefaults?.reasoningEffort ? null : config.reasoningEffort },
      };
    }
    case "request/context":
      return { contextWindow: data.contextWindow };
    case "assistant/message":
      return {
        replies: state.replies + 1,
        ...doing("working"),
        ...(data.usage && { contextUsed: totalInputTokens(data.usage) + data.usage.outputTokens }),
      };
    case "compaction/summary":
      return { replies: state.replies + 1, contextUsed: undefined };
    case "agent/inbox/spliced": {
      const queue = state.inbox[data.target].toSpliced(data.start, data.removedCount ?? 0, ...data.inserted);
      return { inbox: { ...state.inbox, [data.target]: queue } };
    }
    case "agent-preset/selected":
      return { preset: data.agentPreset };
    case "sandbox/mode":
      return { mode: data.mode };
    case "plan/mode":
      return { isPlanning: data.active };
    case "todo/write":
      return { todos: data.todos };
    case "goal/change":
      return { goal: data.goal };
    case "subagent/run-start":
      return child(data.childId, { label: data.label, outcome: undefined });
    case "subagent/run-end":
      return child(data.childId, { outcome: data.stopReason });
    case "tool-workflow/run-start":
      return workflow(data.runId, () => ({ name: data.name }));
    case "tool-workflow/phase":
      return workflow(data.runId, () => ({ phase: data.title }));
    case "tool-workflow/agent-start":
      return {
        ...workflow(data.runId, (run) => ({ started: run.started + 1 })),
        ...child(data.childId, { label: data.label }),
      };
    case "tool-workflow/agent-end":
      return workflow(data.runId, (run) => ({ ended: run.ended + 1 }));
    case "tool-workflow/run-end":
      return workflow(data.runId, () => ({ outcome: data.stopReason }));
  }
}
