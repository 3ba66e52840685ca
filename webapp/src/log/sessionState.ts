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
  turns: number;
  model?: ModelChoice;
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
  isPlanning: false,
  inbox: { "next-turn": [], "next-step": [] },
  todos: [],
  workflows: {},
  children: {},
};

/** Returns the fields of the state that an event changes. */
export function stateChange(state: SessionState, { type, data }: LogEvent): Partial<SessionState> | undefined {
  const workflow = (id: string, update: (run: Workflow) => Partial<Workflow>) => {
    const run = state.workflows[id] ?? { name: "", started: 0, ended: 0 };
    return { workflows: { ...state.workflows, [id]: { ...run, ...update(run) } } };
  };
  const child = (id: string, update: Child) => ({
    children: { ...state.children, [id]: { ...state.children[id], ...update } },
  });
  switch (type) {
    case "turn/start":
      return { isRunning: true, turns: data.turn };
    case "turn/end":
      return { isRunning: false };
    case "request/header": {
      const { config, adapterDefaults } = data.header;
      return {
        model: { ...config, reasoningEffort: adapterDefaults?.reasoningEffort ? null : config.reasoningEffort },
      };
    }
    case "request/context":
      return { contextWindow: data.contextWindow };
    case "assistant/message":
      return data.usage && { contextUsed: totalInputTokens(data.usage) + data.usage.outputTokens };
    case "compaction/summary":
      return { contextUsed: undefined };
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
