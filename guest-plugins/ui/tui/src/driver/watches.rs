//! Keeps up to date what the app wants watched. None of it is vital, so a failure only leaves the screen as it is.

use super::Driver;
use crate::app::{App, Watch};
use dsh_sdk::jobs::jobs;
use dsh_sdk::prelude::*;
use dsh_sdk::ui::{output, sessions};
use dsh_sdk::{Canceller, debug, task};
use std::time::Duration;

/// How long typing must pause before files, and before all logs, are searched.
const FILES_DELAY: Duration = Duration::from_millis(30);
const SESSIONS_DELAY: Duration = Duration::from_millis(300);
/// How often to look at jobs while any runs, since its end is logged only once the model has heard of it.
const JOBS_INTERVAL: Duration = Duration::from_secs(1);

impl Driver {
    pub(super) fn keep_watches(&'static self) {
        let (wanted, running) = (self.app.borrow().watches(), &mut *self.watches.borrow_mut());
        running.extract_if(.., |watch, _| !wanted.contains(watch)).for_each(|(_, canceller)| canceller.cancel());
        for watch in wanted {
            running.entry(watch.clone()).or_insert_with(|| {
                let canceller = Canceller::new(&self.cx);
                let cx = canceller.context();
                task::spawn(async move {
                    _ = self.watch(&cx, watch).await.inspect_err(|error| debug!("a watch ended: {error}"))
                });
                canceller
            });
        }
    }

    fn update_unless_cancelled(&'static self, cx: &Context, change: impl FnOnce(&mut App)) -> Result<()> {
        cx.check().map(|()| self.update(change))
    }

    async fn watch(&'static self, cx: &Context, watch: Watch) -> Result<()> {
        let session = self.session().unwrap_or_default();
        match watch {
            Watch::Output(id) => {
                let mut seen = 0;
                loop {
                    let tail = output::watch(cx, session.clone(), id.clone(), seen).await?;
                    seen = tail.revision;
                    self.update_unless_cancelled(cx, |app| app.set_output(&id, tail.text))?;
                }
            }
            Watch::Subagent(id, mut next) => loop {
                let page = sessions::follow(cx, id.clone(), Some(next)).await?;
                next = page.next;
                self.update_unless_cancelled(cx, |app| app.conversation.read_subagent(&id, &page.lines))?;
            },
            Watch::Totals(_) => {
                let cost_usd = sessions::spent(cx, session.clone()).await?.cost_usd;
                loop {
                    let jobs = jobs::all(cx, session.clone()).await.unwrap_or_default();
                    self.update_unless_cancelled(cx, |app| (app.cost_usd, app.jobs) = (cost_usd, jobs))?;
                    if self.app.borrow().running_jobs().is_empty() {
                        return Ok(());
                    }
                    cx.until_cancelled(task::sleep(JOBS_INTERVAL)).await?;
                }
            }
            Watch::Commands => {
                let commands = self.commands_and_skills().await;
                self.update_unless_cancelled(cx, |app| app.completion.set_commands(commands))
            }
            Watch::Files(query) => {
                cx.until_cancelled(task::sleep(FILES_DELAY)).await?;
                let cwd = self.cwd.borrow().clone();
                let paths = sessions::find_files(cx, cwd, query).await?;
                self.update_unless_cancelled(cx, |app| app.completion.set_files(paths))
            }
            Watch::Sessions(query) => {
                cx.until_cancelled(task::sleep(SESSIONS_DELAY)).await?;
                let hits = sessions::search(cx, query).await?;
                let found = hits.into_iter().map(|hit| (hit.session, hit.text));
                self.update_unless_cancelled(cx, |app| _ = app.dialog.as_mut().map(|dialog| dialog.add_found(found)))
            }
        }
    }
}
