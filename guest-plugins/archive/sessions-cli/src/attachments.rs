//! Which stored images go with removed sessions. Forks and other sessions may cite the same ones.

use dsh_sdk::attachments::removal;
use dsh_sdk::available;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive;
use std::collections::BTreeSet;

pub async fn cited_by(cx: &Context, session: &str) -> Result<BTreeSet<String>> {
    let lines = archive::inspect(cx, session.into()).await?.lines;
    let cited = lines.split(r#""attachmentId":""#).skip(1).filter_map(|rest| rest.split_once('"'));
    Ok(cited.map(|(id, _)| id.into()).collect())
}

/// Removes those of `ids` that no stored session cites. While a log can't be read, all stay.
pub async fn sweep(cx: &Context, mut ids: BTreeSet<String>) -> Result<()> {
    if ids.is_empty() || !available(removal::NAME) {
        return Ok(());
    }
    let listing = archive::list_sessions(cx, None).await?;
    for session in &listing.sessions {
        let Ok(cited) = cited_by(cx, &session.header.id).await else { return Ok(()) };
        ids.retain(|id| !cited.contains(id));
    }
    for id in ids.into_iter().filter(|_| listing.unreadable.is_empty()) {
        removal::remove(cx, id).await?;
    }
    Ok(())
}
