import { useRef, useState } from "react";
import { call } from "../api/client";
import { useCall } from "../api/hooks";
import type { OpenPrompts, Summary } from "../api/shapes";
import { EMPTY, useLog } from "../log/useLog";
import { Button } from "../shell/controls";
import { Header } from "../shell/Header";
import { t } from "../shell/language";
import { go, href } from "../shell/route";
import { baseName } from "../text/format";
import { Composer } from "./Composer";
import { Conversation } from "./Conversation";
import { Folds } from "./Fold";
import { Ledger } from "./Ledger";
import { Pickers } from "./Pickers";
import { Progress } from "./Progress";
import { Approval, Questions } from "./Prompts";
import { Queue } from "./Queue";
import { SessionMenu } from "./SessionMenu";

interface Props {
  /** Absent for a new one, which is made only when it is first needed. */
  session?: string;
  workspace: string;
  sessions: Summary[];
  prompts?: OpenPrompts;
}

export function SessionPage({ session: given, workspace, sessions, prompts }: Props) {
  const [made, setMade] = useState<string>();
  const making = useRef<Promise<string>>(undefined);
  const [showsLedger, setShowsLedger] = useState(false);
  const session = given ?? made;
  const summary = sessions.find(({ id }) => id === session);
  const { log = EMPTY, error } = useLog(session);
  const fallback = useCall("ui.sessions/defaultModel", {}).value;
  const [cwd, agent] = [summary?.cwd ?? workspace, summary?.model ? session : undefined];

  async function identify(): Promise<string> {
    if (session) return session;
    making.current ??= call("ui.sessions/create", { cwd });
    making.current.then(setMade, () => (making.current = undefined));
    return making.current;
  }

  async function wake(): Promise<string> {
    const session = await identify();
    if (!agent) await call("ui.sessions/resume", { session });
    return session;
  }

  const isBlank = !given && log.items.length === 0;
  return (
    <Folds>
      <Header title={summary?.title ?? t("New session")} detail={cwd}>
        {summary && (
          <>
            <Button aria-pressed={showsLedger} onClick={() => setShowsLedger(!showsLedger)}>
              {t("Events")}
            </Button>
            <SessionMenu {...summary} />
          </>
        )}
      </Header>
      <div className="session">
        <div className="talk">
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
            (showsLedger ? <Ledger events={log.events} /> : <Conversation session={session} items={log.items} />)}
          <div className="column dock">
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
            {session && <Queue session={session} standing={log.standing} />}
            {summary?.parent ? (
              <p className="notice">
                {t("This is a subagent's session.")}{" "}
                <a href={href("session", summary.parent)}>{t("Go to its parent")}</a>
              </p>
            ) : (
              <Composer
                draftKey={given ?? cwd}
                cwd={cwd}
                agent={agent}
                isRunning={log.standing.isRunning}
                wake={wake}
                onSent={(id) => given ?? go("session", id)}
              >
                <Pickers
                  standing={log.standing}
                  model={summary?.model ?? log.standing.model ?? fallback}
                  agent={agent}
                  identify={identify}
                  wake={wake}
                />
              </Composer>
            )}
          </div>
        </div>
        {session && <Progress session={session} agent={agent} standing={log.standing} sessions={sessions} />}
      </div>
    </Folds>
  );
}
