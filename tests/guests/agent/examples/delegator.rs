//! The subagent provider `echo`, which has no capabilities, and a tool that asks a child for a value. It warns of each
//! start and end.

use dsh_sdk::llm::Content;
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::{self as api, Capabilities, Outcome, ProviderInfo, Request, Started, StopReason, subagents};
use dsh_sdk::tools::{self, Call, Tool};
use dsh_sdk::warn;

#[derive(Deserialize, JsonSchema)]
struct Ask {
    provider: String,
    prompt: String,
    schema: String,
}

async fn ask(cx: &Context, call: &Call, Ask { provider, prompt, schema }: Ask) -> Result<String> {
    let request = Request { output_schema: Some(schema), ..Request::new(call.agent()?, prompt) };
    Ok(match subagents::start(cx, provider, request).await {
        Ok(started) => {
            let outcome = started.finish(cx).await?;
            format!(
                "{} {}",
                outcome.stop_reason.name(),
                outcome.structured.clone().unwrap_or(outcome.failure_details())
            )
        }
        Err(error) => error.code,
    })
}

struct Delegator;
export!(Delegator: tools::tool, api::provider, api::run, api::start, api::end);

impl Plugin for Delegator {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let capabilities = Capabilities {
            output_schema: false,
            depth_limit: false,
            tool_filter: false,
            persona: false,
            continuable: false,
            extra: None,
        };
        let info = ProviderInfo { name: "echo".into(), capabilities, inherits_context: false, extra: None };
        api::registry::register(&cx, info, Callback::new(&cx, api::provider::NAME, ())?).await?;
        api::start::listen(&cx, async |_, run| {
            warn!("start {}", run.label.unwrap_or_default());
            Ok(())
        })?;
        api::end::listen(&cx, async |_, end| {
            warn!("end {}: {}", end.run.label.unwrap_or_default(), end.outcome.stop_reason.name());
            Ok(())
        })?;
        Tool::new("ask_for_value", "Asks a subagent for a value.").register(&cx, ask).await
    }
}

impl api::provider::Guest for Delegator {
    async fn start(_: &Callback, cx: &Context, request: Request, _: Option<String>) -> Result<Started> {
        let prompt: String = request.prompt.iter().filter_map(Content::as_text).collect();
        Ok(Started { id: "elsewhere".into(), run: Callback::new(cx, api::run::NAME, prompt)? })
    }
}

impl api::run::Guest for Delegator {
    async fn finish(via: &Callback, cx: &Context) -> Result<Outcome> {
        let text = format!("{} under {}", via.target::<String>()?, cx.sandbox_mode().name());
        Ok(Outcome { output: vec![Content::Text(text)], ..Outcome::of(StopReason::Completed) })
    }
}
