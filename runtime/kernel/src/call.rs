//! One call into an instance, and the clock that bounds it.

use crate::limits::exceeds;
use crate::parcel::Parcel;
use crate::surface::Function;
use crate::{Error, Instance};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

/// What the callee returned, or the kernel's answer in its place.
pub(crate) type Reply = Result<Parcel, Error>;

/// A call in the callee's queue or store. It is timed for as long as this exists.
pub(crate) struct Message {
    pub function: Arc<Function>,
    pub arguments: Parcel,
    pub reply: oneshot::Sender<Parcel>,
    pub clock: Timed,
}

pub(crate) struct Clock {
    function: Arc<Function>,
    cancel: CancellationToken,
    waits: AtomicU32,
    /// Since the last tick.
    began_a_wait: AtomicBool,
    /// In all, and since it was cancelled.
    spent: Mutex<(Duration, Duration)>,
}

impl Clock {
    pub fn is_for_the_kernel(&self) -> bool {
        self.function.key.as_str().starts_with("dsh:kernel/")
    }
}

/// Keeps a clock in its instance's list.
pub(crate) struct Timed {
    instance: Arc<Instance>,
    clock: Arc<Clock>,
    began: Instant,
}

/// While one exists, a call's clock stands still.
pub struct Waiting(Option<Arc<Clock>>);

impl Waiting {
    pub(crate) fn new(clock: Option<Arc<Clock>>) -> Self {
        if let Some(clock) = &clock {
            clock.waits.fetch_add(1, Relaxed);
            clock.began_a_wait.store(true, Relaxed);
        }
        Self(clock)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.iter().for_each(|clock| _ = clock.waits.fetch_sub(1, Relaxed));
    }
}

impl Drop for Timed {
    fn drop(&mut self) {
        self.instance.clocks.lock().remove(&Arc::as_ptr(&self.clock).addr());
        let (took, Function { key, name, .. }) = (self.began.elapsed(), &*self.clock.function);
        self.instance.usage.lock().add_call(took);
        let (row, microseconds) = (self.instance.id(), took.as_micros() as u64);
        tracing::trace!(target: "call", row, function = format_args!("{key}.{name}"), microseconds);
    }
}

impl Instance {
    /// Calls this instance's export of what `caller` imports as `import`.
    pub(crate) fn call(
        self: &Arc<Self>,
        caller: &Instance,
        import: &Function,
        mut arguments: Parcel,
    ) -> impl Future<Output = Reply> + use<> {
        let id = &self.row.id;
        let export = self.row.plugin.surface.export(&import.key).and_then(|found| found.function(&import.name));
        let sent = match export.filter(|export| export.shape == import.shape) {
            None => Err(Error::unavailable(format!("{id} has no matching `{}` in `{}`", import.name, import.key))),
            Some(_) if arguments.size > self.row.limits.message_bytes() => Err(too_large("arguments", self)),
            Some(export) => {
                let intercept = caller.row.intercept(&import.key, &self.row.plugin);
                for cx in arguments.contexts() {
                    (cx.caller, cx.is_own, cx.clock, cx.group) = (caller.root.caller.clone(), false, None, None);
                    cx.intercept.clone_from(&intercept);
                }
                Ok(self.send(export, arguments))
            }
        };
        async move { sent?.await }
    }

    /// Queues the call now. Dropping the future cancels the callee's context.
    pub(crate) fn send(
        self: &Arc<Self>,
        function: &Arc<Function>,
        mut arguments: Parcel,
    ) -> impl Future<Output = Reply> + use<> {
        let mut cx = arguments.contexts().next();
        let cancel = cx.as_ref().map_or_else(CancellationToken::new, |cx| cx.cancel.child_token());
        let clock = self.time(function, cancel.clone());
        if let Some(cx) = &mut cx {
            (cx.cancel, cx.clock) = (cancel.clone(), Some(clock.clock.clone()));
        }
        let (reply, replied) = oneshot::channel();
        let started = self.is_alive();
        _ = self.mailbox.send(Message { function: function.clone(), arguments, reply, clock });
        let (callee, abandoned) = (self.clone(), cancel.drop_guard());
        async move {
            let reply = tokio::select! {
                biased;
                Ok(reply) = replied => reply,
                () = callee.stopped.cancelled() => return Err(callee.fault(started)),
            };
            abandoned.disarm();
            Ok(reply)
        }
    }

    /// Queues a call that nobody waits for.
    pub(crate) fn post(self: &Arc<Self>, function: &Arc<Function>, arguments: Parcel) {
        let clock = self.time(function, CancellationToken::new());
        _ = self.mailbox.send(Message { function: function.clone(), arguments, reply: oneshot::channel().0, clock });
    }

    pub(crate) fn time(self: &Arc<Self>, function: &Arc<Function>, cancel: CancellationToken) -> Timed {
        let (function, spent) = (function.clone(), Mutex::default());
        let clock = Arc::new(Clock { function, cancel, waits: 0.into(), began_a_wait: false.into(), spent });
        self.clocks.lock().insert(Arc::as_ptr(&clock).addr(), clock.clone());
        Timed { instance: self.clone(), clock, began: Instant::now() }
    }

    /// Adds `tick` to each call that is not waiting, and ends the instance if one has taken too long.
    pub(crate) fn advance_clocks(&self, tick: Duration) {
        let limits = &self.row.limits;
        let overdue = self.clocks.lock().values().find_map(|clock| {
            let (total, cancelled) = &mut *clock.spent.lock();
            let is_waiting = clock.waits.load(Relaxed) > 0;
            // A cancelled call may see its waits out, but one that keeps starting more is not winding down.
            let goes_on = clock.began_a_wait.swap(false, Relaxed) || !is_waiting;
            *total += if is_waiting { Duration::ZERO } else { tick };
            *cancelled += if goes_on && clock.cancel.is_cancelled() { tick } else { Duration::ZERO };
            let call = || format!("`{}` of `{}`", clock.function.name, clock.function.key);
            if exceeds(*total, limits.call_timeout_ms) {
                Some(format!("{} took over {} ms (limits.callTimeoutMs)", call(), limits.call_timeout_ms))
            } else if exceeds(*cancelled, limits.cancel_grace_ms) {
                Some(format!(
                    "{} ignored cancellation for {} ms (limits.cancelGraceMs)",
                    call(),
                    limits.cancel_grace_ms
                ))
            } else {
                None
            }
        });
        if let Some(why) = overdue {
            self.kill(why);
        }
    }
}

pub(crate) fn too_large(what: &str, receiver: &Instance) -> Error {
    let (id, limit) = (&receiver.row.id, receiver.row.limits.message_mb);
    Error::new("TOO_LARGE", format!("the {what} would pass the {limit} MB that {id} accepts (limits.messageMb)"))
}
