//! Chooses the session: a new one, an earlier one or a fork.

use super::requests::usage;
use super::{Driver, with_tilde};
use crate::text::DIM;
use crate::widgets::dialog::Dialog;
use crate::widgets::menu::Item;
use dsh_sdk::host::app;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::presets;
use dsh_sdk::ui::{LogPage, SessionSummary, sessions};
use dsh_sdk::{Canceller, extra, now, task};
use dsh_transcript::humanize::{ago, one_line};

const PLAN: &str = "plan";

impl Driver {
    /// Does what the command line asks for, once every row has started.
    pub(super) async fn begin(&'static self) -> Result<()> {
        let text = |key| extra::get_as::<String>(&self.flags.extra, key);
        let is_planning = extra::get(&self.flags.extra, "plan") == true;
        let mode = presets::all(&self.cx).await.ok().map(|presets| presets.default_mode.name().into());
        self.update(|app| (app.setup.mode, app.setup.is_planning) = (mode, is_planning));
        self.show_model(sessions::default_model(&self.cx).await?).await;
        let opened = match (text("resume"), text("fork")) {
            (Some(id), _) => self.resume(&id).await,
            (_, Some(id)) => {
                self.fork(self.find(&id).await?.id, extra::get_as(&self.flags.extra, "forkTurn"), app::cwd()).await
            }
            _ if extra::get(&self.flags.extra, "continue") == true => self.resume(&self.latest().await?).await,
            _ => Ok(()),
        };
        opened.or_else(|error| if error.is("ABORTED") { Ok(()) } else { Err(error) })?;
        if let Some(session) = self.session().filter(|_| is_planning) {
            sessions::set_mode(&self.cx, session, PLAN.into()).await?;
        }
        self.set_up_if_needed().await;
        Ok(())
    }

    /// A session is made only once there is something to put in it.
    pub(super) async fn ensure_session(&'static self) -> Result<String> {
        if let Some(session) = self.session() {
            return Ok(session);
        }
        let (cx, model) = (&self.cx, self.chosen_model.borrow().clone());
        let session = sessions::create(cx, app::cwd(), None).await?;
        if let Some(model) = model {
            sessions::set_model(cx, session.clone(), model.provider, model.model, model.reasoning_effort).await?;
        }
        if self.app.borrow().setup.is_planning {
            sessions::set_mode(cx, session.clone(), PLAN.into()).await?;
        }
        // The default may have changed since it was last shown.
        self.show_default_model().await?;
        let page = sessions::follow(cx, session.clone(), None).await?;
        self.follow(session.clone(), page);
        Ok(session)
    }

    pub(super) async fn start_afresh(&'static self) -> Result<()> {
        _ = self.leave().await.map_err(|error| self.report(error));
        self.cwd.replace(app::cwd());
        self.update(|app| {
            app.open(None, "");
            app.notify("A new session begins", DIM);
        });
        self.show_default_model().await
    }

    /// Without an id, it asks.
    pub(super) async fn resume(&'static self, id: &str) -> Result<()> {
        let id = if id.is_empty() { self.pick().await? } else { id.into() };
        let id = match sessions::resume(&self.cx, id.clone()).await {
            Err(error) if error.is("SESSION_NOT_FOUND") => {
                let id = self.find(&id).await?.id;
                sessions::resume(&self.cx, id.clone()).await.map(|()| id)?
            }
            resumed => resumed.map(|()| id)?,
        };
        self.enter(id, "Resumed", true).await
    }

    pub(super) async fn fork_this(&'static self, turn: &str) -> Result<()> {
        let session = self.session().ok_or_else(|| usage("there is nothing to fork yet"))?;
        let turn = (!turn.is_empty()).then(|| turn.parse()).transpose();
        let turn = turn.map_err(|_| usage("give the number of the last turn to keep, or nothing to keep all"))?;
        let cwd = self.cwd.borrow().clone();
        self.fork(session, turn, cwd).await
    }

    async fn fork(&'static self, source: String, turn: Option<u32>, cwd: String) -> Result<()> {
        let is_first = self.session().is_none();
        let copy = sessions::fork_into(&self.cx, source, turn, cwd).await?;
        self.enter(copy, "Forked into", is_first).await
    }

