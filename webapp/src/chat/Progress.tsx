import { Circle, CircleCheck, CircleDot, Square } from "lucide-react";
import { call } from "../api/client";
import { useCall } from "../api/hooks";
import type { Summary } from "../api/aliases";
import type { SessionState } from "../log/sessionState";
import { Button, IconButton } from "../shell/controls";
import { statusLabel, t } from "../shell/language";
import { href } from "../shell/route";
import { command } from "./actions";

const TODO_ICONS = { pending: Circle, in_progress: CircleDot, completed: CircleCheck };
const JOBS_POLL_MS = 1500;

interface Props {
  session: string;
  agent?: string;
  sessionState: SessionState;
  sessions: Summary[];
}

/** Shows the goal, todos, workflows, jobs and subagents. With none of them, the panel is empty and so hidden. */
export function Progress({ session, agent, sessionState: { goal, todos, workflows, children }, sessions }: Props) {
  const jobs = useCall("jobs/all", agent ? { agent } : undefined, { pollMs: JOBS_POLL_MS }).value ?? [];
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
            {goal.phase === "active" && <Button onClick={() => command(session, "/goal pause")}>{t("Pause")}</Button>}
            {goal.phase !== "complete" && (
              <Button onClick={() => command(session, "/goal resume")}>{t("Resume")}</Button>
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
            {jobs.map(({ id, spec, status }) => (
              <li key={id}>
                <code className="truncate" title={spec.label}>
                  {spec.label}
                </code>
                <small>{statusLabel(typeof status === "string" ? status : status.ended)}</small>
                {status === "running" && (
                  <IconButton
                    icon={Square}
                    label={t("Stop the job")}
                    onClick={() => call("jobs/kill", { agent: session, id })}
                  />
                )}
              </li>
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

function SubagentTree({
  parent,
  sessions,
  known,
}: {
  parent: string;
  sessions: Summary[];
  known: SessionState["children"];
}) {
  // Each level gets fewer sessions, so the recursion ends even if logs name each other as parents.
  const others = sessions.filter((session) => session.parent && session.parent !== parent);
  const children = sessions.filter((session) => session.parent === parent).toReversed();
  return (
    children.length > 0 && (
      <ul className="subagent-tree">
        {children.map(({ id, title, isRunning }) => (
          <li key={id}>
            <a href={href("session", id)}>
              <span className={isRunning ? "dot running" : "dot"} />
              <span className="truncate">{known[id]?.label ?? title ?? id}</span>
              <small>{statusLabel(isRunning ? "running" : (known[id]?.outcome ?? ""))}</small>
            </a>
            <SubagentTree parent={id} sessions={others} known={known} />
          </li>
        ))}
      </ul>
    )
  );
}
