import { useCall } from "../api/hooks";
import type { SessionState } from "../log/sessionState";
import { t } from "../shell/language";
import { compactNumber, dollars } from "../text/format";

/** Subagents spend without a change to the session's own log. */
const SPENDING_POLL_MS = 2000;

interface Props {
  session: string;
  sessionState: SessionState;
  hasSubagentsRunning: boolean;
}

/** What the session has cost, and how full its context is. */
export function Meters({ session, sessionState: { contextUsed, contextWindow, replies }, hasSubagentsRunning }: Props) {
  const options = { version: replies, pollMs: hasSubagentsRunning ? SPENDING_POLL_MS : 0 };
  const spent = useCall("ui.sessions/spent", { session }, options).value;
  const tokens = `${compactNumber(spent?.inputTokens ?? 0)} ${t("tokens in")}, ${compactNumber(spent?.outputTokens ?? 0)} ${t("tokens out")}`;
  return (
    <small className="meters">
      {spent?.costUsd != null && (
        <span className="cost" title={`${t("Cost, with subagents")}: ${tokens}`}>
          {dollars(spent.costUsd)}
        </span>
      )}
      {contextUsed !== undefined && !!contextWindow && (
        <span className="context" title={t("Context")}>
          <progress aria-label={t("Context")} value={contextUsed} max={contextWindow} /> {compactNumber(contextUsed)} /{" "}
          {compactNumber(contextWindow)}
        </span>
      )}
    </small>
  );
}
