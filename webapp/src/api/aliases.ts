// Names for parts of the generated types.
import type { Result } from "./client";

export type Overview = Result<"ui.sessions/watch">;
export type Summary = Overview["sessions"][number];
export type OpenPrompts = Result<"ui.prompts/watch">;
export type Job = Result<"jobs/all">[number];
export type Wiring = Result<"ui.operator/inspect">;
export type Row = Wiring["rows"][number];

export interface ModelChoice {
  provider: string;
  model: string;
  reasoningEffort?: string | null;
}

/** A choice in the form that dsh's calls take. */
export const callConfig = (choice: ModelChoice) => ({ ...choice, stop: [] });
