//! Removes the stored images of removed sessions, unless a fork or another session uses the same ones.

use dsh_sdk::attachments::removal;
use dsh_sdk::available;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive;
use std::collections::BTreeSet;

pub async fn used_by(cx: &Context, session: &str) -> Result<BTreeSet<String>> {
    let lines = archive::inspect(cx, session.into()).await?.lines;
    let used = lines.split(r#""attachmentId":""#).skip(1).filter_map(|rest| rest.split_once('"'));
    Ok(used.map(|(id, _)| id.into()).collect())
}

/// Removes those of `ids` that no stored session uses. If any log can't be read, nothing is removed.
pub async fn remove_unused(cx: &Context, mut ids: BTreeSet<String>) -> Result<()> {
    if ids.is_empty() || !available(removal::NAME) {
        return Ok(());
    }
    let listing = archive::list_sessions(cx, None).await?;
    for session in &listing.sessions {
        let Ok(used) = used_by(cx, &session.header.id).await else { return Ok(()) };
        ids.retain(|id| !used.contains(id));
    }
    for id in ids.into_iter().filter(|_| listing.unreadable.is_empty()) {
        removal::remove(cx, id).await?;
    }
    Ok(())
}
