import { Brain, FileDiff, GitFork, Info, LoaderCircle, ShieldCheck, ShieldX } from "lucide-react";
import { memo } from "react";
import { ToolCard } from "../cards/ToolCard";
import type { Decision } from "../log/events";
import type { Item } from "../log/transcript";
import { IconButton } from "../shell/controls";
import { statusLabel, t } from "../shell/language";
import { duration, escapeInvisible } from "../text/format";
import { Markdown } from "../text/Markdown";
import { Patch } from "../text/Patch";
import { command } from "./actions";
import { Collapsible } from "./Collapsible";
import { fork } from "./fork";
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
      return <ToolCard id={item.key} session={session} call={item} />;
    case "command":
      return (
        <div className="command">
          <code>{item.line}</code>
          {item.text === undefined && <LoaderCircle className="spin" aria-label={t("running")} />}
          {item.line.startsWith("/diff ") && !item.isError ? (
            <Patch text={item.text ?? ""} />
          ) : (
            <div className={item.isError ? "plain bad" : "plain"}>{item.text}</div>
          )}
        </div>
      );
    case "approval":
      return (
        item.decision && (
          <small className="decision">
            {item.decision.outcome === "allowed-once" ? <ShieldCheck /> : <ShieldX />}
            <span className="plain">
              <b>{decisionLabel(item.decision)}</b> {escapeInvisible(item.subject)}
            </span>
          </small>
        )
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

function decisionLabel({ outcome, duration, remembered }: Decision): string {
  if (outcome !== "allowed-once") return t("Not allowed");
  if (remembered) return t("Allowed by an earlier answer");
  if (duration) return duration === "project" ? t("Allowed in this project") : t("Allowed for this session");
  return t("Allowed once");
}
