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
    if let Some(tool) = extra::get_as::<String>(&part.extra, "onlyWithTool")
        && let Ok(offered) = serde_json::from_str::<Vec<Named>>(&assembly.tools)
        && offered.iter().all(|offered| offered.name != tool)
    {
        return false;
    }
    match (extra::get_as::<String>(&part.extra, "onlyAfterEvent"), &assembly.agent) {
        (Some(event_type), Some(agent)) if available(log::NAME) => {
            !matches!(watched::latest(cx, agent, &event_type).await, Ok(None))
        }
        _ => true,
    }
}
