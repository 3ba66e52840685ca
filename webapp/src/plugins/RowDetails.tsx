import { X } from "lucide-react";
import { useEffect, useRef } from "react";
import { call } from "../api/client";
import type { Wiring } from "../api/aliases";
import { refreshAfter } from "../api/polled";
import { Button, IconButton } from "../shell/controls";
import { useEscape } from "../shell/escape";
import { statusLabel, t } from "../shell/language";
import { go, href } from "../shell/route";
import { timeOfDay, duration, megabytes } from "../text/format";
import { Grants } from "./Grants";
import type { Row } from "./rows";

export function StateBadge({ state }: Pick<Row, "state">) {
  const tone = { active: "good", failed: "bad", disabled: "", pending: "warn", loading: "warn", unloading: "warn" }[
    state
  ];
  return <span className={`badge ${tone}`}>{statusLabel(state)}</span>;
}

export function RowDetails({ row, links }: { row: Row; links: Wiring["links"] }) {
  const { id, state } = row;
  const panel = useRef<HTMLElement>(null);
  useEffect(() => panel.current!.focus(), [id]);
  function close() {
    go("plugins");
    document.getElementById(`row-${id}`)?.focus();
  }
  useEscape(close);
  const neighbours = (own: "source" | "target", other: "source" | "target") => [
    ...new Set(links.filter((link) => link[own] === id && !link.isEvent).map((link) => link[other])),
  ];
  return (
    <aside ref={panel} className="details" aria-label={id} tabIndex={-1}>
      <h2>
        <span className="truncate">{id}</span> <StateBadge state={state} />
        <IconButton icon={X} label={t("Close")} onClick={close} />
      </h2>
      <p>
        {row.description} <small>{row.plugin}</small>
      </p>
      {row.trouble && <p className="notice bad plain">{row.trouble}</p>}
      {row.plugin && <Actions row={row} />}
      <Names title={t("Tools")} names={row.tools} />
      {row.startedAt > 0 && (
        <dl>
          <dt>{t("Started")}</dt>
          <dd>
            <time dateTime={new Date(row.startedAt).toISOString()}>{timeOfDay(row.startedAt)}</time>
          </dd>
          <dt>{t("Memory")}</dt>
          <dd>{megabytes(row.memoryBytes)}</dd>
          <dt>{t("Calls")}</dt>
          <dd>{row.calls}</dd>
          <dt>{t("Slowest call")}</dt>
          <dd>{duration(row.slowestMicroseconds / 1000)}</dd>
        </dl>
      )}
      {row.denials.length > 0 && <h3>{t("Denials")}</h3>}
      {row.denials.map(({ time, capability, subject }, index) => (
        <p key={index} className="bad">
          <small>{timeOfDay(time)}</small> {capability} <code>{subject}</code>
        </p>
      ))}
      <Grants json={row.grants} />
      <Neighbours title={t("Calls on")} ids={neighbours("source", "target")} />
      <Neighbours title={t("Called by")} ids={neighbours("target", "source")} />
      <Names title={t("Holds")} names={[...new Set(row.effects)]} />
    </aside>
  );
}

/** Offers only what dsh would do, and says why not the rest. */
function Actions({ row: { id: row, state, holdsState, neededBy } }: { row: Row }) {
  const isDisabled = state === "disabled";
  if (holdsState)
    return (
      <small>
        {t("It can't be reloaded or disabled here, since this row must run as long as dsh does:")} {holdsState}
      </small>
    );
  return (
    <>
      <div className="chips">
        {!isDisabled && (
          <Button onClick={() => refreshAfter(call("ui.operator/reload", { row }))}>{t("Reload")}</Button>
        )}
        {!neededBy.length && (
          <Button onClick={() => refreshAfter(call("ui.operator/saveDisabled", { row, disabled: !isDisabled }))}>
            {isDisabled ? t("Enable") : t("Disable")}
          </Button>
        )}
      </div>
      {neededBy.length > 0 && (
        <small>
          {t("It can't be disabled while these rows need it:")} {neededBy.join(", ")}
        </small>
      )}
    </>
  );
}

function Names({ title, names }: { title: string; names: string[] }) {
  return (
    names.length > 0 && (
      <>
        <h3>{title}</h3>
        <div className="chips">
          {names.map((name) => (
            <code key={name}>{name}</code>
          ))}
        </div>
      </>
    )
  );
}

function Neighbours({ title, ids }: { title: string; ids: string[] }) {
  return (
    ids.length > 0 && (
      <>
        <h3>{title}</h3>
        <div className="chips">
          {ids.map((id) => (
            <a key={id} href={href("plugins", id)}>
              {id}
            </a>
          ))}
        </div>
      </>
    )
  );
}
