//! Other plugins' folds over a session's events. They run in batches, when somebody asks or listens, so an append
//! never waits for one.

use crate::live::Session;
use crate::{Store, find};
use dsh_sdk::prelude::*;
use dsh_sdk::session::projection_types::{Folded, ProjectedValue, ProjectionChange, ProjectionSnapshot};
use dsh_sdk::session::{Event, projected, projection, projections};
use dsh_sdk::task::{self, Mutex};
use dsh_sdk::{Entry, debug, event, warn};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The types of the events that a projection folds. An empty list means all types.
pub struct EventTypes(Vec<String>);

type Projection = Rc<Entry<EventTypes>>;

/// How far each projection has come in one session.
#[derive(Default)]
pub struct Progress {
    by_key: Mutex<BTreeMap<String, Fold>>,
    is_push_due: Cell<bool>,
}

struct Fold {
    entry: Projection,
    next: u64,
    folded: Folded,
}

impl projections::Guest for Store {
    async fn register(_: &Context, key: String, types: Vec<String>, fold: Callback) -> Result<()> {
        Self::get().projections.insert(&key, fold, EventTypes(types), async {}).map_err(|holder| {
            let message =
                format!("the row {} has the projection {key} already; choose another key", holder.handle.owner());
            Error::new("DUPLICATE_PROJECTION", message)
        })
    }

    async fn snapshot(cx: &Context, session: String) -> Result<ProjectionSnapshot> {
        let session = find(&session)?;
        Ok(snapshot(cx, &session, projections_of(&session)).await)
    }

    async fn state(cx: &Context, session: String, key: String) -> Result<Option<String>> {
        let session = find(&session)?;
        let Some(entry) = Self::get().projections.get(&session.scopes, &key) else { return Ok(None) };
        let mut folds = session.progress.by_key.lock().await;
        let next = session.log.borrow_mut().seal_for(&entry.value.0);
        Ok(Some(catch_up(cx, &session, &mut folds, &entry, next).await?.state.clone()))
    }
}

fn projections_of(session: &Session) -> Vec<Projection> {
    Store::get().projections.visible(&session.scopes)
}

/// Brings up to date the projections that these new events concern, if somebody listens to them.
pub fn push(session: &Rc<Session>, events: &[Event]) {
    let has_listeners_for =
        |session: &Session, entry: &Projection| event::has_listeners(&session.cx, projected::NAME, Some(&entry.name));
    let is_concerned = |EventTypes(types): &EventTypes| {
        types.is_empty() || events.iter().any(|event| types.iter().any(|name| name == event.data.event_type()))
    };
    let is_due =
        projections_of(session).iter().any(|entry| is_concerned(&entry.value) && has_listeners_for(session, entry));
    if is_due && !session.progress.is_push_due.replace(true) {
        let session = session.clone();
        task::spawn(async move {
            drop(session.progress.by_key.lock().await);
            session.progress.is_push_due.set(false);
            let wanted =
                projections_of(&session).into_iter().filter(|entry| has_listeners_for(&session, entry)).collect();
            snapshot(&session.cx, &session, wanted).await;
        });
    }
}

/// A projection that fails is left out, so that it can't hide the others.
async fn snapshot(cx: &Context, session: &Session, entries: Vec<Projection>) -> ProjectionSnapshot {
    let mut folds = session.progress.by_key.lock().await;
    let settled = entries.iter().map(|entry| session.log.borrow_mut().seal_for(&entry.value.0)).last();
    let (next, mut values) = (settled.unwrap_or_else(|| session.log.borrow().next()), Vec::new());
    for entry in &entries {
        match catch_up(cx, session, &mut folds, entry, next).await {
            Ok(folded) => {
                values.extend(folded.view.clone().map(|view| ProjectedValue { key: entry.name.clone(), view }))
            }
            Err(error) => warn!("the projection {} of the row {} failed: {error}", entry.name, entry.handle.owner()),
        }
    }
    ProjectionSnapshot { next, values }
}

/// Folds the events before seq `until`, and announces the view if they changed it.
async fn catch_up<'a>(
    cx: &Context,
    session: &Session,
    folds: &'a mut BTreeMap<String, Fold>,
    entry: &Projection,
    until: u64,
) -> Result<&'a Folded> {
    if !folds.get(&entry.name).is_some_and(|fold| Rc::ptr_eq(&fold.entry, entry)) {
        let folded = projection::fold(&entry.handle, cx, None, Vec::new()).await?;
        folds.insert(entry.name.clone(), Fold { entry: entry.clone(), next: 0, folded });
    }
    let fold = folds.get_mut(&entry.name).expect("it was just made sure of");
    let earlier_view = fold.folded.view.clone();
    while fold.next < until {
        let mut events = session.log.borrow_mut().read(fold.next, &entry.value.0)?.events;
        events.retain(|event| event.seq < until);
        let next = events.last().map_or(until, |last| last.seq + last.data.seq_count());
        if !events.is_empty() {
            fold.folded = projection::fold(&entry.handle, cx, Some(fold.folded.state.clone()), events).await?;
        }
        fold.next = next;
    }
    if let Some(view) = fold.folded.view.as_ref().filter(|_| fold.folded.view != earlier_view) {
        let value = ProjectedValue { key: entry.name.clone(), view: view.clone() };
        let change = || ProjectionChange { session: session.header.id.clone(), next: until, value };
        if let Err(error) = projected::dispatch(&session.cx, Some(&entry.name), change).await {
            debug!("could not announce the projection {}: {error}", entry.name);
        }
    }
    Ok(&fold.folded)
}
