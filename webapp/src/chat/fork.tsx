import { CallError, call } from "../api/client";
import { Dialog } from "../shell/controls";
import { t } from "../shell/language";
import { go } from "../shell/route";
import { Store, useStore } from "../store";
import { Draft } from "./draft";

/** The second click of a double click lands on the same button of the copy. */
const PAUSE_MS = 1000;
let pausedUntil = 0;

/** A fork that waits for another folder, since its session's is gone. */
const needsFolder = new Store<{ session: string; turn?: number; why: string } | undefined>(undefined);

export async function fork(session: string, turn?: number): Promise<void> {
  if (Date.now() < pausedUntil) return;
  pausedUntil = Infinity;
  try {
    open(session, await call("ui.sessions/fork", { session, turn }));
  } catch (error) {
    if (!(error instanceof CallError && error.code === "FOLDER_GONE")) throw error;
    needsFolder.set({ session, turn, why: error.message });
  } finally {
    pausedUntil = Date.now() + PAUSE_MS;
  }
}

function open(source: string, copy: string) {
  Draft.of(copy).prepend(Draft.of(source).get());
  needsFolder.set(undefined);
  go("session", copy);
}

export function ForkDialog() {
  const waiting = useStore(needsFolder);
  if (!waiting) return null;
  const { session, turn, why } = waiting;
  return (
    <Dialog
      title={t("Fork")}
      action={t("Fork into this folder")}
      onClose={() => needsFolder.set(undefined)}
      onSubmit={async ({ cwd = "" }) => open(session, await call("ui.sessions/forkInto", { session, turn, cwd }))}
    >
      <p className="plain">{why}</p>
      <label>
        {t("Path of a folder")}
        <input name="cwd" required autoComplete="off" />
      </label>
    </Dialog>
  );
}
