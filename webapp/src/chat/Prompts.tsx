import { MessageCircleQuestion, ShieldAlert } from "lucide-react";
import { type SubmitEvent, useState } from "react";
import { call } from "../api/client";
import type { OpenPrompts } from "../api/aliases";
import { cardOf } from "../cards/card";
import type { Call } from "../log/transcript";
import { Button } from "../shell/controls";
import { t } from "../shell/language";
import { runOrToast } from "../shell/toasts";
import { Diff } from "../text/Diff";
import { escapeInvisible } from "../text/format";
import { Markdown } from "../text/Markdown";

export function Approval({ id, question, pending }: OpenPrompts["approvals"][number] & { pending?: Call }) {
  const hunks = pending ? cardOf(pending).sections.filter((section) => section.type === "diff") : [];
  const [reason, setReason] = useState("");
  const canBeRemembered = "ticket" in (JSON.parse(question.extra ?? "{}") as object);
  const detail = question.detail && <pre tabIndex={0}>{escapeInvisible(question.detail)}</pre>;
  return (
    <section className="prompt" aria-label={t("Approval")}>
      <h2>
        <ShieldAlert /> {t("Allow this?")} <code>{question.toolName}</code>
      </h2>
      <div className="prompt-body">
        <p className="plain">{escapeInvisible(question.reason ?? "")}</p>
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
      <input
        value={reason}
        onChange={(event) => {
          setReason(event.target.value);
        }}
        aria-label={t("If you reject it, tell the model why")}
        placeholder={t("If you reject it, tell the model why")}
        autoComplete="off"
      />
      <footer>
        <Button onClick={() => call("ui.prompts/refuse", { id, reason })}>{t("Reject")}</Button>
        {canBeRemembered && (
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
    </section>
  );
}

export function Questions({ id, form: { questions } }: OpenPrompts["forms"][number]) {
  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const given = new FormData(event.currentTarget);
    const answers = questions.map((question, index) => ({
      id: question.id,
      selected: given.getAll(`choice ${index}`) as string[],
      custom: given.get(`words ${index}`) as string,
    }));
    void runOrToast(() => call("ui.prompts/fill", { id, answers }));
  }
  return (
    <form className="prompt" aria-label={t("Question")} onSubmit={submit}>
      <h2>
        <MessageCircleQuestion /> {questions[0]?.header ?? t("Question")}
      </h2>
      <div className="prompt-body">
        {questions.map(({ text, detail, choices, multiSelect }, index) => (
          <div key={index} role="group" aria-label={text}>
            {detail && <Markdown text={detail} />}
            <p className="plain">
              <b>{text}</b>
            </p>
            {choices.map(({ label, description }) => (
              <label key={label} className="choice">
                <input type={multiSelect ? "checkbox" : "radio"} name={`choice ${index}`} value={label} />
                <span>
                  {label} <small>{description}</small>
                </span>
              </label>
            ))}
            <input
              name={`words ${index}`}
              aria-label={t("In your own words")}
              placeholder={t("In your own words")}
              autoComplete="off"
            />
          </div>
        ))}
      </div>
      <footer>
        <Button onClick={() => call("ui.prompts/fill", { id })}>{t("Dismiss")}</Button>
        <button className="button primary">{t("Answer")}</button>
      </footer>
    </form>
  );
}
