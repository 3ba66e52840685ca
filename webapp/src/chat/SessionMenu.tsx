import { Ellipsis } from "lucide-react";
import { useState } from "react";
import { call } from "../api/client";
import type { Summary } from "../api/aliases";
import { Button, Dialog, IconButton } from "../shell/controls";
import { t } from "../shell/language";
import { command, download, fork } from "./actions";

export function SessionMenu({ id: session, title, parent, isArchived }: Summary) {
  const [isRenaming, setRenaming] = useState(false);
  return (
    <>
      <IconButton icon={Ellipsis} label={t("Session")} popoverTarget="session-menu" />
      <div
        id="session-menu"
        className="menu"
        popover="auto"
        onClick={({ currentTarget }) => currentTarget.hidePopover()}
      >
        {!parent && <Button onClick={() => setRenaming(true)}>{t("Rename")}</Button>}
        {!parent && (
          <>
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
          <Button onClick={() => call("ui.sessions/setArchived", { session, isArchived: !isArchived })}>
            {isArchived ? t("Restore") : t("Archive")}
          </Button>
        )}
      </div>
      {isRenaming && (
        <Dialog
          title={t("Rename")}
          action={t("Save")}
          onClose={() => setRenaming(false)}
          onSubmit={({ title = "" }) => call("ui.sessions/rename", { session, title })}
        >
          <label>
            {t("Title")}
            <input name="title" required autoComplete="off" defaultValue={title ?? ""} />
          </label>
        </Dialog>
      )}
    </>
  );
}
