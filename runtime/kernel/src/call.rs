//! One call into an instance, and the clock that bounds it.

use crate::interfaces::Function;
use crate::limits::{Limit, exceeds};
use crate::payload::Payload;
use crate::registration::{Listener, Registration};
use crate::{Error, Instance, SandboxMode};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

/// The callee's result, or an error from the kernel if the callee could not answer.
pub(crate) type Reply = Result<Payload, Error>;

/// A call that is queued or running. Its clock runs until this value is dropped.
pub(crate) struct QueuedCall {
    pub function: Arc<Function>,
    pub arguments: Payload,
    pub reply: oneshot::Sender<Payload>,
    /// Absent while a replay has answered the call and the guest has not.
    pub clock: Option<ClockGuard>,
}

pub(crate) struct Clock {
    function: Arc<Function>,
    cancel: CancellationToken,
    /// The mode of the call's context, if a policy has given it one.
    mode: Option<SandboxMode>,
    waits: AtomicU32,
    /// Whether the call has started a wait since the last tick.
    began_waiting: AtomicBool,
    /// The time that the call has used in total, and since it was cancelled.
    spent: Mutex<(Duration, Duration)>,
}

impl Clock {
    pub fn is_entry_point(&self) -> bool {
        self.function.is_entry_point()
    }
}

/// Keeps a call's clock in its instance's list until it is dropped.
pub(crate) struct ClockGuard {
    instance: Arc<Instance>,
    clock: Arc<Clock>,
    began: Instant,
}

/// Pauses a call's clock until it is dropped.
pub struct ClockPause(Option<Arc<Clock>>);

impl ClockPause {
    pub(crate) fn new(clock: Option<Arc<Clock>>) -> Self {
        if let Some(clock) = &clock {
            clock.waits.fetch_add(1, Relaxed);
            clock.began_waiting.store(true, Relaxed);
        }
        Self(clock)
    }
}

impl Drop for ClockPause {
    fn drop(&mut self) {
        self.0.iter().for_each(|clock| _ = clock.waits.fetch_sub(1, Relaxed));
    }
}

impl Drop for ClockGuard {
    fn drop(&mut self) {
        self.instance.clocks.lock().remove(&Arc::as_ptr(&self.clock).addr());
        let (took, Function { key, name, .. }) = (self.began.elapsed(), &*self.clock.function);
        self.instance.usage.lock().add_call(took);
        let (row, microseconds) = (self.instance.id(), took.as_micros() as u64);
        tracing::trace!(target: "call", row, function = format_args!("{key}.{name}"), microseconds);
    }
}

impl Instance {
    /// Calls the export of this instance that matches the caller's `import`.
    pub(crate) fn call(
        self: &Arc<Self>,
        caller: &Instance,
        import: &Function,
        mut arguments: Payload,
    ) -> impl Future<Output = Reply> + use<> {
        let export = self.row.plugin.interfaces.export(&import.key).and_then(|found| found.function(&import.name));
        let sent = match export {
            None => Err(self.unimplemented(import)),
            Some(export) if export.type_hash != import.type_hash => {
                Err(Error::unavailable(format!("{} has no matching `{}` in `{}`", self.id(), import.name, import.key)))
            }
            Some(_) if arguments.size > self.row.limits.message_bytes() => Err(too_large("arguments", self)),
            Some(export) => {
                let intercept = caller.row.intercept(&import.key, &self.row.plugin);
                for cx in arguments.contexts() {
                    (cx.caller, cx.is_own, cx.clock, cx.group) = (caller.root.caller.clone(), false, None, None);
                    cx.intercept.clone_from(&intercept);
                    cx.caching.iter_mut().for_each(|caching| caching.enter(caller, self));
                }
                Ok(self.send(export, arguments))
            }
        };
        async move { sent?.await }
    }

    /// The error for a function that was added to an interface after this instance's plugin was built.
    fn unimplemented(&self, Function { key, name, .. }: &Function) -> Error {
        let built_against = self.row.plugin.interfaces.export(key).map_or(key.as_str(), |interface| &interface.name);
        let cause = format!("the plugin {} was built against {built_against}, which has no `{name}`", self.id());
        Error::new("UNIMPLEMENTED", format!("{cause}; update that plugin"))
    }

