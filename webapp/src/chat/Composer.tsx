import { ArrowUp, CornerDownRight, ImagePlus, Square, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { IconButton } from "../shell/controls";
import { t } from "../shell/language";
import { runOrToast } from "../shell/toasts";
import { useStore } from "../store";
import { Draft } from "./draft";
import { Help } from "./Help";
import { submit } from "./submit";
import { Suggestions } from "./Suggestions";
import { IMAGE_TYPES, withFiles } from "./uploads";
import { wordAtCaret, useSuggestions } from "./useSuggestions";

interface Props {
  /** This is absent for a new session. */
  session?: string;
  cwd: string;
  /** The session's id, while it is live. */
  agent?: string;
  isRunning: boolean;
  /** Present while there is anything to stop. */
  onStop?(): unknown;
  onNew(): void;
  children: ReactNode;
}

export function Composer({ session, cwd, agent, isRunning, onStop, onNew, children }: Props) {
  const draft = Draft.of(session ?? cwd);
  const { text, uploads } = useStore(draft);
  const [completion, setCompletion] = useState<{ word?: string; end: number; selected: number }>({
    end: 0,
    selected: 0,
  });
  const [showsHelp, setShowsHelp] = useState(false);
  const suggestions = useSuggestions(completion.word, cwd, agent);
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  /** Where the caret belongs after the next render, if the browser would put it elsewhere. */
  const caret = useRef<number | undefined>(text.length);
  const isEmpty = !text.trim() && !uploads.length;

  useLayoutEffect(() => {
    if (caret.current !== undefined) field.current!.setSelectionRange(caret.current, caret.current);
    caret.current = undefined;
  });

  const suggestFor = (beforeCaret: string) =>
    setCompletion({ word: wordAtCaret(beforeCaret), end: beforeCaret.length, selected: 0 });

  function accept(word: string) {
    const before = `${text.slice(0, completion.end - completion.word!.length)}${word} `;
    caret.current = before.length;
    draft.setText(before + text.slice(completion.end).replace(/^ /, ""));
    suggestFor("");
    field.current!.focus();
  }

  async function send(steers: boolean) {
    suggestFor("");
    const own = /^\/(help|clear|new)\s*$/i.exec(text)?.[1]!.toLowerCase();
    if (!own) return isEmpty || submit(session, cwd, steers);
    draft.setText("");
    if (own === "help") setShowsHelp(true);
    else onNew();
  }

  const attach = (files: FileList) =>
    files.length ? runOrToast(async () => draft.setUploads(await withFiles(uploads, [...files]))) : Promise.resolve();

  /** Returns the action for a key, unless the key only types. */
  function actionOf({ key, shiftKey, ctrlKey, metaKey }: KeyboardEvent): (() => unknown) | undefined {
    const suggested = suggestions[completion.selected]?.word;
    const move = (by: number) => () =>
      setCompletion({ ...completion, selected: (completion.selected + by + suggestions.length) % suggestions.length });
    if (suggested && key === "ArrowDown") return move(1);
    if (suggested && key === "ArrowUp") return move(-1);
    if (suggested && key === "Escape") return () => suggestFor("");
    if (suggested && (key === "Tab" || (key === "Enter" && suggested !== completion.word)))
      return () => accept(suggested);
    if (key === "Enter" && !shiftKey) return () => send(ctrlKey || metaKey);
  }

  function onKeyDown(event: KeyboardEvent) {
    // An input method uses the same keys to choose characters.
    const action = event.nativeEvent.isComposing ? undefined : actionOf(event);
    if (!action) return;
    event.preventDefault();
    void runOrToast(action);
  }

  return (
    <div
      className="composer"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => {
        if (event.dataTransfer.files.length) event.preventDefault();
        void attach(event.dataTransfer.files);
      }}
    >
      <Suggestions suggestions={suggestions} selected={completion.selected} onAccept={accept} />
      {uploads.length > 0 && (
        <div className="uploads">
          {uploads.map((upload, index) => (
            <span key={index}>
              <img src={upload.url} alt={upload.name} />
              <IconButton icon={X} label={t("Remove")} onClick={() => draft.setUploads(uploads.toSpliced(index, 1))} />
            </span>
          ))}
        </div>
      )}
      <textarea
        ref={field}
        autoFocus
        rows={2}
        aria-label={t("Message")}
        aria-controls="suggestions"
        aria-activedescendant={suggestions.length ? `suggestion-${completion.selected}` : undefined}
        placeholder={
          isRunning ? t("Enter queues, Ctrl+Enter steers, Esc stops") : t("Ask anything, / for commands, @ for files")
        }
        value={text}
        onChange={({ target }) => {
          draft.setText(target.value);
          suggestFor(target.value.slice(0, target.selectionStart));
        }}
        onKeyDown={onKeyDown}
        onPaste={({ clipboardData }) => attach(clipboardData.files)}
      />
      <div className="toolbar">
        <input
          ref={picker}
          hidden
          multiple
          type="file"
          accept={IMAGE_TYPES.join()}
          onChange={({ target }) => attach(target.files!).then(() => (target.value = ""))}
        />
        <IconButton icon={ImagePlus} label={t("Attach images")} onClick={() => picker.current!.click()} />
        <div className="pickers">{children}</div>
        {isRunning && !isEmpty && <IconButton icon={CornerDownRight} label={t("Steer")} onClick={() => send(true)} />}
        {onStop && <IconButton className="stop" icon={Square} label={t("Stop")} onClick={onStop} />}
        <IconButton
          className="primary"
          icon={ArrowUp}
          label={isRunning ? t("Add to the queue") : t("Send")}
          disabled={isEmpty}
          onClick={() => send(false)}
        />
      </div>
      {showsHelp && <Help cwd={cwd} agent={agent} onClose={() => setShowsHelp(false)} />}
    </div>
  );
}
