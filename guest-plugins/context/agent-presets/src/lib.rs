//! Gives each agent the persona, tools and plugins of its preset, as it is created.

mod config;
mod fitting;
mod recipe;
mod shelf;

use config::Config;
use dsh_sdk::agent::{self, AgentInfo};
use dsh_sdk::prelude::*;
use dsh_sdk::preset::{Preset, presets};
use dsh_sdk::session::{self, EventData, Header, log};
use dsh_sdk::{system_prompt, warn};
use fitting::Fitting;
use shelf::{STANDARD, Shelf};
use std::cell::RefCell;
use std::collections::BTreeMap;

const SELECTED: &str = "agent-preset/selected";

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Selected {
    agent_preset: String,
}

struct AgentPresets {
    shelf: Shelf,
    agents: RefCell<BTreeMap<String, Fitted>>,
}

impl State for AgentPresets {}
export!(AgentPresets: presets, agent::created, agent::disposed, system_prompt::assemble);

struct Fitted {
    cx: Context,
    scope: Option<u64>,
    preset: String,
    /// Absent if it has its preset through an ancestor's scope.
    fitting: Option<Fitting>,
}

impl Plugin for AgentPresets {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let this = Self { shelf: Shelf::new(cx.clone(), config), agents: RefCell::default() }.install();
        agent::created::listen(&cx, async move |cx, AgentInfo { header, .. }| this.fit(cx, header).await)?;
        agent::disposed::listen(&cx, async move |_, agent| {
            this.agents.borrow_mut().remove(&agent);
            Ok(())
        })
        .map(drop)
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(presets::NAME, "agentPresets").remote(presets::NAME).optional(dsh_sdk::tools::presentation::NAME);
    }
}

impl AgentPresets {
    async fn fit(&self, cx: &Context, header: Header) -> Result<()> {
        let scopes = cx.scopes();
        let inherited = scopes.iter().find_map(|scope| {
            let agents = self.agents.borrow();
            agents.values().find(|other| other.scope == Some(*scope)).map(|ancestor| ancestor.preset.clone())
        });
        let logged = session::latest_data::<Selected>(cx, &header.id, SELECTED).await?.map(|event| event.agent_preset);
        let preset = match logged.clone().or(header.agent_preset).or(inherited.clone()) {
            Some(preset) => preset,
            // A changed default never alters a conversation that has begun.
            None if self.shelf.config.default == STANDARD || has_begun(cx, &header.id).await? => STANDARD.into(),
            None => self.default().await,
        };
        let fitting = match inherited.as_ref() == Some(&preset) {
            true => None,
            false => Some(Fitting::new(cx, &self.shelf, &self.shelf.recipe(&preset).await?).await?),
        };
        // In the log rather than only the header, so that a fork has it too.
        if logged.is_none() && preset != STANDARD {
            record(cx, &header.id, &preset).await?;
        }
        let fitted = Fitted { cx: cx.clone(), scope: scopes.first().copied(), preset, fitting };
        self.agents.borrow_mut().insert(header.id, fitted);
        Ok(())
    }

    /// A shared home's default may be a preset that only the reference has.
    async fn default(&self) -> String {
        let default = &self.shelf.config.default;
        match self.shelf.recipe(default).await {
            Err(error) if error.is("PRESET_NOT_FOUND") => {
                warn!("using the preset {STANDARD} in place of the default: {error}");
                STANDARD.into()
            }
            _ => default.clone(),
        }
    }

    fn with_agent<T>(&self, agent: &str, work: impl FnOnce(&mut Fitted) -> T) -> Result<T> {
        let done = self.agents.borrow_mut().get_mut(agent).map(work);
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
        Self::get().shelf.all().await
    }

    async fn of(_: &Context, agent: String) -> Result<String> {
        Self::get().with_agent(&agent, |fitted| fitted.preset.clone())
    }

    async fn select(cx: &Context, agent: String, id: String) -> Result<()> {
        let this = Self::get();
        let locked = |why| Error::new("PRESET_LOCKED", format!("the agent {agent} {why}, so its preset stays"));
        let recipe = this.shelf.recipe(&id).await?;
        if has_begun(cx, &agent).await? {
            return Err(locked("has had a turn"));
        }
        let (own, former) = this.with_agent(&agent, |fitted| (fitted.cx.clone(), fitted.fitting.take()))?;
        let former = former.ok_or_else(|| locked("runs on its parent's"))?.remove().await;
        let (fitting, outcome) = match Fitting::new(&own, &this.shelf, &recipe).await {
            Ok(fitting) => (fitting, Ok(())),
            Err(error) => (Fitting::new(&own, &this.shelf, &former).await?, Err(error)),
        };
        this.with_agent(&agent, |fitted| (fitted.preset, fitted.fitting) = (fitting.recipe.id.clone(), Some(fitting)))?;
        outcome?;
        record(cx, &agent, &id).await
    }
}