    /// Queues the call now. Dropping the future cancels the callee's context.
    pub(crate) fn send(
        self: &Arc<Self>,
        function: &Arc<Function>,
        mut arguments: Payload,
    ) -> impl Future<Output = Reply> + use<> {
        if !function.is_entry_point() && !self.was_called.swap(true, Relaxed) {
            self.wake_listeners();
        }
        let mut cx = arguments.contexts().next();
        let cancel = cx.as_ref().map_or_else(CancellationToken::new, |cx| cx.cancel.child_token());
        let mode = cx.as_ref().and_then(|cx| cx.confinement.as_ref()).map(|confinement| confinement.mode);
        mode.inspect(|mode| self.was_last_read_only.store(*mode == SandboxMode::ReadOnly, Relaxed));
        let clock = self.start_clock_under(mode, function, cancel.clone());
        if let Some(cx) = &mut cx {
            (cx.cancel, cx.clock) = (cancel.clone(), Some(clock.clock.clone()));
        }
        let (reply, replied) = oneshot::channel();
        let started = self.is_alive();
        self.enqueue(function, arguments, reply, clock);
        let (callee, abandoned) = (self.clone(), cancel.drop_guard());
        async move {
            let reply = tokio::select! {
                biased;
                Ok(reply) = replied => reply,
                () = callee.stopped.cancelled() => return Err(callee.stopped_error(started)),
            };
            abandoned.disarm();
            Ok(reply)
        }
    }

    /// Listeners that waited for the first call hear more from now on, so cached answers may lack theirs.
    fn wake_listeners(&self) {
        let waits = |registration: &Arc<Registration>| registration.listener().is_some_and(Listener::waits_for_a_call);
        if self.registrations.lock().values().any(waits) {
            self.kernel.wiring.lock().version += 1;
        }
    }

    /// Queues a call that nobody waits for.
    pub(crate) fn post(self: &Arc<Self>, function: &Arc<Function>, arguments: Payload) {
        self.enqueue(function, arguments, oneshot::channel().0, self.start_clock(function, CancellationToken::new()));
    }

    fn enqueue(
        &self,
        function: &Arc<Function>,
        arguments: Payload,
        reply: oneshot::Sender<Payload>,
        clock: ClockGuard,
    ) {
        let call = QueuedCall { function: function.clone(), arguments, reply, clock: Some(clock) };
        _ = self.call_queue.send(Box::new(call));
    }

    pub(crate) fn start_clock(self: &Arc<Self>, function: &Arc<Function>, cancel: CancellationToken) -> ClockGuard {
        self.start_clock_under(None, function, cancel)
    }

    /// Whether the instance is working for a read-only caller, or last did. Its own context must not get it round that.
    pub fn serves_read_only(&self) -> bool {
        let is_read_only = |clock: &Arc<Clock>| Some(clock.mode? == SandboxMode::ReadOnly);
        self.clocks
            .lock()
            .values()
            .filter_map(is_read_only)
            .max()
            .unwrap_or_else(|| self.was_last_read_only.load(Relaxed))
    }

    fn start_clock_under(
        self: &Arc<Self>,
        mode: Option<SandboxMode>,
        function: &Arc<Function>,
        cancel: CancellationToken,
    ) -> ClockGuard {
        let (function, spent) = (function.clone(), Mutex::default());
        let clock = Arc::new(Clock { function, cancel, mode, waits: 0.into(), began_waiting: false.into(), spent });
        self.clocks.lock().insert(Arc::as_ptr(&clock).addr(), clock.clone());
        ClockGuard { instance: self.clone(), clock, began: Instant::now() }
    }

    /// Adds `tick` to each call that is not waiting, and ends the instance if one has taken too long.
    /// Returns whether any of them can become overdue without a guest running first.
    pub(crate) fn advance_clocks(&self, tick: Duration) -> bool {
        let (limits, mut is_counting) = (&self.row.limits, false);
        let overdue = self.clocks.lock().values().find_map(|clock| {
            let (total, cancelled) = &mut *clock.spent.lock();
            let is_waiting = clock.waits.load(Relaxed) > 0;
            // A cancelled call may finish the waits that it has started. If it keeps starting new ones, it is ignoring
            // the cancellation.
            let is_working = clock.began_waiting.swap(false, Relaxed) || !is_waiting;
            is_counting |= !is_waiting && (limits.call_timeout_ms > 0 || limits.cancel_grace_ms > 0);
            *total += if is_waiting { Duration::ZERO } else { tick };
            *cancelled += if is_working && clock.cancel.is_cancelled() { tick } else { Duration::ZERO };
            let call = || format!("`{}` of `{}`", clock.function.name, clock.function.key);
            if exceeds(*total, limits.call_timeout_ms) {
                let why = format!("{} took over {} ms (limits.callTimeoutMs)", call(), limits.call_timeout_ms);
                Some((why, Limit::CallTimeout))
            } else if exceeds(*cancelled, limits.cancel_grace_ms) {
                let grace = limits.cancel_grace_ms;
                Some((
                    format!("{} ignored cancellation for {grace} ms (limits.cancelGraceMs)", call()),
                    Limit::CancelGrace,
                ))
            } else {
                None
            }
        });
        if let Some((why, limit)) = overdue {
            self.kill(why, Some(limit));
        }
        is_counting
    }
}

pub(crate) fn too_large(what: &str, receiver: &Instance) -> Error {
    let (id, limit) = (&receiver.row.id, receiver.row.limits.message_mb);
    Error::new("TOO_LARGE", format!("the {what} would pass the {limit} MB that {id} accepts (limits.messageMb)"))
}
