import { Ellipsis } from "lucide-react";
import { useState } from "react";
import type { Summary } from "../api/aliases";
import { call } from "../api/client";
import { Button, Dialog, IconButton } from "../shell/controls";
import { t } from "../shell/language";
import { go } from "../shell/route";
import { command, download } from "./actions";
import { Draft } from "./draft";
import { fork } from "./fork";

export function SessionMenu({ summary, isBusy }: { summary: Summary; isBusy: boolean }) {
  const { id: session, title, cwd, parent, isArchived } = summary;
  const [dialog, setDialog] = useState<"rename" | "archive" | "delete">();
  const onClose = () => setDialog(undefined);
  const toggleArchived = () => call("ui.sessions/setArchived", { session, isArchived: !isArchived });

  async function remove() {
    await call("ui.sessions/remove", { session });
    Draft.of(session).take();
    go("new", cwd ?? "");
  }

  return (
    <>
      <IconButton icon={Ellipsis} label={t("Session")} popoverTarget="session-menu" />
      <div
        id="session-menu"
        className="menu"
        popover="auto"
        onClick={({ currentTarget }) => currentTarget.hidePopover()}
      >
        {!parent && (
          <>
            <Button onClick={() => setDialog("rename")}>{t("Rename")}</Button>
            <Button onClick={() => command(session, "/diff")}>{t("Show changes")}</Button>
            <Button onClick={() => command(session, "/undo")}>{t("Undo the last changes")}</Button>
            <Button onClick={() => command(session, "/redo")}>{t("Redo")}</Button>
          </>
        )}
        <Button onClick={() => fork(session)}>{t("Fork")}</Button>
        <Button onClick={() => download(session, "markdown")}>{t("Export")} Markdown</Button>
        <Button onClick={() => download(session, "html")}>{t("Export")} HTML</Button>
        <Button onClick={() => download(session, "jsonl")}>{t("Export")} JSONL</Button>
        {!parent && (
          <>
            <Button onClick={isBusy ? () => setDialog("archive") : toggleArchived}>
              {isArchived ? t("Restore") : t("Archive")}
            </Button>
            <Button className="bad" onClick={() => setDialog("delete")}>
              {t("Delete")}
            </Button>
          </>
        )}
      </div>
      {dialog === "rename" && (
        <Dialog
          title={t("Rename")}
          action={t("Save")}
          onClose={onClose}
          onSubmit={({ title = "" }) => call("ui.sessions/rename", { session, title })}
        >
          <label>
            {t("Title")}
            <input name="title" required autoComplete="off" defaultValue={title ?? ""} />
          </label>
        </Dialog>
      )}
      {dialog === "archive" && (
        <Dialog title={t("Archive")} action={t("Stop and archive")} onClose={onClose} onSubmit={toggleArchived}>
          <p>{t("This session is still at work. Archiving it stops its turn, its subagents and its jobs.")}</p>
        </Dialog>
      )}
      {dialog === "delete" && (
        <Dialog title={t("Delete")} action={t("Delete for good")} onClose={onClose} onSubmit={remove}>
          <p>
            {t(
              "This stops the session, and deletes its log, its subagents and its undo records. Your files stay as they are.",
            )}
          </p>
        </Dialog>
      )}
    </>
  );
}
