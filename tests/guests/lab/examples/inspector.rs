//! Reports what an agent would see: the names of the tools, the system prompt, and how a call is answered.

use dsh_sdk::prelude::*;
use dsh_sdk::system_prompt::system_prompt;
use dsh_sdk::tools::{Call, executor};
use test_guests_lab::controlled::{self, exports::acme::lab::control};

struct Inspector;
export!(Inspector: controlled);

impl Plugin for Inspector {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }
}

impl control::Guest for Inspector {
    async fn act(cx: &Context) -> Result<Vec<String>> {
        let prompt = system_prompt::build(cx, None, Vec::new()).await?;
        let (id, name, arguments) = ("1".into(), "probe".into(), "{}".into());
        let call = Call {
            id,
            name,
            arguments,
            agent: None,
            cwd: None,
            parent_id: None,
            root_id: None,
            traits: None,
            extra: None,
        };
        let outcome = executor::execute(cx, call).await?;
        let tools =
            dsh_sdk::llm::ToolSchema::list(&prompt.tools)?.iter().map(|tool| format!("<{}>", tool.name)).collect();
        Ok(vec![tools, prompt.system.unwrap_or_default(), outcome.content[0].as_text().unwrap_or_default().into()])
    }

    async fn crash(_: &Context) -> Result<()> {
        panic!("as asked")
    }
}
