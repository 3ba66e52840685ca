//! Answers the kernel's calls to an instance from its record.

use super::backlog::Backlog;
use super::record::{Entry, Origin, Passed, RecordedStep, Stage};
use super::step::{Outcome, context_of};
use crate::call::QueuedCall;
use crate::handles::Callback;
use crate::interfaces::{self, Kind};
use crate::payload::{Handle, PassedHandle, Payload};
use crate::{Context, Instance};
use futures::FutureExt;
use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

/// What the guest has to do before it takes further calls from its queue.
#[derive(Default)]
pub(crate) struct Awakening {
    /// The kernel's calls that the replay has answered, or begun to.
    stages: VecDeque<(Box<QueuedCall>, Backlog)>,
    /// The calls that have come since.
    pub waiting: VecDeque<Box<QueuedCall>>,
}

impl Awakening {
    /// The next call to repeat, and a token that is cancelled when the guest has caught up with it.
    pub fn next_stage(&mut self, instance: &Arc<Instance>) -> Option<(Box<QueuedCall>, CancellationToken)> {
        let (mut call, backlog) = self.stages.pop_front()?;
        call.clock.get_or_insert_with(|| instance.start_clock(&call.function, CancellationToken::new()));
        let caught_up = backlog.caught_up.clone();
        if !backlog.is_active() {
            caught_up.cancel();
        }
        instance.journal.resume(backlog);
        Some((call, caught_up))
    }
}

impl super::Journal {
    fn resume(&self, backlog: Backlog) {
        if let Some(state) = &mut *self.state.lock() {
            state.backlog = backlog;
            self.is_open.store(true, std::sync::atomic::Ordering::Relaxed);
        }
    }
}

/// Returns when a call comes that the record has no answer to. Without a record, that is `apply`.
pub(crate) async fn sleep(
    instance: &Arc<Instance>,
    admitted: &mut (dyn Any + Send),
    queue: &mut mpsc::UnboundedReceiver<Box<QueuedCall>>,
) -> Awakening {
    let record = instance.journal.with(|state| state.former.clone());
    let (mut stages, mut awakening) = (record.stages[..record.confirmed].iter().enumerate(), Awakening::default());
    let mut replay = Replay { instance, admitted, root: None, callbacks: HashMap::new() };
    while let Some(mut call) = queue.recv().await {
        let Some((place, stage)) = stages.next().filter(|(_, stage)| Some(stage.entry) == Entry::of(&call)) else {
            awakening.waiting.push_back(call);
            break;
        };
        let mut backlog = Backlog::of_stage(place);
        // A provider may call back before it answers, so the queue is watched meanwhile.
        backlog.is_whole = tokio::select! {
            biased;
            is_whole = replay.run(stage, context_of(&call.arguments), &mut backlog.outcomes) => is_whole,
            Some(other) = queue.recv() => {
                awakening.waiting.push_back(other);
                false
            }
        };
        let is_whole = backlog.is_whole;
        if is_whole {
            call.clock = None;
            _ = std::mem::replace(&mut call.reply, oneshot::channel().0).send(Payload::ok(None));
        }
        awakening.stages.push_back((call, backlog));
        if !is_whole {
            break;
        }
    }
    awakening
}

struct Replay<'a> {
    instance: &'a Arc<Instance>,
    admitted: &'a mut (dyn Any + Send),
    /// The context that `apply` was called with.
    root: Option<Context>,
    callbacks: HashMap<u32, Callback>,
}

impl Replay<'_> {
    /// Takes the stage's steps and notes their outcomes. Returns false at the first that gets another answer.
    async fn run(&mut self, stage: &Stage, given: Option<&Context>, outcomes: &mut VecDeque<Outcome>) -> bool {
        if stage.entry == Entry::Apply {
            self.root = given.cloned();
        }
        for (step, answer) in &stage.steps {
            let Some(outcome) = self.take(step, given) else { return false };
            outcomes.push_back(outcome.clone());
            if let Outcome::Called(reply) = &outcome {
                _ = reply.clone().await;
            }
            if outcome.answer().as_ref() != Some(answer) {
                return false;
            }
        }
        true
    }

    /// A step that passes a limit has no effect. It is left to the guest, which then fails as it always would.
    fn take(&mut self, step: &RecordedStep, given: Option<&Context>) -> Option<Outcome> {
        let context = |origin: &Origin| if *origin == Origin::Apply { self.root.as_ref() } else { given };
        match step {
            RecordedStep::Local(step, origin) => {
                let outcome = step.clone().take(self.instance, origin.as_ref().and_then(context)).ok()?;
                if let Outcome::Made(callback) = &outcome {
                    self.callbacks.insert(callback.registration().token, callback.clone());
                }
                Some(outcome)
            }
            RecordedStep::Question(question) => {
                let answer = self.instance.kernel.capabilities.answer(self.instance, self.admitted, question);
                Some(Outcome::Told(answer.ok()?.into()))
            }
            RecordedStep::Call { service, function, values, handles, size } => {
                let handle = |(passed, owned): &(Passed, bool)| {
                    let handle = match passed {
                        Passed::Context(origin) => Handle::Context(context(origin)?.clone()),
                        Passed::Callback(token) => Handle::Callback(self.callbacks.get(token)?.clone()),
                    };
                    Some(PassedHandle { handle, owned: *owned })
                };
                let handles = handles.iter().map(handle).collect::<Option<_>>()?;
                let arguments = Payload::restore(values.iter().map(|value| value.to_val()).collect(), handles, *size);
                let imports = &self.instance.row.plugin.interfaces.imports;
                let import = interfaces::find(imports, Kind::Service, service)?.function(function)?;
                Some(Outcome::Called(self.instance.call_service(import, arguments).boxed().shared()))
            }
        }
    }
}
