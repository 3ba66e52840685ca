import { call } from "../api/client";
import { refreshAfter, usePolled } from "../api/polled";
import { Button } from "../shell/controls";
import { t } from "../shell/language";
import { href } from "../shell/route";
import { escapeInvisible } from "../text/format";
import { Group, Setting } from "./parts";

/** The hosts, paths and commands that the user has allowed for longer than a call. */
export function Remembered() {
  const { value: all, error } = usePolled("approval.permissions/all", {});
  const kinds: Record<string, string> = {
    host: t("Host"),
    path: t("Path"),
    command: t("Command"),
    "full-access": t("Full access"),
  };
  const sorted = all?.toSorted(
    (one, other) =>
      one.project.localeCompare(other.project) || one.permission.subject.localeCompare(other.permission.subject),
  );
  return (
    <Group title={t("Remembered permissions")}>
      <small>{error ?? (all?.length ? t("dsh allows these without asking.") : t("Nothing is remembered."))}</small>
      {sorted?.map(({ id, permission: { kind, subject }, project, session }) => (
        <Setting
          key={id}
          name={escapeInvisible(subject)}
          detail={
            <small>
              {project} · {session ? <a href={href("session", session)}>{t("one session")}</a> : t("all sessions")}
            </small>
          }
        >
          <span className={kind === "full-access" ? "badge warn" : "badge"}>{kinds[kind] ?? kind}</span>
          <Button onClick={() => refreshAfter(call("approval.permissions/forget", { id }))}>{t("Remove")}</Button>
        </Setting>
      ))}
    </Group>
  );
}
