//! What a computed part has said it needs, so that its plugin is not called, or woken, for an empty text.

use dsh_sdk::prelude::*;
use dsh_sdk::session::{log, watched};
use dsh_sdk::system_prompt::{Assembly, Part};
use dsh_sdk::{available, extra};

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// Where that can't be told, the part is asked.
pub async fn may_have_text(cx: &Context, part: &Part, assembly: &Assembly) -> bool {
    if extra::get_as::<String>(&part.extra, "onlyWithTool").is_some_and(|tool| !may_offer(&assembly.tools, &tool)) {
        return false;
    }
    match (extra::get_as::<String>(&part.extra, "onlyAfterEvent"), &assembly.agent) {
        (Some(event_type), Some(agent)) if available(log::NAME) => {
            !matches!(watched::latest(cx, agent, &event_type).await, Ok(None))
        }
        _ => true,
    }
}

/// The list can be long, and mostly lacks the name altogether.
fn may_offer(tools: &str, name: &str) -> bool {
    let parsed = || serde_json::from_str::<Vec<Named>>(tools).ok();
    tools.contains(name) && parsed().is_none_or(|offered| offered.iter().any(|tool| tool.name == name))
}
