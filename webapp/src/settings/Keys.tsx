import { useState } from "react";
import { Button, Dialog } from "../shell/controls";
import { t, translated } from "../shell/language";
import { Field, Group, KeyField, Setting } from "./parts";
import { type Key, saveKey, type Settings, trimmed } from "./settings";

export function Keys({ settings: { keys, providers } }: { settings: Settings }) {
  const [dialog, setDialog] = useState<{ name: string; removes?: boolean }>();
  const close = () => setDialog(undefined);
  // Each built-in provider has a key, and nobody uses them all.
  const usersOf = (name: string) => providers.filter(({ keyName }) => keyName === name);
  const isIdle = ({ name, source }: Key) =>
    !source && usersOf(name).length > 0 && usersOf(name).every(({ needsModel }) => needsModel);

  async function save(fields: Record<string, string>) {
    const { name = dialog!.name, key } = trimmed(fields);
    if (!dialog!.name && keys.some((other) => other.name === name && (other.isStored || other.isOutranked)))
      throw new Error(t("A key has this name already. Change that one, or choose another name."));
    await saveKey(name, key);
  }

  return (
    <Group title={t("Keys")} action={<Button onClick={() => setDialog({ name: "" })}>{t("Add a key")}</Button>}>
      <small>{t("Kept in the credentials file. Neither this page nor the agent can read them back.")}</small>
      {keys
        .filter((key) => !isIdle(key))
        .map(({ name, source, isStored, isOutranked }) => (
          <Setting
            key={name}
            name={name}
            detail={isOutranked && isStored ? <FromEnvironment /> : <small>{source && translated(source)}</small>}
          >
            <span className={source ? "badge good" : "badge warn"}>{source ? t("set") : t("not set")}</span>
            {isStored && <Button onClick={() => setDialog({ name, removes: true })}>{t("Remove")}</Button>}
            <Button onClick={() => setDialog({ name })}>{t("Change")}</Button>
          </Setting>
        ))}
      {dialog?.removes ? (
        <Dialog title={dialog.name} action={t("Remove")} onClose={close} onSubmit={() => saveKey(dialog.name)}>
          <p>{t("The stored key is deleted, and can't be brought back.")}</p>
        </Dialog>
      ) : (
        dialog && (
          <Dialog title={dialog.name || t("Add a key")} action={t("Save")} onClose={close} onSubmit={save}>
            {keys.some(({ name, isOutranked }) => name === dialog.name && isOutranked) && <FromEnvironment />}
            {!dialog.name && <Field label={t("Name")} name="name" required placeholder="OPENAI_API_KEY" />}
            <KeyField label={t("Key")} required />
          </Dialog>
        )
      )}
    </Group>
  );
}

function FromEnvironment() {
  return (
    <small className="warn">
      {t("The environment that dsh was started in sets this key, and outranks a stored one.")}
    </small>
  );
}
