import { Square } from "lucide-react";
import type { Summary } from "../api/aliases";
import { call } from "../api/client";
import type { SessionState } from "../log/sessionState";
import { IconButton } from "../shell/controls";
import { statusLabel, t } from "../shell/language";
import { href } from "../shell/route";
import { hasRunningChild } from "./useWork";

interface Props {
  parent: string;
  sessions: Summary[];
  known: SessionState["children"];
}

export function SubagentTree({ parent, sessions, known }: Props) {
  // Each level gets fewer sessions, so the recursion ends even if logs name each other as parents.
  const others = sessions.filter((session) => session.parent && session.parent !== parent);
  // The overview's order changes as they work, which would move a Stop button from under the pointer.
  const started = Object.keys(known);
  const children = sessions
    .filter((session) => session.parent === parent)
    .sort((one, other) => started.indexOf(one.id) - started.indexOf(other.id) || one.id.localeCompare(other.id));
  return (
    children.length > 0 && (
      <ul className="subagent-tree">
        {children.map(({ id, title, isRunning }) => {
          const isAtWork = isRunning || hasRunningChild(id, others);
          return (
            <li key={id}>
              <div>
                <a href={href("session", id)}>
                  <span className={isAtWork ? "dot running" : "dot"} />
                  <span className="truncate">{known[id]?.label ?? title ?? id}</span>
                  <small>{statusLabel(isAtWork ? "running" : (known[id]?.outcome ?? ""))}</small>
                </a>
                {isAtWork && (
                  <IconButton
                    className="stop"
                    icon={Square}
                    label={t("Stop the subagent")}
                    onClick={() => call("ui.sessions/stopOne", { session: parent, id })}
                  />
                )}
              </div>
              <SubagentTree parent={id} sessions={others} known={known} />
            </li>
          );
        })}
      </ul>
    )
  );
}
