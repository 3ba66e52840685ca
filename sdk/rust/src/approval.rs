//! Asking a person before something happens.

use crate::agent::agents;
use crate::llm::Message;
use crate::session::InboxQueue;
pub use crate::wit::approval::{types::*, *};
use crate::{Context, Result, available, extra};

impl Duration {
    pub const ALL: [Self; 2] = [Self::Session, Self::Project];

    /// The duration's name in logs and protocols.
    pub fn name(self) -> &'static str {
        match self {
            Self::Session => "session",
            Self::Project => "project",
        }
    }
}

impl Question {
    /// Asks for approval. With a `permission`, the person may have a yes remembered. Mark [`approval::NAME`] and
    /// [`permissions::NAME`] optional in the manifest.
    pub async fn ask(self, cx: &Context, permission: Option<Permission>) -> Result<Answer> {
        match permission {
            Some(permission) if available(permissions::NAME) => permissions::request(cx, self, permission).await,
            _ if available(approval::NAME) => approval::ask(cx, self).await,
            _ => Ok(Answer::Unavailable),
        }
    }

    /// Whether to offer the person more than a yes for this one call.
    pub fn can_be_remembered(&self) -> bool {
        extra::get(&self.extra, "ticket").is_string()
    }

    /// The answer of a person who allows the call, and with a `duration` also the like of it later. Mark
    /// [`replies::NAME`] as [`if_granted`](crate::Manifest::if_granted) in the manifest.
    pub async fn allow(&self, cx: &Context, duration: Option<Duration>) -> Result<Answer> {
        if let Some((ticket, duration)) = extra::get_as(&self.extra, "ticket").zip(duration) {
            replies::remember(cx, ticket, duration).await?;
        }
        Ok(Answer::AllowedOnce)
    }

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
