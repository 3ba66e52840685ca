import { useEffect } from "react";
import type { Job, Summary } from "../api/aliases";
import { useCall } from "../api/hooks";
import type { SessionState } from "../log/sessionState";
import { runOrToast } from "../shell/toasts";

const JOBS_POLL_MS = 1500;

export interface Work {
  jobs: Job[];
  hasSubagentsRunning: boolean;
  /** Whether a model is at work, or soon will be. A job alone is not that. */
  isThinking: boolean;
  hasAny: boolean;
}

/** Whether any subagent beneath `parent` is in a turn. */
export function hasRunningChild(parent: string, sessions: Summary[]): boolean {
  // Each level gets fewer sessions, so the recursion ends even if logs name each other as parents.
  const others = sessions.filter((session) => session.parent && session.parent !== parent);
  return sessions.some((child) => child.parent === parent && (child.isRunning || hasRunningChild(child.id, others)));
}

/** What is going on under a session in this dsh. */
export function useWork(session: string, isLive: boolean, state: SessionState, sessions: Summary[]): Work {
  const options = { pollMs: JOBS_POLL_MS, version: state.jobChanges };
  const jobs = useCall("jobs/all", isLive ? { agent: session } : undefined, options).value ?? [];
  const hasSubagentsRunning = hasRunningChild(session, sessions);
  const isThinking = hasSubagentsRunning || (isLive && !!state.activity);
  return { jobs, hasSubagentsRunning, isThinking, hasAny: isThinking || jobs.some((job) => job.status === "running") };
}

/** Has Esc call `stop` wherever the focus is, unless the key has something nearer to do. */
export function useEscapeToStop(stop: (() => unknown) | undefined): void {
  useEffect(() => {
    function onKeyDown({ key, defaultPrevented, isComposing, target }: KeyboardEvent) {
      const clearsSearch = target instanceof HTMLInputElement && target.type === "search" && target.value !== "";
      const closes = document.querySelector("dialog[open], :popover-open");
      if (stop && key === "Escape" && !defaultPrevented && !isComposing && !clearsSearch && !closes)
        void runOrToast(stop);
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [stop]);
}
