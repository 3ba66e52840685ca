import { call } from "../api/client";
import { fieldsOf } from "../api/json";
import { t } from "../shell/language";
import { DEFAULT_MODEL, PROVIDERS, saveFields, saveKey, type Settings } from "./settings";

/** The keys that the form shows. A provider may have others, and so may each of its models. */
export interface SavedProvider {
  api?: string;
  baseURL?: string;
  apiKeyEnv?: string;
  models?: { id: string }[];
}

export interface ProviderSection {
  providers: Record<string, SavedProvider | null>;
}

export const savedProviders = (settings: Settings) => settings.saved<ProviderSection>(PROVIDERS).providers ?? {};

/** Saves the fields of the provider's form. What they don't cover stays as it is. */
export async function saveProvider(settings: Settings, isNew: boolean, fields: Record<string, string>) {
  const { name = "", api, baseURL, key, isDefault } = fields;
  const { value, revision } = await call("settings/get", { namespace: PROVIDERS });
  const all = fieldsOf<ProviderSection>(value).providers ?? {};
  const registered = settings.providers.find((provider) => provider.name === name);
  if (isNew && (Object.hasOwn(all, name) || (registered && !registered.needsModel)))
    throw new Error(t("A provider has this name already. Change that one, or choose another name."));
  if (!baseURL && !registered) throw new Error(t("Give the server's base URL."));

  const ownKeyName = `${name.toUpperCase().replace(/\W/g, "_").replace(/^\d/, "_$&")}_API_KEY`;
  const keyName = fields.apiKeyEnv || registered?.keyName || (key && ownKeyName);
  const held = settings.keys.find((other) => other.name === keyName && other.source);
  if (key && held && (isNew || held.isOutranked || keyName !== registered?.keyName))
    throw new Error(`${t("This key is set already. Leave the key blank to use it, or give another name:")} ${keyName}`);

  const former = all[name] ?? {};
  const ids = [...new Set(fields.models?.split(/[\s,]+/).filter(Boolean))];
  if (isDefault && !ids.length) throw new Error(t("Name a model."));
  const models = ids.length ? ids.map((id) => former.models?.find((model) => model.id === id) ?? { id }) : undefined;
  // An empty name is how a well-known provider is told to send no key, so it is kept.
  const apiKeyEnv = key ? keyName : fields.apiKeyEnv || (former.apiKeyEnv === "" ? "" : undefined);
  const provider = { ...former, api: api || undefined, baseURL: baseURL || undefined, apiKeyEnv, models };
  await saveFields(PROVIDERS, ["providers"], { [name]: provider }, revision);
  if (key && keyName) await saveKey(keyName, key);
  if (isDefault) await saveFields(DEFAULT_MODEL, [], { provider: name, model: ids[0], reasoningEffort: undefined });
}

export const removeProvider = (name: string) => saveFields(PROVIDERS, ["providers"], { [name]: undefined });
