import { useState } from "react";
import { call } from "../api/client";
import { useCall } from "../api/hooks";
import { Button, Dialog } from "../shell/controls";
import { t } from "../shell/language";

const POLL_MS = 1000;

/** Edits any section of settings.yaml as JSON. */
export function Sections() {
  const { value: sections = [], error } = useCall("settings/all", {}, { pollMs: POLL_MS });
  const [editing, setEditing] = useState<{ namespace?: string; value: string; revision?: string }>();
  const save = ({ namespace = editing?.namespace ?? "", value = "" }) =>
    call("settings.store/replace", { namespace, value, expected: editing?.revision });
  return (
    <section>
      <h2>
        settings.yaml <Button onClick={() => setEditing({ value: "{}" })}>{t("Add a section")}</Button>
      </h2>
      <small>{error ?? t("Each section configures the rows that name it.")}</small>
      {sections.map((section) => (
        <div key={section.namespace} className="setting">
          <span>
            <code>{section.namespace}</code>
          </span>
          <Button onClick={() => setEditing(section)}>{t("Change")}</Button>
        </div>
      ))}
      {editing && (
        <Dialog
          title={editing.namespace ?? t("Add a section")}
          action={t("Save")}
          onClose={() => setEditing(undefined)}
          onSubmit={save}
        >
          {!editing.namespace && (
            <label>
              {t("Name")}
              <input name="namespace" required autoComplete="off" placeholder="shell" />
            </label>
          )}
          <label>
            JSON
            <textarea
              name="value"
              rows={10}
              spellCheck={false}
              defaultValue={JSON.stringify(JSON.parse(editing.value), null, 2)}
            />
          </label>
        </Dialog>
      )}
    </section>
  );
}
