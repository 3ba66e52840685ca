import { Archive, Blocks, FolderPlus, GitFork, Plus, Settings, X } from "lucide-react";
import { useState } from "react";
import { call } from "../api/client";
import { fieldsOf } from "../api/json";
import type { Overview, Summary } from "../api/aliases";
import { PanelLinks } from "../plugins/PanelPage";
import { useStore } from "../store";
import { shortPath } from "../text/format";
import { Button, Dialog, IconButton } from "./controls";
import { t } from "./language";
import { go, href, route } from "./route";
import { moveAmongHits, SearchResults } from "./SearchResults";

const INITIAL_COUNT = 12;

interface Props {
  overview: Overview;
  /** The sessions that wait for an answer. */
  waiting: Set<string>;
}

export function Sidebar({ overview: { workspaces, sessions }, waiting }: Props) {
  const [query, setQuery] = useState("");
  const [showsArchive, setShowsArchive] = useState(false);
  const [isAdding, setAdding] = useState(false);
  const { page } = useStore(route);
  const listed = sessions.filter(({ parent, isArchived }) => !parent && isArchived === showsArchive);
  const folders = showsArchive ? [...new Set(listed.map(({ cwd }) => cwd ?? ""))] : workspaces;
  return (
    <nav className="sidebar" aria-label={t("Sessions")} onKeyDown={moveAmongHits}>
      <div className="brand">
        <b>dsh</b>
        <IconButton icon={FolderPlus} label={t("Add a workspace")} onClick={() => setAdding(true)} />
        <IconButton
          icon={Archive}
          label={t("Archived")}
          aria-pressed={showsArchive}
          onClick={() => setShowsArchive(!showsArchive)}
        />
      </div>
      <input
        id="search"
        type="search"
        aria-label={t("Search sessions")}
        placeholder={t("Search sessions")}
        value={query}
        onChange={({ target }) => setQuery(target.value)}
      />
      <div className="workspaces">
        {query.trim() ? (
          <SearchResults query={query} sessions={sessions} workspaces={workspaces} />
        ) : (
          folders.map((folder, index) => (
            <Workspace
              key={folder}
              folder={folder}
              name={shortPath(folder, folders)}
              isRemovable={index > 0}
              sessions={listed.filter(({ cwd }) => (cwd ?? "") === folder)}
              waiting={waiting}
            />
          ))
        )}
        {showsArchive && !folders.length && <small>{t("Nothing is archived.")}</small>}
      </div>
      <PanelLinks />
      <a href={href("plugins")} aria-current={page === "plugins"}>
        <Blocks /> {t("Plugins")}
      </a>
      <a href={href("settings")} aria-current={page === "settings"}>
        <Settings /> {t("Settings")}
      </a>
      {isAdding && (
        <Dialog
          title={t("Add a workspace")}
          action={t("Add")}
          onClose={() => setAdding(false)}
          onSubmit={async ({ folder = "" }) => go("new", await call("ui.sessions/addWorkspace", { folder }))}
        >
          <label>
            {t("Path of a folder")}
            <input name="folder" placeholder="~/project" required autoComplete="off" />
          </label>
        </Dialog>
      )}
    </nav>
  );
}

function Workspace({
  folder,
  name,
  isRemovable,
  sessions,
  waiting,
}: {
  folder: string;
  name: string;
  isRemovable: boolean;
  sessions: Summary[];
  waiting: Set<string>;
}) {
  const [count, setCount] = useState(INITIAL_COUNT);
  const { subject } = useStore(route);
  return (
    <section>
      <h2 title={folder}>
        <span className="truncate">{name}</span>
        {isRemovable && !sessions.length && (
          <IconButton icon={X} label={t("Remove")} onClick={() => call("ui.sessions/removeWorkspace", { folder })} />
        )}
        <a className="button icon" href={href("new", folder)} aria-label={t("New session")} title={t("New session")}>
          <Plus />
        </a>
      </h2>
      {sessions
        .filter(({ id }, index) => index < count || waiting.has(id))
        .map(({ id, title, isRunning, extra }) => (
          <a key={id} href={href("session", id)} aria-current={id === subject}>
            {fieldsOf<{ forkOf: string }>(extra).forkOf && <GitFork role="img" aria-label={t("Fork")} />}
            <span className="truncate">{title ?? t("Untitled")}</span>
            {waiting.has(id) ? (
              <span className="badge warn">{t("Waiting")}</span>
            ) : (
              isRunning && <span className="dot running" role="img" aria-label={t("running")} />
            )}
          </a>
        ))}
      {sessions.length > count && (
        <Button className="more" onClick={() => setCount(count * 4)}>
          {t("Show more")}
        </Button>
      )}
    </section>
  );
}
