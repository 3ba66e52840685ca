//! Adds to a question what its call would do.

use dsh_sdk::approval::Question;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::session::log;
use dsh_sdk::tools::{Call, preview};
use dsh_sdk::{available, debug, extra};
use serde_json::Value;

/// Without a preview, the question still has the whole request in its `detail`.
pub async fn add_to(cx: &Context, question: &mut Question) {
    match of(cx, question).await {
        Ok(Some(preview)) => extra::set(&mut question.extra, "preview", preview),
        Ok(None) => {}
        Err(error) => debug!("no preview of a call of {}: {error}", question.tool_name),
    }
}

async fn of(cx: &Context, question: &Question) -> Result<Option<Value>> {
    let Some(arguments) = extra::get_as(&question.extra, "arguments").filter(|_| available(policy::NAME)) else {
        return Ok(None);
    };
    let (id, name) = (question.call_id.clone().unwrap_or_default(), question.tool_name.clone());
    let (agent, cwd) = (Some(question.agent.clone()), log::header_of(cx, question.agent.clone()).await?.cwd);
    let confined = policy::confine(cx, agent.clone()).await?;
    let call = Call { id, name, arguments, agent, cwd, parent_id: None, root_id: None, traits: None, extra: None };
    let meta = preview::dispatch(&confined, Some(&question.tool_name), || call).await?;
    Ok(meta.map(|meta| serde_json::from_str(&meta)).transpose()?)
}
