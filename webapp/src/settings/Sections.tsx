import { useState } from "react";
import { call } from "../api/client";
import { fieldsOf } from "../api/json";
import { refreshAfter } from "../api/polled";
import { record } from "../cards/card";
import { Button, Dialog } from "../shell/controls";
import { t } from "../shell/language";
import { Group, Outranked, Setting } from "./parts";
import { filledIn, hasFields, SchemaFields } from "./SchemaFields";
import type { Section, Settings } from "./settings";

const pretty = (json: string) => JSON.stringify(JSON.parse(json), null, 2);

/** Edits the sections of settings.yaml: those that a row reads, and any others that the file has. */
export function Sections({ settings }: { settings: Settings }) {
  const [editing, setEditing] = useState<Section>();
  const namespaces = new Set([...settings.inUse, ...settings.sections].map(({ namespace }) => namespace).sort());
  return (
    <Group title="settings.yaml">
      <small>{t("Each section configures the rows that name it.")}</small>
      {[...namespaces].map((namespace) => {
        const readers = settings.inUse.filter((section) => section.namespace === namespace);
        const detail = (
          <>
            <small>{Object.keys(settings.saved(namespace)).join(", ")}</small>
            <Outranked namespace={namespace} flags={settings.flags} />
          </>
        );
        return (
          <Setting key={namespace} name={namespace} detail={detail}>
            {!readers.length && <span className="badge warn">{t("no row reads it")}</span>}
            {readers.some(({ waitsForStart }) => waitsForStart) && (
              <span className="badge warn">{t("applies at the next start")}</span>
            )}
            <Button onClick={async () => setEditing(await call("settings/get", { namespace }))}>{t("Change")}</Button>
          </Setting>
        );
      })}
      {editing && <SectionDialog settings={settings} section={editing} onClose={() => setEditing(undefined)} />}
    </Group>
  );
}

function SectionDialog({ settings, section, onClose }: { settings: Settings; section: Section; onClose(): void }) {
  const { namespace, value, revision: expected } = section;
  const { config, extra } = settings.inUse.find((other) => other.namespace === namespace) ?? {};
  const [{ schema }, saved] = [fieldsOf<{ schema: unknown }>(extra), record(JSON.parse(value))];
  function save(typed: Record<string, string>) {
    const value = hasFields(schema) ? JSON.stringify(filledIn(schema, saved, typed)) : (typed.value ?? "");
    return refreshAfter(call("settings.store/replace", { namespace, value, expected }));
  }
  return (
    <Dialog title={namespace} action={t("Save")} onClose={onClose} onSubmit={save}>
      <Outranked namespace={namespace} flags={settings.flags} />
      {hasFields(schema) ? (
        <SchemaFields schema={schema} values={saved} />
      ) : (
        <label>
          JSON
          <textarea name="value" rows={10} spellCheck={false} defaultValue={pretty(value)} />
        </label>
      )}
      {config && (
        <details>
          <summary>{t("What its row runs with")}</summary>
          <pre>{pretty(config)}</pre>
        </details>
      )}
    </Dialog>
  );
}
