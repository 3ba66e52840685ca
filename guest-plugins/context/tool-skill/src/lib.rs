//! Shows skills to the model through a catalogue and the `skill` tool, and loads those that a person invokes with
//! `/name`.

mod catalogue;
mod content;

use catalogue::Catalogue;
use content::Loaded;
use dsh_context_files::{follows_read_only_step, note};
use dsh_sdk::agent::{self, StepDecision, StepProposal};
use dsh_sdk::llm::{Message, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::skill::{Listing, skills};
use dsh_sdk::tools::{self, Call, Tool};
use dsh_sdk::{Next, PerAgent, session};
use serde_json::json;
use std::collections::BTreeSet;

const TOOL: &str = "skill";

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// How many characters of each description the catalogue shows.
    #[schemars(range(min = 3))]
    catalog_description_max_length: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { catalog_description_max_length: 500 }
    }
}

struct ToolSkill {
    config: Config,
    /// The state of each agent, by its id.
    states: PerAgent<AgentState>,
}

/// An agent's working folder, the catalogue that its model was sent, and the last listing.
type AgentState = (Option<String>, Catalogue, Option<Listing>);

impl State for ToolSkill {}
export!(ToolSkill: tools::tool, agent::pre_step, agent::disposed);

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    name: String,
}

impl Plugin for ToolSkill {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let this = Self { config, states: PerAgent::default() }.install();
        agent::pre_step::listen(&cx, async move |cx, proposal, next| this.before_step(cx, proposal, next).await)?;
        this.states.forget_disposed_agents(&cx)?;
        Tool::new(TOOL, "Load the instructions of a skill from the catalogue.").read_only().register(&cx, load).await
    }
}

async fn load(cx: &Context, call: &Call, Arguments { name }: Arguments) -> Result<Loaded> {
    match skills::load(cx, call.cwd.clone(), name.clone()).await {
        Ok(loaded) if loaded.skill.model_invocable => Ok(loaded.into()),
        Ok(_) => Err(Error::new("SKILL_NOT_FOUND", format!("only the user can call up the skill {name:?}"))),
        Err(error) if error.is("SKILL_NOT_FOUND") => {
            Err(Error::new(&error.code, format!("{error}; use a name from the latest catalogue")))
        }
        Err(error) => Err(error),
    }
}

impl ToolSkill {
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
        let (cwd, mut catalogue, last) = match existing {
            Some(existing) => existing,
            None => (session::log::header_of(cx, agent.clone()).await?.cwd, Catalogue::default(), None),
        };
        let listing = match last.filter(|_| is_unchanged) {
            Some(listing) => listing,
            None => skills::all(cx, cwd.clone()).await?,
        };
        let invoked_skills = invoked_skills(cx, &cwd, &listing, &messages).await?;
        let update = catalogue.update(cx, &agent, &listing, self.config.catalog_description_max_length).await?;
        self.states.insert(&agent, (cwd, catalogue, Some(listing)));
        messages.splice(..0, update);
        messages.extend(invoked_skills);
        Ok(StepDecision::Enter(messages))
    }
}

/// Returns a message for each skill that a person invoked as `/name`. Tool results and plugin notes can't invoke
/// skills.
async fn invoked_skills(
    cx: &Context,
    cwd: &Option<String>,
    listing: &Listing,
    messages: &[Message],
) -> Result<Vec<Message>> {
    let mut unused: BTreeSet<_> =
        listing.skills.iter().filter(|skill| skill.user_invocable).map(|skill| &*skill.name).collect();
    let mut notes = Vec::new();
    for text in messages.iter().filter(|message| message.source == Source::User).map(Message::text) {
        for name in text.split_whitespace().filter_map(|word| word.strip_prefix('/')) {
            if unused.remove(name) {
                let loaded = Loaded::from(skills::load(cx, cwd.clone(), name.into()).await?);
                let text = format!("The user has called up this skill. Follow it.\n{}", tools::Output::render(&loaded));
                notes.push(note("skill-invocation", &json!({"name": name, "form": "instructions"}), text)?);
            }
        }
    }
    Ok(notes)
}
