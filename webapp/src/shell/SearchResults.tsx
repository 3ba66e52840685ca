import { type KeyboardEvent, useDeferredValue } from "react";
import type { Summary } from "../api/aliases";
import { useCall } from "../api/hooks";
import { fieldsOf } from "../api/json";
import { dateOf, shortPath } from "../text/format";
import { t } from "./language";
import { href } from "./route";

interface Props {
  query: string;
  sessions: Summary[];
  workspaces: string[];
}

export function SearchResults({ query, sessions, workspaces }: Props) {
  const { value: hits, error } = useCall("ui.sessions/search", { text: useDeferredValue(query) });
  if (!hits?.length) return <small>{error ?? (hits ? t("No session holds that text.") : "…")}</small>;
  return (
    <>
      {hits.map(({ session, text }) => {
        const summary = sessions.find(({ id }) => id === session);
        return (
          <a key={session} className="hit" href={href("session", session)}>
            <span className="truncate">{summary?.title ?? t("Untitled")}</span>
            {summary && (
              <small className="truncate">
                {shortPath(summary.cwd ?? "", workspaces)} · {dateOf(summary.modifiedAt)}
              </small>
            )}
            <small>{text}</small>
          </a>
        );
      })}
      {fieldsOf<{ hasMore: boolean }>(hits.at(-1)!.extra).hasMore && (
        <p className="notice">{t("Older sessions match too. Type more to narrow the search.")}</p>
      )}
    </>
  );
}

/** The arrows move between the search field and its hits, and Enter in the field opens the first. */
export function moveAmongHits(event: KeyboardEvent<HTMLElement>) {
  const stops = [...event.currentTarget.querySelectorAll<HTMLElement>("#search, .hit")];
  const index = stops.indexOf(event.target as HTMLElement);
  if (index < 0 || event.nativeEvent.isComposing) return;
  if (event.key === "Enter" && index === 0) stops[1]?.click();
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
  event.preventDefault();
  stops[index + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
}
