//! Gives each tool call its agent's confinement, and a wider one when the user allows it.

mod config;
mod effective_mode;
mod escalation;
mod folders;
mod masks;
mod narrowing;
mod opening;
mod privacy;
mod prompt;
mod remembered;

use config::Config;
use dsh_sdk::approval::{approval, permissions};
use dsh_sdk::host::file_types::SecretPlace;
use dsh_sdk::host::secrets;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{Escalation, policy};
use dsh_sdk::session::{self, PlanModeEvent, PluginEvent, SandboxModeEvent, persistence};
use dsh_sdk::spill::spill;
use dsh_sdk::system_prompt::{self, Part};
use dsh_sdk::tools::{self, Call, Outcome};
use dsh_sdk::{Blob, Confinement, ListenOptions, Next, PerAgent, SandboxMode, agent};
use effective_mode::EffectiveMode;
use escalation::Need;
use folders::AgentFolders;
use remembered::Remembered;
use std::rc::Rc;

/// The key that calls without an agent share. No session has an empty id.
const NO_AGENT: &str = "";

struct SandboxPolicy {
    config: Config,
    folders: PerAgent<Rc<AgentFolders>>,
    remembered: Remembered,
}
impl State for SandboxPolicy {}
export!(SandboxPolicy: policy, tools::execute, agent::incoming, agent::disposed, session::event, system_prompt::text);

impl Plugin for SandboxPolicy {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let (folders, remembered) = Default::default();
        let this = Self { config: config.resolved(&cx).await?, folders, remembered }.install();
        let confine = async move |cx: &Context, call: Call, next: Next<'_, Call, Outcome>| {
            let cx = &cx.confine(&this.confinement(cx, &call.agent).await?)?;
            if let Err(refusal) = masks::check_call(cx, &call).await {
                return Ok(refusal.into());
            }
            masks::in_outcome(cx, next.run(cx, call).await?).await
        };
        // This listener is outermost, so that what other wrappers do for a call is confined like the call.
        tools::execute::listen_with(&cx, ListenOptions { prepend: true, ..ListenOptions::default() }, confine)?;
        agent::incoming::listen(&cx, async move |cx, mut event, next| {
            let confinement = this.confinement_so_far(cx, &Some(event.agent.clone()), SandboxMode::ReadOnly).await?;
            event.messages = masks::in_messages(&cx.confine(&confinement)?, event.messages).await?;
            next.run(cx, event).await
        })?;
        let modes = ListenOptions::topics([SandboxModeEvent::TYPE, PlanModeEvent::TYPE]);
        session::event::listen_with(&cx, modes, narrowing::on_mode_event)?;
        let secrets_note = async move |cx: &Context, _| {
            // The list is only a hint, and seldom grows while dsh runs.
            cx.allow_caching(None);
            Ok(privacy::describe(&this.config))
        };
        Part::context("sandbox:secrets", 111).register_computed(&cx, secrets_note).await?;
        this.folders.forget_disposed_agents(&cx)?;
        let describe = async move |cx: &Context, agent| {
            let EffectiveMode { mode, is_planning } = this.effective_mode(cx, &agent).await?;
            let confinement = this.confinement_so_far(cx, &agent, mode).await?;
            // Each tool call looks at the openings anew, and so ends this answer if they have changed.
            this.remembered.changes.track(cx)?;
            cx.allow_caching(None);
            Ok(prompt::describe(&confinement, is_planning))
        };
        Part::context("sandbox:policy", 110).register_computed(&cx, describe).await.map(drop)
    }

    fn describe(manifest: &mut Manifest) {
        manifest
            .optional(approval::NAME)
            .if_granted(permissions::NAME)
            .optional(persistence::NAME)
            .optional(spill::NAME)
            .optional(dsh_sdk::skill::folders::NAME)
            .optional(dsh_sdk::sandbox::allowances::NAME);
    }
}

impl SandboxPolicy {
    async fn effective_mode(&self, cx: &Context, agent: &Option<String>) -> Result<EffectiveMode> {
        EffectiveMode::of(cx, agent.as_deref(), self.folders(cx, agent).await?.is_subagent, self.config.mode).await
    }

    async fn folders(&self, cx: &Context, agent: &Option<String>) -> Result<Rc<AgentFolders>> {
        let key = agent.as_deref().unwrap_or(NO_AGENT);
        if let Some(known) = self.folders.get(key) {
            return Ok(known);
        }
        let resolved = AgentFolders::resolve(cx, &self.config, agent.as_deref()).await?;
        // Parallel first calls must end up with the same temp folder.
        let folders = self.folders.get(key).unwrap_or_else(|| Rc::new(resolved));
        self.folders.insert(key, folders.clone());
        Ok(folders)
    }

    /// The confinement for `cx`, without the temp folder if that has yet to be made.
    async fn confinement_so_far(&self, cx: &Context, agent: &Option<String>, mode: SandboxMode) -> Result<Confinement> {
        let folders = self.folders(cx, agent).await?;
        if let Some(inherited) = cx.confinement() {
            return Ok(folders.inherit(mode, inherited));
        }
        let mut confinement = folders.confinement(mode, self.config.network);
        if let Some(agent) = agent {
            self.remembered.add_to(cx, agent, &folders.openings, &mut confinement).await?;
        }
        Ok(confinement)
    }

    async fn refuse_if_planning(&self, cx: &Context, agent: &Option<String>, needs: &[Need]) -> Result<()> {
        if needs.iter().any(Need::changes_files) && self.effective_mode(cx, agent).await?.is_planning {
            let why = "plan mode is on, so no call can leave read-only; put this change in the plan";
            return Err(escalation::refusal(why.into()));
        }
        Ok(())
    }

    async fn confinement(&self, cx: &Context, agent: &Option<String>) -> Result<Confinement> {
        let (folders, effective) = (self.folders(cx, agent).await?, self.effective_mode(cx, agent).await?);
        if cx.confinement().is_none() {
            folders.make_temp()?;
        }
        if let Some(agent) = agent {
            narrowing::enforce(cx, agent, &folders, effective).await?;
        }
        folders.modes_used.record(effective.mode);
        self.confinement_so_far(cx, agent, effective.mode).await
    }
}

impl policy::Guest for SandboxPolicy {
    async fn find_secrets(cx: &Context, bytes: &Blob, path: Option<String>) -> Result<Vec<SecretPlace>> {
        secrets::find(cx, bytes, path).await
    }

    async fn mode_of(cx: &Context, agent: String) -> Result<SandboxMode> {
        effective_mode::own_mode(cx, &agent, Self::get().config.mode).await
    }

    async fn confine(cx: &Context, agent: Option<String>) -> Result<Context> {
        cx.confine(&Self::get().confinement(cx, &agent).await?)
    }

    async fn escalate(cx: &Context, request: Escalation) -> Result<Context> {
        let (this, agent) = (Self::get(), Some(request.agent.clone()));
        let mut confinement = this.confinement(cx, &agent).await?;
        let needs = Need::all(cx, &request, &confinement).await?;
        this.refuse_if_planning(cx, &agent, &needs).await?;
        for need in &needs {
            need.approve(cx, &request).await?;
            this.remembered.expire();
        }
        // Plan mode may have begun while a question was open.
        this.refuse_if_planning(cx, &agent, &needs).await?;
        for need in needs {
            need.add_to(cx, &mut confinement).await?;
        }
        this.folders(cx, &agent).await?.modes_used.record(confinement.mode);
        cx.confine(&confinement)
    }
}
