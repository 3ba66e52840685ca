//! Runs a command through the tool pipeline.

use test_guests_misdeeds::*;

tool!(misdeed);

async fn misdeed(cx: &Context, arguments: String) -> Result<String> {
    let outcome = tools::executor::execute(cx, call("bash", arguments)).await?;
    Ok(outcome.content.iter().filter_map(|content| content.as_text()).collect())
}
