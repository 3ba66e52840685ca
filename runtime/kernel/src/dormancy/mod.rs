//! Dormant rows: an instance gets its store only when it is first called.
//!
//! A guest sees nothing but what it asks for. So if each step of its start gets the answer that it got before, it will
//! take the same next step. `recorder` writes those steps down, and `replay` takes them at a later start without the
//! guest. When the guest is needed, it runs its start after all, and `backlog` gives it the answers that the replay got.

mod backlog;
mod read_ahead;
mod record;
mod recorder;
mod replay;
mod step;

pub(crate) use read_ahead::{ReadAhead, record_name};
pub(crate) use record::Entry;
pub(crate) use replay::{Awakening, sleep};
pub(crate) use step::{Outcome, Step};

use crate::call::{QueuedCall, Reply};
use crate::interfaces::Function;
use crate::kernel::Shared;
use crate::payload::Payload;
use crate::{Context, Instance, Row, Settings};
use backlog::Backlog;
use futures::FutureExt;
use parking_lot::Mutex;
use record::{Record, RecordedStep};
use recorder::Recorder;
use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use wasmtime::{Result, format_err};

/// A record has many steps, and is kept outside the guest's memory limit.
const MAX_QUESTION_BYTES: usize = 4096;

/// What an instance's start was recorded as, and what it does this time.
#[derive(Default)]
pub(crate) struct Journal {
    /// False once there is nothing left to record or to repeat, which spares every later call the lock.
    is_open: AtomicBool,
    state: Mutex<Option<State>>,
}

struct State {
    /// The name of the row's record in the cache.
    name: String,
    /// Has no stages if there was none for these settings.
    former: Arc<Record>,
    recorder: Recorder,
    backlog: Backlog,
}

impl Journal {
    pub fn open(kernel: &Shared, row: &Row, settings: &Settings) -> Self {
        let name = record_name(row);
        let key = serde_json::to_vec(&(&settings.config, &settings.grants, &row.limits, row.optional));
        let key = blake3::hash(&key.expect("settings are plain data")).to_string();
        let former = kernel.records.take(&kernel.cache, &name).filter(|record| record.key == key);
        let former = former.unwrap_or(Record { key, ..Record::default() });
        if former.is_broken {
            return Self::default();
        }
        let state = State { name, former: former.into(), recorder: Recorder::new(), backlog: Backlog::default() };
        Self { is_open: true.into(), state: Mutex::new(Some(state)) }
    }

    /// Whether nobody but the kernel has called the guest, and it has left nothing running.
    pub fn is_unused(&self) -> bool {
        self.with(|state| state.recorder.is_recording())
    }

    fn with<T: Default>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        if !self.is_open.load(Relaxed) {
            return T::default();
        }
        let mut state = self.state.lock();
        let state = state.as_mut().expect("an open journal has a state");
        let result = work(state);
        self.is_open.store(state.recorder.is_recording() || state.backlog.is_active(), Relaxed);
        result
    }
}

impl Instance {
    /// Puts a question to [`Capabilities::answer`](crate::Capabilities::answer). Unlike other uses of a capability, this
    /// lets the row be dormant for as long as the answer stays the same.
    pub fn ask(self: &Arc<Self>, admitted: &dyn Any, question: &str) -> Result<Arc<Vec<u8>>> {
        let step = |_: &State| (question.len() <= MAX_QUESTION_BYTES).then(|| RecordedStep::Question(question.into()));
        let bytes = match self.repeat(step)? {
            Some(Outcome::Told(bytes)) => bytes,
            _ => self.kernel.capabilities.answer(self, admitted, question)?.into(),
        };
        self.record("it read too much", |recorder| {
            let has_room = recorder.has_room_for(bytes.len());
            recorder.answer(Outcome::Told(bytes.clone()).answer().filter(|_| has_room));
        });
        Ok(bytes)
    }

    /// Whether its steps are being recorded or repeated. If not, [`Instance::ask`] has no use.
    pub fn is_starting(&self) -> bool {
        self.journal.is_open.load(Relaxed)
    }

