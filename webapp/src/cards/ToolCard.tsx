import { Bot, FileDiff, FileText, Globe, LoaderCircle, Puzzle, Search, SquareTerminal, Wrench } from "lucide-react";
import { useMemo } from "react";
import { useWatch } from "../api/hooks";
import { Collapsible } from "../chat/Collapsible";
import { Images } from "../chat/Images";
import type { Call } from "../log/transcript";
import { t } from "../shell/language";
import { duration } from "../text/format";
import { cardOf, statusOf } from "./card";
import { Sections } from "./Sections";

const ICONS = {
  terminal: SquareTerminal,
  diff: FileDiff,
  read: FileText,
  search: Search,
  web: Globe,
  agent: Bot,
  plugin: Puzzle,
  other: Wrench,
};

export function ToolCard({ id, session, call }: { id: string; session: string; call: Call }) {
  const { result } = call;
  const written = useWatch("ui.output/watch", result ? undefined : { session, callId: call.id })?.text;
  const { kind, title, sections } = useMemo(() => cardOf(call, written), [call, written]);
  const [Icon, { status, hasFailed }] = [ICONS[kind], statusOf(call)];
  const opensByDefault = ["terminal", "diff", "plugin"].includes(kind) || !!result?.isError || !!result?.images.length;
  const summary = (
    <>
      <Icon />
      {/* Always the tool's real name, so that no card can pass for another tool's. */}
      <b>{call.name}</b>
      <span className="truncate">{title}</span>
      {status && <small className="truncate status">{status}</small>}
      {hasFailed && <span className="badge bad">{t("failed")}</span>}
      {result ? (
        <small>{duration(result.milliseconds)}</small>
      ) : (
        <LoaderCircle className="spin" aria-label={t("running")} />
      )}
    </>
  );
  return (
    <Collapsible
      id={id}
      className={call.isNested ? "card nested" : "card"}
      summary={summary}
      defaultOpen={result ? opensByDefault && !call.isNested : !!written}
    >
      <Sections sections={sections} />
      <Images images={result?.images ?? []} />
    </Collapsible>
  );
}
