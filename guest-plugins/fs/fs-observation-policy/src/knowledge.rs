//! What one agent knows of files, as a fold over its log.

use dsh_sdk::fs::Seen;
use dsh_sdk::host::file_types::Precondition;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{EventData, TurnEnd, TurnEndReason};
use std::collections::{BTreeMap, BTreeSet};

pub const OBSERVED: &str = "fs/observed";
pub const EVENT_TYPES: [&str; 5] = [OBSERVED, "step/start", "turn/end", "compaction/summary", "compaction/prune"];

#[derive(Serialize, Deserialize)]
pub struct ObservedEvent {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(default)]
    pub seen: Seen,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CompactionEvent {
    shadowed_seqs: Vec<u64>,
}

#[derive(Default)]
pub struct Knowledge {
    /// The seq from which the log has yet to be read.
    pub next: u64,
    files: BTreeMap<String, File>,
    /// What was known of each file before this step observed it.
    before_step: BTreeMap<String, Option<File>>,
    step_starts: BTreeSet<u64>,
    /// The messages that compaction has removed or shortened.
    shadowed: BTreeSet<u64>,
}

#[derive(Clone, Default)]
struct File {
    /// `None` if the file was missing.
    version: Option<String>,
    views: Vec<View>,
    total_lines: Option<u64>,
    /// The edits since the views were shown. Without them the views would mislead.
    edits: Vec<u64>,
}

/// Lines that one call showed or wrote.
#[derive(Clone)]
struct View {
    seq: u64,
    lines: (u64, u64),
    /// The model has the lines from the call itself, and need not wait for its result.
    is_own: bool,
}

const ALL_LINES: (u64, u64) = (1, u64::MAX);

impl Knowledge {
    pub fn add(&mut self, seq: u64, event: EventData) {
        if seq < self.next {
            return;
        }
        self.next = seq + 1;
        match event {
            EventData::Other(other) if other.kind == OBSERVED => {
                serde_json::from_str(&other.data).into_iter().for_each(|event| self.observe(seq, event));
            }
            EventData::Other(other) => {
                let compaction = serde_json::from_str::<CompactionEvent>(&other.data);
                self.shadowed.extend(compaction.into_iter().flat_map(|event| event.shadowed_seqs));
            }
            // The results of the last step before a crash may never have been logged for the model to see.
            EventData::TurnEnd(TurnEnd { reason: TurnEndReason::Interrupted, .. }) => {
                for (path, earlier) in std::mem::take(&mut self.before_step) {
                    self.files.remove(&path);
                    self.files.extend(earlier.map(|file| (path, file)));
                }
            }
            _ => {
                self.before_step.clear();
                self.step_starts.insert(seq);
            }
        }
    }

    pub fn observe(&mut self, seq: u64, ObservedEvent { path, version, seen }: ObservedEvent) {
        let earlier = self.files.remove(&path);
        self.before_step.entry(path.clone()).or_insert_with(|| earlier.clone());
        let mut file = earlier.filter(|file| file.version == version || seen == Seen::Edited).unwrap_or_default();
        let view = |lines| View { seq, lines, is_own: seen == Seen::Written };
        match &seen {
            Seen::Edited => {
                // An edit moves lines, so only a view of the whole file is still of use.
                let is_whole = first_unseen(file.views.iter(), file.total_lines).is_none();
                file.views.retain(|_| is_whole);
                file.edits.extend(is_whole.then_some(seq));
            }
            Seen::Written => file = File { views: vec![view(ALL_LINES)], ..File::default() },
            _ if !file.edits.is_empty() && self.is_in_view(&file, true) => {}
            Seen::All | Seen::Part { .. } => {
                let (lines, total) = match seen.clone() {
                    Seen::Part { lines, total } => (lines, total),
                    _ => (vec![ALL_LINES], None),
                };
                if !std::mem::take(&mut file.edits).is_empty() {
                    file = File::default();
                }
                file.views.extend(lines.into_iter().map(view));
                file.total_lines = total.or(file.total_lines);
            }
        }
        self.files.insert(path, File { version, ..file });
    }

    /// Whether compaction took a result of the step in which this was observed.
    fn is_compacted(&self, seq: u64) -> bool {
        let step_end = self.step_starts.range(seq..).next().copied().unwrap_or(u64::MAX);
        self.shadowed.range(seq..step_end).next().is_some()
    }

    fn is_in_view(&self, file: &File, sees_this_step: bool) -> bool {
        self.first_out_of_view(file, sees_this_step).is_none()
    }

    fn first_out_of_view(&self, file: &File, sees_this_step: bool) -> Option<u64> {
        let step_start = self.step_starts.last().copied().unwrap_or(0);
        let has_edits = !file.edits.iter().any(|seq| self.is_compacted(*seq));
        let is_shown = |view: &&View| sees_this_step || view.is_own || view.seq < step_start;
        let views = file.views.iter().filter(is_shown).filter(|view| has_edits && !self.is_compacted(view.seq));
        first_unseen(views, file.total_lines)
    }

