import { useState } from "react";
import type { OpenPrompts, Overview } from "../api/aliases";
import { call } from "../api/client";
import { useCall } from "../api/hooks";
import { fieldsOf } from "../api/json";
import { EMPTY, useLog } from "../log/useLog";
import { Button } from "../shell/controls";
import { Header } from "../shell/Header";
import { t } from "../shell/language";
import { go, href } from "../shell/route";
import { Activity } from "./Activity";
import { Approval } from "./Approval";
import { CollapsibleProvider } from "./Collapsible";
import { Composer } from "./Composer";
import { Conversation } from "./Conversation";
import { Draft } from "./draft";
import { EventList } from "./EventList";
import { ForkDialog } from "./fork";
import { Meters } from "./Meters";
import { modeOf, usePermissions } from "./ModePicker";
import { Pickers, type Selection } from "./Pickers";
import { Progress } from "./Progress";
import { Questions } from "./Questions";
import { Queue } from "./Queue";
import { SessionMenu } from "./SessionMenu";
import { useEscapeToStop, useWork } from "./useWork";

interface Props {
  session: string;
  overview: Overview;
  prompts?: OpenPrompts;
}

export function SessionPage({ session, overview, prompts }: Props) {
  const [showsEvents, setShowsEvents] = useState(false);
  const { log = EMPTY, error } = useLog(session);
  const [state, summary] = [log.sessionState, overview.sessions.find(({ id }) => id === session)];
  const { runsElsewhere } = fieldsOf<{ runsElsewhere: boolean }>(summary?.extra);
  const [cwd, parent] = [summary?.cwd ?? overview.workspaces[0]!, summary?.parent];
  const agent = summary?.model ? session : undefined;
  const work = useWork(session, !!agent || !!(parent && summary?.isRunning), state, overview.sessions);
  const stop = () =>
    parent ? call("ui.sessions/stopOne", { session: parent, id: session }) : call("ui.sessions/cancel", { session });
  useEscapeToStop(work.isThinking ? stop : undefined);

  const permissions = usePermissions(false);
  const defaultModel = useCall("ui.sessions/defaultModel", {}).value;
  const { modelFromFlags } = fieldsOf<{ modelFromFlags: boolean }>(overview.extra);
  const livePreset = useCall("preset.presets/of", agent ? { agent } : undefined, { version: state.preset }).value;
  const selection: Selection = {
    isNew: false,
    model: summary?.model ?? (modelFromFlags ? undefined : state.model) ?? defaultModel,
    mode: modeOf(state, permissions),
    ownMode: state.mode,
    permissions,
    preset: livePreset ?? state.preset,
    setModel: ({ provider, model, reasoningEffort: effort }) =>
      call("ui.sessions/setModel", { session, provider, model, effort }),
    setMode: (mode) => call("ui.sessions/setMode", { session, mode }),
    setPreset: state.turns
      ? undefined
      : (id) =>
          call("ui.sessions/resume", { session }).then(() => call("preset.presets/select", { agent: session, id })),
  };

  function startNew() {
    Draft.of(cwd).setChoices({ model: selection.model, mode: selection.mode || undefined });
    Draft.of(cwd).prepend(Draft.of(session).take());
    go("new", cwd);
  }

  const approval = prompts?.approvals.find(({ question }) => question.agent === session);
  const form = prompts?.forms.find(({ form }) => form.agent === session);
  const notices = [error, ...log.notices].filter(Boolean);
  return (
    <CollapsibleProvider>
      <Header title={summary?.title ?? t("Untitled")} detail={cwd}>
        {summary && (
          <>
            <Button aria-pressed={showsEvents} onClick={() => setShowsEvents(!showsEvents)}>
              {t("Events")}
            </Button>
            <SessionMenu summary={summary} isBusy={work.hasAny} />
          </>
        )}
      </Header>
      <div className="session">
        <div className="chat">
          {notices.map((notice, index) => (
            <div key={index} className="column">
              <p className="notice bad plain">{notice}</p>
            </div>
          ))}
          {showsEvents ? (
            <EventList events={log.events} />
          ) : (
            <Conversation session={session} isSubagent={!!parent} items={log.items} />
          )}
          <div className="column chat-footer">
            {approval && <Approval key={approval.id} {...approval} />}
            {form && <Questions key={form.id} {...form} />}
            {state.activity && (work.isThinking || runsElsewhere) && !approval && !form && (
              <Activity {...state.activity} />
            )}
            {runsElsewhere && <p className="notice">{t("Another dsh is running this session.")}</p>}
            <Queue session={session} sessionState={state} />
            {parent ? (
              <p className="notice chips">
                {t("This is a subagent's session.")} <a href={href("session", parent)}>{t("Go to its parent")}</a>
                {work.isThinking && <Button onClick={stop}>{t("Stop")}</Button>}
              </p>
            ) : (
              <Composer
                session={session}
                cwd={cwd}
                agent={agent}
                isRunning={state.isRunning}
                onStop={work.hasAny ? stop : undefined}
                onNew={startNew}
              >
                <Pickers {...selection} />
                <Meters session={session} sessionState={state} hasSubagentsRunning={work.hasSubagentsRunning} />
              </Composer>
            )}
          </div>
        </div>
        <Progress session={session} jobs={work.jobs} sessionState={state} sessions={overview.sessions} />
      </div>
      <ForkDialog />
    </CollapsibleProvider>
  );
}
