// Sends a draft. Until dsh has taken it, a failure puts it back.
import { callConfig } from "../api/aliases";
import { call } from "../api/client";
import { go, route } from "../shell/route";
import { Store } from "../store";
import { Draft } from "./draft";
import { toImagePayload } from "./uploads";

/** Counts what the user has sent, after which the conversation goes to its end. */
export const sent = new Store(0);

/** The sessions that are being created, by folder. */
const starting = new Map<string, Promise<string>>();

export async function submit(session: string | undefined, cwd: string, steers: boolean): Promise<void> {
  let draft = Draft.of(session ?? cwd);
  const content = draft.take();
  const [text, images] = [content.text, content.uploads.map(toImagePayload)];
  sent.set(sent.get() + 1);
  try {
    // A second message may follow the first before their session exists.
    if (!session && starting.has(cwd)) session = await starting.get(cwd);
    if (!session) return await start(cwd, text, images);
    draft = Draft.of(session);
    await call("ui.sessions/send", { session, text, images, steers });
  } catch (error) {
    draft.prepend(content);
    throw error;
  }
}

async function start(cwd: string, text: string, images: ReturnType<typeof toImagePayload>[]): Promise<void> {
  const [draft, from] = [Draft.of(cwd), route.get()];
  const { model, ...others } = draft.get().choices;
  const started = call("ui.sessions/start", {
    draft: { cwd, model: model && callConfig(model), ...others },
    text,
    images,
  });
  starting.set(cwd, started);
  const session = await started.finally(() => starting.delete(cwd));
  draft.setChoices({});
  // What was typed meanwhile belongs to the new session.
  Draft.of(session).prepend(draft.take());
  if (route.get().page === from.page && route.get().subject === from.subject) go("session", session);
}
