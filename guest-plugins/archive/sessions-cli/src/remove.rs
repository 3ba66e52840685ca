//! `rm`: a session goes with its spill files, its images and the sessions of its subagents.

use crate::attachments;
use crate::list::bare;
use crate::output::{complain, print};
use dsh_sdk::available;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::Listing;
use dsh_sdk::session::{archive, custody};
use dsh_sdk::spill::removal;
use dsh_sdk::text::harmless;
use dsh_transcript::titles::Titles;
use std::collections::BTreeSet;

/// Removes nothing unless every name is that of one session.
pub async fn run(cx: &Context, names: &[String]) -> Result<bool> {
    let listing = archive::list_sessions(cx, None).await?;
    let mut doomed = Vec::new();
    for name in names {
        let id = id_of(cx, name, &listing).await?;
        doomed.extend((!doomed.contains(&id)).then_some(id));
    }
    let (mut titles, mut went_well, mut next) = (Titles::load().await, true, 0);
    let mut images = BTreeSet::new();
    while let Some(id) = doomed.get(next).cloned() {
        next += 1;
        images.extend(attachments::cited_by(cx, &id).await.unwrap_or_default());
        if let Err(error) = remove(cx, &id).await {
            complain(&error.message);
            went_well = false;
            continue;
        }
        titles.forget(&id);
        let headers = listing.sessions.iter().map(|session| &session.header);
        for child in headers.filter(|header| header.origin.is_some() && header.parent_session.as_ref() == Some(&id)) {
            doomed.extend((!doomed.contains(&child.id)).then(|| child.id.clone()));
        }
    }
    titles.save().await;
    attachments::sweep(cx, images).await.map(|()| went_well)
}

/// A log whose header is unreadable has an id too: the name of its folder.
async fn id_of(cx: &Context, name: &str, listing: &Listing) -> Result<String> {
    if bare(name).is_empty() {
        return Err(Error::new("INVALID", format!("`{name}` names no session; give more of its id")));
    }
    let readable = listing.sessions.iter().map(|session| &session.header.id);
    let ids = readable.chain(listing.unreadable.iter().map(|log| &log.id));
    match Vec::from_iter(ids.filter(|id| bare(id).starts_with(bare(name))))[..] {
        [id] => Ok(id.clone()),
        ref several if several.iter().any(|id| *id == name) => Ok(name.into()),
        _ => Ok(archive::resolve(cx, name.into()).await?.header.id),
    }
}

async fn remove(cx: &Context, id: &str) -> Result<()> {
    custody::remove(cx, id.into()).await?;
    if available(removal::NAME) {
        removal::remove(cx, id.into()).await?;
    }
    print(&format!("Removed {}\n", harmless(id)))
}
