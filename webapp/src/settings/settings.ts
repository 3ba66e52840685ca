// Reads and changes the settings. dsh checks each change, and runs with it before it answers.
import { call, type Result } from "../api/client";
import { fieldsOf } from "../api/json";
import { refreshAfter, usePolled } from "../api/polled";

export const DEFAULT_MODEL = "agent-default-model";
export const PROVIDERS = "llm-pi-ai";
export const PERMISSION = "permission";

export type Section = Result<"settings/get">;
export type Key = Result<"ui.operator/keys">[number] & { isOutranked?: boolean };
export type Provider = Result<"llm/providers">[number] & Partial<ProviderExtra>;
export type Settings = ReturnType<typeof useSettings>;

interface ProviderExtra {
  catalogue: string[];
  keyName: string;
  missingKey: string;
  /** Only a built-in provider that the user has not configured has this. */
  needsModel: boolean;
}

export function useSettings() {
  const { value: sections = [], error: fileError } = usePolled("settings/all", {});
  const { value: configuration, error } = usePolled("ui.operator/inspectConfiguration", {});
  const providers = usePolled("llm/providers", {}).value ?? [];
  const keys = usePolled("ui.operator/keys", {}).value ?? [];
  const inUse = configuration?.sections ?? [];
  return {
    error: error ?? fileError,
    trouble: configuration?.trouble,
    flags: usePolled("ui.operator/givenFlags", {}).value,
    providers: providers.map((provider): Provider => ({ ...provider, ...fieldsOf<ProviderExtra>(provider.extra) })),
    keys: keys.map((key): Key => ({ ...key, ...fieldsOf<{ isOutranked: boolean }>(key.extra) })),
    sections,
    inUse,
    /** A section as the file has it. */
    saved: <T extends object>(namespace: string) =>
      fieldsOf<T>(sections.find((section) => section.namespace === namespace)?.value),
    /** The config that the section's row runs with, which includes the patches. */
    running: <T extends object>(namespace: string) =>
      fieldsOf<T>(inUse.find((section) => section.namespace === namespace)?.config),
  };
}

/** Sets the keys of the map at `path`, and removes those whose value is `undefined` or blank. The others stay. */
export function saveFields(namespace: string, path: string[], fields: Record<string, unknown>, expected?: string) {
  const edits = Object.entries(fields).map(([key, value]) => ({
    path: [...path, key],
    value: value === "" ? undefined : JSON.stringify(value),
  }));
  return refreshAfter(call("settings.store/mutate", { namespace, edits, expected }));
}

/** Without `value`, it removes the key. */
export const saveKey = (name: string, value?: string) => refreshAfter(call("ui.operator/setKey", { name, value }));

export const trimmed = (fields: Record<string, string>): Record<string, string> =>
  Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, value.trim()]));
