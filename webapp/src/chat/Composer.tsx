import { ArrowUp, CornerDownRight, ImagePlus, Square, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useRef, useState } from "react";
import { call } from "../api/client";
import { IconButton } from "../shell/controls";
import { t } from "../shell/language";
import { runOrToast } from "../shell/toasts";
import { toImagePayload, IMAGE_TYPES, type Upload, withFiles } from "./uploads";
import { wordAtCaret, useSuggestions } from "./useSuggestions";

interface Props {
  /** The key under which the typed text is stored, so that it survives a reload. */
  draftKey: string;
  cwd: string;
  /** The session's id, while it is live. */
  agent?: string;
  isRunning: boolean;
  /** Makes the session live, and returns its id. */
  ensureLive(): Promise<string>;
  onSent(session: string): void;
  children: ReactNode;
}

export function Composer({ draftKey, cwd, agent, isRunning, ensureLive, onSent, children }: Props) {
  const storageKey = `dsh.draft ${draftKey}`;
  const [text, setShownText] = useState(() => localStorage.getItem(storageKey) ?? "");
  const [uploads, setUploads] = useState<Upload[]>([]);
  const [completion, setCompletion] = useState<{ word?: string; end: number; selected: number }>({
    end: 0,
    selected: 0,
  });
  const suggestions = useSuggestions(completion.word, cwd, agent);
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const isEmpty = !text.trim() && !uploads.length;

  function setText(next: string, caret?: number) {
    const word = caret === undefined ? undefined : wordAtCaret(next.slice(0, caret));
    if (word === "/" && !agent) void runOrToast(ensureLive);
    if (next) localStorage.setItem(storageKey, next);
    else localStorage.removeItem(storageKey);
    setShownText(next);
    setCompletion({ word, end: caret ?? 0, selected: 0 });
  }

  function accept(word: string) {
    setText(`${text.slice(0, completion.end - completion.word!.length)}${word} ${text.slice(completion.end)}`);
    field.current!.focus();
  }

  async function send(steers: boolean) {
    if (isEmpty) return;
    setText("");
    setUploads([]);
    try {
      const session = await ensureLive();
      await call("ui.sessions/send", { session, text, images: uploads.map(toImagePayload), steers });
      onSent(session);
    } catch (error) {
      setText(text + (localStorage.getItem(storageKey) ?? ""));
      setUploads((newer) => [...uploads, ...newer]);
      throw error;
    }
  }

  const stop = () => call("ui.sessions/cancel", { session: agent! });
  const attach = (files: FileList) => runOrToast(async () => setUploads(await withFiles(uploads, [...files])));

  /** Returns the action for a key, unless the key only types. */
  function actionOf({ key, shiftKey, ctrlKey, metaKey }: KeyboardEvent): (() => unknown) | undefined {
    const suggested = suggestions[completion.selected]?.word;
    const move = (by: number) => () =>
      setCompletion({ ...completion, selected: (completion.selected + by + suggestions.length) % suggestions.length });
    if (suggested && key === "ArrowDown") return move(1);
    if (suggested && key === "ArrowUp") return move(-1);
    if (suggested && key === "Escape") return () => setText(text);
    if (suggested && (key === "Tab" || (key === "Enter" && suggested !== completion.word)))
      return () => accept(suggested);
    if (key === "Enter" && !shiftKey) return () => send(ctrlKey || metaKey);
    if (key === "Escape" && isRunning && agent) return stop;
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
      {suggestions.length > 0 && (
        <ul id="suggestions" className="suggestions" role="listbox">
          {suggestions.map(({ word, detail }, index) => (
            <li
              key={index}
              id={`suggestion-${index}`}
              role="option"
              aria-selected={index === completion.selected}
              ref={(row) => void (index === completion.selected && row?.scrollIntoView({ block: "nearest" }))}
              onClick={() => accept(word)}
            >
              <code>{word}</code> <small className="truncate">{detail}</small>
            </li>
          ))}
        </ul>
      )}
      {uploads.length > 0 && (
        <div className="uploads">
          {uploads.map((upload, index) => (
            <span key={index}>
              <img src={upload.url} alt={upload.name} />
              <IconButton icon={X} label={t("Remove")} onClick={() => setUploads(uploads.toSpliced(index, 1))} />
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
        onChange={({ target }) => setText(target.value, target.selectionStart)}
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
        {isRunning && agent && <IconButton className="stop" icon={Square} label={t("Stop")} onClick={stop} />}
        <IconButton
          className="primary"
          icon={ArrowUp}
          label={isRunning ? t("Add to the queue") : t("Send")}
          disabled={isEmpty}
          onClick={() => send(false)}
        />
      </div>
    </div>
  );
}
