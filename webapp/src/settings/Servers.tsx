import { useEffect, useState } from "react";
import { call } from "../api/client";
import { refreshAfter, usePolled } from "../api/polled";
import { Button, Dialog } from "../shell/controls";
import { statusLabel, t } from "../shell/language";
import { href } from "../shell/route";
import { runOrToast } from "../shell/toasts";
import { Field, Group, Setting } from "./parts";

const TONES = { disabled: "", connecting: "warn", connected: "good", "needs-login": "warn", down: "bad" };

interface Login {
  row: string;
  /** The server's page at which the user logs in. */
  page: string;
}

export function Servers() {
  const { value: servers, error } = usePolled("ui.operator/mcpServers", {});
  const [login, setLogin] = useState<Login>();
  const logIn = async (row: string) => setLogin({ row, page: await call("ui.operator/beginLogin", { row }) });
  return (
    <Group title={t("MCP servers")}>
      <small>{error ?? t("Add one in a terminal, with dsh mcp add.")}</small>
      {servers?.map(({ row, target, state, trouble, login, tools }) => (
        <Setting
          key={row}
          name={nameOf(row)}
          detail={
            <>
              <small>
                {target && `${target} · `}
                <a href={href("plugins", row)}>
                  {t("Tools")}: {tools.length}
                </a>
              </small>
              {state === "down" && <small className="bad">{trouble}</small>}
            </>
          }
        >
          <span className={`badge ${TONES[state]}`}>{statusLabel(state)}</span>
          {state === "down" && (
            <Button onClick={() => refreshAfter(call("ui.operator/reload", { row }))}>{t("Reconnect")}</Button>
          )}
          {login === "logged-in" && (
            <Button onClick={() => refreshAfter(call("ui.operator/logOut", { row }))}>{t("Log out")}</Button>
          )}
          {(login === "logged-out" || (login === "logged-in" && state === "needs-login")) && (
            <Button onClick={() => logIn(row)}>{t("Log in")}</Button>
          )}
        </Setting>
      ))}
      {login && <LoginDialog login={login} setLogin={setLogin} />}
    </Group>
  );
}

/** The rows of `dsh mcp` are in an included file, whose id starts theirs. */
const nameOf = (row: string) => row.replace(/^mcp:/, "");

function LoginDialog({ login: { row, page }, setLogin }: { login: Login; setLogin(none: undefined): void }) {
  useEffect(() => {
    const giveUp = new AbortController();
    void runOrToast(async () => {
      try {
        await refreshAfter(call("ui.operator/finishLogin", { row }, giveUp.signal));
      } catch (error) {
        if (!giveUp.signal.aborted) throw error;
      } finally {
        if (!giveUp.signal.aborted) setLogin(undefined);
      }
    });
    return () => giveUp.abort();
  }, [row, setLogin]);

  async function submit({ address = "" }) {
    await call("ui.operator/submitLogin", { row, address });
    // Closing the dialog would give the login up, so it stays until the login has ended.
    await new Promise(() => {});
  }

  return (
    <Dialog title={nameOf(row)} action={t("Use this address")} onClose={() => setLogin(undefined)} onSubmit={submit}>
      <a className="button primary" href={page} target="_blank" rel="noreferrer">
        {t("Log in at")} {new URL(page).host}
      </a>
      <Field label={t("If you end at a page that does not load, paste its address")} name="address" required />
    </Dialog>
  );
}
