//! The `send_message` and `interrupt_agent` tools.

use dsh_sdk::llm::Content;
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::continuable;
use dsh_sdk::tools::{self, Call, Output, Tool};

const SEND: &str = "Give a background subagent that you started a follow-up or a correction. It remembers its \
    earlier work, and answers by message. The message waits for the end of any turn that it is in; use \
    interrupt_agent to cut that short. It fails for a subagent that you waited for.";
const INTERRUPT: &str = "Stop the current turn of a subagent under you, when its work is wrong or no longer needed. \
    Its changes stay, its own subagents go on, and its queued messages wait for the next send_message.";

#[derive(Deserialize, JsonSchema)]
struct Send {
    subagent_id: String,
    message: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Sent {
    message_id: String,
    #[serde(skip)]
    to: String,
}

impl Output for Sent {
    fn render(&self) -> String {
        format!("message queued for subagent {}", self.to)
    }
}

async fn send(cx: &Context, call: &Call, Send { subagent_id, message }: Send) -> Result<Sent> {
    if message.trim().is_empty() {
        return Err(Error::new("INVALID_ARGS", "`message` is empty; say what the subagent is to do"));
    }
    let to = subagent_id.trim().to_string();
    let message_id = continuable::send(cx, call.agent()?.into(), to.clone(), vec![Content::Text(message)]).await?;
    Ok(Sent { message_id, to })
}

#[derive(Deserialize, JsonSchema)]
struct Interrupt {
    agent_id: String,
}

#[derive(Serialize, JsonSchema)]
struct Interrupted {
    accepted: bool,
    #[serde(skip)]
    agent: String,
}

impl Output for Interrupted {
    fn render(&self) -> String {
        format!("interrupt requested for agent {}", self.agent)
    }
}

async fn interrupt(cx: &Context, call: &Call, Interrupt { agent_id }: Interrupt) -> Result<Interrupted> {
    let agent = agent_id.trim().to_string();
    continuable::interrupt(cx, call.agent()?.into(), agent.clone()).await?;
    Ok(Interrupted { accepted: true, agent })
}

struct Control;
export!(Control: tools::tool);

impl Plugin for Control {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Tool::new("send_message", SEND).register(&cx, send).await?;
        Tool::new("interrupt_agent", INTERRUPT).register(&cx, interrupt).await
    }
}
