import { useState } from "react";
import { useCall } from "../api/hooks";
import { Header } from "../shell/Header";
import { t } from "../shell/language";
import { href } from "../shell/route";
import { duration, megabytes } from "../text/format";
import { WiringGraph } from "./WiringGraph";
import { RowDetails, StateBadge } from "./RowDetails";

const POLL_MS = 1000;

export function PluginsPage({ selected }: { selected: string }) {
  const [version, setVersion] = useState(0);
  const [filter, setFilter] = useState("");
  const { value: wiring, error } = useCall("ui.operator/inspect", {}, { pollMs: POLL_MS, version });
  const active = wiring?.rows.filter(({ state }) => state === "active") ?? [];
  const row = wiring?.rows.find(({ id }) => id === selected);
  const memory = megabytes(active.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0));
  return (
    <>
      <Header title={t("Plugins")} detail={wiring && `${active.length} ${t("active")} · ${memory}`} />
      {error && <p className="notice bad">{error}</p>}
      {wiring && (
        <div className="split">
          <div className="page">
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
                  <th className="number">{t("Memory")}</th>
                  <th className="number wide-only">{t("Calls")}</th>
                  <th className="number wide-only" title={t("With the time that it waited")}>
                    {t("Mean call")}
                  </th>
                  <th className="number wide-only">{t("Denials")}</th>
                </tr>
              </thead>
              <tbody>
                {wiring.rows
                  .filter(({ id }) => id.toLowerCase().includes(filter.trim().toLowerCase()))
                  .map(({ id, state, memoryBytes, calls, callMicroseconds, denials }) => (
                    <tr key={id} aria-current={id === selected}>
                      <td>
                        <a href={href("plugins", id)}>{id}</a>
                      </td>
                      <td>
                        <StateBadge state={state} />
                      </td>
                      <td className="number">{memoryBytes > 0 && megabytes(memoryBytes)}</td>
                      <td className="number wide-only">{calls || ""}</td>
                      <td className="number wide-only">{calls > 0 && duration(callMicroseconds / calls / 1000)}</td>
                      <td className="number wide-only bad">{denials.length || ""}</td>
                    </tr>
                  ))}
              </tbody>
            </table>
          </div>
          {row && <RowDetails row={row} links={wiring.links} onChange={() => setVersion((last) => last + 1)} />}
        </div>
      )}
    </>
  );
}
