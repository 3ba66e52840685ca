//! What a user asks for: a diff, an undo, a redo, or the removal of a session's records.

use crate::change::{Change, Node, Path};
use crate::disk::DAMAGED;
use crate::eviction;
use crate::ledger::{Ledger, Outcome, SpanEntry, UndoEntry};
use crate::patch::Patch;
use crate::record::{self, Record, reversed, steps};
use crate::restore::Plan;
use crate::session::{Session, Writer, still_running};
use crate::span::{self, DRAFT};
use crate::wording::{self, MAX_NAMED, grouped, names, quoted};
use crate::workspace::Workspace;
use dsh_sdk::host::storage;
use dsh_sdk::prelude::*;
use dsh_sdk::text::escape_controls;
use dsh_sdk::undo::{Action, Report, Request};

const NOTHING_TO_UNDO: &str = "NOTHING_TO_UNDO";
const DROPPED: &str = "the store has dropped its record to stay within undo.maxStoreMb";
/// A diff is held in memory whole.
const MAX_DIFF_BYTES: usize = 256 << 20;

/// One request, with its workspace locked.
struct Task<'a> {
    cx: &'a Context,
    workspace: &'a Workspace,
    ledger: Ledger,
    report: Report,
}

fn empty_report() -> Report {
    Report { text: String::new(), notes: Vec::new(), is_complete: true, extra: None }
}

pub async fn run(cx: &Context, Request { session, action, force, .. }: Request) -> Result<Report> {
    let turn = match action {
        Action::Diff(turn) | Action::Undo(turn) => turn,
        Action::Redo => None,
        Action::Forget => return forget(cx, &session).await.map(|()| empty_report()),
        Action::Other(other) => return Err(Error::new("UNIMPLEMENTED", format!("undo has no action {}", other.kind))),
    };
    let session = Session::find(cx, &session).await?;
    if let Some(turn) = turn {
        session.require_turn(cx, turn).await?;
    }
    let (header, is_diff) = (&session.header, matches!(action, Action::Diff(_)));
    let Some(Ledger { workspace: place, .. }) = Ledger::load(&header.id).await? else {
        let why = match (header.parent_agent(), &header.parent_session) {
            (Some(parent), _) => format!("A subagent's changes count for the session that it worked for, {parent}."),
            (_, Some(source)) => {
                format!("This fork has recorded no changes. Those of the turns before it are {source}'s.")
            }
            _ => "No changes are recorded. This session has run no tool that can write, or ran without undo.".into(),
        };
        let why = escape_controls(&why).into_owned();
        return if is_diff {
            Ok(Report { notes: vec![why], ..empty_report() })
        } else {
            Err(Error::new(NOTHING_TO_UNDO, why))
        };
    };

    let writer = if is_diff { None } else { Some(session.writer(cx).await?) };
    let workspace = Workspace::lock(cx, &place).await?;
    let mut task = Task::new(cx, &workspace, &header.id).await?;
    if let Some(source) = header.parent_session.as_ref().filter(|_| turn.is_some() != is_diff) {
        task.note(format!("The changes of the turns before this fork are {source}'s, and are not included."));
    }
    let done = match (writer, action) {
        (None, _) => task.diff(turn, session.is_live).await,
        (Some(writer), Action::Redo) => task.redo(writer).await,
        (Some(writer), _) => task.undo(writer, turn, force).await,
    };
    let report = task.report;
    _ = storage::remove(workspace.stored(DRAFT)).await;
    drop(workspace);
    done?;
    if !is_diff {
        eviction::run(&place.root).await?;
    }
    Ok(report)
}

/// The mirror goes too, since it holds what the session wrote. The next turn in that workspace makes a new one.
async fn forget(cx: &Context, session: &str) -> Result<()> {
    let ledger = match Ledger::load(session).await {
        Err(error) if error.is(DAMAGED) => None,
        loaded => loaded?,
    };
    if let Some(ledger) = ledger {
        let workspace = Workspace::lock(cx, &ledger.workspace).await?;
        for name in ledger.records() {
            storage::remove(record::path(name)).await?;
        }
        span::remove_unused_mirror(&workspace, &ledger).await?;
    }
    Ledger::remove(session).await
}

