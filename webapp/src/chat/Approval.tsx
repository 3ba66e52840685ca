import { ShieldAlert } from "lucide-react";
import type { OpenPrompts } from "../api/aliases";
import { call } from "../api/client";
import { fieldsOf } from "../api/json";
import { diffsOf } from "../cards/card";
import { Button } from "../shell/controls";
import { t } from "../shell/language";
import { Diff } from "../text/Diff";
import { escapeInvisible } from "../text/format";
import { useIsReady, useUnsent } from "./prompt";

interface Extra {
  ticket: string;
  /** What the tool says that the call would change. */
  preview: { diffs?: unknown; note?: unknown };
}

export function Approval({ id, question }: OpenPrompts["approvals"][number]) {
  const { ticket, preview } = fieldsOf<Extra>(question.extra);
  const hunks = diffsOf(preview?.diffs);
  const [reason, setReason] = useUnsent(`approval ${question.agent}`, id, "");
  const isReady = useIsReady();
  const detail = question.detail && <pre tabIndex={0}>{escapeInvisible(question.detail)}</pre>;
  return (
    <section className="prompt" aria-label={t("Approval")}>
      <h2>
        <ShieldAlert /> {t("Allow this?")} <code>{question.toolName}</code>
      </h2>
      <div className="prompt-body">
        <p className="plain">{escapeInvisible(question.reason ?? "")}</p>
        {typeof preview?.note === "string" && <p className="notice warn plain">{preview.note}</p>}
        {hunks.map(({ path, oldText, newText }, index) => (
          <div key={index} className="proposed">
            <code>{escapeInvisible(path)}</code>
            <Diff path={path} oldText={escapeInvisible(oldText)} newText={escapeInvisible(newText)} />
          </div>
        ))}
        {hunks.length ? (
          <details>
            <summary>{t("The whole request")}</summary>
            {detail}
          </details>
        ) : (
          detail
        )}
      </div>
      <fieldset disabled={!isReady}>
        <input
          value={reason}
          onChange={({ target }) => setReason(target.value)}
          aria-label={t("If you reject it, tell the model why")}
          placeholder={t("If you reject it, tell the model why")}
          autoComplete="off"
        />
        <footer>
          <Button onClick={() => call("ui.prompts/refuse", { id, reason })}>{t("Reject")}</Button>
          {ticket && (
            <>
              <Button onClick={() => call("ui.prompts/allowFor", { id, duration: "project" })}>
                {t("Always allow in this project")}
              </Button>
              <Button onClick={() => call("ui.prompts/allowFor", { id, duration: "session" })}>
                {t("Allow for this session")}
              </Button>
            </>
          )}
          <Button className="primary" onClick={() => call("ui.prompts/decide", { id, allows: true })}>
            {t("Allow once")}
          </Button>
        </footer>
      </fieldset>
    </section>
  );
}
