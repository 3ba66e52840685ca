import { useMemo, useState } from "react";
import { inputOf, type LogEvent } from "../log/events";
import { t } from "../shell/language";
import { Code } from "../text/Code";
import { clock, compact, duration } from "../text/format";
import { Fold } from "./Fold";
import { Scroller } from "./Scroller";

interface Entry {
  event: LogEvent;
  took?: number;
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

function timed(events: LogEvent[]): Entry[] {
  const began = new Map<string | undefined, number>();
  return events.map((event) => {
    const { starts, ends } = span(event);
    if (starts) began.set(starts, event.time);
    return { event, took: began.has(ends) ? event.time - began.get(ends)! : undefined };
  });
}

const usageOf = (event: LogEvent) => (event.type === "assistant/message" ? event.data.usage : undefined);

export function Ledger({ events }: { events: LogEvent[] }) {
  const [filter, setFilter] = useState("");
  const entries = useMemo(() => timed(events), [events]);
  const usages = events.flatMap((event) => usageOf(event) ?? []);
  const total = (part: (usage: (typeof usages)[number]) => number) =>
    compact(usages.reduce((sum, usage) => sum + part(usage), 0));
  return (
    <>
      <div className="column totals">
        <span>
          <b>{usages.length}</b> {t("requests")}
        </span>
        <span>
          <b>{total(inputOf)}</b> {t("tokens in")}
        </span>
        <span>
          <b>{total((usage) => usage.cacheReadTokens ?? 0)}</b> {t("cached")}
        </span>
        <span>
          <b>{total((usage) => usage.outputTokens)}</b> {t("tokens out")}
        </span>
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

function Line({ event, took }: Entry) {
  const usage = usageOf(event);
  const summary = (
    <>
      <small>{event.seq}</small>
      <small>{clock(event.time)}</small>
      <span className="gist">
        {event.type} {event.type === "tool/call" && <b>{event.data.name}</b>}
      </span>
      <span>{usage && `${compact(inputOf(usage))} → ${compact(usage.outputTokens)}`}</span>
      <span>{took !== undefined && duration(took)}</span>
    </>
  );
  return (
    <Fold id={`event ${event.seq}`} className="event" summary={summary}>
      <Json value={event.data} />
    </Fold>
  );
}

const Json = ({ value }: { value: unknown }) => <Code language="json" text={JSON.stringify(value, null, 2)} />;
