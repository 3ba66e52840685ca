//! The start and the end of a span: the part of a turn from its first call that can write.

use crate::activity::Activity;
use crate::change::{Change, Doubt, Gap};
use crate::ledger::{Ledger, Outcome, SpanEntry};
use crate::mirror::{Mirror, OpenSpan};
use crate::pack::Pack;
use crate::record::Record;
use crate::workspace::{self, Workspace};
use crate::{disk, wording};
use dsh_sdk::host::storage::{self, File, OpenMode};
use dsh_sdk::prelude::*;
use dsh_sdk::uuid;

const RUNNING_PREFIX: &str = "running-";
/// The file in which a record is written, in the folder of its workspace.
pub const DRAFT: &str = "draft";

/// A span that this process has open.
pub struct Running {
    id: String,
    /// The lock ends with the process, which tells others that the span was killed.
    _lock: File,
}

fn lock_path(workspace: &Workspace, id: &str) -> String {
    workspace.stored(&format!("{RUNNING_PREFIX}{id}"))
}

async fn is_locked(path: &str) -> bool {
    disk::open(path, OpenMode::Append).await.is_err_and(|error| error.is("STORAGE_LOCKED"))
}

pub async fn is_running(workspace: &Workspace, id: &str) -> bool {
    is_locked(&lock_path(workspace, id)).await
}

/// Removes a workspace's mirror unless a running span needs it, and returns whether it did. The caller holds its lock.
pub async fn remove_idle_mirror(key: &str) -> Result<bool> {
    let folder = workspace::folder(key);
    for entry in storage::list_dir(folder.clone()).await? {
        if entry.name.starts_with(RUNNING_PREFIX) && is_locked(&format!("{folder}/{}", entry.name)).await {
            return Ok(false);
        }
    }
    storage::remove(folder).await.map(|()| true)
}

/// Removes the mirror unless a span is open, since even one that was killed needs it.
pub async fn remove_unused_mirror(workspace: &Workspace, forgotten: &Ledger) -> Result<()> {
    for entry in &forgotten.spans {
        storage::remove(lock_path(workspace, &entry.id)).await?;
    }
    let folder = workspace::folder(&workspace.key);
    let is_used = storage::list_dir(folder.clone()).await?.iter().any(|entry| entry.name.starts_with(RUNNING_PREFIX));
    if is_used { Ok(()) } else { storage::remove(folder).await }
}

/// Also returns what the user should know before the first call runs.
pub async fn begin(workspace: &Workspace, session: &str, turn: u32) -> Result<(Running, Vec<String>)> {
    let mut mirror = refreshed(workspace).await?;
    let (id, spans) = (uuid(), &mut mirror.index.open_spans);
    spans.iter_mut().for_each(|other| other.is_shared |= other.session != session);
    let is_shared = spans.iter().any(|other| other.session != session);
    spans.push(OpenSpan { id: id.clone(), session: session.into(), is_shared, changes: Default::default() });
    mirror.save().await?;
    let lock = disk::create(&lock_path(workspace, &id)).await?;
    add_entry(workspace, session, SpanEntry { id: id.clone(), turn, outcome: Outcome::Open, notes: vec![] }).await?;

    let gaps = mirror.index.entries.iter().filter_map(|entry| Some((entry.node.gap()?, &entry.path)));
    let gaps = wording::grouped(gaps.filter(|(gap, _)| matches!(gap, Gap::TooLarge | Gap::Unreadable)));
    let mut warnings =
        Vec::from_iter(gaps.map(|(gap, names)| format!("Undo does not cover {}: {names}", gap.describe())));
    if !workspace.program_folders().await?.is_empty() {
        warnings.push(format!("Undo does not cover {}.", Gap::Excluded.describe()));
    }
    Ok((Running { id, _lock: lock }, warnings))
}

/// Notes that a turn has no record, so that a later undo does not pass over it in silence.
pub async fn note_not_covered(workspace: &Workspace, session: &str, turn: u32, reason: String) -> Result<()> {
    let outcome = Outcome::NotCovered { reason };
    add_entry(workspace, session, SpanEntry { id: uuid(), turn, outcome, notes: vec![] }).await
}

async fn add_entry(workspace: &Workspace, session: &str, entry: SpanEntry) -> Result<()> {
    let mut ledger = Ledger::load_or_new(session, &workspace.place).await?;
    ledger.workspace = workspace.place.clone();
    ledger.spans.push(entry);
    ledger.save().await
}

