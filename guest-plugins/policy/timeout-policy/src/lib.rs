//! Cancels a tool call that outlasts the limit its tool declares.

use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Outcome};
use dsh_sdk::{ListenOptions, Next};
use std::time::Duration;

struct TimeoutPolicy;
export!(TimeoutPolicy: tools::execute);

impl Plugin for TimeoutPolicy {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        tools::execute::listen_with(&cx, ListenOptions::unless("untimed"), enforce).map(drop)
    }
}

async fn enforce(cx: &Context, call: Call, next: Next<'_, Call, Outcome>) -> Result<Outcome> {
    let Some(limit) = call.traits.as_ref().and_then(|traits| traits.timeout_ms) else {
        return next.run(cx, call).await;
    };
    let name = call.name.clone();
    match cx.with_timeout(Duration::from_millis(limit), async |cx| next.run(cx, call).await).await {
        (_, true) if !cx.is_cancelled() => {
            Ok(Error::new("TOOL_TIMEOUT", format!("{name} timed out after {limit}ms; ask for less at a time")).into())
        }
        (outcome, _) => outcome,
    }
}
