import { useState } from "react";
import { call } from "../api/client";
import { useCall } from "../api/hooks";
import { ModelFields } from "../chat/ModelPicker";
import { Button, Dialog } from "../shell/controls";
import { t } from "../shell/language";

/** The page polls, because a change reaches the rows only once the launcher has seen the file. */
const POLL_MS = 1000;

const update = (namespace: string, patch: object) =>
  call("settings.store/update", { namespace, patch: JSON.stringify(patch) });

function addProvider({ name = "", ...fields }: Record<string, string>) {
  const given = Object.entries(fields).map(([key, value]) => [key, value.trim() || undefined]);
  return update("llm-pi-ai", { providers: { [name.trim()]: Object.fromEntries(given) as object } });
}

export function Models() {
  const model = useCall("ui.sessions/defaultModel", {}, { pollMs: POLL_MS }).value;
  const providers = useCall("llm/providers", {}, { pollMs: POLL_MS }).value ?? [];
  const [dialog, setDialog] = useState<"default" | "provider">();
  const close = () => setDialog(undefined);
  return (
    <section>
      <h2>
        {t("Models")} <Button onClick={() => setDialog("provider")}>{t("Add a provider")}</Button>
      </h2>
      <div className="setting" role="group" aria-label={t("Default model")}>
        <span>{t("Default model")}</span>
        {model && (
          <code>
            {model.provider}/{model.model}
          </code>
        )}
        <Button onClick={() => setDialog("default")}>{t("Change")}</Button>
      </div>
      {providers.map(({ name, models }) => (
        <div key={name} className="setting">
          <span>
            <code>{name}</code> <small>{models.join(", ")}</small>
          </span>
        </div>
      ))}
      {dialog === "default" && (
        <Dialog
          title={t("Default model")}
          action={t("Save")}
          onClose={close}
          onSubmit={(fields) => update("agent-default-model", fields)}
        >
          <ModelFields current={model} />
        </Dialog>
      )}
      {dialog === "provider" && (
        <Dialog title={t("Add a provider")} action={t("Add")} onClose={close} onSubmit={addProvider}>
          <small>{t("A name such as openai, anthropic or openrouter needs nothing else.")}</small>
          <label>
            {t("Name")}
            <input name="name" required autoComplete="off" />
          </label>
          <label>
            {t("Base URL")}
            <input name="baseURL" type="url" placeholder="http://127.0.0.1:8080/v1" />
          </label>
          <label>
            {t("Name of its key")}
            <input name="apiKeyEnv" pattern="[A-Z_][A-Z0-9_]*" autoComplete="off" placeholder="MY_SERVER_KEY" />
          </label>
        </Dialog>
      )}
    </section>
  );
}
