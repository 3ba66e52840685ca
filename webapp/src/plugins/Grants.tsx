import { Fragment } from "react";
import { fieldsOf } from "../api/json";
import { t } from "../shell/language";

/** An item of the grant `http`, `fs` or `process`. */
interface Item {
  origin?: string;
  secret?: { name: string };
  login?: string;
  confined?: boolean;
  path?: string;
  access?: string;
  program?: string;
  args?: string[];
  secrets?: string[];
  network?: boolean;
  unconfined?: boolean;
}

/** What a grant lets a row do, to what, and on which terms. */
interface Line {
  action: string;
  subject?: string;
  terms?: (string | false | undefined)[];
}

const ACTIONS = {
  app: "Read the command line, and end the run",
  call: "Call services",
  confine: "Lift the sandbox",
  console: "Use the terminal",
  dispatch: "Send events",
  env: "Read variables",
  fs: "Read and change files",
  http: "Send requests",
  listen: "Listen to events",
  mount: "Start other plugins",
  operator: "Change plugins, settings, keys and logins",
  process: "Run programs",
  provide: "Provide services",
  remote: "Do all that this page can",
  rows: "Read rows from files",
  serve: "Answer requests",
  storage: "Keep its own files",
} as const;

function describe(grant: string, given: true | string | Item): Line {
  const action = Object.hasOwn(ACTIONS, grant) ? t(ACTIONS[grant as keyof typeof ACTIONS]) : grant;
  if (given === true) return { action };
  if (typeof given === "string")
    return { action, subject: given.startsWith("!!js ") ? t("as its config says") : given };
  const {
    origin,
    secret,
    login,
    confined,
    path,
    access,
    program,
    args = [],
    secrets = [],
    network,
    unconfined,
  } = given;
  const keys = [secret?.name, secrets].flat().filter(Boolean).join(", ");
  const target =
    origin === "*" ? t("any public site") : program === "*" ? t("any program") : (origin ?? path ?? program);
  return {
    action: access === "read" ? t("Read files") : action,
    subject: [describe(grant, target ?? JSON.stringify(given)).subject, args].flat().join(" "),
    terms: [
      keys && `${t("with the key")} ${keys}`,
      login && `${t("with the login")} ${login}`,
      confined && t("if the sandbox allows it"),
      network && t("with the network"),
      unconfined && t("outside the sandbox"),
    ],
  };
}

export function Grants({ json }: { json: string }) {
  const lines = Object.entries(fieldsOf<Record<string, true | string | (string | Item)[]>>(json)).flatMap(
    ([grant, given]) => [given].flat().flatMap((item) => (item ? [describe(grant, item)] : [])),
  );
  const actions = [...new Set(lines.map(({ action }) => action))];
  return (
    <>
      <h3>{t("Grants")}</h3>
      {!lines.length && <small>{t("None")}</small>}
      {actions.map((action) => (
        <div key={action} className="grant" role="group" aria-label={action}>
          {action}
          <div className="chips">
            {lines
              .filter((line) => line.action === action && line.subject)
              .map(({ subject, terms = [] }, index) => (
                <Fragment key={index}>
                  <code>{subject}</code>
                  {terms.some(Boolean) && <small>{terms.filter(Boolean).join(", ")}</small>}
                </Fragment>
              ))}
          </div>
        </div>
      ))}
    </>
  );
}
