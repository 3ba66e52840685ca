//! `dsh sessions rm`: removes a session together with its spill files, its temp folder, its images, its undo
//! records and the sessions of its subagents.

use crate::list::without_prefix;
use crate::output::{print, print_error};
use crate::{attachments, changes};
use dsh_sdk::approval::permissions;
use dsh_sdk::available;
use dsh_sdk::host::temp;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::Listing;
use dsh_sdk::session::{archive, custody};
use dsh_sdk::spill::removal;
use dsh_sdk::text::escape_controls;
use dsh_transcript::titles::Titles;
use std::collections::BTreeSet;

/// Removes nothing unless every name is that of one session.
pub async fn run(cx: &Context, names: &[String]) -> Result<bool> {
    let listing = archive::list_sessions(cx, None).await?;
    let mut to_remove = Vec::new();
    for name in names {
        let id = resolve_id(cx, name, &listing).await?;
        to_remove.extend((!to_remove.contains(&id)).then_some(id));
    }
    let (mut titles, mut succeeded, mut next) = (Titles::load().await, true, 0);
    let mut images = BTreeSet::new();
    while let Some(id) = to_remove.get(next).cloned() {
        next += 1;
        images.extend(attachments::used_by(cx, &id).await.unwrap_or_default());
        if let Err(error) = remove(cx, &id).await {
            print_error(&error.message);
            succeeded = false;
            continue;
        }
        titles.forget(&id);
        let headers = listing.sessions.iter().map(|session| &session.header);
        for child in headers.filter(|header| header.parent_agent() == Some(&id)) {
            to_remove.extend((!to_remove.contains(&child.id)).then(|| child.id.clone()));
        }
    }
    titles.save().await;
    attachments::remove_unused(cx, images).await.map(|()| succeeded)
}

/// A log whose header is unreadable has an id too: the name of its folder.
async fn resolve_id(cx: &Context, name: &str, listing: &Listing) -> Result<String> {
    if without_prefix(name).is_empty() {
        return Err(Error::new("INVALID", format!("`{name}` names no session; give more of its id")));
    }
    let readable = listing.sessions.iter().map(|session| &session.header.id);
    let ids = readable.chain(listing.unreadable.iter().map(|log| &log.id));
    match Vec::from_iter(ids.filter(|id| without_prefix(id).starts_with(without_prefix(name))))[..] {
        [id] => Ok(id.clone()),
        ref several if several.iter().any(|id| *id == name) => Ok(name.into()),
        _ => Ok(archive::resolve(cx, name.into()).await?.header.id),
    }
}

async fn remove(cx: &Context, id: &str) -> Result<()> {
    custody::remove(cx, id.into()).await?;
    temp::remove(id.into()).await;
    changes::forget(cx, id).await?;
    if available(removal::NAME) {
        removal::remove(cx, id.into()).await?;
    }
    if available(permissions::NAME) {
        for entry in permissions::all(cx).await?.into_iter().filter(|entry| entry.session.as_deref() == Some(id)) {
            permissions::forget(cx, entry.id).await?;
        }
    }
    print(&format!("Removed {}\n", escape_controls(id)))
}
