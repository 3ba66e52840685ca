//! Does what the app wants done at once.

use super::Driver;
use crate::app::Action;
use crate::input::with_plain_line_ends;
use crate::widgets::approval::Decision;
use dsh_sdk::prelude::*;
use dsh_sdk::task;
use dsh_sdk::ui::{prompts, sessions};

impl Driver {
    pub(super) fn perform(&'static self, action: Action) {
        task::spawn(async move {
            match self.try_to_perform(action).await {
                Err(error) if !error.is("NOT_PENDING") => self.report(error),
                _ => {}
            }
        });
    }

    async fn try_to_perform(&'static self, action: Action) -> Result<()> {
        let cx = &self.cx;
        match action {
            Action::Stop => {
                let stopped = match self.session() {
                    Some(session) => sessions::cancel(cx, session).await,
                    None => Ok(()),
                };
                self.update(|app| app.is_stopping = false);
                stopped?;
            }
            Action::Withdraw(messages) => {
                for (id, text) in messages.into_iter().rev() {
                    if sessions::withdraw(cx, self.session().unwrap_or_default(), id, false).await.is_ok() {
                        self.update(|app| app.give_back(&text));
                    }
                }
            }
            Action::Decide(id, Decision::Allow(None)) => prompts::decide(cx, id, true).await?,
            Action::Decide(id, Decision::Allow(Some(duration))) => prompts::allow_for(cx, id, duration).await?,
            Action::Decide(id, Decision::Refuse(reason)) => prompts::refuse(cx, id, reason).await?,
            Action::Fill(id, answers) => prompts::fill(cx, id, Some(answers)).await?,
            Action::CloseDialog(answer) => _ = self.asker.take().map(|asker| asker.send(answer)),
            Action::SaveInHistory(text) => super::history::save(text).await,
            Action::Alert(text) => self.alert(text),
            Action::Edit => self.edit().await?,
            Action::Suspend => {
                self.terminal.suspend()?;
                self.screen.borrow_mut().reset();
                self.redraw();
            }
            Action::Redraw => self.redraw(),
            Action::Quit => self.exit(0).await,
        }
        Ok(())
    }

    /// A terminal that the user has left also gets a notification for the desktop.
    fn alert(&self, text: &str) {
        if self.rings_bell && self.may_draw.get() {
            let is_away = self.app.borrow().has_focus() == Some(false);
            self.write(&if is_away { format!("\x1b]9;{text}\x1b\\\x07") } else { "\x07".into() });
        }
    }

    async fn edit(&'static self) -> Result<()> {
        if !self.may_draw.replace(false) {
            return Ok(());
        }
        let text = self.app.borrow().composer.editor.text();
        let edited = self.terminal.edit(text).await;
        self.screen.borrow_mut().reset();
        self.may_draw.set(!self.is_exiting.get());
        let edited = with_plain_line_ends(&edited?);
        self.update(|app| {
            app.composer.editor.take();
            app.give_back(edited.trim_end());
        });
        Ok(())
    }
}
