import { ChevronDown } from "lucide-react";
import { useState } from "react";
import { callConfig, type ModelChoice } from "../api/aliases";
import { call } from "../api/client";
import { useCall } from "../api/hooks";
import { Button, Dialog, Select } from "../shell/controls";
import { t } from "../shell/language";

const EFFORTS = ["off", "low", "medium", "high", "max"];

export function ModelPicker({ model, onChange }: { model?: ModelChoice; onChange(model: ModelChoice): unknown }) {
  const [isChoosing, setChoosing] = useState(false);

  async function choose(config: ModelChoice) {
    await call("llm/describe", { config: callConfig(config) });
    await onChange(config);
  }

  /** The effort stays, unless the other model has no such effort. */
  async function chooseModel({ provider = "", model: name = "" }: Record<string, string>) {
    const config = { provider, model: name.trim(), reasoningEffort: model?.reasoningEffort };
    const takesEffort = await call("llm/describe", { config: callConfig(config) }).then(Boolean, () => false);
    await choose(takesEffort ? config : { ...config, reasoningEffort: null });
  }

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
          onChange={(effort) =>
            choose({ provider: model.provider, model: model.model, reasoningEffort: effort || null })
          }
        />
      )}
      {isChoosing && (
        <Dialog
          title={t("Model")}
          action={t("Use this model")}
          onClose={() => setChoosing(false)}
          onSubmit={chooseModel}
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
function ModelFields({ current }: { current?: ModelChoice }) {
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