    /// Turns to a live session.
    async fn enter(&'static self, id: String, verb: &str, obeys_flag: bool) -> Result<()> {
        if self.session().as_ref() == Some(&id) {
            return Err(usage("that session is open already"));
        }
        let page = sessions::follow(&self.cx, id.clone(), None).await?;
        _ = self.leave().await.map_err(|error| self.report(error));
        self.follow(id.clone(), page);
        // The flag outranks the mode that the session had.
        let logged = self.app.borrow().conversation.mode.clone();
        if let Some(mode) = self.flags.permission.as_ref().filter(|mode| obeys_flag && Some(*mode) != logged.as_ref()) {
            sessions::send(&self.cx, id.clone(), format!("/permission {mode}"), Vec::new(), false).await?;
        }
        let SessionSummary { cwd, model, .. } = self.find(&id).await?;
        let cwd = cwd.unwrap_or_else(app::cwd);
        let place = if cwd == app::cwd() { String::new() } else { format!(", which works in {}", with_tilde(&cwd)) };
        self.cwd.replace(cwd);
        self.update(|app| app.notify(format!("{verb} {id}{place}"), DIM));
        if let Some(model) = model {
            self.show_model(model).await;
        }
        Ok(())
    }

    /// Nothing goes on in a session that is no longer shown.
    pub(super) async fn leave(&self) -> Result<()> {
        self.follower.take().inspect(|follower| follower.cancel());
        self.watches.take().values().for_each(Canceller::cancel);
        match self.session() {
            Some(session) => sessions::close(&self.cx, session).await,
            None => Ok(()),
        }
    }

    fn follow(&'static self, session: String, first: LogPage) {
        let follower = Canceller::new(&self.cx);
        let cx = follower.context();
        self.follower.replace(Some(follower));
        self.update(|app| app.open(Some(session.clone()), &first.lines));
        task::spawn(async move {
            let mut next = first.next;
            loop {
                match sessions::follow(&cx, session.clone(), Some(next)).await {
                    _ if cx.is_cancelled() => return,
                    Ok(page) => {
                        next = page.next;
                        self.update(|app| app.read(&page.lines));
                    }
                    Err(error) => return self.report(error),
                }
            }
        });
    }

    /// The sessions that a user can go on with, newest first. One without a title has no message.
    async fn listed(&self) -> Result<Vec<SessionSummary>> {
        let mut listed = sessions::watch(&self.cx, 0).await?.sessions;
        listed.retain(|session| session.parent.is_none() && session.title.is_some());
        Ok(listed)
    }

    async fn latest(&self) -> Result<String> {
        let latest = self.listed().await?.into_iter().find(|session| session.cwd == Some(app::cwd()));
        let why =
            || format!("there is no session to continue in {}; leave out --continue, or use --resume", app::cwd());
        latest.map(|session| session.id).ok_or_else(|| usage(why()))
    }

    /// The session with this id, or else the only one whose id starts so.
    async fn find(&self, start: &str) -> Result<SessionSummary> {
        let mut found = sessions::watch(&self.cx, 0).await?.sessions;
        let is_exact = found.iter().any(|session| session.id == start);
        let starts_so = |id: &str| id.starts_with(start) || id.trim_start_matches("session-").starts_with(start);
        found.retain(|session| if is_exact { session.id == start } else { starts_so(&session.id) });
        match found.len() {
            0 => Err(usage(format!("there is no session {start:?}; `dsh --resume` lists them"))),
            1 => Ok(found.remove(0)),
            count => Err(usage(format!("{count} sessions start with {start:?}; give more of the id"))),
        }
    }

    /// The sessions of this folder come first.
    async fn pick(&'static self) -> Result<String> {
        let (mut listed, here) = (self.listed().await?, Some(app::cwd()));
        listed.retain(|session| !session.is_archived && Some(&session.id) != self.session().as_ref());
        listed.sort_by_key(|session| session.cwd != here);
        if listed.is_empty() {
            self.update(|app| app.notify("There is no earlier session to resume", DIM));
            return Err(Error::aborted());
        }
        let item = |SessionSummary { id, title, cwd, modified_at, .. }| {
            let place = cwd.filter(|cwd| Some(cwd) != here.as_ref()).map(|cwd| format!(" · {}", with_tilde(&cwd)));
            let detail = ago(now().saturating_sub(modified_at)) + &place.unwrap_or_default();
            Item::new(id, detail).labelled(one_line(&title.unwrap_or_default(), 80))
        };
        let mut dialog = Dialog::pick("Which session?", listed.into_iter().map(item).collect());
        dialog.searches_sessions = true;
        self.ask(dialog).await
    }

    /// The server of `--base-url` is in no log, so its flags are repeated.
    pub(super) fn resume_command(&self, session: &str) -> String {
        let is_plain = |word: &str| word.chars().all(|it| it.is_ascii_alphanumeric() || "-_./:@".contains(it));
        let quoted =
            |word: &str| if is_plain(word) { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) };
        let mut command = format!("dsh --resume {}", quoted(session));
        let flags = [
            ("base-url", &self.flags.base_url),
            ("model", &self.flags.model),
            ("api-key-env", &self.flags.api_key_env),
        ];
        for (flag, value) in flags.into_iter().filter(|_| self.flags.base_url.is_some()) {
            command.extend(value.as_ref().map(|value| format!(" --{flag} {}", quoted(value))));
        }
        command
    }
}
