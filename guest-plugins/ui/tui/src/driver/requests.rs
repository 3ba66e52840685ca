//! Carries out the user's messages and commands, in order.

use super::Driver;
use crate::app::{Builtin, Request};
use crate::log::Command;
use crate::text::{BOLD, Line, PLAIN, lines, span};
use crate::widgets::dialog::Dialog;
use crate::widgets::entry::{self, listing};
use crate::widgets::menu::Item;
use crate::widgets::{help, status};
use dsh_sdk::commands::{self, Definition};
use dsh_sdk::jobs::{JobStatus, jobs};
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::presets;
use dsh_sdk::skill::skills;
use dsh_sdk::ui::{output, sessions};
use dsh_sdk::{SandboxMode, extra};
use dsh_transcript::humanize::grouped;

pub fn usage(message: impl Into<String>) -> Error {
    Error::new("USAGE", message)
}

impl Driver {
    pub(super) async fn serve_requests(&'static self) {
        loop {
            self.changed.until(|| !self.app.borrow().requests.is_empty()).await;
            let request = self.app.borrow_mut().requests.pop_front();
            match request {
                Some(Request::Send { text, steers }) => self.send(text, steers).await,
                Some(Request::Run(builtin, input)) => match self.run(builtin, &input).await {
                    Err(error) if !error.is("ABORTED") => self.report(error),
                    _ => {}
                },
                None => {}
            }
        }
    }

    async fn send(&'static self, text: String, steers: bool) {
        self.update(|app| app.begin_sending(&text));
        let line = Command::spelled_out(&text);
        let sent = async {
            let images = if text.starts_with('!') { Vec::new() } else { self.images_for(&text).await? };
            let (session, has_images) = (self.ensure_session().await?, !images.is_empty());
            self.update(|app| app.begin_sending(&text));
            match sessions::send(&self.cx, session, line.clone(), images, steers).await {
                // The log shows how a command failed.
                Err(_) if !has_images && self.is_command(&line).await => Ok(()),
                Err(error) if has_images && text.contains('@') => {
                    Err(Error::new(&error.code, format!("{error}. To send only a file's name, leave out its @")))
                }
                sent => sent,
            }
        };
        if let Err(error) = sent.await {
            self.update(|app| app.fail_sending(&error.message));
        }
    }

    async fn is_command(&self, line: &str) -> bool {
        let Some((name, _)) = commands::parse(line) else { return false };
        self.plugin_commands().await.iter().any(|command| command.name == name)
    }

    async fn plugin_commands(&self) -> Vec<Definition> {
        match self.session() {
            Some(session) => commands::commands::all(&self.cx, session).await.unwrap_or_default(),
            None => commands::commands::common(&self.cx).await.unwrap_or_default(),
        }
    }

    /// All that can follow a slash.
    pub(super) async fn commands_and_skills(&self) -> Vec<Item> {
        let command = |Definition { name, description, input_hint, .. }| {
            Item::new(format!("/{name}"), format!("{description} {}", input_hint.unwrap_or_default()))
        };
        let cwd = Some(self.cwd.borrow().clone());
        let skills = skills::all(&self.cx, cwd).await.map(|listing| listing.skills).unwrap_or_default();
        let skills = skills
            .into_iter()
            .filter(|it| it.user_invocable)
            .map(|it| Item::new(format!("/{}", it.name), it.description));
        Builtin::listed_with(self.plugin_commands().await.into_iter().map(command).chain(skills))
    }

