import { useState } from "react";
import { usePolled } from "../api/polled";
import { Trouble } from "../settings/parts";
import { Header } from "../shell/Header";
import { statusLabel, t } from "../shell/language";
import { href } from "../shell/route";
import { duration, megabytes } from "../text/format";
import { WiringGraph } from "./WiringGraph";
import { RowDetails, StateBadge } from "./RowDetails";
import { matches, withExtra } from "./rows";

export function PluginsPage({ selected }: { selected: string }) {
  const [filter, setFilter] = useState("");
  const { value: wiring, error } = usePolled("ui.operator/inspect", {});
  const trouble = usePolled("ui.operator/inspectConfiguration", {}).value?.trouble;
  const rows = wiring?.rows.map(withExtra) ?? [];
  const active = rows.filter(({ state }) => state === "active");
  const row = rows.find(({ id }) => id === selected);
  const memory = megabytes(active.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0));
  return (
    <>
      <Header title={t("Plugins")} detail={wiring && `${active.length} ${t("active")} · ${memory}`} />
      {error && <p className="notice bad">{error}</p>}
      {wiring && (
        <div className="split">
          <div className="page">
            <Trouble message={trouble} />
            <WiringGraph wiring={wiring} selected={selected} />
            <input
              type="search"
              aria-label={t("Filter rows")}
              placeholder={t("Filter rows")}
              value={filter}
              onChange={({ target }) => setFilter(target.value)}
            />
            <table className="rows">
              <thead>
                <tr>
                  <th>{t("Row")}</th>
                  <th>{t("State")}</th>
                  <th className="number wide-only">{t("Memory")}</th>
                  <th className="number wide-only">{t("Calls")}</th>
                  <th className="number wide-only" title={t("With the time that it waited")}>
                    {t("Mean call")}
                  </th>
                  <th className="number">{t("Denials")}</th>
                </tr>
              </thead>
              <tbody>
                {rows
                  .filter((row) => matches(row, statusLabel(row.state), filter))
                  .map(({ id, description, state, memoryBytes, calls, callMicroseconds, denials }) => (
                    <tr key={id} aria-current={id === selected}>
                      <td>
                        <a id={`row-${id}`} href={href("plugins", id)}>
                          {id}
                        </a>
                        <small>{description}</small>
                      </td>
                      <td>
                        <StateBadge state={state} />
                      </td>
                      <td className="number wide-only">{memoryBytes > 0 && megabytes(memoryBytes)}</td>
                      <td className="number wide-only">{calls || ""}</td>
                      <td className="number wide-only">{calls > 0 && duration(callMicroseconds / calls / 1000)}</td>
                      <td className="number bad">{denials.length || ""}</td>
                    </tr>
                  ))}
              </tbody>
            </table>
          </div>
          {row && <RowDetails row={row} links={wiring.links} />}
        </div>
      )}
    </>
  );
}
