//! Holds each live session to its script.

use crate::aliases::Aliases;
use crate::facts::{Fact, Facts};
use crate::script::{Beat, Reply, Script, own_start};
use dsh_sdk::llm::Source;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Event, EventData, Position, log};
use dsh_sdk::task::Signal;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

pub enum Verdict {
    Same,
    /// The same up to where a recording stops early, for this reason.
    SameUntil(String),
    /// In the recorded session with this id.
    Differs {
        session: String,
        recorded: Fact,
        live: Fact,
    },
}

pub struct Part {
    pub script: Script,
    pub played: usize,
    facts: Facts,
    /// The first live event that has not been looked at.
    next_seq: u64,
}

pub struct Stage {
    /// The id of the live session that plays the one that was asked for.
    pub root: String,
    pub aliases: RefCell<Aliases>,
    /// By live id.
    pub parts: RefCell<BTreeMap<String, Part>>,
    /// Those of subagents that have yet to appear.
    uncast: RefCell<Vec<Script>>,
    pub requests: Cell<u64>,
    pub verdict: OnceCell<Verdict>,
    pub decided: Signal,
}

impl State for Stage {}

impl Part {
    fn new(script: Script, next_seq: u64) -> Self {
        Self { script, played: 0, facts: Facts::default(), next_seq }
    }
}

impl Stage {
    pub fn new(root: String, script: Script, subagents: Vec<Script>, aliases: Aliases) -> Self {
        let parts = RefCell::new([(root.clone(), Part::new(script, 0))].into());
        let (aliases, uncast) = (aliases.into(), subagents.into());
        Self { root, aliases, parts, uncast, requests: 0.into(), verdict: OnceCell::new(), decided: Signal::default() }
    }

    pub fn with_root<T>(&self, act: impl FnOnce(&mut Part) -> T) -> T {
        act(self.parts.borrow_mut().get_mut(&self.root).expect("the root is cast from the start"))
    }

    /// The first verdict stands.
    pub fn decide(&self, verdict: Verdict) {
        _ = self.verdict.set(verdict);
        self.decided.notify();
    }

    /// Compares what a session has logged since the last time.
    pub async fn catch_up(&self, cx: &Context, id: &str) -> Result<()> {
        let known = self.parts.borrow().get(id).map(|part| part.next_seq);
        let start = if let Some(start) = known { start } else { own_start(&log::header_of(cx, id.into()).await?) };
        let events = session::read_all(cx, id, start, &Facts::TYPES).await?;
        let mut parts = self.parts.borrow_mut();
        let part = parts.entry(id.into()).or_insert_with(|| Part::new(self.cast(&events), start));
        for event in events {
            part.next_seq = event.seq + 1;
            for live in part.facts.of(&event.data) {
                let recorded = part.script.beats.pop_front();
                match &recorded {
                    Some(Beat::Expect(fact)) if fact.what == live.what && self.agree(&fact.text, &live.text) => {}
                    _ => self.part_ways(part, recorded, live),
                }
            }
        }
        Ok(())
    }

    /// The reply to a session's request, unless the replay has reached its verdict.
    pub fn next_reply(&self, id: &str) -> Option<Reply> {
        let mut parts = self.parts.borrow_mut();
        let part = parts.get_mut(id).filter(|_| self.verdict.get().is_none())?;
        match part.script.beats.pop_front() {
            Some(Beat::Answer(reply)) => {
                part.played += 1;
                self.requests.update(|requests| requests + 1);
                Some(reply)
            }
            recorded => {
                self.part_ways(part, recorded, bare(REQUEST, part.facts.at()));
                None
            }
        }
    }

    /// For when the root has nothing more to do.
    pub fn close(&self) {
        self.with_root(|part| match part.script.beats.pop_front() {
            None if part.script.cut.is_none() => self.decide(Verdict::Same),
            recorded => self.part_ways(part, recorded, bare(NOTHING, part.facts.at())),
        });
    }

    fn agree(&self, recorded: &str, live: &str) -> bool {
        self.aliases.borrow_mut().agree(recorded, live)
    }

    /// Subagents start in any order, so each is known by its task.
    fn cast(&self, events: &[Event]) -> Script {
        let prompt = events.iter().find_map(|event| match &event.data {
            EventData::UserMessage(message) if message.source == Source::User => Some(message.text()),
            _ => None,
        });
        let mut uncast = self.uncast.borrow_mut();
        let has_task =
            |script: &Script| script.first_prompt.as_ref().zip(prompt.as_ref()).is_some_and(|(a, b)| self.agree(a, b));
        match uncast.iter().position(has_task) {
            None if uncast.is_empty() => Script { id: "a subagent that was not recorded".into(), ..Script::default() },
            index => uncast.remove(index.unwrap_or(0)),
        }
    }

    fn part_ways(&self, part: &Part, recorded: Option<Beat>, live: Fact) {
        let recorded = match (recorded, &part.script.cut) {
            (None, Some(why)) => return self.decide(Verdict::SameUntil(why.clone())),
            (None, None) => bare(NOTHING, live.at),
            (Some(Beat::Answer(_)), _) => bare(REQUEST, live.at),
            (Some(Beat::Expect(fact)), _) => fact,
        };
        let live = Fact { text: self.aliases.borrow().to_recorded(&live.text), ..live };
        self.decide(Verdict::Differs { session: part.script.id.clone(), recorded, live });
    }
}

const REQUEST: &str = "a request to the model";
const NOTHING: &str = "nothing more";

fn bare(what: &str, at: Position) -> Fact {
    Fact { at, what: what.into(), text: String::new() }
}
