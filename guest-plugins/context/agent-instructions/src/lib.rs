//! Gives the model the user's and the project's instruction files, and tells it when they change.

mod changes;
mod claude;
mod config;
mod imports;
mod message;
mod scan;

use changes::{SentFiles, Source};
use config::Config;
use dsh_context_files::{NoteTracker, follows_read_only_step, note, path};
use dsh_sdk::agent::{self, StepDecision, StepProposal};
use dsh_sdk::fs::{self, Observation};
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::{Changes, Next, PerAgent, session};
use scan::{Folder, Scanner};
use std::collections::BTreeSet;

/// The reference uses the same name for this source, so that it and dsh can resume each other's sessions.
const SOURCE: &str = "agent-instructions";

struct AgentInstructions {
    scanner: Scanner,
    states: PerAgent<AgentState>,
    touched: PerAgent<Touched>,
}

/// The folders of the files that one agent's tools have touched.
#[derive(Default)]
struct Touched {
    since_last_step: BTreeSet<String>,
    /// Those that have been scanned since the last step that may have changed a file.
    covered: BTreeSet<String>,
    uncovered: Changes,
}

impl Touched {
    fn add(&mut self, folder: &str) {
        if !self.covered.contains(folder) {
            self.uncovered.notify();
        }
        self.since_last_step.insert(folder.into());
    }

    /// Returns the folders that the step must scan, unless it has their last scan.
    fn take(&mut self, cx: &Context, has_scans: bool) -> Result<BTreeSet<String>> {
        self.uncovered.track(cx)?;
        self.covered.retain(|_| has_scans);
        self.covered.extend(self.since_last_step.iter().cloned());
        Ok(std::mem::take(&mut self.since_last_step))
    }
}

impl State for AgentInstructions {}
export!(AgentInstructions: agent::pre_step, agent::disposed, fs::observed);

/// Where one agent works, and which instructions it has been sent.
struct AgentState {
    /// The project's root and the working folder.
    location: Option<(String, String)>,
    tracker: NoteTracker,
    sent: SentFiles,
    /// The folders that have been scanned since the last step that may have changed a file.
    scanned: BTreeSet<Folder>,
}

impl Plugin for AgentInstructions {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.check().map_err(Error::config)?;
        if config.max_bytes == 0 {
            return Ok(());
        }
        let scanner = Scanner::new(cx.clone(), config);
        let this = Self { scanner, states: PerAgent::default(), touched: PerAgent::default() }.install();
        agent::pre_step::listen(&cx, async move |cx, proposal, next| this.before_step(cx, proposal, next).await)?;
        fs::observed::listen(&cx, async move |_, Observation { agent, path, version, .. }| {
            if let (Some(agent), Some(folder), Some(_)) = (agent, path::parent(&path), version) {
                this.touched.with_or_default(&agent, |touched| touched.add(folder));
            }
            Ok(())
        })?;
        this.states.forget_disposed_agents(&cx)?;
        this.touched.forget_disposed_agents(&cx)
    }
}

impl AgentInstructions {
    async fn before_step(
        &self,
        cx: &Context,
        proposal: StepProposal,
        next: Next<'_, StepProposal, StepDecision>,
    ) -> Result<StepDecision> {
        let (agent, begins_turn) = (proposal.agent.clone(), proposal.at.step == 1);
        let is_unchanged = follows_read_only_step(&proposal);
        // The rest of the chain goes first, since it may compact the history.
        let mut messages = match next.run(cx, proposal).await? {
            StepDecision::Enter(messages) if !(begins_turn && messages.is_empty()) => messages,
            no_step => return Ok(no_step),
        };
        let existing = self.states.remove(&agent);
        let mut state = match existing {
            Some(state) => state,
            None => self.locate(cx, &agent).await?,
        };
        if !is_unchanged {
            state.scanned.clear();
        }
        let update = self.update(cx, &agent, &mut state, begins_turn).await;
        // The next step that may have changed a file must make the scans out of date.
        if is_unchanged || state.scanned.is_empty() {
            cx.allow_caching(None);
        }
        self.states.insert(&agent, state);
        // The update goes before the task, because small models answer the last message.
        messages.splice(..0, update?);
        Ok(StepDecision::Enter(messages))
    }

    async fn locate(&self, cx: &Context, agent: &str) -> Result<AgentState> {
        let location = match session::log::header_of(cx, agent.into()).await?.cwd {
            Some(cwd) => Some(self.scanner.locate(&cwd).await),
            None => None,
        };
        Ok(AgentState {
            location,
            tracker: NoteTracker::default(),
            sent: SentFiles::default(),
            scanned: BTreeSet::new(),
        })
    }

    /// Returns the message that brings the model up to date, if it needs one.
    async fn update(
        &self,
        cx: &Context,
        agent: &str,
        AgentState { location, tracker, sent, scanned }: &mut AgentState,
        begins_turn: bool,
    ) -> Result<Option<Message>> {
        let new_notes = tracker.catch_up::<Source>(cx, agent, SOURCE).await?;
        let mut folders = BTreeSet::new();
        if new_notes.is_reset {
            scanned.clear();
            folders.extend(std::mem::take(sent).folders());
        }
        new_notes.sources.into_iter().for_each(|source| sent.apply(source.changes));
        let mut touched = self.touched.with_or_default(agent, |touched| touched.take(cx, !scanned.is_empty()))?;
        if begins_turn || new_notes.is_reset {
            folders.extend(sent.folders());
        } else if touched.is_empty() {
            return Ok(None);
        }
        folders.extend([Folder::ClaudeHome, Folder::Home]);
        if let Some((root, cwd)) = location.as_ref() {
            touched.insert(cwd.clone());
            let above = touched.iter().flat_map(|folder| path::ancestors(folder));
            folders.extend(
                above
                    .filter_map(|folder| path::relative(root, folder))
                    .map(|relative_path| Folder::Project(relative_path.into())),
            );
        }
        let mut updates = Vec::new();
        for folder in folders.into_iter().filter(|folder| scanned.insert(folder.clone())) {
            if let Some(files) = self.scanner.files(&folder, location.as_ref().map(|(root, _)| root.as_str())).await {
                updates.extend(sent.compare(&folder, files));
            }
        }
        if updates.is_empty() {
            return Ok(None);
        }
        let rendered = message::render(&updates, self.scanner.config.max_bytes);
        if let Some(truncation_notice) = rendered.truncation_notice {
            self.scanner.disk.warn(format!("{truncation_notice} Shorten them, or raise `maxBytes`."));
        }
        tracker.expect_note();
        note(SOURCE, &Source::of(updates), rendered.text).map(Some)
    }
}
