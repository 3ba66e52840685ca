import { useState } from "react";
import type { Wiring } from "../api/aliases";
import { t } from "../shell/language";
import { href } from "../shell/route";
import { columnsOf } from "./layout";

const [WIDTH, HEIGHT, GAP_X, GAP_Y, MAX_CHARS] = [124, 22, 26, 8, 19];

export function WiringGraph({ wiring, selected }: { wiring: Wiring; selected: string }) {
  const [hovered, setHovered] = useState("");
  const focus = hovered || selected;
  const columns = columnsOf(wiring);
  const height = Math.max(...columns.map((column) => column.length)) * (HEIGHT + GAP_Y);
  const positions = new Map(
    columns.flatMap((column, x) =>
      column.map((id, y) => [
        id,
        { x: x * (WIDTH + GAP_X), y: height / 2 + (y - column.length / 2) * (HEIGHT + GAP_Y) },
      ]),
    ),
  );
  const isNear = ({ source, target }: Wiring["links"][number]) => source === focus || target === focus;
  const near = new Set(wiring.links.filter(isNear).flatMap(({ source, target }) => [source, target]));
  // Drawing every event would clutter the graph, so only the focused row's events are drawn.
  const drawn = new Map(
    wiring.links
      .filter((link) => isNear(link) || !link.isEvent)
      .map((link) => [`${link.source} ${link.target} ${link.isEvent}`, link]),
  );
  return (
    <figure className="graph">
      <svg
        role="group"
        aria-label={t("Wiring")}
        viewBox={`-4 -8 ${columns.length * (WIDTH + GAP_X) - GAP_X + 8} ${height + 8}`}
      >
        {[...drawn].map(([key, link]) => {
          const [from, to] = [positions.get(link.source), positions.get(link.target)].sort(
            (one, other) => (one?.x ?? 0) - (other?.x ?? 0),
          );
          if (!from || !to || from === to) return null;
          const [x1, y1, x2, y2] = [
            from.x + WIDTH,
            from.y + HEIGHT / 2,
            from.x === to.x ? to.x + WIDTH : to.x,
            to.y + HEIGHT / 2,
          ];
          const middle = x1 === x2 ? x1 + GAP_X : (x1 + x2) / 2;
          return (
            <path
              key={key}
              className={isNear(link) ? (link.isEvent ? "near event-link" : "near") : ""}
              d={`M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`}
            />
          );
        })}
        {wiring.rows.map(({ id, state }) => {
          const position = positions.get(id);
          return (
            position && (
              // These links are left out of the tab order, since the table below has the same ones.
              <a
                key={id}
                href={href("plugins", id)}
                tabIndex={-1}
                data-state={state}
                className={id === focus ? "chosen" : focus && !near.has(id) ? "far" : ""}
                onMouseEnter={() => setHovered(id)}
                onMouseLeave={() => setHovered("")}
              >
                <title>{id}</title>
                <rect {...position} width={WIDTH} height={HEIGHT} rx={5} />
                <text x={position.x + 7} y={position.y + 15}>
                  {id.length > MAX_CHARS ? `${id.slice(0, MAX_CHARS - 1)}…` : id}
                </text>
              </a>
            )
          );
        })}
      </svg>
      <figcaption>{t("Each row calls those to its right. Dashed lines are events.")}</figcaption>
    </figure>
  );
}
