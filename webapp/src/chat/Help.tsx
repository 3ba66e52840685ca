import { Dialog } from "../shell/controls";
import { t } from "../shell/language";
import { useCommands } from "./useSuggestions";

export function Help({ cwd, agent, onClose }: { cwd: string; agent?: string; onClose(): void }) {
  const keys = [
    { word: "Enter", detail: t("Send, or add to the queue") },
    { word: "Ctrl+Enter", detail: t("Steer the running turn") },
    { word: "Shift+Enter", detail: t("Start a new line") },
    { word: "Esc", detail: t("Stop the turn, its subagents and its jobs") },
    { word: "Ctrl+K", detail: t("Search sessions") },
    { word: "@", detail: t("Name a file") },
  ];
  return (
    <Dialog title={t("Keys and commands")} onClose={onClose}>
      <dl className="help" tabIndex={0}>
        {[...keys, ...useCommands(true, cwd, agent)].map(({ word, detail }, index) => (
          <div key={index}>
            <dt>
              <code>{word}</code>
            </dt>
            <dd>{detail}</dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
