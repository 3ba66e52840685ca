//! `dsh sessions rm`.

use crate::list::without_prefix;
use crate::output::{print, print_error};
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive;
use dsh_sdk::session::archive_types::Listing;
use dsh_sdk::text::escape_controls;
use dsh_transcript::titles::Titles;

/// Removes nothing unless every name is that of one session.
pub async fn run(cx: &Context, names: &[String]) -> Result<bool> {
    let listing = archive::list_sessions(cx, None).await?;
    let mut to_remove = Vec::new();
    for name in names {
        let id = resolve_id(cx, name, &listing).await?;
        to_remove.extend((!to_remove.contains(&id)).then_some(id));
    }
    let (mut titles, mut succeeded) = (Titles::load().await, true);
    let report = |id: &str, removed: Result<()>| {
        if let Err(error) = removed {
            print_error(&error.message);
            succeeded = false;
            return Ok(());
        }
        titles.forget(id);
        print(&format!("Removed {}\n", escape_controls(id)))
    };
    let removed = dsh_session_removal::remove(cx, &listing, to_remove, report).await;
    titles.save().await;
    removed.map(|()| succeeded)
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
