import type { Result } from "../api/client";
import { useCall } from "../api/hooks";
import type { SessionState } from "../log/sessionState";
import { Select } from "../shell/controls";
import { t } from "../shell/language";

export const PLAN = "plan";
/** The default can change in a file, so the page asks for it again. */
export const DEFAULTS_POLL_MS = 1500;

export type Permissions = Result<"sandbox.presets/all">;

/** This is absent if no plugin lets the user choose a permission. */
export const usePermissions = (isNew: boolean): Permissions | undefined =>
  useCall("sandbox.presets/all", {}, { pollMs: isNew ? DEFAULTS_POLL_MS : 0 }).value;

/** The option that stands for a session's state. A preset counts only while its mode holds. */
export function modeOf({ isPlanning, permission, mode }: SessionState, permissions?: Permissions): string {
  const fitting = permissions?.presets.filter((preset) => preset.mode === mode) ?? [];
  return isPlanning ? PLAN : ((fitting.find(({ name }) => name === permission) ?? fitting[0])?.name ?? "");
}

export function permissionLabel(name: string): string {
  const known = new Map([
    ["read-only", t("Read only")],
    ["workspace-write", t("Workspace")],
    ["danger-full-access", t("Full access")],
  ]);
  return known.get(name) ?? name;
}

interface Props {
  permissions?: Permissions;
  /** An empty value stands for the default of a new session, and for `ownMode` in one that exists. */
  value: string;
  isNew: boolean;
  ownMode?: string;
  onChange(mode: string): unknown;
}

export function ModePicker({ permissions, value, isNew, ownMode, onChange }: Props) {
  const presets = Object.fromEntries(permissions?.presets.map(({ name }) => [name, permissionLabel(name)]) ?? []);
  const source = permissions?.isFromFlag ? "--permission" : t("default");
  const unnamed =
    isNew && permissions
      ? `${permissionLabel(permissions.defaultPreset ?? permissions.defaultMode)} (${source})`
      : ownMode
        ? permissionLabel(ownMode)
        : t("Default permission");
  return (
    <Select
      label={t("Permission")}
      placeholder={unnamed}
      value={value}
      options={{ ...((isNew || !permissions) && { "": unnamed }), ...presets, [PLAN]: t("Plan first") }}
      onChange={onChange}
    />
  );
}
