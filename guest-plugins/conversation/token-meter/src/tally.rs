//! The size of the history that one session's model sees, computed from the session's log.

use crate::estimate;
use dsh_sdk::compaction::{Entry, Measurement};
use dsh_sdk::llm::{Message, Role, Source, Usage};
use dsh_sdk::session::{Event, EventData, SurfaceOp};
use std::collections::BTreeMap;

pub const EVENT_TYPES: [&str; 4] = ["user/message", "assistant/message", "tool/result", "request/header"];
/// No tokenizer makes more than one token of each byte, so a count beyond this ratio can't describe the request.
const MAX_SCALE: f64 = 4.0;

#[derive(Default)]
pub struct Tally {
    /// The seq of the next event to read.
    pub next: u64,
    pub entries: Vec<Entry>,
    history: u64,
    header: u64,
    model: (String, String),
    /// The ratio of the provider's last count to our estimate of the same request.
    scale: f64,
    /// The place in the history of each event that was in it when the tally began, by its seq.
    places: BTreeMap<u64, usize>,
    /// The seq of the first event that came after that.
    began_at: u64,
}

/// What a history may gain, apart from images.
pub struct Growth {
    pub bytes: u64,
    /// The highest count that a provider may give of a request.
    pub request_tokens: u64,
}

impl Tally {
    /// A tally that begins at the oldest of `seqs`, which were the history just before the event `began_at`.
    pub fn of_history(seqs: &[u64], began_at: u64) -> Self {
        let places = BTreeMap::from_iter(seqs.iter().copied().zip(0..));
        Self { next: places.keys().next().copied().unwrap_or(began_at), places, began_at, ..Self::default() }
    }

    /// The growth that keeps the total below `limit`. A provider's count may use half of the room. Two bytes are at most
    /// one token, so the bytes use two fifths of it at the highest scale.
    pub fn growth_below(&self, limit: u64) -> Option<Growth> {
        let total = self.measurement().total;
        let room = limit.checked_sub(total + 1)?;
        Some(Growth { bytes: room / (MAX_SCALE as u64 + 1), request_tokens: total + room / 2 })
    }

    pub fn push(&mut self, event: &Event) {
        self.next = event.seq + 1;
        match &event.data {
            EventData::RequestHeader(change) => {
                let model = (change.header.config.provider.clone(), change.header.config.model.clone());
                if model != self.model {
                    (self.model, self.scale) = (model, 1.0);
                }
                self.header = estimate::header(&change.header);
            }
            EventData::AssistantMessage(reply) => reply.usage.iter().for_each(|usage| self.calibrate(usage)),
            _ => {}
        }
        match event.data.message() {
            Some(message) if event.seq < self.began_at => self.place(entry(event.seq, message), event.surface),
            Some(message) => self.insert(entry(event.seq, message), event.surface),
            None => {}
        }
    }

    fn place(&mut self, entry: Entry, operation: Option<SurfaceOp>) {
        // The last count included what this has replaced, which the tally never saw.
        if matches!(operation, Some(SurfaceOp::Replace(_))) {
            self.scale = 1.0;
        }
        if let Some(place) = self.places.get(&entry.seq) {
            self.history += entry.tokens;
            self.entries.insert(self.entries.partition_point(|other| self.places[&other.seq] < *place), entry);
        }
    }

    fn calibrate(&mut self, usage: &Usage) {
        self.scale = usage.request_tokens() as f64 / (self.header + self.history).max(1) as f64;
    }

    fn insert(&mut self, entry: Entry, operation: Option<SurfaceOp>) {
        self.history += entry.tokens;
        let Some(SurfaceOp::Replace(range)) = operation else { return self.entries.push(entry) };
        let position = |seq| self.entries.iter().position(|entry| entry.seq == seq);
        let (first, last) = position(range.first).zip(position(range.last)).expect("the store checks replacements");
        self.history -= self.entries.splice(first..=last, [entry]).map(|replaced| replaced.tokens).sum::<u64>();
    }

    pub fn measurement(&self) -> Measurement {
        let total = ((self.header + self.history) as f64 * self.scale.clamp(1.0, MAX_SCALE)).round() as u64;
        Measurement { total, header: self.header, surface: self.history, extra: None }
    }
}

