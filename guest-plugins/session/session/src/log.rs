//! One session's events. They are kept only as the lines of its log, and decoded when someone asks for them.

mod seed;

use crate::conversation::Conversation;
use dsh_sdk::session::format::{self, DeltaRun};
use dsh_sdk::session::{Draft, Event, EventData, EventPage, LogText};
use dsh_sdk::{Error, Result};
use dsh_session_rules::history::{Change, History, VisibleMessage};
use dsh_session_rules::shape;
use dsh_session_rules::stored::StoredLine;
use std::collections::BTreeMap;
use std::rc::Rc;

const CHUNK: &str = "assistant/chunk";
const PAGE_BYTES: usize = 1 << 20;
const PAGE_LENGTH: usize = 4096;

#[derive(Default)]
pub struct Log {
    records: Vec<Record>,
    /// Indexes into `records`.
    by_type: BTreeMap<String, Vec<u32>>,
    /// The newest events, while they are deltas that nobody has read. A slow stream appends them one at a time,
    /// and they still share a row.
    open_run: Option<DeltaRun>,
    next: u64,
    history: History,
    conversation: Rc<Conversation>,
    /// The `user/message` events of `conversation`.
    prompts: Rc<Conversation>,
}

struct Record {
    seq: u64,
    line: StoredLine,
}

/// Checked events that can be committed as long as no others have been.
pub struct Batch {
    entries: Vec<Entry>,
    change: Change,
    next: u64,
    /// The size of the lines that join the history.
    pub history_bytes: u64,
}

enum Entry {
    Line { event_type: String, record: Record },
    Deltas(DeltaRun),
}

impl Log {
    /// The seq that the next event will get.
    pub fn next(&self) -> u64 {
        self.next
    }

    /// Numbers, checks and encodes the drafts without changing the log.
    pub fn prepare(&self, drafts: Vec<Draft>, time: u64) -> Result<(Batch, Vec<Event>)> {
        let mut batch = Batch { entries: Vec::new(), change: Change::default(), next: self.next, history_bytes: 0 };
        let mut events = Vec::with_capacity(drafts.len());
        for Draft { data, surface, sources, extra } in drafts {
            let event = Event { seq: batch.next, time, data, surface, sources, extra };
            let entry = self.stage(&mut batch.change, &event)?;
            if let (Entry::Line { record, .. }, Some(_)) = (&entry, event.surface) {
                batch.history_bytes += record.line.size() as u64;
            }
            batch.entries.push(entry);
            batch.next += event.data.seq_count();
            events.push(event);
        }
        Ok((batch, events))
    }

    fn stage(&self, change: &mut Change, event: &Event) -> Result<Entry> {
        let event_type = event.data.event_type();
        let invalid = |why| Error::new("INVALID_EVENT", format!("{event_type}: {why}"));
        shape::event(event).map_err(invalid)?;
        if event.extra.is_some() && (has_deltas(event) || matches!(event.data, EventData::Other(_))) {
            return Err(invalid("it can't have `extra`".into()));
        }
        if has_deltas(event) {
            let run = DeltaRun::of(event)?;
            if run.size() > PAGE_BYTES {
                shape::line(&run.encode(true)?).map_err(invalid)?;
            }
            return Ok(Entry::Deltas(run));
        }
        let line = StoredLine::from(format::encode(event)?.as_str());
        shape::line(&line.text()).and_then(|()| self.history.stage(change, event, &line)).map_err(invalid)?;
        Ok(Entry::Line { event_type: event_type.into(), record: Record { seq: event.seq, line } })
    }

    pub fn commit(&mut self, batch: Batch) {
        for entry in batch.entries {
            match entry {
                Entry::Line { event_type, record } => {
                    self.seal_run();
                    self.push(&event_type, record);
                }
                Entry::Deltas(run) => {
                    let open = self.open_run.as_mut().filter(|open| open.size() + run.size() <= PAGE_BYTES);
                    if !open.is_some_and(|open| open.absorb(&run)) {
                        self.seal_run();
                        self.open_run = Some(run);
                    }
                }
            }
        }
        self.change_history(batch.change);
        self.next = batch.next;
    }

    fn change_history(&mut self, change: Change) {
        if change.has_replacement() {
            (self.conversation, self.prompts) = Default::default();
        }
        for VisibleMessage { line, is_prompt } in self.history.commit(change) {
            if is_prompt {
                self.prompts.push(line.clone());
            }
            self.conversation.push(line);
        }
    }

