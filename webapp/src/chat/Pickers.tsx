import { ChevronDown } from "lucide-react";
import { useState } from "react";
import { call } from "../api/client";
import { useCall } from "../api/hooks";
import type { ModelChoice } from "../api/aliases";
import type { SessionState } from "../log/sessionState";
import { Button, Dialog, Select } from "../shell/controls";
import { t } from "../shell/language";
import { compactNumber } from "../text/format";
import { command } from "./actions";

const EFFORTS = ["off", "low", "medium", "high", "max"];
const PLAN = "plan";

interface Props {
  sessionState: SessionState;
  model?: ModelChoice;
  agent?: string;
  /** Creates the session if needed, and returns its id. `ensureLive` also makes it live. */
  ensureSession(): Promise<string>;
  ensureLive(): Promise<string>;
}

export function Pickers({ sessionState, model, agent, ensureSession, ensureLive }: Props) {
  const [isChoosing, setChoosing] = useState(false);
  const presets = useCall("preset.presets/all", {}).value?.filter((preset) => !preset.broken) ?? [];
  const running = useCall("preset.presets/of", agent ? { agent } : undefined, { version: sessionState.preset }).value;
  const preset = running ?? sessionState.preset ?? presets.find((preset) => preset.isDefault)?.id ?? "";

  async function setModel({ provider, model, reasoningEffort: effort }: ModelChoice) {
    await call("ui.sessions/setModel", { session: await ensureSession(), provider, model, effort });
  }

  async function setMode(mode: string) {
    const session = await ensureLive();
    if (sessionState.isPlanning) await command(session, "/plan off");
    if (mode !== sessionState.mode) await command(session, mode === PLAN ? "/plan" : `/permission ${mode}`);
  }

  const modes = {
    "read-only": t("Read only"),
    "workspace-write": t("Workspace"),
    "danger-full-access": t("Full access"),
    [PLAN]: t("Plan first"),
  };
  return (
    <>
      <Button className="picker" aria-label={t("Model")} onClick={() => setChoosing(true)}>
        <span className="truncate">{model?.model ?? t("Model")}</span> <ChevronDown />
      </Button>
      {model && (
        <Select
          label={t("Effort")}
          value={model.reasoningEffort ?? ""}
          options={{ "": t("Default effort"), ...Object.fromEntries(EFFORTS.map((effort) => [effort, effort])) }}
          onChange={(effort) => setModel({ ...model, reasoningEffort: effort || null })}
        />
      )}
      <Select
        label={t("Permission")}
        placeholder={t("Default permission")}
        value={sessionState.isPlanning ? PLAN : (sessionState.mode ?? "")}
        options={modes}
        onChange={setMode}
      />
      {presets.length > 0 && sessionState.turns === 0 && (
        <Select
          label={t("Preset")}
          value={preset}
          options={Object.fromEntries(presets.map(({ id }) => [id, id]))}
          onChange={async (id) => call("preset.presets/select", { agent: await ensureLive(), id })}
        />
      )}
      <ContextUsage {...sessionState} />
      {isChoosing && (
        <Dialog
          title={t("Model")}
          action={t("Use this model")}
          onClose={() => setChoosing(false)}
          onSubmit={({ provider = "", model = "" }) => setModel({ provider, model })}
        >
          <ModelFields current={model} />
        </Dialog>
      )}
    </>
  );
}

/**
 * The `provider` and `model` fields of a form. The model is free text, since providers accept models that they don't
 * list.
 */
export function ModelFields({ current }: { current?: ModelChoice }) {
  const providers = useCall("llm/providers", {}).value ?? [];
  const [choice, setChoice] = useState({ provider: current?.provider ?? "", model: current?.model ?? "" });
  const modelsOf = (provider: string) => providers.find(({ name }) => name === provider)?.models ?? [];
  const names = new Set([choice.provider, ...providers.map(({ name }) => name)]);
  return (
    <>
      <label>
        {t("Provider")}
        <select
          name="provider"
          required
          value={choice.provider}
          onChange={({ target }) => setChoice({ provider: target.value, model: modelsOf(target.value)[0] ?? "" })}
        >
          {[...names].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <label>
        {t("Model")}
        <input
          name="model"
          required
          autoComplete="off"
          value={choice.model}
          onChange={({ target }) => setChoice({ ...choice, model: target.value })}
        />
      </label>
      <div className="chips">
        {modelsOf(choice.provider).map((model) => (
          <Button key={model} aria-pressed={model === choice.model} onClick={() => setChoice({ ...choice, model })}>
            {model}
          </Button>
        ))}
      </div>
    </>
  );
}

function ContextUsage({ contextUsed, contextWindow }: SessionState) {
  if (contextUsed === undefined || !contextWindow) return null;
  return (
    <small className="context" title={t("Context")}>
      <progress aria-label={t("Context")} value={contextUsed} max={contextWindow} /> {compactNumber(contextUsed)} /{" "}
      {compactNumber(contextWindow)}
    </small>
  );
}
