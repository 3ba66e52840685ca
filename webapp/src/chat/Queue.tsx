import { CornerDownRight, X } from "lucide-react";
import { call } from "../api/client";
import { textOf } from "../log/events";
import type { Standing } from "../log/standing";
import { IconButton } from "../shell/controls";
import { t } from "../shell/language";

export function Queue({ session, standing: { inbox, isRunning } }: { session: string; standing: Standing }) {
  const pending = (["next-step", "next-turn"] as const).flatMap((queue) =>
    inbox[queue]
      .filter(({ source }) => source.kind === "user")
      .map((message) => ({ ...message, steers: queue === "next-step" })),
  );
  const withdraw = (messageId: string, steers: boolean) => () =>
    call("ui.sessions/withdraw", { session, messageId, steers });
  return (
    pending.length > 0 && (
      <ul className="queue" aria-label={t("Queue")}>
        {pending.map(({ id, content, steers }) => (
          <li key={id}>
            <span className="badge">{steers ? t("Steering") : t("Queued")}</span>
            <span className="gist">{textOf(content)}</span>
            {!(steers && isRunning) && (
              <IconButton icon={CornerDownRight} label={t("Send now")} onClick={withdraw(id, true)} />
            )}
            <IconButton icon={X} label={t("Remove")} onClick={withdraw(id, false)} />
          </li>
        ))}
      </ul>
    )
  );
}
