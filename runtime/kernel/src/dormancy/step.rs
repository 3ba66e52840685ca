//! The steps of a start that the kernel can take for a guest.

use super::record::{Answer, Data, Origin, Passed, RecordedStep};
use crate::call::Reply;
use crate::handles::Callback;
use crate::interfaces::Function;
use crate::payload::{Handle, PassedHandle, Payload};
use crate::{Context, Error, Instance};
use futures::future::{BoxFuture, Shared};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use wasmtime::Result;

/// A start that passes more than this in one call is not worth storing.
const MAX_CALL_BYTES: usize = 256 << 10;

/// A call of one of the kernel's own functions.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Step {
    Listen {
        event: String,
        token: u32,
        topics: Vec<String>,
        prepend: bool,
        once: bool,
        global: bool,
    },
    Callback {
        target: Option<String>,
        token: u32,
    },
    Inject {
        services: Vec<String>,
        token: u32,
    },
    Available(String),
    /// The level counts from 0, for errors.
    Log(u8, String),
}

#[derive(Clone)]
pub enum Outcome {
    Done,
    Flag(bool),
    Made(Callback),
    Refused(Error),
    Told(Arc<Vec<u8>>),
    /// The reply may still be on its way.
    Called(Shared<BoxFuture<'static, Reply>>),
}

impl Step {
    /// The error is a limit that the instance has passed.
    pub fn take(self, instance: &Arc<Instance>, cx: Option<&Context>) -> Result<Outcome> {
        let cx = cx.unwrap_or(&instance.root);
        let outcome = match self {
            Self::Listen { event, token, topics, prepend, once, global } => {
                instance.listen(cx, &event, token, topics, [prepend, once, global])?.map(|()| Outcome::Done)
            }
            Self::Callback { target, token } => instance.make_callback(cx, target, token)?.map(Outcome::Made),
            Self::Inject { services, token } => instance.inject(cx, &services, token)?.map(|()| Outcome::Done),
            Self::Available(service) => Ok(Outcome::Flag(instance.is_available(&service))),
            Self::Log(level, message) => {
                use tracing::Level;
                let levels = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
                Ok(instance.write_log(levels[usize::from(level)], &message).map(|()| Outcome::Done)?)
            }
        };
        Ok(outcome.unwrap_or_else(Outcome::Refused))
    }

    /// `injection` is the group of the `enter` that is running.
    pub(super) fn placed(self, cx: Option<&Context>, injection: Option<u64>) -> Option<RecordedStep> {
        let origin = match cx {
            Some(cx) => Some(origin_of(cx, injection)?),
            None => None,
        };
        Some(RecordedStep::Local(self, origin))
    }

    pub(super) fn of_call(import: &Function, arguments: &Payload, injection: Option<u64>) -> Option<RecordedStep> {
        let passed = |PassedHandle { handle, owned }: &PassedHandle| match handle {
            Handle::Context(cx) => Some((Passed::Context(origin_of(cx, injection)?), *owned)),
            Handle::Callback(callback) => Some((Passed::Callback(callback.registration().token), *owned)),
            _ => None,
        };
        (arguments.size <= MAX_CALL_BYTES).then_some(())?;
        Some(RecordedStep::Call {
            service: import.interface.to_string(),
            function: import.name.clone(),
            values: Data::of_all(arguments.values())?,
            handles: arguments.handles.iter().map(passed).collect::<Option<_>>()?,
            size: arguments.size,
        })
    }
}

/// Making any other context than a copy ends the recording, so the group tells which one this is.
fn origin_of(cx: &Context, injection: Option<u64>) -> Option<Origin> {
    match &cx.group {
        None => Some(Origin::Apply),
        Some(group) => (Some(group.id) == injection).then_some(Origin::Enter),
    }
}

pub fn context_of(arguments: &Payload) -> Option<&Context> {
    if let Handle::Context(cx) = &arguments.handles.first()?.handle { Some(cx) } else { None }
}

pub fn group_of(arguments: &Payload) -> Option<u64> {
    Some(context_of(arguments)?.group.as_ref()?.id)
}

impl Outcome {
    /// `None` for an outcome that a record can't hold.
    pub(super) fn answer(&self) -> Option<Answer> {
        match self {
            Self::Done | Self::Made(_) => Some(Answer::Done),
            Self::Flag(flag) => Some(Answer::Flag(*flag)),
            Self::Refused(_) => None,
            Self::Told(bytes) => Some(Answer::Reply(blake3::hash(bytes).to_string())),
            Self::Called(reply) => answer_to_call(reply.peek()?),
        }
    }

    pub fn into_result(self) -> Result<(), Error> {
        if let Self::Refused(error) = self { Err(error) } else { Ok(()) }
    }
}

/// A handle in a reply is live state, and the kernel's own errors depend on timing.
pub fn answer_to_call(reply: &Reply) -> Option<Answer> {
    let reply = reply.as_ref().ok().filter(|reply| reply.handles.is_empty() && reply.size <= MAX_CALL_BYTES)?;
    Some(Answer::Reply(blake3::hash(&postcard::to_stdvec(&Data::of_all(reply.values())?).ok()?).to_string()))
}
