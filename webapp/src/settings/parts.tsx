import type { ComponentProps, ReactNode } from "react";
import { t } from "../shell/language";
import { DEFAULT_MODEL, PERMISSION, type Settings } from "./settings";

export function Group({ title, action, children }: { title: string; action?: ReactNode; children: ReactNode }) {
  return (
    <section aria-label={title}>
      <header>
        <h2>{title}</h2>
        {action}
      </header>
      {children}
    </section>
  );
}

interface SettingProps {
  name: string;
  /** What stands under the name. */
  detail?: ReactNode;
  children?: ReactNode;
}

export function Setting({ name, detail, children }: SettingProps) {
  return (
    <div className="setting" role="group" aria-label={name}>
      <div>
        <span>{name}</span>
        {detail}
      </div>
      {children}
    </div>
  );
}

export function Field({ label, ...input }: { label: string } & ComponentProps<"input">) {
  return (
    <label>
      {label}
      <input autoComplete="off" autoCapitalize="off" spellCheck={false} {...input} />
    </label>
  );
}

/** The pattern is dsh's own rule. Checking it here keeps a form from saving its other fields and then failing. */
export function KeyField(input: { label: string } & ComponentProps<"input">) {
  return <Field name="key" type="password" pattern="\s*[!-~]+\s*" title={t("A key has no spaces.")} {...input} />;
}

/** Names the flags of this run that outrank a section, if there are any. */
export function Outranked({ namespace, flags }: { namespace: string; flags: Settings["flags"] }) {
  const { baseUrl, provider, model, effort, permission, preset } = flags ?? {};
  const bySection: Record<string, Record<string, string | null | undefined>> = {
    [DEFAULT_MODEL]: { "--base-url": baseUrl, "--provider": provider, "--model": model, "--effort": effort },
    [PERMISSION]: { "--permission": permission },
    sandbox: { "--permission": permission },
    "agent-presets": { "--preset": preset },
  };
  const given = Object.entries(bySection[namespace] ?? {}).filter(([, value]) => value);
  return (
    given.length > 0 && (
      <small className="warn">
        {t("Until dsh stops, its command line outranks what is saved here:")} <code>{given.flat().join(" ")}</code>
      </small>
    )
  );
}

/** Says that dsh runs with an earlier state of its files. */
export function Trouble({ message }: { message?: string | null }) {
  return (
    message && (
      <p className="notice bad plain" role="status">
        <b>{t("dsh refuses its configuration files, and runs with their last good state.")}</b>
        {`\n${message}`}
      </p>
    )
  );
}
