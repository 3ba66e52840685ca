import { useState } from "react";
import { call } from "../api/client";
import { useCall } from "../api/hooks";
import { Button, Dialog } from "../shell/controls";
import { t } from "../shell/language";

const POLL_MS = 1000;

export function Keys() {
  const { value: keys = [], error } = useCall("ui.operator/keys", {}, { pollMs: POLL_MS });
  const [editing, setEditing] = useState<string>();
  return (
    <section>
      <h2>
        {t("Keys")} <Button onClick={() => setEditing("")}>{t("Add a key")}</Button>
      </h2>
      <small>{error ?? t("Kept in the credentials file. Neither this page nor the agent can read them back.")}</small>
      {keys.map(({ name, source, isStored }) => (
        <div key={name} className="setting" role="group" aria-label={name}>
          <span>
            <code>{name}</code> <small>{source}</small>
          </span>
          <span className={source ? "badge good" : "badge warn"}>{source ? t("set") : t("not set")}</span>
          {isStored && <Button onClick={() => call("ui.operator/setKey", { name })}>{t("Remove")}</Button>}
          <Button onClick={() => setEditing(name)}>{t("Change")}</Button>
        </div>
      ))}
      {editing !== undefined && (
        <Dialog
          title={editing || t("Add a key")}
          action={t("Save")}
          onClose={() => setEditing(undefined)}
          onSubmit={({ name = editing, value }) => call("ui.operator/setKey", { name: name.trim(), value })}
        >
          {!editing && (
            <label>
              {t("Name")}
              <input name="name" required autoComplete="off" placeholder="OPENAI_API_KEY" />
            </label>
          )}
          <label>
            {t("Key")}
            <input name="value" type="password" required autoComplete="off" />
          </label>
        </Dialog>
      )}
    </section>
  );
}