fn entry(seq: u64, message: &Message) -> Entry {
    let is_blank = message.role == Role::Assistant && message.content.is_empty();
    Entry {
        seq,
        tokens: if is_blank { 0 } else { estimate::message(message) },
        calls: message.tool_calls().map(|call| call.id.clone()).collect(),
        answers: if let Source::Tool(call) = &message.source { Some(call.clone()) } else { None },
        extra: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::llm::Block;
    use dsh_sdk::session::{AssistantMessage, Position, SeqRange};

    fn push(tally: &mut Tally, data: EventData, surface: SurfaceOp) {
        tally.push(&Event { seq: tally.next, time: 0, data, surface: Some(surface), sources: vec![], extra: None });
    }

    fn message(role: Role, content: Vec<Block>) -> Message {
        Message { id: "m".into(), role, content, source: Source::User, extra: None }
    }

    fn prompt(tokens: usize) -> EventData {
        EventData::UserMessage(message(Role::User, vec![Block::Text("word".repeat(tokens - 8))]))
    }

    fn blank_reply(input_tokens: u64, cache_read_tokens: u64) -> EventData {
        let usage = Usage {
            input_tokens,
            output_tokens: 0,
            cache_read_tokens: Some(cache_read_tokens),
            cache_write_tokens: None,
            reasoning_tokens: None,
            extra: None,
        };
        let (at, message) = (Position { turn: 1, step: 1 }, message(Role::Assistant, vec![]));
        EventData::AssistantMessage(AssistantMessage { at, message, usage: Some(usage), interrupted: false })
    }

    #[test]
    fn replacements_go_by_position() {
        let mut tally = Tally::default();
        [100, 200, 300].into_iter().for_each(|tokens| push(&mut tally, prompt(tokens), SurfaceOp::Append));
        push(&mut tally, prompt(10), SurfaceOp::Replace(SeqRange::one(0)));
        push(&mut tally, prompt(20), SurfaceOp::Replace(SeqRange { first: 3, last: 1 }));
        assert_eq!(Vec::from_iter(tally.entries.iter().map(|entry| entry.seq)), [4, 2]);
        assert_eq!(tally.measurement().total, 320);
    }

    #[test]
    fn a_tally_that_begins_late_gets_the_same_history_without_what_precedes_it() {
        let replacing = |first, last| SurfaceOp::Replace(SeqRange { first, last });
        let steps = [
            (prompt(100), SurfaceOp::Append),
            (prompt(200), SurfaceOp::Append),
            (prompt(300), SurfaceOp::Append),
            (blank_reply(1800, 0), SurfaceOp::Append),
            (prompt(10), replacing(0, 0)),
            (prompt(20), replacing(2, 2)),
            (blank_reply(460, 0), SurfaceOp::Append),
            (prompt(30), replacing(4, 1)),
        ];
        let events = Vec::from_iter((0..).zip(steps).map(|(seq, (data, surface))| Event {
            seq,
            time: 0,
            data,
            surface: Some(surface),
            sources: vec![],
            extra: None,
        }));
        let read = |mut tally: Tally, end| {
            events[tally.next as usize..end].iter().for_each(|event| tally.push(event));
            tally
        };
        for began_at in 0..=7 {
            let seqs = Vec::from_iter(read(Tally::default(), began_at).entries.iter().map(|entry| entry.seq));
            let late = Tally::of_history(&seqs, began_at as u64);
            assert_eq!(late.next, u64::from(began_at > 4));
            let (late, whole) = (read(late, 8), read(Tally::default(), 8));
            assert_eq!((late.measurement(), late.entries), (whole.measurement(), whole.entries));
        }
        assert_eq!(read(Tally::of_history(&[4, 1, 5, 3], 6), 6).measurement().total, 230);
    }

    #[test]
    fn the_allowed_growth_stays_below_the_limit_wherever_the_provider_counts() {
        for (start, limit, share_before) in
            [(10, 9000, 0), (10, 9000, 1), (2000, 9000, 0), (8000, 9000, 2), (100, 600, 1)]
        {
            let mut tally = Tally::default();
            push(&mut tally, prompt(start), SurfaceOp::Append);
            let Growth { bytes, request_tokens } = tally.growth_below(limit).unwrap();
            // An emoji takes four bytes, and a message's line at least 16 more.
            let emoji = |bytes: u64| {
                let text = Block::Text("🙂".repeat(bytes.saturating_sub(16) as usize / 4));
                EventData::UserMessage(message(Role::User, vec![text]))
            };
            let before = bytes * share_before / 2;
            for data in [emoji(before), blank_reply(request_tokens, 0), emoji(bytes - before)] {
                push(&mut tally, data, SurfaceOp::Append);
                assert!(tally.measurement().total < limit, "{start} to {limit}");
            }
            assert!(tally.growth_below(tally.measurement().total).is_none());
        }
    }

    #[test]
    fn the_providers_count_raises_the_estimate_but_never_lowers_it() {
        for (input, cached, total) in [(50, 100, 300), (10, 0, 200), (1_000_000, 0, 800)] {
            let mut tally = Tally::default();
            for data in [prompt(100), blank_reply(input, cached), prompt(100)] {
                push(&mut tally, data, SurfaceOp::Append);
            }
            assert_eq!((tally.measurement().surface, tally.measurement().total), (200, total));
        }
    }
}