impl<'a> Task<'a> {
    /// First ends any turn of the session that was killed.
    async fn new(cx: &'a Context, workspace: &'a Workspace, session: &str) -> Result<Self> {
        let ledger = Ledger::load_or_new(session, &workspace.place).await?;
        let mut task = Self { cx, workspace, ledger, report: empty_report() };
        let mut was_killed = false;
        for entry in task.ledger.in_effect().filter(|entry| entry.outcome == Outcome::Open) {
            was_killed |= !span::is_running(workspace, &entry.id).await;
        }
        if was_killed {
            if let Err(error) = span::end_killed(workspace).await {
                task.note(format!("The workspace can't be recorded: {error}"));
            }
            task.ledger = Ledger::load_or_new(session, &workspace.place).await?;
        }
        Ok(task)
    }

    fn note(&mut self, text: String) {
        let text = escape_controls(&text).into_owned();
        if !self.report.notes.contains(&text) {
            self.report.notes.push(text);
        }
    }

    fn shortfall(&mut self, text: String) {
        self.report.is_complete = false;
        self.note(text);
    }

    /// Opens the records of these spans, and reports what they lack.
    async fn records(&mut self, spans: &[SpanEntry]) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for SpanEntry { id, turn, outcome, notes } in spans {
            notes.iter().for_each(|note| self.note(note.clone()));
            let reason = match outcome {
                Outcome::Open if span::is_running(self.workspace, id).await => "it is still running".into(),
                Outcome::Open => "its end was not recorded".into(),
                Outcome::NotCovered { reason } => reason.clone(),
                Outcome::Closed { record, has_gaps } => {
                    self.report.is_complete &= !has_gaps;
                    let Some(name) = record else { continue };
                    match Record::open(name).await {
                        Ok(Some(record)) => {
                            records.push(record);
                            continue;
                        }
                        Ok(None) => DROPPED.into(),
                        Err(error) if error.is(DAMAGED) => error.message,
                        Err(error) => return Err(error),
                    }
                }
            };
            self.shortfall(format!("Turn {turn} is not covered: {reason}"));
        }
        Ok(records)
    }

    /// Names the changes that may not be the agent's, and returns whether there are any.
    fn note_doubts(&mut self, records: &[Record], verb: &str) -> bool {
        let changes = records.iter().flat_map(|record| &record.changes);
        let groups = Vec::from_iter(grouped(changes.filter_map(|change| Some((change.doubt?, &change.path)))));
        groups.iter().for_each(|(doubt, names)| self.note(format!("{verb} {}: {names}", doubt.describe())));
        !groups.is_empty()
    }

    /// The diff of a live session may go into its log, so it is masked.
    async fn diff(&mut self, turn: Option<u32>, is_masked: bool) -> Result<()> {
        let is_wanted = |entry: &SpanEntry| turn.map_or(!self.ledger.is_undone(entry), |turn| entry.turn == turn);
        let (spans, others): (Vec<_>, Vec<_>) = self.ledger.spans.iter().cloned().partition(is_wanted);
        if turn.is_none() && !others.is_empty() {
            self.note(format!("Not shown, because undone: {}", turns_of(&others)));
        }
        let records = self.records(&spans).await?;
        self.note_doubts(&records, "Not shown is");
        let (mut patch, mut escaped) = (Patch::default(), Vec::new());
        for (path, steps) in steps(&records, false) {
            self.cx.check()?;
            if patch.text.len() > MAX_DIFF_BYTES {
                self.shortfall(format!("The diff is too long, and stops before {}", quoted(path)));
                break;
            }
            for step in steps {
                let (before, after) = (step.from.load().await?, step.to.load().await?);
                if is_masked {
                    self.workspace.learn_secrets(path, &before).await?;
                    self.workspace.learn_secrets(path, &after).await?;
                }
                patch.add(path, &before, &after);
            }
            escaped.extend(std::mem::take(&mut patch.is_escaped).then_some(path));
        }
        if !escaped.is_empty() {
            self.note(format!("Control codes are spelled out, so no patch applies to: {}", names(escaped.into_iter())));
        }
        if patch.text.is_empty() && self.report.notes.is_empty() {
            self.note("No file was changed.".into());
        }
        self.report.text = if is_masked { self.workspace.mask_secrets(patch.text).await? } else { patch.text };
        Ok(())
    }

    async fn require_idle(&self) -> Result<()> {
        for entry in self.ledger.spans.iter().filter(|entry| entry.outcome == Outcome::Open) {
            if span::is_running(self.workspace, &entry.id).await {
                return Err(still_running(entry.turn));
            }
        }
        Ok(())
    }

    async fn undo(&mut self, writer: Writer<'_>, to: Option<u32>, force: bool) -> Result<()> {
        self.require_idle().await?;
        let has_finished_one = self.finish_partial_undo().await?;
        let last_turn = self.ledger.in_effect().rfind(|entry| entry.may_have_changed_files()).map(|entry| entry.turn);
        let first_turn = match to {
            Some(to) => last_turn.filter(|last| *last > to).map(|_| to + 1),
            None => last_turn.filter(|_| !has_finished_one),
        };
        let undone = self.ledger.spans.iter().filter(|entry| Some(entry.turn) <= to && self.ledger.is_undone(entry));
        if let undone @ [_, ..] = &Vec::from_iter(undone.cloned())[..] {
            self.note(format!("Still undone, until a redo: {}", turns_of(undone)));
        }
        let Some(first_turn) = first_turn else {
            return match (has_finished_one, to) {
                (true, _) => self.conclude_undo(writer, false).await,
                (false, Some(to)) => {
                    self.report.text = format!("Nothing that was changed after turn {to} is left to undo.\n");
                    Ok(())
                }
                (false, None) => Err(Error::new(NOTHING_TO_UNDO, "no change of this session is left to undo")),
            };
        };
        self.ledger.set_partial(false);

        let spans = Vec::from_iter(self.ledger.in_effect().filter(|entry| entry.turn >= first_turn).cloned());
        let records = self.records(&spans).await?;
        if records.is_empty() && spans.iter().any(|entry| entry.record().is_some() || !entry.is_closed()) {
            let mut notes = std::mem::take(&mut self.report.notes);
            notes.extend(
                (first_turn > 1).then(|| "To take back earlier turns all the same, name a turn to return to.".into()),
            );
            return Err(Error::new("NOT_COVERED", notes.join("\n")));
        }
        let has_doubts = !force && self.note_doubts(&records, "Left alone is");
        let mut plan = Plan::new(self.workspace, reversed(steps(&records, force)), force).await?;
        let ids = spans.iter().map(|entry| entry.id.clone()).collect();
        self.ledger.undos.push(UndoEntry { spans: ids, record: plan.record.publish().await?, is_partial: true });
        self.ledger.save().await?;
        let has_failures = self.apply(&plan, &format!("Undid {}", turns_of(&spans))).await?;
        if has_failures {
            self.note("Remove the cause, and run the same undo again.".into());
        } else if has_doubts || !plan.conflicts.is_empty() {
            self.shortfall("To overwrite these too, redo, and then undo with --force.".into());
        }
        self.conclude_undo(writer, has_failures).await
    }

    /// Makes the rest of the changes of an undo that was cut short. Returns whether there was one.
    async fn finish_partial_undo(&mut self) -> Result<bool> {
        let Some(undo) = self.ledger.undos.last().filter(|undo| undo.is_partial) else { return Ok(false) };
        let turns = wording::turns(self.ledger.spans_of(undo).map(|entry| entry.turn));
        match Record::open(&undo.record).await? {
            Some(record) => {
                let records = [record];
                let plan = Plan::new(self.workspace, steps(&records, true), false).await?;
                self.apply(&plan, &format!("Finished undoing {turns}")).await?;
            }
            None => self.shortfall(format!("The undo of {turns} was cut short, and {DROPPED}.")),
        }
        Ok(true)
    }

    async fn conclude_undo(&mut self, writer: Writer<'_>, is_partial: bool) -> Result<()> {
        self.tell_model(writer, "The user undid changes to files").await?;
        self.ledger.set_partial(is_partial);
        self.ledger.save().await
    }

    async fn redo(&mut self, writer: Writer<'_>) -> Result<()> {
        self.require_idle().await?;
        let last = self.ledger.undos.last();
        let undo = last.ok_or_else(|| Error::new(NOTHING_TO_UNDO, "this session has no undo to take back"))?;
        let (name, turns) = (undo.record.clone(), wording::turns(self.ledger.spans_of(undo).map(|entry| entry.turn)));
        let dropped = || Error::new("NOT_COVERED", format!("{turns} can't be redone: {DROPPED}"));
        let records = [Record::open(&name).await?.ok_or_else(dropped)?];
        let plan = Plan::new(self.workspace, reversed(steps(&records, true)), false).await?;
        self.ledger.set_partial(true);
        self.ledger.save().await?;
        let has_failures = self.apply(&plan, &format!("Redid {turns}")).await?;
        self.tell_model(writer, "The user took back an undo").await?;
        if has_failures {
            self.note("Remove the cause, and redo again.".into());
            return Ok(());
        }
        self.ledger.undos.pop();
        self.ledger.save().await?;
        storage::remove(record::path(&name)).await
    }

    /// Applies a plan and reports on it. Returns whether a change failed.
    async fn apply(&mut self, plan: &Plan, heading: &str) -> Result<bool> {
        let mut failures = plan.apply(self.workspace).await?;
        let made = Vec::from_iter(plan.record.changes.iter().filter(|change| !failures.contains_key(&change.path)));
        self.report.text +=
            &format!("{heading} in {}{}", quoted(self.workspace.place.root.as_bytes()), account(plan, &made));

        let removals = plan.record.changes.iter().filter(|change| change.after == Node::Absent);
        let is_kept = |path: &&Path| failures.get(*path).is_some_and(|error| error.is("FS_NOT_EMPTY"));
        let kept = Vec::from_iter(removals.map(|change| &change.path).filter(is_kept));
        kept.iter().for_each(|path| _ = failures.remove(*path));
        if !kept.is_empty() {
            self.note(format!("These folders stay, because they hold other files: {}", names(kept.into_iter())));
        }
        for (paths, why) in
            [(&plan.conflicts, "has been changed since"), (&plan.unreadable, "is too large or can't be read")]
        {
            if !paths.is_empty() {
                self.shortfall(format!("Left alone is what {why}: {}", names(paths.iter())));
            }
        }
        failures.values().take(MAX_NAMED).for_each(|error| self.shortfall(error.message.clone()));
        if failures.len() > MAX_NAMED {
            self.shortfall(format!("{} more paths could not be changed.", failures.len() - MAX_NAMED));
        }
        Ok(!failures.is_empty())
    }

    async fn tell_model(&self, writer: Writer<'_>, summary: &str) -> Result<()> {
        let Report { text, notes, .. } = &self.report;
        let notes = String::from_iter(notes.iter().map(|note| format!("{note}\n")));
        let text =
            format!("{summary}, and was told:\n\n{text}{notes}\nRead these files again before you rely on them.");
        writer.tell_model(self.cx, summary, text).await
    }
}

fn turns_of(spans: &[SpanEntry]) -> String {
    wording::turns(spans.iter().filter(|entry| entry.may_have_changed_files()).map(|entry| entry.turn))
}

/// The rest of a heading, and a line for each change.
fn account(plan: &Plan, made: &[&Change]) -> String {
    let line = |Change { path, before, after, .. }: &&Change| {
        let verb = match after {
            Node::Absent => "removed ",
            _ if plan.merged.contains(path) => "merged  ",
            _ => "restored",
        };
        let is_folder = after.is_folder() || before.is_folder() && *after == Node::Absent;
        format!("  {verb} {}{}\n", quoted(path), if is_folder { "/" } else { "" })
    };
    let lines = String::from_iter(made.iter().take(MAX_NAMED).map(line));
    match made.len() {
        0 => ". No file was changed.\n".into(),
        count if count > MAX_NAMED => format!(":\n{lines}  and {} more\n", count - MAX_NAMED),
        _ => format!(":\n{lines}"),
    }
}
