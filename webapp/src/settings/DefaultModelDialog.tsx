import { useId, useState } from "react";
import type { ModelChoice } from "../api/aliases";
import { Dialog } from "../shell/controls";
import { t } from "../shell/language";
import { Field, KeyField, Outranked } from "./parts";
import { DEFAULT_MODEL, type Provider, saveFields, saveKey, type Settings, trimmed } from "./settings";

/** This provider comes from --base-url, so no later run has it. */
const COMMAND_LINE = "command-line";

const modelsOf = (provider?: Provider) => [...new Set([...(provider?.models ?? []), ...(provider?.catalogue ?? [])])];

interface Props {
  settings: Settings;
  onSaved?(): void;
  onClose(): void;
}

export function DefaultModelDialog({ settings, onSaved, onClose }: Props) {
  const [edited, setEdited] = useState<Partial<ModelChoice>>();
  const choice = edited ?? settings.running<ModelChoice>(DEFAULT_MODEL);
  const find = (wanted?: string) => settings.providers.find(({ name }) => name === wanted);
  const provider = find(choice.provider);
  const list = useId();

  async function save(fields: Record<string, string>) {
    const { key, ...chosen } = trimmed(fields);
    await saveFields(DEFAULT_MODEL, [], chosen);
    if (key && provider?.missingKey) await saveKey(provider.missingKey, key);
    onSaved?.();
  }

  return (
    <Dialog title={t("Default model")} action={t("Save")} onClose={onClose} onSubmit={save}>
      <Outranked namespace={DEFAULT_MODEL} flags={settings.flags} />
      <label>
        {t("Provider")}
        <select
          name="provider"
          required
          value={provider?.name ?? ""}
          onChange={({ target }) => setEdited({ provider: target.value, model: modelsOf(find(target.value))[0] })}
        >
          <option hidden />
          {settings.providers.map(({ name }) => name !== COMMAND_LINE && <option key={name}>{name}</option>)}
        </select>
      </label>
      <Field
        label={t("Model")}
        name="model"
        required
        pattern=".*\S.*"
        list={list}
        value={choice.model ?? ""}
        onChange={({ target }) => setEdited({ ...choice, model: target.value })}
      />
      <datalist id={list}>
        {modelsOf(provider).map((model) => (
          <option key={model}>{model}</option>
        ))}
      </datalist>
      <Field
        label={t("Effort")}
        name="reasoningEffort"
        placeholder={t("The model's own, or such as low or high")}
        value={choice.reasoningEffort ?? ""}
        onChange={({ target }) => setEdited({ ...choice, reasoningEffort: target.value })}
      />
      {provider?.missingKey && <KeyField key={provider.missingKey} label={provider.missingKey} />}
    </Dialog>
  );
}
