import { useState } from "react";
import type { ModelChoice } from "../api/aliases";
import { Button, Dialog } from "../shell/controls";
import { t } from "../shell/language";
import { Group, Setting } from "./parts";
import { ProviderDialog } from "./ProviderDialog";
import { removeProvider, savedProviders } from "./providers";
import { DEFAULT_MODEL, type Settings } from "./settings";

export function ProviderList({ settings }: { settings: Settings }) {
  const [dialog, setDialog] = useState<{ name?: string; removes?: boolean }>();
  const close = () => setDialog(undefined);
  const saved = savedProviders(settings);
  const builtIn = settings.providers.filter(({ needsModel }) => needsModel).map(({ name }) => name);

  async function remove(name: string) {
    if (name === settings.running<ModelChoice>(DEFAULT_MODEL).provider)
      throw new Error(t("New sessions use this provider. Choose another default model first."));
    await removeProvider(name);
  }

  return (
    <Group title={t("Providers")} action={<Button onClick={() => setDialog({})}>{t("Add a provider")}</Button>}>
      {settings.providers
        .filter(({ needsModel }) => !needsModel)
        .map(({ name, models, missingKey }) => (
          <Setting
            key={name}
            name={name}
            detail={<small>{[saved[name]?.baseURL, models.join(", ")].filter(Boolean).join(" · ")}</small>}
          >
            {missingKey && <span className="badge warn">{t("needs its key")}</span>}
            {Object.hasOwn(saved, name) && (
              <>
                <Button onClick={() => setDialog({ name, removes: true })}>{t("Remove")}</Button>
                <Button onClick={() => setDialog({ name })}>{t("Change")}</Button>
              </>
            )}
          </Setting>
        ))}
      {builtIn.length > 0 && (
        <p>
          <small>
            {t("These are built in, and need at most a key:")} {builtIn.join(", ")}
          </small>
        </p>
      )}
      {dialog?.removes ? (
        <Dialog title={dialog.name!} action={t("Remove")} onClose={close} onSubmit={() => remove(dialog.name!)}>
          <p>{t("Its address and its list of models are deleted. Its key stays.")}</p>
        </Dialog>
      ) : (
        dialog && <ProviderDialog settings={settings} name={dialog.name} onClose={close} />
      )}
    </Group>
  );
}