pub async fn end(workspace: &Workspace, span: Running, activity: Activity) -> Result<()> {
    let mut mirror = refreshed(workspace).await?;
    close(&mut mirror, &span.id, Some(activity)).await?;
    mirror.save().await
}

/// Ends every span of the workspace that was killed, at the workspace's present state.
pub async fn end_killed(workspace: &Workspace) -> Result<()> {
    refreshed(workspace).await?.save().await
}

async fn refreshed(workspace: &Workspace) -> Result<Mirror<'_>> {
    let mut mirror = Mirror::open(workspace).await?;
    mirror.refresh().await?;
    for id in Vec::from_iter(mirror.index.open_spans.iter().map(|span| span.id.clone())) {
        if !is_running(workspace, &id).await {
            close(&mut mirror, &id, None).await?;
        }
    }
    Ok(mirror)
}

/// Moves a span from the mirror into its session's ledger. A span that was killed has no `activity`.
async fn close(mirror: &mut Mirror<'_>, id: &str, activity: Option<Activity>) -> Result<()> {
    let spans = &mut mirror.index.open_spans;
    let Some(span) = spans.extract_if(.., |span| span.id == id).next() else { return Ok(()) };
    let changes = attribute(&span, activity.as_ref(), spans);
    // The session may be gone, or the ledger may have been written just before a kill.
    let ledger =
        Ledger::load(&span.session).await.or_else(|error| error.is(disk::DAMAGED).then_some(None).ok_or(error));
    if let Some(mut ledger) = ledger?
        && let Some(entry) = ledger.spans.iter_mut().find(|entry| entry.id == id && entry.outcome == Outcome::Open)
    {
        let (gaps, covered): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| change.gap().is_some());
        let has_gaps = gaps.iter().any(|change| !change.is_routine() && change.doubt != Some(Doubt::WhileIdle));
        entry.notes = notes(entry.turn, &gaps, span.is_shared && !covered.is_empty(), activity);
        let record = if covered.is_empty() { None } else { Some(write_record(mirror, covered).await?) };
        entry.outcome = Outcome::Closed { record, has_gaps };
        if entry.may_have_changed_files() {
            // The next undo is meant for this turn, and not to finish an earlier one.
            ledger.set_partial(false);
        }
        ledger.spans.retain(|entry| entry.may_have_changed_files() || !entry.notes.is_empty());
        ledger.save().await?;
    }
    storage::remove(lock_path(mirror.workspace, id)).await
}

/// Marks the changes that may not be the session's own. Those that are get marked in the spans of other sessions.
fn attribute(span: &OpenSpan, activity: Option<&Activity>, others: &mut [OpenSpan]) -> Vec<Change> {
    let mut changes = Vec::new();
    for timed in span.changes.values() {
        let mut change = timed.change.clone();
        if let Some(activity) = activity.filter(|_| change.doubt.is_none()) {
            if activity.covers(timed.time) || timed.is_vague && !span.is_shared {
                let others = others.iter_mut().filter(|other| other.session != span.session);
                for same in others.filter_map(|other| other.changes.get_mut(&change.path)) {
                    same.change.doubt = Some(Doubt::OtherSession);
                }
            } else {
                change.doubt = Some(Doubt::WhileIdle);
            }
        }
        changes.push(change);
    }
    changes
}

fn notes(turn: u32, gaps: &[Change], is_shared: bool, activity: Option<Activity>) -> Vec<String> {
    let gaps = wording::grouped(gaps.iter().filter_map(|change| Some((change.gap()?, &change.path))));
    let gaps =
        gaps.map(|(gap, names)| format!("Turn {turn} changed {}, which undo does not cover: {names}", gap.describe()));
    let mut notes = Vec::from_iter(gaps);
    match activity {
        Some(activity) => notes.extend(activity.notes),
        None => notes.push(format!(
            "The end of turn {turn} was not recorded, so what changed until dsh next looked counts as part of it."
        )),
    }
    if is_shared {
        let effect = "What it changed while this session's tools ran may count as this session's";
        notes.push(format!("Another session worked in the workspace during turn {turn}. {effect}."));
    }
    notes
}

async fn write_record(mirror: &Mirror<'_>, changes: Vec<Change>) -> Result<String> {
    let draft = mirror.workspace.stored(DRAFT);
    let mut record = Record { pack: Pack::create(draft.clone()).await?, changes };
    let write = async {
        for node in record.changes.iter_mut().flat_map(|change| [&mut change.before, &mut change.after]) {
            *node = record.pack.copy(&mirror.pack, node).await?;
        }
        record.publish().await
    };
    let written = write.await;
    storage::remove(draft).await.and(written)
}
