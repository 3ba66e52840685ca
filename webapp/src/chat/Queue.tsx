import { CornerDownRight, X } from "lucide-react";
import { call } from "../api/client";
import { imagesOf, textOf } from "../log/events";
import type { SessionState } from "../log/sessionState";
import { IconButton } from "../shell/controls";
import { t } from "../shell/language";
import { Images } from "./Images";

export function Queue({
  session,
  sessionState: { inbox, isRunning },
}: {
  session: string;
  sessionState: SessionState;
}) {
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
            <span className="badge">{steers && isRunning ? t("Steering") : t("Queued")}</span>
            <Images images={imagesOf(content)} />
            <span className="truncate">{textOf(content)}</span>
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
