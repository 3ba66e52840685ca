import { type SubmitEvent, useState } from "react";
import { callConfig, type ModelChoice } from "../api/aliases";
import { fieldsOf } from "../api/json";
import { usePolled } from "../api/polled";
import { Button } from "../shell/controls";
import { t } from "../shell/language";
import { runOrToast } from "../shell/toasts";
import { DefaultModelDialog } from "./DefaultModelDialog";
import { KeyField } from "./parts";
import { ProviderDialog } from "./ProviderDialog";
import { saveKey, useSettings } from "./settings";

type Choice = "provider" | "server";

interface Props {
  model?: ModelChoice;
  /** Called when the user has chosen another default model, which should then take the place of `model`. */
  onNewDefault?(): void;
}

/** Leads to a key or a local server while a message to `model` would fail. Otherwise it shows nothing. */
export function SetupGuide({ model, onNewDefault }: Props) {
  const described = usePolled("llm/describe", model && { config: callConfig(model) }).value;
  const { missingKey } = fieldsOf<{ missingKey: string }>(described?.extra);
  const [choice, setChoice] = useState<Choice>();

  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const key = new FormData(event.currentTarget).get("key") as string;
    void runOrToast(() => saveKey(missingKey!, key));
  }

  return (
    <>
      {missingKey && (
        <section className="setup" aria-label={t("Connect a model")}>
          <h3>{t("Connect a model")}</h3>
          <p>
            {t("This provider needs a key:")} <code>{model?.provider}</code>
          </p>
          <form onSubmit={submit}>
            <KeyField label={missingKey} required />
            <button className="button primary">{t("Save the key")}</button>
          </form>
          <div className="chips">
            <Button onClick={() => setChoice("provider")}>{t("Use another provider")}</Button>
            <Button onClick={() => setChoice("server")}>{t("Use a local server")}</Button>
          </div>
        </section>
      )}
      {choice && <ChoiceDialog choice={choice} onSaved={onNewDefault} onClose={() => setChoice(undefined)} />}
    </>
  );
}

function ChoiceDialog({ choice, ...events }: { choice: Choice; onSaved?(): void; onClose(): void }) {
  const settings = useSettings();
  return choice === "provider" ? (
    <DefaultModelDialog settings={settings} {...events} />
  ) : (
    <ProviderDialog settings={settings} suggestion="local" {...events} />
  );
}
