import { useMemo, useState } from "react";
import { totalInputTokens, type LogEvent } from "../log/events";
import { t } from "../shell/language";
import { Code } from "../text/Code";
import { timeOfDay, compactNumber, dollars, duration } from "../text/format";
import { Collapsible } from "./Collapsible";
import { Scroller } from "./Scroller";

interface Entry {
  event: LogEvent;
  elapsed?: number;
}

/** The key under which an event starts a span, or ends one. */
function span({ type, data }: LogEvent): { starts?: string; ends?: string } {
  if (type === "turn/start" || type === "step/start") return { starts: type.slice(0, 4) };
  if (type === "turn/end") return { ends: "turn" };
  if (type === "step/end" || type === "assistant/message") return { ends: "step" };
  if (type === "tool/call") return { starts: `call ${data.callId}` };
  const block = type === "tool/result" ? data.message.content[0] : undefined;
  return block?.type === "tool-result" ? { ends: `call ${block.toolCallId}` } : {};
}

function withDurations(events: LogEvent[]): Entry[] {
  const startTimes = new Map<string | undefined, number>();
  return events.map((event) => {
    const { starts, ends } = span(event);
    if (starts) startTimes.set(starts, event.time);
    return { event, elapsed: startTimes.has(ends) ? event.time - startTimes.get(ends)! : undefined };
  });
}

const usageOf = (event: LogEvent) => (event.type === "assistant/message" ? event.data.usage : undefined);

export function EventList({ events }: { events: LogEvent[] }) {
  const [filter, setFilter] = useState("");
  const entries = useMemo(() => withDurations(events), [events]);
  const usages = events.flatMap((event) => usageOf(event) ?? []);
  const total = (part: (usage: (typeof usages)[number]) => number) =>
    compactNumber(usages.reduce((sum, usage) => sum + part(usage), 0));
  const costs = usages.flatMap((usage) => usage.costUsd ?? []);
  const cost = costs.reduce((sum, more) => sum + more, 0);
  return (
    <>
      <div className="column totals">
        <span>
          <b>{usages.length}</b> {t("requests")}
        </span>
        <span>
          <b>{total(totalInputTokens)}</b> {t("tokens in")}
        </span>
        <span>
          <b>{total((usage) => usage.cacheReadTokens ?? 0)}</b> {t("cached")}
        </span>
        <span>
          <b>{total((usage) => usage.outputTokens)}</b> {t("tokens out")}
        </span>
        {costs.length > 0 && <b>{dollars(cost)}</b>}
        <input
          type="search"
          aria-label={t("Filter by type")}
          placeholder={t("Filter by type")}
          value={filter}
          onChange={(event) => setFilter(event.target.value)}
        />
      </div>
      <Scroller
        label={t("Events")}
        rows={entries.filter(({ event }) => event.type.includes(filter.trim().toLowerCase()))}
      >
        {(entry) => <Line key={entry.event.seq} {...entry} />}
      </Scroller>
    </>
  );
}

function Line({ event, elapsed }: Entry) {
  const usage = usageOf(event);
  const summary = (
    <>
      <small>{event.seq}</small>
      <small>{timeOfDay(event.time)}</small>
      <span className="truncate">
        {event.type} {event.type === "tool/call" && <b>{event.data.name}</b>}
      </span>
      <span>{usage && `${compactNumber(totalInputTokens(usage))} → ${compactNumber(usage.outputTokens)}`}</span>
      <span>{elapsed !== undefined && duration(elapsed)}</span>
    </>
  );
  return (
    <Collapsible id={`event ${event.seq}`} className="event" summary={summary}>
      <Json value={event.data} />
    </Collapsible>
  );
}

const Json = ({ value }: { value: unknown }) => <Code language="json" text={JSON.stringify(value, null, 2)} />;
