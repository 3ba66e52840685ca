import type { ModelChoice } from "../api/aliases";
import { Dialog } from "../shell/controls";
import { t } from "../shell/language";
import { Field, KeyField } from "./parts";
import { savedProviders, saveProvider } from "./providers";
import { DEFAULT_MODEL, type Settings, trimmed } from "./settings";

const PROTOCOLS = ["openai-completions", "openai-responses", "anthropic-messages"];

interface Props {
  settings: Settings;
  /** The provider to change. Without it, the form adds one. */
  name?: string;
  /** The name to offer for a new one, which is then meant to become the default. */
  suggestion?: string;
  onSaved?(): void;
  onClose(): void;
}

export function ProviderDialog({ settings, name, suggestion, onSaved, onClose }: Props) {
  const { api, baseURL, apiKeyEnv, models } = (name && savedProviders(settings)[name]) || {};
  const { provider: usual } = settings.running<ModelChoice>(DEFAULT_MODEL);
  const hasWorkingDefault = settings.providers.some(({ name, missingKey }) => name === usual && !missingKey);
  return (
    <Dialog
      title={name ?? t("Add a provider")}
      action={name ? t("Save") : t("Add")}
      onClose={onClose}
      onSubmit={(fields) =>
        saveProvider(settings, !name, name ? { ...trimmed(fields), name } : trimmed(fields)).then(onSaved)
      }
    >
      {!name && <Field label={t("Name")} name="name" required pattern="\s*[^\s\/]+\s*" defaultValue={suggestion} />}
      <Field label={t("Base URL")} name="baseURL" placeholder="http://127.0.0.1:8080/v1" defaultValue={baseURL} />
      <label>
        {t("Models, one on each line")}
        <textarea name="models" rows={2} spellCheck={false} defaultValue={models?.map(({ id }) => id).join("\n")} />
      </label>
      <label>
        {t("Protocol")}
        <select name="api" defaultValue={api}>
          <option value="">{t("The usual one")}</option>
          {[...new Set([...PROTOCOLS, api])].map((protocol) => protocol && <option key={protocol}>{protocol}</option>)}
        </select>
      </label>
      <KeyField label={t("Key")} placeholder={apiKeyEnv ? t("Unchanged") : t("None")} />
      <Field label={t("Name of its key")} name="apiKeyEnv" pattern="[A-Za-z_]\w*" defaultValue={apiKeyEnv} />
      <label className="check">
        <input type="checkbox" name="isDefault" defaultChecked={!name && (!!suggestion || !hasWorkingDefault)} />
        {t("Use its first model for new sessions")}
      </label>
    </Dialog>
  );
}
