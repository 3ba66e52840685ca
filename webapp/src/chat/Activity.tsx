import { LoaderCircle } from "lucide-react";
import { useEffect, useState } from "react";
import type { SessionState } from "../log/sessionState";
import { t } from "../shell/language";

/** A sign of life, with the time since the agent began what it is doing. */
export function Activity({ kind, since }: NonNullable<SessionState["activity"]>) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const seconds = Math.floor((now - since) / 1000);
  const doing = {
    waiting: t("Waiting for the model"),
    working: t("Working"),
    compacting: t("Summarising earlier messages"),
  }[kind];
  return (
    <small className="activity">
      <LoaderCircle className="spin" />
      <span aria-live="polite">{doing}</span>
      {seconds > 0 && <span>{seconds} s</span>}
    </small>
  );
}
