//! Gives each tool call its agent's confinement, and a wider one when the user allows it.

mod config;
mod escalation;
mod grounds;
mod prompt;
mod standing;

use config::Config;
use dsh_sdk::approval::approval;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::{Escalation, policy};
use dsh_sdk::session::persistence;
use dsh_sdk::spill::spill;
use dsh_sdk::system_prompt::{self, Part};
use dsh_sdk::tools::{self, Call, Outcome};
use dsh_sdk::{Confinement, ListenOptions, Next, SandboxMode, agent};
use grounds::Grounds;
use standing::Standing;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

struct SandboxPolicy {
    config: Config,
    /// Calls that no agent makes share the key `None`.
    grounds: RefCell<BTreeMap<Option<String>, Rc<Grounds>>>,
}
impl State for SandboxPolicy {}
export!(SandboxPolicy: policy, tools::execute, agent::disposed, system_prompt::text);

impl Plugin for SandboxPolicy {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let this = Self { config: config.resolved(&cx).await?, grounds: RefCell::default() }.install();
        let confine = async move |cx: &Context, call: Call, next: Next<'_, Call, Outcome>| {
            next.run(&cx.confine(&this.confinement(cx, &call.agent).await?)?, call).await
        };
        // Outermost, so that what other wrappers do for a call is confined like the call.
        tools::execute::listen_with(&cx, ListenOptions { prepend: true, ..ListenOptions::default() }, confine)?;
        agent::disposed::listen(&cx, async move |_, agent| {
            this.grounds.borrow_mut().remove(&Some(agent));
            Ok(())
        })?;
        let describe = async move |cx: &Context, agent| {
            let Standing { mode, is_planning } = this.standing(cx, &agent).await?;
            Ok(prompt::describe(&this.bounds(cx, &agent, mode).await?, is_planning))
        };
        Part::context("sandbox:policy", 110).register_computed(&cx, describe).await.map(drop)
    }

    fn describe(manifest: &mut Manifest) {
        manifest
            .optional(approval::NAME)
            .optional(persistence::NAME)
            .optional(spill::NAME)
            .optional(dsh_sdk::skill::folders::NAME)
            .optional(dsh_sdk::sandbox::allowances::NAME);
    }
}

impl SandboxPolicy {
    async fn standing(&self, cx: &Context, agent: &Option<String>) -> Result<Standing> {
        Standing::of(cx, agent.as_deref(), self.grounds(cx, agent).await?.is_subagent, self.config.mode).await
    }

    async fn grounds(&self, cx: &Context, agent: &Option<String>) -> Result<Rc<Grounds>> {
        if let Some(known) = self.grounds.borrow().get(agent) {
            return Ok(known.clone());
        }
        let surveyed = Rc::new(Grounds::survey(cx, &self.config, agent.as_deref()).await?);
        // Parallel first calls must end up with the same temp folder.
        Ok(self.grounds.borrow_mut().entry(agent.clone()).or_insert(surveyed).clone())
    }

    /// The confinement for `cx`, without the temp folder if that has yet to be made.
    async fn bounds(&self, cx: &Context, agent: &Option<String>, mode: SandboxMode) -> Result<Confinement> {
        let grounds = self.grounds(cx, agent).await?;
        Ok(match cx.confinement() {
            Some(inherited) => grounds.inherit(mode, inherited),
            None => grounds.confinement(mode, self.config.network),
        })
    }

    async fn confinement(&self, cx: &Context, agent: &Option<String>) -> Result<Confinement> {
        if cx.confinement().is_none() {
            self.grounds(cx, agent).await?.make_temp()?;
        }
        self.bounds(cx, agent, self.standing(cx, agent).await?.mode).await
    }
}

impl policy::Guest for SandboxPolicy {
    async fn mode_of(cx: &Context, agent: String) -> Result<SandboxMode> {
        standing::own_mode(cx, &agent, Self::get().config.mode).await
    }

    async fn confine(cx: &Context, agent: Option<String>) -> Result<Context> {
        cx.confine(&Self::get().confinement(cx, &agent).await?)
    }

    async fn escalate(cx: &Context, request: Escalation) -> Result<Context> {
        let (this, agent, mode) = (Self::get(), Some(request.agent.clone()), request.mode);
        let current = this.confinement(cx, &agent).await?;
        escalation::unless_planning(this.standing(cx, &agent).await?)?;
        escalation::approve(cx, current.mode, request).await?;
        // Plan mode may have begun while the question stood.
        escalation::unless_planning(this.standing(cx, &agent).await?)?;
        cx.confine(&Confinement { mode, ..current })
    }
}
