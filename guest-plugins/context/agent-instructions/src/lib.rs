//! Gives the model the user's and the project's instruction files, and keeps it up to date with them.

mod changes;
mod config;
mod message;
mod survey;

use changes::{Known, Source};
use config::Config;
use dsh_context_files::{Told, follows_a_look, note, path};
use dsh_sdk::agent::{self, StepDecision, StepProposal};
use dsh_sdk::fs::{self, Observation};
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::{Next, session};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use survey::{Folder, Surveyor};

/// The reference's name for this source, so that either can resume the other's sessions.
const SOURCE: &str = "agent-instructions";

struct AgentInstructions {
    surveyor: Surveyor,
    briefings: RefCell<BTreeMap<String, Briefing>>,
    /// By agent, the folders of the files that its tools have touched since its last step.
    touched: RefCell<BTreeMap<String, BTreeSet<String>>>,
}

impl State for AgentInstructions {}
export!(AgentInstructions: agent::pre_step, agent::disposed, fs::observed);

/// Where one agent works, and what it has been told.
struct Briefing {
    /// The project's root and the working folder.
    place: Option<(String, String)>,
    told: Told,
    known: Known,
    /// Since the last step that may have changed a file.
    surveyed: BTreeSet<Folder>,
}

impl Plugin for AgentInstructions {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        config.check().map_err(Error::config)?;
        if config.max_bytes == 0 {
            return Ok(());
        }
        let surveyor = Surveyor::new(cx.clone(), config);
        let this = Self { surveyor, briefings: RefCell::default(), touched: RefCell::default() }.install();
        agent::pre_step::listen(&cx, async move |cx, proposal, next| this.brief(cx, proposal, next).await)?;
        fs::observed::listen(&cx, async move |_, Observation { agent, path, version, .. }| {
            if let (Some(agent), Some(folder), Some(_)) = (agent, path::parent(&path), version) {
                this.touched.borrow_mut().entry(agent).or_default().insert(folder.into());
            }
            Ok(())
        })?;
        agent::disposed::listen(&cx, async move |_, agent| {
            this.briefings.borrow_mut().remove(&agent);
            this.touched.borrow_mut().remove(&agent);
            Ok(())
        })
        .map(drop)
    }
}

impl AgentInstructions {
    async fn brief(
        &self,
        cx: &Context,
        proposal: StepProposal,
        next: Next<'_, StepProposal, StepDecision>,
    ) -> Result<StepDecision> {
        let (agent, begins_turn) = (proposal.agent.clone(), proposal.at.step == 1);
        let is_unchanged = follows_a_look(&proposal);
        // The rest of the chain goes first, since it may compact the history.
        let mut messages = match next.run(cx, proposal).await? {
            StepDecision::Enter(messages) if !(begins_turn && messages.is_empty()) => messages,
            no_step => return Ok(no_step),
        };
        let known = self.briefings.borrow_mut().remove(&agent);
        let mut briefing = match known {
            Some(briefing) => briefing,
            None => self.locate(cx, &agent).await?,
        };
        if !is_unchanged {
            briefing.surveyed.clear();
        }
        let update = self.update(cx, &agent, &mut briefing, begins_turn).await;
        self.briefings.borrow_mut().insert(agent, briefing);
        // Ahead of the task, as small models answer the last message.
        messages.splice(..0, update?);
        Ok(StepDecision::Enter(messages))
    }

    async fn locate(&self, cx: &Context, agent: &str) -> Result<Briefing> {
        let place = match session::log::header_of(cx, agent.into()).await?.cwd {
            Some(cwd) => Some(self.surveyor.locate(&cwd).await),
            None => None,
        };
        Ok(Briefing { place, told: Told::default(), known: Known::default(), surveyed: BTreeSet::new() })
    }

    /// The message that brings the model up to date, if it needs one.
    async fn update(
        &self,
        cx: &Context,
        agent: &str,
        Briefing { place, told, known, surveyed }: &mut Briefing,
        begins_turn: bool,
    ) -> Result<Option<Message>> {
        let news = told.catch_up::<Source>(cx, agent, SOURCE).await?;
        let mut folders = BTreeSet::new();
        if news.is_fresh {
            surveyed.clear();
            folders.extend(std::mem::take(known).folders());
        }
        news.sources.into_iter().for_each(|source| known.apply(source.changes));
        let mut touched = self.touched.borrow_mut().remove(agent).unwrap_or_default();
        if begins_turn || news.is_fresh {
            folders.extend(known.folders());
        } else if touched.is_empty() {
            return Ok(None);
        }
        folders.insert(Folder::Home);
        if let Some((root, cwd)) = place.as_ref() {
            touched.insert(cwd.clone());
            let above = touched.iter().flat_map(|folder| path::ancestors(folder));
            folders
                .extend(above.filter_map(|folder| path::relative(root, folder)).map(|way| Folder::Project(way.into())));
        }
        let mut updates = Vec::new();
        for folder in folders.into_iter().filter(|folder| surveyed.insert(folder.clone())) {
            if let Some(files) = self.surveyor.files(&folder, place.as_ref().map(|(root, _)| root.as_str())).await {
                updates.extend(known.compare(&folder, files));
            }
        }
        if updates.is_empty() {
            return Ok(None);
        }
        let rendered = message::render(&updates, self.surveyor.config.max_bytes);
        if let Some(shortfall) = rendered.shortfall {
            self.surveyor.disk.warn(format!("{shortfall} Shorten them, or raise `maxBytes`."));
        }
        told.expect_note();
        note(SOURCE, &Source::of(updates), rendered.text).map(Some)
    }
}
