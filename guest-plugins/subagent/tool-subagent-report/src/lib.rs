//! The `report` tool, which only continuable children have.

use dsh_sdk::llm::Content;
use dsh_sdk::prelude::*;
use dsh_sdk::subagent::{continuable, setup};
use dsh_sdk::tools::{self, Call, Filter, Outcome, Tool, scoping};
use dsh_sdk::{ListenOptions, schema};

const NAME: &str = "report";
const DESCRIPTION: &str = "Tell the agent that started you something now, such as a finding that it should not wait \
    for. Your turn goes on, and no answer comes back. Your last message reaches it anyway, so don't repeat that \
    here.";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// `next-step` wakes an idle parent. With `quiet`, it reads the report when something else wakes it.
    report_delivery: Delivery,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Delivery {
    Quiet,
    #[default]
    NextStep,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    output: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Reported {
    message_id: String,
}

async fn report(cx: &Context, call: Call, delivery: Delivery) -> Result<Outcome> {
    let Arguments { output } = serde_json::from_str(&call.arguments)?;
    if output.trim().is_empty() {
        return Err(Error::new("INVALID_ARGS", "`output` is empty; say what there is to report"));
    }
    let wake = delivery == Delivery::NextStep;
    let message_id = continuable::report(cx, call.agent()?.into(), vec![Content::Text(output)], wake).await?;
    Ok(Outcome { value: Some(serde_json::to_string(&Reported { message_id })?), ..Outcome::text("report delivered") })
}

/// `cx` is in the child's scope.
async fn register_tool(cx: &Context, delivery: Delivery) -> Result<()> {
    let (parameters, output) = (schema::of_parameters::<Arguments>(), schema::of_output::<Reported>());
    let body = async move |cx: &Context, call| report(cx, call, delivery).await;
    let (definition, tool) = Tool::new(NAME, DESCRIPTION).define(cx, parameters, output, body)?;
    scoping::shadow(cx, definition, tool, None).await?;
    // The child's own one-shot children would otherwise inherit the tool.
    let hide = async |cx: &Context, _| {
        scoping::restrict(cx, Filter { allow: None, deny: Some(vec![NAME.into()]) }, Callback::lifetime(cx)?).await
    };
    setup::listen_with(cx, ListenOptions::topics(["one-shot"]), hide).map(drop)
}

struct Report;
export!(Report: tools::tool, setup);

impl Plugin for Report {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let options = ListenOptions::topics(["continuable"]);
        setup::listen_with(&cx, options, async move |cx, _| register_tool(cx, config.report_delivery).await).map(drop)
    }
}
