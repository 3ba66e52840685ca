//! Stores a session's log before anything acts on it: in the OS before a model request, and on disk before a tool
//! with side effects. If that fails, the action does not happen.

use dsh_sdk::llm::{self, Request};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Durability, store};
use dsh_sdk::tools::{self, Call};
use dsh_sdk::{ListenOptions, Next};

struct CheckpointPolicy;
export!(CheckpointPolicy: llm::stream, tools::guard);

impl Plugin for CheckpointPolicy {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        llm::stream::listen(&cx, before_request)?;
        tools::guard::listen_with(&cx, ListenOptions::unless("read-only"), before_tool).map(drop)
    }
}

async fn before_request(cx: &Context, request: Request, next: Next<'_, Request, Callback>) -> Result<Callback> {
    if let Some(session) = &request.session {
        match store::flush(cx, session.clone(), Durability::Os).await {
            // A request may be about a session that is not open, such as one for its title.
            Err(error) if error.is("SESSION_NOT_FOUND") => {}
            flushed => flushed?,
        }
    }
    next.run(cx, request).await
}

/// A guard runs after approval, so the answer is stored too. Unlike a wrapper, a guard is not sent the tool's output.
async fn before_tool(cx: &Context, call: Call) -> Result<Option<String>> {
    let has_side_effects = call.traits.is_some_and(|traits| !traits.read_only);
    if let Some(agent) = call.agent.filter(|_| has_side_effects && call.parent_id.is_none()) {
        store::flush(cx, agent, Durability::Disk).await?;
        if cx.is_cancelled() {
            return Err(Error::new("ABORTED_BEFORE_DISPATCH", "the call was cancelled before it began"));
        }
    }
    Ok(None)
}
