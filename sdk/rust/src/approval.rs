//! Asking a person before something happens.

use crate::agent::agents;
use crate::llm::Message;
use crate::session::InboxQueue;
pub use crate::wit::approval::{types::*, *};
use crate::{Context, Result};

impl Question {
    /// Tells the model why the user refuses, in a message that follows the call's result. Call it before answering,
    /// and grant the row `call: [agent/agents]`. A blank reason sends nothing.
    pub async fn explain_refusal(&self, cx: &Context, reason: &str) -> Result<()> {
        if reason.trim().is_empty() {
            return Ok(());
        }
        let message = Message::user(format!("I refused that call of {}: {}", self.tool_name, reason.trim()));
        agents::send(cx, self.agent.clone(), message, InboxQueue::NextStep, false).await
    }
}