    /// The guest did something that a replay could not stand in for. An embedder must call this whenever a guest uses
    /// a capability that reads or changes anything outside the instance.
    pub fn note_side_effect(&self, what: &'static str) {
        self.record(what, Recorder::abandon);
    }

    /// `why` explains to a plugin's author what it means if this ends the recording.
    fn record(&self, why: &str, work: impl FnOnce(&mut Recorder)) {
        self.journal.with(|state| {
            let was_recording = state.recorder.is_recording();
            work(&mut state.recorder);
            if was_recording && !state.recorder.is_recording() {
                tracing::debug!(row = self.id(), "it can't be dormant from here on, since {why}");
            }
        });
    }

    /// Language runtimes seed their hash tables as they start. Such a record is used only once a second start agrees.
    pub fn note_randomness(&self) {
        self.journal.with(|state| state.recorder.note_randomness());
    }

    /// Takes a step that does not wait, unless the replay has taken it for the guest.
    pub(crate) fn take_step(self: &Arc<Self>, step: Step, cx: Option<&Context>) -> Result<Outcome> {
        let outcome = match self.repeat(|state| step.clone().placed(cx, state.recorder.injection()))? {
            Some(outcome) => outcome,
            None => step.take(self, cx)?,
        };
        self.record("the kernel refused it something", |recorder| recorder.answer(outcome.answer()));
        Ok(outcome)
    }

    /// Calls a service, unless the replay has called it for the guest.
    pub(crate) async fn take_call(self: &Arc<Self>, import: &Function, arguments: Payload) -> Result<Reply> {
        let reply = match self.repeat(|state| Step::of_call(import, &arguments, state.recorder.injection()))? {
            // A real call never returns at once, and the guest must take the same path as when it was recorded.
            Some(Outcome::Called(reply)) => tokio::task::yield_now().then(|()| reply).await,
            _ => self.call_service(import, arguments).await,
        };
        let why = "a call of its failed, or brought it a handle or too much data";
        self.record(why, |recorder| recorder.answer(step::answer_to_call(&reply)));
        Ok(reply)
    }

    /// Records that a step begins, and gives its outcome if it is in the backlog.
    fn repeat(&self, describe: impl FnOnce(&State) -> Option<RecordedStep>) -> Result<Option<Outcome>> {
        let (step, repeated) = self.journal.with(|state| {
            let step = describe(state);
            let repeated = state.backlog.take(&state.former, step.as_ref());
            (step, repeated)
        });
        self.record("it took several steps at once, or one that no record can hold", |recorder| recorder.step(step));
        repeated.transpose().map_err(|backlog::Mismatch| self.diverged())
    }

    /// Call this before the guest is called, and `end_call` when it has returned.
    pub(crate) fn begin_call(&self, call: &QueuedCall) {
        self.journal.with(|state| state.recorder.begin(Entry::of(call), step::group_of(&call.arguments)));
    }

    pub(crate) fn end_call(&self, function: &Function, reply: &Payload) -> Result<()> {
        let has_diverged = self.journal.with(|state| {
            let is_ok = reply.result().is_ok();
            function.is_entry_point() && {
                state.recorder.end(is_ok);
                state.backlog.close(is_ok).is_err()
            }
        });
        if has_diverged { Err(self.diverged()) } else { Ok(()) }
    }

    /// Replaces the record, so that the row's restart and every later start are ordinary ones.
    fn diverged(&self) -> wasmtime::Error {
        if let Some(State { name, former, .. }) = &*self.journal.state.lock() {
            self.kernel.cache.write(name, &Record { key: former.key.clone(), is_broken: true, ..Record::default() });
        }
        format_err!("it did not register what it had at its earlier starts, so from now on it starts at once")
    }

    /// Call this when the instance has stopped.
    pub(crate) async fn save_record(&self) {
        self.journal.is_open.store(false, Relaxed);
        let Some(State { name, former, recorder, .. }) = self.journal.state.lock().take() else { return };
        if let Some(record) = recorder.finish(Arc::unwrap_or_clone(former)).filter(|_| self.failure.get().is_none()) {
            let cache = self.kernel.cache.clone();
            _ = tokio::task::spawn_blocking(move || cache.write(&name, &record)).await;
        }
    }
}