    /// `sees_this_step` says that the caller has the results of this step's earlier calls, as a program does.
    pub fn before_write(&self, path: &str, is_missing: bool, sees_this_step: bool) -> Result<Precondition> {
        let Some(file @ File { version: Some(version), .. }) = self.files.get(path) else {
            return Ok(Precondition::Absent);
        };
        let problem = match self.first_out_of_view(file, sees_this_step) {
            None => return Ok(Precondition::Version(version.clone())),
            Some(_) if is_missing => return Ok(Precondition::Absent),
            Some(_) if self.is_in_view(file, true) => format!("you wrote this call before you had the text of {path}"),
            Some(line) if first_unseen(file.views.iter(), file.total_lines) == Some(line) => {
                format!("you have not seen all of {path}; the first line that you lack is {line}")
            }
            Some(line) => format!("compaction has removed what you read of {path} from line {line} on"),
        };
        let remedy = "Change it with edit, or read all of it first. To discard its content, delete it with a command";
        Err(Error::new("FS_NOT_OBSERVED", format!("{problem}, so it was not replaced. {remedy}")))
    }

    pub fn before_edit(&self, path: &str) -> Result<Precondition> {
        match self.files.get(path).map(|file| file.version.clone()) {
            Some(Some(version)) => Ok(Precondition::Version(version)),
            Some(None) => Err(Error::new(
                "FS_NOT_FOUND",
                format!("{path} did not exist when you last read it; create it with write, or read it again"),
            )),
            None => Err(Error::new("FS_NOT_OBSERVED", format!("you have not read {path}; read it, then edit it"))),
        }
    }
}

fn first_unseen<'a>(views: impl Iterator<Item = &'a View>, total_lines: Option<u64>) -> Option<u64> {
    let ranges = BTreeSet::from_iter(views.map(|view| view.lines));
    let seen = ranges
        .into_iter()
        .fold(0, |seen: u64, (first, last)| if first <= seen.saturating_add(1) { seen.max(last) } else { seen });
    (seen < total_lines.unwrap_or(u64::MAX)).then(|| seen + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::session::Position;
    use serde_json::json;

    fn saw(version: &str, seen: Seen) -> EventData {
        EventData::other(OBSERVED, &ObservedEvent { path: "/a".into(), version: Some(version.into()), seen }).unwrap()
    }

    fn part(version: &str, first: u64, last: u64) -> EventData {
        saw(version, Seen::Part { lines: vec![(first, last)], total: Some(9) })
    }

    fn step() -> EventData {
        EventData::StepStart(Position { turn: 1, step: 1 })
    }

    /// Compaction takes the result that follows the event at this index. The seq of an event is ten times its index.
    fn compacted(index: u64) -> EventData {
        EventData::other("compaction/prune", &json!({"shadowedSeqs": [10 * index + 1]})).unwrap()
    }

    fn knowing(events: Vec<EventData>) -> Knowledge {
        let mut known = Knowledge::default();
        (0..).zip(events).for_each(|(index, event)| known.add(10 * index, event));
        known
    }

    #[test]
    fn a_write_needs_every_line_in_view() {
        let (all, edited) = (|version| saw(version, Seen::All), |version| saw(version, Seen::Edited));
        let crash = || EventData::TurnEnd(TurnEnd { turn: 1, reason: TurnEndReason::Interrupted });
        for (events, expected) in [
            (vec![], "Absent"),
            (vec![all("1"), step()], "Version(\"1\")"),
            (vec![all("1"), step(), part("1", 1, 2)], "Version(\"1\")"),
            (vec![step(), all("1")], "before you had the text"),
            (vec![step(), saw("1", Seen::Written)], "Version(\"1\")"),
            (vec![part("1", 5, 9), part("1", 1, 4), step()], "Version(\"1\")"),
            (vec![part("1", 5, 9), part("1", 1, 3), step()], "that you lack is 4"),
            (vec![part("1", 1, 4), part("2", 5, 9), step()], "that you lack is 1"),
            (vec![all("1"), step(), edited("2"), part("2", 1, 2), step()], "Version(\"2\")"),
            (vec![part("1", 1, 4), edited("2"), part("2", 5, 9), step()], "that you lack is 1"),
            (vec![all("1"), step(), compacted(0)], "compaction has removed"),
            (vec![all("1"), step(), edited("2"), step(), compacted(2)], "compaction has removed"),
            (vec![all("1"), step(), edited("2"), step(), compacted(0), all("2"), step()], "Version(\"2\")"),
            (vec![step(), step(), all("1"), step(), compacted(0)], "Version(\"1\")"),
            (vec![all("1"), step(), all("2"), crash(), step()], "Version(\"1\")"),
            (vec![step(), all("1"), crash(), step()], "Absent"),
        ] {
            let decision = format!("{:?}", knowing(events.clone()).before_write("/a", false, false));
            assert!(decision.contains(expected), "{decision} after {events:?}");
        }
    }

    #[test]
    fn an_edit_needs_only_a_look_and_a_deleted_file_none() {
        let known = knowing(vec![part("1", 1, 2), step(), compacted(0)]);
        assert_eq!(known.before_edit("/a"), Ok(Precondition::Version("1".into())));
        assert_eq!(known.before_edit("/b").unwrap_err().code, "FS_NOT_OBSERVED");
        assert_eq!(known.before_write("/a", true, false), Ok(Precondition::Absent));
    }
}
