import { Circle, CircleCheck, CircleDot } from "lucide-react";
import type { Job, Summary } from "../api/aliases";
import type { SessionState } from "../log/sessionState";
import { Button } from "../shell/controls";
import { statusLabel, t } from "../shell/language";
import { command } from "./actions";
import { JobRow } from "./JobRow";
import { SubagentTree } from "./SubagentTree";

const TODO_ICONS = { pending: Circle, in_progress: CircleDot, completed: CircleCheck };

interface Props {
  session: string;
  jobs: Job[];
  sessionState: SessionState;
  sessions: Summary[];
}

/** Shows the goal, todos, workflows, jobs and subagents. With none of them, the panel is empty and so hidden. */
export function Progress({ session, jobs, sessionState, sessions }: Props) {
  const { goal, todos, workflows, children, isRunning } = sessionState;
  const runs = Object.entries(workflows);
  return (
    <aside className="progress" aria-label={t("Progress")}>
      {goal && (
        <section>
          <h2>
            {t("Goal")} <span className="badge">{statusLabel(String(goal.phase))}</span>
          </h2>
          <p className="plain">{goal.objective}</p>
          <div className="chips">
            {/* An active goal of a resumed session starts no round until it is resumed too. */}
            {goal.phase === "active" && isRunning ? (
              <Button onClick={() => command(session, "/goal pause")}>{t("Pause")}</Button>
            ) : (
              goal.phase !== "complete" && (
                <Button onClick={() => command(session, "/goal resume")}>{t("Resume")}</Button>
              )
            )}
            <Button onClick={() => command(session, "/goal clear")}>{t("Clear")}</Button>
          </div>
        </section>
      )}
      {todos.length > 0 && (
        <section>
          <h2>{t("To do")}</h2>
          <ul>
            {todos.map(({ content, status }, index) => {
              const Icon = TODO_ICONS[status];
              return (
                <li key={index} className={status}>
                  <Icon aria-label={statusLabel(status)} /> <span>{content}</span>
                </li>
              );
            })}
          </ul>
        </section>
      )}
      {runs.length > 0 && (
        <section>
          <h2>{t("Workflows")}</h2>
          {runs.map(([id, { name, phase, started, ended, outcome }]) => (
            <p key={id}>
              {name}{" "}
              <small>
                {outcome ? statusLabel(outcome) : phase} · {ended}/{started}
              </small>
              <progress aria-label={name} value={ended} max={started || 1} />
            </p>
          ))}
        </section>
      )}
      {jobs.length > 0 && (
        <section>
          <h2>{t("Jobs")}</h2>
          <ul>
            {jobs.map((job) => (
              <JobRow key={job.id} {...job} />
            ))}
          </ul>
        </section>
      )}
      {sessions.some(({ parent }) => parent === session) && (
        <section>
          <h2>{t("Subagents")}</h2>
          <SubagentTree parent={session} sessions={sessions} known={children} />
        </section>
      )}
    </aside>
  );
}
