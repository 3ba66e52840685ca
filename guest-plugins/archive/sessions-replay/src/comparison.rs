//! Compares each live session with its recording.

use crate::aliases::Aliases;
use crate::observations::{Observation, Observer};
use crate::recording::{Item, Recording, Reply, own_start};
use dsh_sdk::llm::Source;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Event, EventData, Position, log};
use dsh_sdk::task::Signal;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

pub enum Verdict {
    Same,
    /// There is no difference up to where a recording stops early, for the given reason.
    SameUntil(String),
    /// There is a difference in the recorded session with this id.
    Differs {
        session: String,
        recorded: Observation,
        live: Observation,
    },
}

pub struct Playback {
    pub recording: Recording,
    pub played: usize,
    observer: Observer,
    /// The seq of the first live event that has not been compared.
    next_seq: u64,
}

pub struct Comparison {
    /// The id of the live session that replays the session that the user named.
    pub root: String,
    pub aliases: RefCell<Aliases>,
    /// The progress of each live session, by its id.
    pub playbacks: RefCell<BTreeMap<String, Playback>>,
    /// The recordings of subagents that have not started yet.
    unmatched: RefCell<Vec<Recording>>,
    pub requests: Cell<u64>,
    pub verdict: OnceCell<Verdict>,
    pub decided: Signal,
}

impl State for Comparison {}

impl Playback {
    fn new(recording: Recording, next_seq: u64) -> Self {
        Self { recording, played: 0, observer: Observer::default(), next_seq }
    }
}

impl Comparison {
    pub fn new(root: String, recording: Recording, subagents: Vec<Recording>, aliases: Aliases) -> Self {
        let playbacks = RefCell::new([(root.clone(), Playback::new(recording, 0))].into());
        let (aliases, unmatched) = (aliases.into(), subagents.into());
        Self {
            root,
            aliases,
            playbacks,
            unmatched,
            requests: 0.into(),
            verdict: OnceCell::new(),
            decided: Signal::default(),
        }
    }

    pub fn with_root<T>(&self, act: impl FnOnce(&mut Playback) -> T) -> T {
        act(self.playbacks.borrow_mut().get_mut(&self.root).expect("the root has a playback from the start"))
    }

    /// Sets the verdict, unless there is one already.
    pub fn decide(&self, verdict: Verdict) {
        _ = self.verdict.set(verdict);
        self.decided.notify();
    }

    /// Compares what a session has logged since the last time.
    pub async fn catch_up(&self, cx: &Context, id: &str) -> Result<()> {
        let known = self.playbacks.borrow().get(id).map(|playback| playback.next_seq);
        let start = if let Some(start) = known { start } else { own_start(&log::header_of(cx, id.into()).await?) };
        let events = session::read_all(cx, id, start, &Observer::TYPES).await?;
        let mut playbacks = self.playbacks.borrow_mut();
        let playback =
            playbacks.entry(id.into()).or_insert_with(|| Playback::new(self.match_recording(&events), start));
        for event in events {
            playback.next_seq = event.seq + 1;
            for live in playback.observer.of(&event.data) {
                let recorded = playback.recording.items.pop_front();
                match &recorded {
                    Some(Item::Expect(observation))
                        if observation.label == live.label && self.matches_recorded(&observation.text, &live.text) => {}
                    _ => self.report_difference(playback, recorded, live),
                }
            }
        }
        Ok(())
    }

    /// Returns the reply to a session's request, unless the replay has reached its verdict.
    pub fn next_reply(&self, id: &str) -> Option<Reply> {
        let mut playbacks = self.playbacks.borrow_mut();
        let playback = playbacks.get_mut(id).filter(|_| self.verdict.get().is_none())?;
        match playback.recording.items.pop_front() {
            Some(Item::Reply(reply)) => {
                playback.played += 1;
                self.requests.update(|requests| requests + 1);
                Some(reply)
            }
            recorded => {
                self.report_difference(playback, recorded, placeholder(REQUEST, playback.observer.at()));
                None
            }
        }
    }

    /// Reaches a verdict once the root session has nothing more to do.
    pub fn finish(&self) {
        self.with_root(|playback| match playback.recording.items.pop_front() {
            None if playback.recording.early_stop.is_none() => self.decide(Verdict::Same),
            recorded => self.report_difference(playback, recorded, placeholder(NOTHING, playback.observer.at())),
        });
    }

    fn matches_recorded(&self, recorded: &str, live: &str) -> bool {
        self.aliases.borrow_mut().matches_recorded(recorded, live)
    }

    /// Finds a new subagent's recording by its first prompt, since subagents can start in any order.
    fn match_recording(&self, events: &[Event]) -> Recording {
        let prompt = events.iter().find_map(|event| match &event.data {
            EventData::UserMessage(message) if message.source == Source::User => Some(message.text()),
            _ => None,
        });
        let mut unmatched = self.unmatched.borrow_mut();
        let has_task = |recording: &Recording| {
            recording.first_prompt.as_ref().zip(prompt.as_ref()).is_some_and(|(a, b)| self.matches_recorded(a, b))
        };
        match unmatched.iter().position(has_task) {
            None if unmatched.is_empty() => {
                Recording { id: "a subagent that was not recorded".into(), ..Recording::default() }
            }
            index => unmatched.remove(index.unwrap_or(0)),
        }
    }

    fn report_difference(&self, playback: &Playback, recorded: Option<Item>, live: Observation) {
        let recorded = match (recorded, &playback.recording.early_stop) {
            (None, Some(why)) => return self.decide(Verdict::SameUntil(why.clone())),
            (None, None) => placeholder(NOTHING, live.at),
            (Some(Item::Reply(_)), _) => placeholder(REQUEST, live.at),
            (Some(Item::Expect(observation)), _) => observation,
        };
        let live = Observation { text: self.aliases.borrow().to_recorded(&live.text), ..live };
        self.decide(Verdict::Differs { session: playback.recording.id.clone(), recorded, live });
    }
}

const REQUEST: &str = "a request to the model";
const NOTHING: &str = "nothing more";

fn placeholder(label: &str, at: Position) -> Observation {
    Observation { at, label: label.into(), text: String::new() }
}
