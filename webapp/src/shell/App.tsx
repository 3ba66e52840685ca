import { useEffect } from "react";
import { connection } from "../api/client";
import { useWatch } from "../api/hooks";
import { NewSessionPage } from "../chat/NewSessionPage";
import { SessionPage } from "../chat/SessionPage";
import { PanelPage } from "../plugins/PanelPage";
import { PluginsPage } from "../plugins/PluginsPage";
import { SettingsPage } from "../settings/SettingsPage";
import { useStore } from "../store";
import { drawer, Scrim } from "./Drawer";
import { ErrorBoundary } from "./ErrorBoundary";
import { t } from "./language";
import { language } from "./preferences";
import { route } from "./route";
import { Sidebar } from "./Sidebar";
import { Toast } from "./toasts";

function focusSearch(event: KeyboardEvent) {
  if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  document.getElementById("search")?.focus();
}

export function App() {
  const overview = useWatch("ui.sessions/watch", {});
  const prompts = useWatch("ui.prompts/watch", {});
  const { page, subject } = useStore(route);
  const { state } = useStore(connection);
  const isDrawerOpen = useStore(drawer);
  const currentLanguage = useStore(language);
  useEffect(() => {
    addEventListener("keydown", focusSearch);
    return () => removeEventListener("keydown", focusSearch);
  }, []);

  const pendingPrompts = [
    ...(prompts?.approvals ?? []).map(({ question }) => question),
    ...(prompts?.forms ?? []).map(({ form }) => form),
  ];
  const banner = {
    connecting: "",
    open: "",
    lost: t("dsh can't be reached. Trying again…"),
    refused: t("Open the link that dsh web printed. Each start makes a new one."),
  }[state];
  return (
    <div key={currentLanguage} className="app" data-drawer={isDrawerOpen}>
      {overview && <Sidebar overview={overview} waiting={new Set(pendingPrompts.map(({ agent }) => agent))} />}
      {isDrawerOpen && <Scrim />}
      <main>
        {banner && (
          <p className="banner" role="status">
            {banner}
          </p>
        )}
        <ErrorBoundary key={page === "plugins" ? page : `${page} ${subject}`}>
          {page === "plugins" ? (
            <PluginsPage selected={subject} />
          ) : page === "panel" ? (
            <PanelPage row={subject} />
          ) : page === "settings" ? (
            <SettingsPage />
          ) : (
            overview &&
            (page === "session" ? (
              <SessionPage session={subject} overview={overview} prompts={prompts} />
            ) : (
              <NewSessionPage
                cwd={(page === "new" && subject) || overview.workspaces[0]!}
                workspaces={overview.workspaces}
              />
            ))
          )}
        </ErrorBoundary>
      </main>
      <Toast />
    </div>
  );
}