    async fn run(&'static self, builtin: Builtin, input: &str) -> Result<()> {
        match builtin {
            Builtin::Cost => self.show_cost().await,
            Builtin::Effort => self.choose_effort(input).await,
            Builtin::Fork => self.fork_this(input).await,
            Builtin::Help => {
                let commands = self.commands_and_skills().await;
                self.show(|width| help::view(&commands, width));
                Ok(())
            }
            Builtin::Jobs => self.manage_jobs().await,
            Builtin::Login => self.set_up("Which provider should dsh use?").await,
            Builtin::Mcp => self.manage_servers(input).await,
            Builtin::Model => self.choose_model(input).await,
            Builtin::New => self.start_afresh().await,
            Builtin::Permission => self.choose_permission(input).await,
            Builtin::Panels => self.show_panel(input).await,
            Builtin::Plugins => self.manage_plugins(input).await,
            Builtin::Quit => Ok(()),
            Builtin::Resume => self.resume(input).await,
            Builtin::Retry => Err(usage("the last turn did not fail, so there is nothing to retry")),
        }
    }

    async fn choose_permission(&'static self, input: &str) -> Result<()> {
        let allows = |mode| match mode {
            SandboxMode::ReadOnly => "Reads, and asks before any change",
            SandboxMode::WorkspaceWrite => "Changes the workspace, and asks for more",
            SandboxMode::DangerFullAccess => "Does anything, without a sandbox",
        };
        let preset = match input {
            "" => {
                let items =
                    presets::all(&self.cx).await?.presets.into_iter().map(|it| Item::new(it.name, allows(it.mode)));
                self.ask(Dialog::pick("What may the agent do?", items.collect())).await?
            }
            _ => input.into(),
        };
        self.send(format!("/permission {preset}"), false).await;
        Ok(())
    }

    async fn show_cost(&'static self) -> Result<()> {
        let session = self.session().ok_or_else(|| usage("there is no cost before the first message"))?;
        let spent = sessions::spent(&self.cx, session).await?;
        let unknown = if spent.requests == 0 { "nothing yet" } else { "unknown, since the model has no known prices" };
        let rows = [
            ("Requests", grouped(spent.requests)),
            (
                "Tokens in",
                format!("{}, of which {} were cached", grouped(spent.input_tokens), grouped(spent.cached_tokens)),
            ),
            ("Tokens out", grouped(spent.output_tokens)),
            ("Cost", spent.cost_usd.map_or(unknown.into(), status::dollars)),
        ];
        let rows = rows.map(|(name, value)| (name.into(), span(&value, PLAIN).into()));
        self.show(|width| [entry::prompt("/cost", width), listing(rows, width)].concat());
        Ok(())
    }

    async fn manage_jobs(&'static self) -> Result<()> {
        let (cx, none) = (&self.cx, || usage("this session has no jobs, and no subagent is running"));
        let session = self.session().ok_or_else(none)?;
        let jobs = jobs::all(cx, session.clone()).await?;
        let mut items = Vec::new();
        for job in jobs.iter().rev() {
            let state =
                job.detail.as_deref().unwrap_or(if job.status == JobStatus::Running { "running" } else { "ended" });
            let item = |action| Item::new(format!("{action} {}", job.id), format!("{state} · {}", job.spec.label));
            items.extend(extra::get(&job.spec.extra, "callId").is_string().then(|| item("read")));
            items.extend((job.status == JobStatus::Running).then(|| item("stop")));
        }
        for subagent in &self.app.borrow().conversation.subagents {
            items.push(
                Item::new(format!("stop {}", subagent.id), "subagent").labelled(format!("stop {}", subagent.label)),
            );
        }
        if items.is_empty() {
            return Err(none());
        }
        let chosen = self.ask(Dialog::pick("Jobs and subagents", items)).await?;
        let (action, id) = chosen.split_once(' ').unwrap_or_default();
        let Some(job) = jobs.iter().find(|job| job.id == id && action == "read") else {
            return sessions::stop_one(cx, session, id.into()).await;
        };
        let tail = output::watch(cx, session, extra::get_as(&job.spec.extra, "callId").unwrap_or_default(), 0).await?;
        let heading = Line::from(span(&format!("{id}: {}", job.spec.label), BOLD));
        self.show(|_| [vec![heading], lines(&tail.text, PLAIN)].concat());
        Ok(())
    }
}
