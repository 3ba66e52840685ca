import { useRef, useState } from "react";
import { call } from "../api/client";
import { useCall } from "../api/hooks";
import type { OpenPrompts, Summary } from "../api/aliases";
import { EMPTY, useLog } from "../log/useLog";
import { Button } from "../shell/controls";
import { Header } from "../shell/Header";
import { t } from "../shell/language";
import { go, href } from "../shell/route";
import { baseName } from "../text/format";
import { Composer } from "./Composer";
import { Conversation } from "./Conversation";
import { CollapsibleProvider } from "./Collapsible";
import { EventList } from "./EventList";
import { Pickers } from "./Pickers";
import { Progress } from "./Progress";
import { Approval, Questions } from "./Prompts";
import { Queue } from "./Queue";
import { SessionMenu } from "./SessionMenu";

interface Props {
  /** This is absent for a new session, which is created only when it is first needed. */
  session?: string;
  workspace: string;
  sessions: Summary[];
  prompts?: OpenPrompts;
}

export function SessionPage({ session: existingId, workspace, sessions, prompts }: Props) {
  const [createdId, setCreatedId] = useState<string>();
  const creating = useRef<Promise<string>>(undefined);
  const [showsEvents, setShowsEvents] = useState(false);
  const session = existingId ?? createdId;
  const summary = sessions.find(({ id }) => id === session);
  const { log = EMPTY, error } = useLog(session);
  const fallback = useCall("ui.sessions/defaultModel", {}).value;
  const [cwd, agent] = [summary?.cwd ?? workspace, summary?.model ? session : undefined];

  async function ensureSession(): Promise<string> {
    if (session) return session;
    creating.current ??= call("ui.sessions/create", { cwd });
    creating.current.then(setCreatedId, () => (creating.current = undefined));
    return creating.current;
  }

  async function ensureLive(): Promise<string> {
    const session = await ensureSession();
    if (!agent) await call("ui.sessions/resume", { session });
    return session;
  }

  const isBlank = !existingId && log.items.length === 0;
  return (
    <CollapsibleProvider>
      <Header title={summary?.title ?? t("New session")} detail={cwd}>
        {summary && (
          <>
            <Button aria-pressed={showsEvents} onClick={() => setShowsEvents(!showsEvents)}>
              {t("Events")}
            </Button>
            <SessionMenu {...summary} />
          </>
        )}
      </Header>
      <div className="session">
        <div className="chat">
          {[error, ...log.notices].map(
            (notice, index) =>
              notice && (
                <div key={index} className="column">
                  <p className="notice bad plain">{notice}</p>
                </div>
              ),
          )}
          {isBlank && (
            <div className="welcome">
              <h2>{t("What shall we work on?")}</h2>
              <code>{baseName(cwd)}</code>
            </div>
          )}
          {session &&
            !isBlank &&
            (showsEvents ? (
              <EventList events={log.events} />
            ) : (
              <Conversation session={session} isSubagent={!!summary?.parent} items={log.items} />
            ))}
          <div className="column chat-footer">
            {prompts?.approvals
              .filter(({ question }) => question.agent === session)
              .slice(0, 1)
              .map((open) => (
                <Approval key={open.id} {...open} pending={log.pendingCall(open.question.callId ?? "")} />
              ))}
            {prompts?.forms
              .filter(({ form }) => form.agent === session)
              .slice(0, 1)
              .map((open) => (
                <Questions key={open.id} {...open} />
              ))}
            {session && <Queue session={session} sessionState={log.sessionState} />}
            {summary?.parent ? (
              <p className="notice">
                {t("This is a subagent's session.")}{" "}
                <a href={href("session", summary.parent)}>{t("Go to its parent")}</a>
              </p>
            ) : (
              <Composer
                draftKey={existingId ?? cwd}
                cwd={cwd}
                agent={agent}
                isRunning={log.sessionState.isRunning}
                ensureLive={ensureLive}
                onSent={(id) => existingId ?? go("session", id)}
              >
                <Pickers
                  sessionState={log.sessionState}
                  model={summary?.model ?? log.sessionState.model ?? fallback}
                  agent={agent}
                  ensureSession={ensureSession}
                  ensureLive={ensureLive}
                />
              </Composer>
            )}
          </div>
        </div>
        {session && <Progress session={session} agent={agent} sessionState={log.sessionState} sessions={sessions} />}
      </div>
    </CollapsibleProvider>
  );
}
