//! Stops a session's work, and keeps it stopped until the user speaks.

use crate::Sessions;
use dsh_sdk::agent::agents;
use dsh_sdk::background::{StopRequest, Target, stopping};
use dsh_sdk::prelude::*;
use dsh_sdk::session::CancelCause;
use dsh_sdk::{Canceller, PerAgent};

#[derive(Default)]
pub struct Stopper {
    /// Cancels the commands that were sent to a session since its last stop.
    commands: PerAgent<Canceller>,
}

impl Stopper {
    /// Lets the agent wake again. Returns a context that its next stop cancels.
    pub async fn release(&self, session: &str) -> Result<Context> {
        let cx = &Sessions::get().manager.cx;
        let scope = agents::context_of(cx, session.into()).await?;
        agents::set_held(cx, session.into(), false).await?;
        Ok(self.commands.with(session, |canceller| canceller.context()).unwrap_or_else(|| {
            let canceller = Canceller::new(cx);
            let context = canceller.context();
            self.commands.insert_scoped(&scope, session, canceller);
            context
        }))
    }

    pub async fn stop_all(&self, session: String) -> Result<()> {
        let cx = &Sessions::get().manager.cx;
        // The hold comes first, since work that ends would wake the agent.
        agents::set_held(cx, session.clone(), true).await?;
        agents::cancel(cx, session.clone(), CancelCause::User, true).await?;
        self.commands.remove(&session).inspect(|canceller| canceller.cancel());
        stop(session, Target::Everything).await
    }
}

pub async fn stop(agent: String, target: Target) -> Result<()> {
    let scope = agents::context_of(&Sessions::get().manager.cx, agent.clone()).await?;
    stopping::dispatch(&scope, None, || StopRequest { agent, target, extra: None }).await
}
