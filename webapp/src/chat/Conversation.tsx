import { Brain, FileDiff, GitFork, Info } from "lucide-react";
import { memo } from "react";
import { ToolCard } from "../cards/ToolCard";
import type { Item } from "../log/transcript";
import { IconButton } from "../shell/controls";
import { statusLabel, t } from "../shell/language";
import { duration } from "../text/format";
import { Markdown } from "../text/Markdown";
import { Patch } from "../text/Patch";
import { command, fork } from "./actions";
import { Collapsible } from "./Collapsible";
import { Images } from "./Images";
import { Scroller } from "./Scroller";

interface Props {
  session: string;
  /** A subagent's session takes no commands. */
  isSubagent: boolean;
}

export function Conversation({ items, ...props }: Props & { items: Item[] }) {
  return (
    <Scroller label={t("Conversation")} rows={items}>
      {(item) => (
        <div key={item.key} className={`row row-${item.kind}`}>
          <Row {...props} item={item} />
        </div>
      )}
    </Scroller>
  );
}

const Row = memo(function Row({ session, isSubagent, item }: Props & { item: Item }) {
  switch (item.kind) {
    case "prompt":
      return (
        <div className="bubble">
          <div className="plain">{item.text}</div>
          <Images images={item.images} />
        </div>
      );
    case "reply":
      return <Markdown text={item.text} />;
    case "reasoning":
    case "note": {
      const summary =
        item.kind === "note" ? (
          <>
            <Info />
            <span className="truncate">
              {t("Told to the model")}: {item.from}
            </span>
          </>
        ) : (
          <>
            <Brain />
            {t("Reasoning")}
          </>
        );
      return (
        <Collapsible
          id={item.key}
          className="aside"
          summary={summary}
          defaultOpen={item.kind !== "note" && item.isStreaming}
        >
          <div className="plain">{item.text}</div>
        </Collapsible>
      );
    }
    case "call":
      return <ToolCard id={item.key} call={item} />;
    case "command":
      return (
        <div className="command">
          <code>{item.line}</code>
          {item.line.startsWith("/diff ") && !item.isError ? (
            <Patch text={item.text ?? ""} />
          ) : (
            <div className={item.isError ? "plain bad" : "plain"}>{item.text}</div>
          )}
        </div>
      );
    case "warning":
      return <div className="notice plain">{item.text}</div>;
    case "retry":
      return (
        <small>
          {t("Trying again")}: {item.text}
        </small>
      );
    case "compaction":
      return <small>{t("The model now has a summary in place of earlier messages.")}</small>;
    case "end":
      return (
        <>
          {item.text && <div className="notice bad plain">{item.text}</div>}
          <div className="turn-end">
            <small>
              {statusLabel(item.outcome)} · {duration(item.milliseconds)}
            </small>
            <IconButton icon={GitFork} label={t("Fork from here")} onClick={() => fork(session, item.turn)} />
            {!isSubagent && (
              <IconButton
                icon={FileDiff}
                label={t("Show this turn's changes")}
                onClick={() => command(session, `/diff ${item.turn}`)}
              />
            )}
          </div>
        </>
      );
  }
});
