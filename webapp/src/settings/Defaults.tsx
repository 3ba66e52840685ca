import { useState } from "react";
import type { ModelChoice } from "../api/aliases";
import { usePolled } from "../api/polled";
import { permissionLabel } from "../chat/ModePicker";
import { Button, Dialog } from "../shell/controls";
import { t } from "../shell/language";
import { DefaultModelDialog } from "./DefaultModelDialog";
import { Group, Outranked, Setting } from "./parts";
import { DEFAULT_MODEL, PERMISSION, saveFields, type Settings } from "./settings";

export function Defaults({ settings }: { settings: Settings }) {
  return (
    <Group title={t("New sessions")}>
      <DefaultModel settings={settings} />
      <DefaultPermission settings={settings} />
    </Group>
  );
}

function DefaultModel({ settings }: { settings: Settings }) {
  const [isEditing, setEditing] = useState(false);
  const { provider, model, reasoningEffort } = settings.running<ModelChoice>(DEFAULT_MODEL);
  const detail = (
    <>
      <small>{provider && [`${provider}/${model}`, reasoningEffort].filter(Boolean).join(" · ")}</small>
      <Outranked namespace={DEFAULT_MODEL} flags={settings.flags} />
    </>
  );
  return (
    <>
      <Setting name={t("Default model")} detail={detail}>
        <Button onClick={() => setEditing(true)}>{t("Change")}</Button>
      </Setting>
      {isEditing && <DefaultModelDialog settings={settings} onClose={() => setEditing(false)} />}
    </>
  );
}

function DefaultPermission({ settings }: { settings: Settings }) {
  const [isEditing, setEditing] = useState(false);
  const { value: list } = usePolled("sandbox.presets/all", {});
  if (!list) return null;
  const { defaultPreset: configured } = settings.running<{ defaultPreset: string }>(PERMISSION);
  const shown = configured ?? (list.isFromFlag ? undefined : (list.defaultPreset ?? list.defaultMode));
  const outranked = <Outranked namespace={PERMISSION} flags={settings.flags} />;
  const detail = (
    <>
      <small>{shown && permissionLabel(shown)}</small>
      {outranked}
    </>
  );
  return (
    <>
      <Setting name={t("Default permission")} detail={detail}>
        <Button onClick={() => setEditing(true)}>{t("Change")}</Button>
      </Setting>
      {isEditing && (
        <Dialog
          title={t("Default permission")}
          action={t("Save")}
          onClose={() => setEditing(false)}
          onSubmit={(fields) => saveFields(PERMISSION, [], fields)}
        >
          {outranked}
          {list.presets.map(({ name, mode }) => (
            <label key={name} className="check">
              <input type="radio" name="defaultPreset" value={name} required defaultChecked={name === shown} />
              <span>
                {permissionLabel(name)} <small>{t(MEANINGS[mode])}</small>
              </span>
            </label>
          ))}
        </Dialog>
      )}
    </>
  );
}

const MEANINGS = {
  "read-only": "The agent can read, and can't change files.",
  "workspace-write": "The agent can change the files of the workspace.",
  "danger-full-access": "There is no sandbox: the agent can do all that you can.",
} as const;
