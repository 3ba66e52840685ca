import { useCall } from "../api/hooks";
import { SetupGuide } from "../settings/SetupGuide";
import { Header } from "../shell/Header";
import { t } from "../shell/language";
import { useStore } from "../store";
import { shortPath } from "../text/format";
import { Composer } from "./Composer";
import { type Choices, Draft } from "./draft";
import { DEFAULTS_POLL_MS, usePermissions } from "./ModePicker";
import { Pickers } from "./Pickers";

/** No session exists until the first message is sent. Until then the choices are the draft's. */
export function NewSessionPage({ cwd, workspaces }: { cwd: string; workspaces: string[] }) {
  const draft = Draft.of(cwd);
  const { choices } = useStore(draft);
  const choose = (change: Choices) => draft.setChoices({ ...draft.get().choices, ...change });
  const defaultModel = useCall("ui.sessions/defaultModel", {}, { pollMs: DEFAULTS_POLL_MS }).value;
  const model = choices.model ?? defaultModel;
  return (
    <>
      <Header title={t("New session")} detail={cwd} />
      <div className="chat">
        <div className="welcome">
          <h2>{t("What shall we work on?")}</h2>
          <code>{shortPath(cwd, workspaces)}</code>
        </div>
        <div className="column chat-footer">
          <SetupGuide model={model} onNewDefault={() => choose({ model: undefined })} />
          <Composer cwd={cwd} isRunning={false} onNew={() => draft.setChoices({})}>
            <Pickers
              isNew
              model={model}
              mode={choices.mode ?? ""}
              permissions={usePermissions(true)}
              preset={choices.preset}
              setModel={(model) => choose({ model })}
              setMode={(mode) => choose({ mode: mode || undefined })}
              setPreset={(preset) => choose({ preset })}
            />
          </Composer>
        </div>
      </div>
    </>
  );
}
