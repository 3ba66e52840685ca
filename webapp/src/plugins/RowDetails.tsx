import { X } from "lucide-react";
import { call } from "../api/client";
import type { Row, Wiring } from "../api/aliases";
import { Button, IconButton } from "../shell/controls";
import { statusLabel, t } from "../shell/language";
import { go, href } from "../shell/route";
import { timeOfDay, duration, megabytes } from "../text/format";

export function StateBadge({ state }: Pick<Row, "state">) {
  const tone = { active: "good", failed: "bad", disabled: "", pending: "warn", loading: "warn", unloading: "warn" }[
    state
  ];
  return <span className={`badge ${tone}`}>{statusLabel(state)}</span>;
}

export function RowDetails({ row, links, onChange }: { row: Row; links: Wiring["links"]; onChange(): void }) {
  const { id, state } = row;
  const grants = Object.entries(JSON.parse(row.grants) as Record<string, unknown>);
  const formatGrant = (grant: unknown) => (typeof grant === "string" ? grant : JSON.stringify(grant));
  const neighbours = (own: "source" | "target", other: "source" | "target") => [
    ...new Set(links.filter((link) => link[own] === id && !link.isEvent).map((link) => link[other])),
  ];
  return (
    <aside className="details" aria-label={id}>
      <h2>
        <span className="truncate">{id}</span> <StateBadge state={state} />
        <IconButton icon={X} label={t("Close")} onClick={() => go("plugins")} />
      </h2>
      <p>
        {row.description} <small>{row.plugin}</small>
      </p>
      {row.trouble && <p className="notice bad plain">{row.trouble}</p>}
      {row.plugin && (
        <div className="chips">
          {state !== "disabled" && (
            <Button onClick={() => call("ui.operator/reload", { row: id }).finally(onChange)}>{t("Reload")}</Button>
          )}
          <Button
            title={t("Until dsh stops")}
            onClick={() =>
              call("ui.operator/setDisabled", { row: id, disabled: state !== "disabled" }).finally(onChange)
            }
          >
            {state === "disabled" ? t("Enable") : t("Disable")}
          </Button>
        </div>
      )}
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
      {grants.length > 0 && <h3>{t("Grants")}</h3>}
      <dl>
        {grants.map(([name, given]) => [
          <dt key={name}>{name}</dt>,
          <dd key={`${name} given`} className="chips">
            {[given].flat().map((grant, index) => (
              <code key={index}>{formatGrant(grant)}</code>
            ))}
          </dd>,
        ])}
      </dl>
      <Neighbours title={t("Calls on")} ids={neighbours("source", "target")} />
      <Neighbours title={t("Called by")} ids={neighbours("target", "source")} />
      {row.effects.length > 0 && <h3>{t("Holds")}</h3>}
      <div className="chips">
        {[...new Set(row.effects)].map((effect) => (
          <code key={effect}>{effect}</code>
        ))}
      </div>
    </aside>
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
