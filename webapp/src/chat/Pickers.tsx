import type { ModelChoice } from "../api/aliases";
import { useCall } from "../api/hooks";
import { Select } from "../shell/controls";
import { t } from "../shell/language";
import { ModelPicker } from "./ModelPicker";
import { ModePicker, type Permissions } from "./ModePicker";

/** What the next message will run with, and how to change it. */
export interface Selection {
  isNew: boolean;
  model?: ModelChoice;
  mode: string;
  ownMode?: string;
  permissions?: Permissions;
  preset?: string;
  setModel(model: ModelChoice): unknown;
  setMode(mode: string): unknown;
  /** Absent once the preset can't change any more. */
  setPreset?(id: string): unknown;
}

export function Pickers({ model, mode, preset, setModel, setMode, setPreset, ...rest }: Selection) {
  const presets = useCall("preset.presets/all", {}).value?.filter((preset) => !preset.broken) ?? [];
  return (
    <>
      <ModePicker {...rest} value={mode} onChange={setMode} />
      <ModelPicker model={model} onChange={setModel} />
      {presets.length > 0 && setPreset && (
        <Select
          label={t("Preset")}
          value={preset ?? presets.find((preset) => preset.isDefault)?.id ?? ""}
          options={Object.fromEntries(presets.map(({ id }) => [id, id]))}
          onChange={setPreset}
        />
      )}
    </>
  );
}
