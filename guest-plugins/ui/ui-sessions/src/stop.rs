//! Stops a session's work, and keeps it stopped until the user speaks.

use crate::Sessions;
use dsh_sdk::agent::agents;
use dsh_sdk::prelude::*;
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
        self.commands.remove(&session).inspect(|canceller| canceller.cancel());
        dsh_agent_control::stop(&Sessions::get().manager.cx, session, true).await
    }
}
