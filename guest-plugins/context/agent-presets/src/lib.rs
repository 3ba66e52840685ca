//! Gives each agent the persona, tools and plugins of its preset, as it is created.

mod applied;
mod catalog;
mod config;
mod definition;

use applied::AppliedPreset;
use catalog::{Catalog, STANDARD};
use config::Config;
use dsh_sdk::agent::{self, AgentInfo};
use dsh_sdk::prelude::*;
use dsh_sdk::preset::{Preset, presets};
use dsh_sdk::session::{self, EventData, Header, log};
use dsh_sdk::{PerAgent, system_prompt, tools, warn};

const SELECTED: &str = "agent-preset/selected";

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Selected {
    agent_preset: String,
}

struct AgentPresets {
    catalog: Catalog,
    agents: PerAgent<AgentState>,
}

impl State for AgentPresets {}
export!(AgentPresets: presets, agent::created, agent::disposed, system_prompt::assemble, tools::guard);

struct AgentState {
    cx: Context,
    scope: Option<u64>,
    preset: String,
    /// `None` if the agent inherits its preset through an ancestor's scope.
    applied: Option<AppliedPreset>,
}

impl Plugin for AgentPresets {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let this = Self { catalog: Catalog::new(cx.clone(), config), agents: PerAgent::default() }.install();
        agent::created::listen(&cx, async move |cx, AgentInfo { header, .. }| this.apply_preset(cx, header).await)?;
        this.agents.forget_disposed_agents(&cx)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(presets::NAME, "agentPresets").remote(presets::NAME).optional(tools::presentation::NAME);
    }
}

impl AgentPresets {
    async fn apply_preset(&self, cx: &Context, header: Header) -> Result<()> {
        let scopes = cx.scopes();
        let inherited = scopes.iter().find_map(|scope| {
            self.agents.filter_map(|_, other| (other.scope == Some(*scope)).then(|| other.preset.clone())).pop()
        });
        let logged = session::latest_data::<Selected>(cx, &header.id, SELECTED).await?.map(|event| event.agent_preset);
        let preset = match logged.clone().or(header.agent_preset).or(inherited.clone()) {
            Some(preset) => preset,
            // A changed default never alters a conversation that has begun.
            None if self.catalog.config.default == STANDARD || has_begun(cx, &header.id).await? => STANDARD.into(),
            None => self.default().await,
        };
        let applied = match inherited.as_ref() == Some(&preset) {
            true => None,
            false => Some(AppliedPreset::new(cx, &self.catalog, &self.catalog.definition(&preset).await?).await?),
        };
        // The preset is logged, rather than only put in the header, so that a fork has it too.
        if logged.is_none() && preset != STANDARD {
            record(cx, &header.id, &preset).await?;
        }
        let state = AgentState { cx: cx.clone(), scope: scopes.first().copied(), preset, applied };
        self.agents.insert(&header.id, state);
        Ok(())
    }

    /// Falls back to the standard preset, since a home that is shared with the reference may name a default that only
    /// the reference has.
    async fn default(&self) -> String {
        let default = &self.catalog.config.default;
        match self.catalog.definition(default).await {
            Err(error) if error.is("PRESET_NOT_FOUND") => {
                warn!("using the preset {STANDARD} in place of the default: {error}");
                STANDARD.into()
            }
            _ => default.clone(),
        }
    }

    fn with_agent<T>(&self, agent: &str, work: impl FnOnce(&mut AgentState) -> T) -> Result<T> {
        let done = self.agents.with(agent, work);
        done.ok_or_else(|| Error::new("AGENT_NOT_FOUND", format!("there is no live agent {agent}")))
    }
}

async fn has_begun(cx: &Context, agent: &str) -> Result<bool> {
    Ok(log::latest(cx, agent.into(), "turn/start".into()).await?.is_some())
}

async fn record(cx: &Context, agent: &str, preset: &str) -> Result<()> {
    session::append(cx, agent, EventData::other(SELECTED, &Selected { agent_preset: preset.into() })?).await.map(drop)
}

impl presets::Guest for AgentPresets {
    async fn all(_: &Context) -> Result<Vec<Preset>> {
        Self::get().catalog.all().await
    }

    async fn of(_: &Context, agent: String) -> Result<String> {
        Self::get().with_agent(&agent, |state| state.preset.clone())
    }

    async fn select(cx: &Context, agent: String, id: String) -> Result<()> {
        let this = Self::get();
        let locked = |why| Error::new("PRESET_LOCKED", format!("the agent {agent} {why}, so its preset stays"));
        let definition = this.catalog.definition(&id).await?;
        if has_begun(cx, &agent).await? {
            return Err(locked("has had a turn"));
        }
        let (own, previous) = this.with_agent(&agent, |state| (state.cx.clone(), state.applied.take()))?;
        let previous = previous.ok_or_else(|| locked("runs on its parent's"))?.remove().await;
        let (applied, outcome) = match AppliedPreset::new(&own, &this.catalog, &definition).await {
            Ok(applied) => (applied, Ok(())),
            Err(error) => (AppliedPreset::new(&own, &this.catalog, &previous).await?, Err(error)),
        };
        this.with_agent(&agent, |state| {
            (state.preset, state.applied) = (applied.definition.id.clone(), Some(applied))
        })?;
        outcome?;
        record(cx, &agent, &id).await
    }
}
