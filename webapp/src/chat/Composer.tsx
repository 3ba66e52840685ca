import { ArrowUp, CornerDownRight, ImagePlus, Square, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useRef, useState } from "react";
import { call } from "../api/client";
import { IconButton } from "../shell/controls";
import { t } from "../shell/language";
import { attempt } from "../shell/toasts";
import { forSending, IMAGE_TYPES, type Upload, withFiles } from "./uploads";
import { openWord, useSuggestions } from "./useSuggestions";

interface Props {
  /** What is typed outlasts a reload under this name. */
  draftKey: string;
  cwd: string;
  /** The session's id, while it is live. */
  agent?: string;
  isRunning: boolean;
  /** Makes the session live, and gives its id. */
  wake(): Promise<string>;
  onSent(session: string): void;
  children: ReactNode;
}

export function Composer({ draftKey, cwd, agent, isRunning, wake, onSent, children }: Props) {
  const storageKey = `dsh.draft ${draftKey}`;
  const [text, setShownText] = useState(() => localStorage.getItem(storageKey) ?? "");
  const [uploads, setUploads] = useState<Upload[]>([]);
  const [open, setOpen] = useState<{ word?: string; end: number; chosen: number }>({ end: 0, chosen: 0 });
  const suggestions = useSuggestions(open.word, cwd, agent);
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const isEmpty = !text.trim() && !uploads.length;

  function setText(next: string, caret?: number) {
    const word = caret === undefined ? undefined : openWord(next.slice(0, caret));
    if (word === "/" && !agent) void attempt(wake);
    if (next) localStorage.setItem(storageKey, next);
    else localStorage.removeItem(storageKey);
    setShownText(next);
    setOpen({ word, end: caret ?? 0, chosen: 0 });
  }

  function accept(word: string) {
    setText(`${text.slice(0, open.end - open.word!.length)}${word} ${text.slice(open.end)}`);
    field.current!.focus();
  }

  async function send(steers: boolean) {
    if (isEmpty) return;
    setText("");
    setUploads([]);
    try {
      const session = await wake();
      await call("ui.sessions/send", { session, text, images: uploads.map(forSending), steers });
      onSent(session);
    } catch (error) {
      setText(text + (localStorage.getItem(storageKey) ?? ""));
      setUploads((newer) => [...uploads, ...newer]);
      throw error;
    }
  }

  const stop = () => call("ui.sessions/cancel", { session: agent! });
  const attach = (files: FileList) => attempt(async () => setUploads(await withFiles(uploads, [...files])));

  /** What a key does here, if it does more than type. */
  function actionOf({ key, shiftKey, ctrlKey, metaKey }: KeyboardEvent): (() => unknown) | undefined {
    const suggested = suggestions[open.chosen]?.word;
    const move = (by: number) => () =>
      setOpen({ ...open, chosen: (open.chosen + by + suggestions.length) % suggestions.length });
    if (suggested && key === "ArrowDown") return move(1);
    if (suggested && key === "ArrowUp") return move(-1);
    if (suggested && key === "Escape") return () => setText(text);
    if (suggested && (key === "Tab" || (key === "Enter" && suggested !== open.word))) return () => accept(suggested);
    if (key === "Enter" && !shiftKey) return () => send(ctrlKey || metaKey);
    if (key === "Escape" && isRunning && agent) return stop;
  }

  function onKeyDown(event: KeyboardEvent) {
    // An input method uses the same keys to choose characters.
    const action = event.nativeEvent.isComposing ? undefined : actionOf(event);
    if (!action) return;
    event.preventDefault();
    void attempt(action);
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
              aria-selected={index === open.chosen}
              ref={(row) => void (index === open.chosen && row?.scrollIntoView({ block: "nearest" }))}
              onClick={() => accept(word)}
            >
              <code>{word}</code> <small className="gist">{detail}</small>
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
        aria-activedescendant={suggestions.length ? `suggestion-${open.chosen}` : undefined}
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
