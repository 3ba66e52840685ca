//! Removes a session together with its spill files, its temp folder, its images, its undo records, its permissions and
//! the sessions of its subagents.

mod attachments;

use dsh_sdk::approval::permissions;
use dsh_sdk::available;
use dsh_sdk::host::temp;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::Listing;
use dsh_sdk::session::custody;
use dsh_sdk::spill::removal;
use dsh_sdk::undo::{Action, Request, undo};
use std::collections::BTreeSet;

/// The row also needs `confine: true`, for the temp folders.
pub fn describe(manifest: &mut Manifest) -> &mut Manifest {
    manifest.optional(removal::NAME).optional(dsh_sdk::attachments::removal::NAME).optional(undo::NAME);
    manifest.if_granted(permissions::NAME)
}

/// Removes the sessions `ids` of `listing`, and tells `report` how each went. One failure does not stop the others.
pub async fn remove(
    cx: &Context,
    listing: &Listing,
    mut ids: Vec<String>,
    mut report: impl FnMut(&str, Result<()>) -> Result<()>,
) -> Result<()> {
    let (mut images, mut next) = (BTreeSet::new(), 0);
    while let Some(id) = ids.get(next).cloned() {
        next += 1;
        images.extend(attachments::used_by(cx, &id).await.unwrap_or_default());
        let removed = remove_one(cx, &id).await;
        let headers = listing.sessions.iter().map(|session| &session.header);
        for child in headers.filter(|header| removed.is_ok() && header.parent_agent() == Some(&id)) {
            ids.extend((!ids.contains(&child.id)).then(|| child.id.clone()));
        }
        report(&id, removed)?;
    }
    attachments::remove_unused(cx, images).await
}

async fn remove_one(cx: &Context, id: &str) -> Result<()> {
    custody::remove(cx, id.into()).await?;
    temp::remove(id.into()).await;
    if available(undo::NAME) {
        undo::run(cx, Request { session: id.into(), action: Action::Forget, force: false, extra: None }).await?;
    }
    if available(removal::NAME) {
        removal::remove(cx, id.into()).await?;
    }
    if available(permissions::NAME) {
        for entry in permissions::all(cx).await?.into_iter().filter(|entry| entry.session.as_deref() == Some(id)) {
            permissions::forget(cx, entry.id).await?;
        }
    }
    Ok(())
}