    /// Returns the next seq, and ensures that no event of these types will be read with deltas from both sides of it.
    pub fn seal_for(&mut self, types: &[String]) -> u64 {
        if includes_chunks(types) {
            self.seal_run();
        }
        self.next
    }

    fn seal_run(&mut self) {
        let Some(run) = self.open_run.take() else { return };
        let lines = run.encode(true).expect("deltas without unknown fields always encode");
        for (seq, line) in (run.seq()..).zip(lines.split_inclusive('\n')) {
            self.push(CHUNK, Record { seq, line: line.into() });
        }
    }

    fn push(&mut self, event_type: &str, record: Record) {
        let index = self.records.len() as u32;
        match self.by_type.get_mut(event_type) {
            Some(indexes) => indexes.push(index),
            None => _ = self.by_type.insert(event_type.into(), vec![index]),
        }
        self.records.push(record);
    }

    pub fn read(&mut self, start: u64, types: &[String]) -> Result<EventPage> {
        let nothing = || Ok(EventPage { events: Vec::new(), more: false });
        if start >= self.next {
            return nothing();
        }
        if includes_chunks(types) {
            self.seal_run();
        } else if self.open_run.as_ref().is_some_and(|run| start >= run.seq()) {
            return nothing();
        }
        let first = self.records.partition_point(|record| record.seq <= start) as u32 - 1;
        let mut indexes: Vec<u32> = Vec::new();
        if types.is_empty() {
            indexes.extend((first..self.records.len() as u32).take(PAGE_LENGTH + 1));
        }
        for of_type in types.iter().filter_map(|name| self.by_type.get(name)) {
            indexes.extend(of_type[of_type.partition_point(|index| *index < first)..].iter().take(PAGE_LENGTH + 1));
        }
        indexes.sort_unstable();
        indexes.dedup();
        let records = indexes.iter().map(|index| &self.records[*index as usize]);
        let events = page(records, |record| record.line.size()).map(|record| {
            let event = format::decode(&record.line.text())?;
            Ok(if event.seq < start { DeltaRun::of(&event)?.starting_at(start).into_event() } else { event })
        });
        let events: Vec<_> = events.collect::<Result<_>>()?;
        Ok(EventPage { more: events.len() < indexes.len(), events })
    }

    pub fn latest(&mut self, event_type: &str) -> Result<Option<Event>> {
        if event_type == CHUNK {
            self.seal_run();
        }
        let last = self.by_type.get(event_type).and_then(|indexes| indexes.last());
        last.map(|index| format::decode(&self.records[*index as usize].line.text())).transpose()
    }

    pub fn read_lines(&mut self, start: u64) -> Result<LogText> {
        self.seal_run();
        let first = self.records.partition_point(|record| record.seq < start);
        let seq_at = |index: usize| self.records.get(index).map_or(self.next, |record| record.seq);
        if seq_at(first) != start {
            return Err(Error::new("INVALID", format!("no line starts at seq {start}; give 0 or an earlier `next`")));
        }
        let records = page(self.records[first..].iter(), |record| record.line.size());
        let lines = Vec::from_iter(records.map(|record| record.line.text()));
        Ok(LogText { lines: lines.concat(), next: seq_at(first + lines.len()) })
    }

    pub fn history_seqs(&self) -> Vec<u64> {
        self.history.seqs()
    }

    pub fn conversation(&self) -> Rc<Conversation> {
        self.conversation.clone()
    }

    pub fn prompts(&self) -> Rc<Conversation> {
        self.prompts.clone()
    }
}

fn includes_chunks(types: &[String]) -> bool {
    types.is_empty() || types.iter().any(|name| name == CHUNK)
}

fn has_deltas(event: &Event) -> bool {
    matches!(&event.data, EventData::AssistantChunk(event) if event.chunk.deltas().is_some())
}

/// The leading items that fit in one page, and at least one.
pub fn page<T>(items: impl Iterator<Item = T>, size: impl Fn(&T) -> usize) -> impl Iterator<Item = T> {
    let mut bytes = 0;
    items.take(PAGE_LENGTH).take_while(move |item| {
        let is_first = bytes == 0;
        bytes += size(item);
        is_first || bytes <= PAGE_BYTES
    })
}
