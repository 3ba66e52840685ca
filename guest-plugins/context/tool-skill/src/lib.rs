//! Shows skills to the model through a catalogue and the `skill` tool, and loads those that a person invokes with
//! `/name`.

mod arguments;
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
use dsh_sdk::{Next, PerAgent, extra, session};
use serde_json::json;
use std::collections::BTreeSet;

const TOOL: &str = "skill";
const MAX_SUGGESTIONS: usize = 20;

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// How many characters of each description the catalogue shows.
    #[schemars(range(min = 3))]
    catalog_description_max_length: usize,
    /// The budget of the whole catalogue. Past it, descriptions are shortened, and then skills are left out.
    catalog_max_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { catalog_description_max_length: 1024, catalog_max_bytes: 16_000 }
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
        let description = "Load the instructions of a skill, before you start a task that its description \
            covers. Only the names in the catalogue exist, and without a catalogue there are none.";
        Tool::new(TOOL, description).read_only().register(&cx, load).await
    }
}

async fn load(cx: &Context, call: &Call, Arguments { name }: Arguments) -> Result<Loaded> {
    match skills::load(cx, call.cwd.clone(), name.clone()).await {
        Ok(loaded) if loaded.skill.model_invocable => Ok(loaded.into()),
        Ok(_) => Err(Error::new("SKILL_NOT_FOUND", format!("only the user can call up the skill {name:?}"))),
        Err(error) if error.is("SKILL_NOT_FOUND") => {
            let (listing, word) = (skills::all(cx, call.cwd.clone()).await?, name.to_lowercase());
            let offered = listing.skills.iter().filter(|skill| skill.model_invocable);
            let near =
                offered.filter(|skill| skill.name.contains(&word) || skill.description.to_lowercase().contains(&word));
            let remedy = match Vec::from_iter(near.take(MAX_SUGGESTIONS).map(|skill| &*skill.name)).join(", ") {
                names if names.is_empty() => "use a name from the latest catalogue".into(),
                names => format!("these mention it: {names}"),
            };
            Err(Error::new(&error.code, format!("{error}; {remedy}")))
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
        let update = catalogue.update(cx, &agent, &listing, &self.config).await?;
        self.states.insert(&agent, (cwd, catalogue, Some(listing)));
        messages.splice(..0, update);
        messages.extend(invoked_skills);
        cx.allow_caching(None);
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
    let (mut used, mut notes) = (BTreeSet::new(), Vec::new());
    for text in messages.iter().filter(|message| message.source == Source::User).map(Message::text) {
        let mut end = 0;
        for word in text.split_inclusive(char::is_whitespace) {
            end += word.len();
            let invoked = word.trim_end().strip_prefix('/').and_then(|name| listing.invoked_by(name));
            let Some(name) = invoked.map(|skill| &skill.name).filter(|name| used.insert(*name)) else { continue };
            let mut loaded = skills::load(cx, cwd.clone(), name.clone()).await?;
            if extra::get(&loaded.skill.extra, "takesArguments") == true {
                loaded.body = arguments::substitute(&loaded.body, text[end..].trim());
            }
            let loaded = Loaded::from(loaded);
            let text = format!("The user has called up this skill. Follow it.\n{}", tools::Output::render(&loaded));
            notes.push(note(
                "skill-invocation",
                &json!({"name": name, "form": "instructions", "keepAs": loaded.title()}),
                text,
            )?);
        }
    }
    Ok(notes)
}
