//! Adds the work of a session's subagents to its transcript. Each has a log of its own.

use crate::output::print_error;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::StoredLog;
use dsh_sdk::session::{Header, archive};
use dsh_transcript::Transcript;

pub async fn add_to(cx: &Context, transcript: &mut Transcript) -> Result<()> {
    let stored = archive::list_sessions(cx, transcript.header.cwd.clone()).await?.sessions;
    let mut headers = Vec::from_iter(stored.into_iter().map(|session| session.header));
    headers.sort_by_key(|header| header.created_at);
    add_children(cx, transcript, &mut headers).await;
    Ok(())
}

/// Each header is used once, so logs that name each other as parents can't loop.
async fn add_children(cx: &Context, parent: &mut Transcript, unused: &mut Vec<Header>) {
    let children = Vec::from_iter(unused.extract_if(.., |header| header.parent_agent() == Some(&parent.header.id)));
    for Header { id, .. } in children {
        match archive::inspect(cx, id.clone()).await {
            Ok(StoredLog { session, lines, closers, .. }) => {
                let mut child = Transcript::read_own(session.header, &(lines + &closers));
                Box::pin(add_children(cx, &mut child, unused)).await;
                parent.add_subagent(child);
            }
            Err(error) => print_error(&format!("the work of the subagent {id} is not shown: {error}")),
        }
    }
}
