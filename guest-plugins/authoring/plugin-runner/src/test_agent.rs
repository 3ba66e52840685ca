//! An agent that never takes a turn, so that tools have a session, a scope and a confinement.

use dsh_sdk::agent::{AgentInfo, agents, default_model};
use dsh_sdk::host::app;
use dsh_sdk::llm::Content;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Header, custody};
use dsh_sdk::tools::{Call, executor};
use dsh_sdk::uuid;

pub struct TestAgent {
    agent: String,
    cx: Context,
}

impl TestAgent {
    pub async fn create(cx: &Context) -> Result<Self> {
        let agent = dsh_sdk::session::new_id();
        let (header, config) = (Header::new(&agent, Some(app::cwd())), default_model::config(cx).await?);
        agents::create(cx, AgentInfo { header, config, extra: None }, None, Callback::lifetime(cx)?).await?;
        Ok(Self { cx: agents::context_of(cx, agent.clone()).await?, agent })
    }

    /// Calls a tool and returns the text that the model would see. A failed call is an error.
    pub async fn call(&self, tool: &str, arguments: String) -> Result<String> {
        let (agent, cwd) = (Some(self.agent.clone()), Some(app::cwd()));
        let (parent_id, root_id, traits, extra) = (None, None, None, None);
        let call = Call { id: uuid(), name: tool.into(), arguments, agent, cwd, parent_id, root_id, traits, extra };
        let outcome = executor::execute(&self.cx, call).await?;
        let text = Vec::from_iter(outcome.content.iter().filter_map(Content::as_text)).join("\n");
        match outcome.error {
            Some(error) => Err(Error::new(&error.code, text.strip_prefix("Error: ").unwrap_or(&text))),
            None => Ok(text),
        }
    }

    /// Disposes of the agent and removes its session.
    pub async fn dispose(self, cx: &Context) -> Result<()> {
        agents::dispose(cx, self.agent.clone()).await?;
        custody::remove(cx, self.agent)
            .await
            .or_else(|error| if error.is("SESSION_NOT_FOUND") { Ok(()) } else { Err(error) })
    }
}
