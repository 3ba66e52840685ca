import { MessageCircleQuestion } from "lucide-react";
import type { KeyboardEvent, SubmitEvent } from "react";
import type { OpenPrompts } from "../api/aliases";
import { call } from "../api/client";
import { Button } from "../shell/controls";
import { t } from "../shell/language";
import { runOrToast } from "../shell/toasts";
import { Markdown } from "../text/Markdown";
import { useIsReady, useUnsent } from "./prompt";

type OpenForm = OpenPrompts["forms"][number];

interface Answer {
  id: string;
  selected: string[];
  custom: string;
}

export function Questions({ id, form: { agent, questions } }: OpenForm) {
  const blank = questions.map(({ id }): Answer => ({ id, selected: [], custom: "" }));
  const [answers, setAnswers] = useUnsent(`form ${agent}`, id, blank);
  const isReady = useIsReady();
  const firstBlank = answers.findIndex(({ selected, custom }) => !selected.length && !custom.trim());

  function submit(event: SubmitEvent) {
    event.preventDefault();
    void runOrToast(() => call("ui.prompts/fill", { id, answers }));
  }

  /** Enter goes to the first question that is still open, and sends only when none is. */
  function onKeyDown({ key, target, currentTarget }: KeyboardEvent<HTMLFormElement>) {
    if (key !== "Enter" || !(target instanceof HTMLInputElement) || firstBlank < 0) return;
    currentTarget.querySelectorAll("[role=group]")[firstBlank]?.querySelector("input")?.focus();
  }

  return (
    <form className="prompt" aria-label={t("Question")} onSubmit={submit} onKeyDown={onKeyDown}>
      <h2>
        <MessageCircleQuestion /> {questions[0]?.header ?? t("Question")}
      </h2>
      <fieldset disabled={!isReady}>
        <div className="prompt-body">
          {questions.map((question, index) => (
            <Question
              key={index}
              question={question}
              answer={answers[index]!}
              onChange={(answer) => setAnswers(answers.with(index, answer))}
            />
          ))}
        </div>
        <footer>
          {questions.length > 1 && firstBlank >= 0 && <small>{t("Answer every question first.")}</small>}
          <Button onClick={() => call("ui.prompts/fill", { id })}>{t("Dismiss")}</Button>
          <button className="button primary" disabled={firstBlank >= 0}>
            {t("Answer")}
          </button>
        </footer>
      </fieldset>
    </form>
  );
}

interface QuestionProps {
  question: OpenForm["form"]["questions"][number];
  answer: Answer;
  onChange(answer: Answer): void;
}

function Question({ question: { id, text, detail, choices, multiSelect }, answer, onChange }: QuestionProps) {
  function toggle(label: string) {
    const others = multiSelect ? answer.selected.filter((other) => other !== label) : [];
    onChange({ ...answer, selected: answer.selected.includes(label) ? others : [...others, label] });
  }
  return (
    <div role="group" aria-label={text}>
      {/* It scrolls by itself, so that the options stay in sight beneath a long plan. */}
      {detail && (
        <div className="question-detail" tabIndex={0}>
          <Markdown text={detail} />
        </div>
      )}
      <p className="plain">
        <b>{text}</b>
      </p>
      {choices.map(({ label, description }) => (
        <label key={label} className="choice">
          {/* A radio button reports no change when it is clicked again, which here takes the choice back. */}
          <input
            type={multiSelect ? "checkbox" : "radio"}
            name={`choice ${id}`}
            checked={answer.selected.includes(label)}
            readOnly
            onClick={() => toggle(label)}
          />
          <span>
            {label} <small>{description}</small>
          </span>
        </label>
      ))}
      <input
        aria-label={t("In your own words")}
        placeholder={answer.selected.length ? t("Add a note") : t("In your own words")}
        autoComplete="off"
        value={answer.custom}
        onChange={({ target }) => onChange({ ...answer, custom: target.value })}
      />
    </div>
  );
}
