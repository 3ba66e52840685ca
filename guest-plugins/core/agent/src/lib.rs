//! The agent registry. It owns each agent's scope, session and inbox, and asks the installed loop for turns.

mod agent;
mod fork;
mod inbox;
mod revival;

use agent::Agent;
use dsh_sdk::agent::{self as api, Activity, AgentInfo, agents, drivers};
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{CancelCause, InboxQueue, archive, custody};
use dsh_sdk::{Blob, task, warn};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Default)]
struct Agents {
    by_id: RefCell<BTreeMap<String, Rc<Agent>>>,
    driver: RefCell<Option<Callback>>,
}

impl State for Agents {}
export!(Agents: api::agents, api::drivers, api::revival, api::incoming);

impl Plugin for Agents {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Self::default().install();
        Ok(())
    }

    async fn unload() {
        Self::get().dispose_all().await;
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(agents::NAME, "agents").optional(archive::NAME).optional(custody::NAME);
    }
}

impl Agents {
    fn find(id: &str) -> Result<Rc<Agent>> {
        let found = Self::get().by_id.borrow().get(id).cloned();
        found.ok_or_else(|| Error::new("AGENT_NOT_FOUND", format!("there is no live agent {id}")))
    }

    async fn remove(&self, agent: &Rc<Agent>) -> Result<()> {
        let closed = agent.dispose().await;
        self.by_id.borrow_mut().retain(|_, other| !Rc::ptr_eq(other, agent));
        closed
    }

    async fn remove_orphan(&self, agent: &Rc<Agent>) {
        if let Err(error) = self.remove(agent).await {
            warn!("closing {}: {error}", agent.id());
        }
    }

    async fn dispose_all(&self) {
        let all: Vec<_> = self.by_id.borrow().values().cloned().collect();
        all.iter().for_each(|agent| agent.abort(CancelCause::Disposed));
        for agent in &all {
            self.remove_orphan(agent).await;
        }
    }
}

impl agents::Guest for Agents {
    async fn create(cx: &Context, info: AgentInfo, seed: Option<Blob>, owner: Callback) -> Result<()> {
        let registry = Self::get();
        let driver = registry.driver.borrow().clone().filter(Callback::alive);
        let driver =
            driver.ok_or_else(|| Error::new("NO_DRIVER", "no agent loop is mounted; enable the row agent-loop"))?;
        let source = if seed.is_some() { "resume" } else { "startup" };
        let agent = Agent::open(cx, info, seed, driver).await?;
        registry.by_id.borrow_mut().insert(agent.id().into(), agent.clone());
        if let Err(error) = agent.announce(source).await {
            registry.remove_orphan(&agent).await;
            return Err(error);
        }
        task::spawn(async move {
            if agent.context().until_cancelled(owner.gone()).await.is_ok() {
                registry.remove_orphan(&agent).await;
            }
        });
        Ok(())
    }

    async fn context_of(_: &Context, agent: String) -> Result<Context> {
        Ok(Self::find(&agent)?.context().clone())
    }

    async fn all(_: &Context) -> Result<Vec<AgentInfo>> {
        Ok(Self::get().by_id.borrow().values().map(|agent| agent.info.clone()).collect())
    }

    async fn status(_: &Context, agent: String) -> Result<Activity> {
        Ok(Self::find(&agent)?.activity())
    }

    async fn send(_: &Context, agent: String, message: Message, queue: InboxQueue, wake: bool) -> Result<()> {
        Self::find(&agent)?.send(message, queue, wake).await
    }

    async fn withdraw(_: &Context, agent: String, message_id: String) -> Result<Option<Message>> {
        Self::find(&agent)?.inbox.withdraw(&message_id).await
    }

    async fn cancel(_: &Context, agent: String, cause: CancelCause, keep_inbox: bool) -> Result<()> {
        let agent = Self::find(&agent)?;
        agent.abort(cause);
        if keep_inbox { Ok(()) } else { agent.inbox.discard().await }
    }

    async fn set_held(_: &Context, agent: String, is_held: bool) -> Result<()> {
        Self::find(&agent).map(|agent| agent.is_held.set(is_held))
    }

    async fn when_idle(cx: &Context, agent: String) -> Result<()> {
        cx.until_cancelled(Self::find(&agent)?.when_idle()).await?
    }

    async fn dispose(_: &Context, agent: String) -> Result<()> {
        Self::get().remove(&Self::find(&agent)?).await
    }
}

impl drivers::Guest for Agents {
    async fn install(_: &Context, driver: Callback) -> Result<()> {
        let registry = Self::get();
        if let Some(other) = registry.driver.borrow().as_ref().filter(|other| other.alive()) {
            let message = format!("{} is the agent loop already; disable one of the two rows", other.owner());
            return Err(Error::new("DUPLICATE_DRIVER", message));
        }
        registry.driver.replace(Some(driver.clone()));
        task::spawn(async move {
            driver.gone().await;
            registry.dispose_all().await;
        });
        Ok(())
    }

    async fn claim(cx: &Context, agent: String, turn: u32, first_step: bool) -> Result<Vec<Message>> {
        Self::find(&agent)?.inbox.claim(cx, turn, first_step).await
    }

    async fn is_steered(_: &Context, agent: String) -> Result<bool> {
        Ok(Self::find(&agent)?.inbox.has_messages(InboxQueue::NextStep))
    }

    async fn why_cancelled(_: &Context, agent: String) -> Result<CancelCause> {
        Ok(Self::find(&agent)?.cancel_cause())
    }
}
