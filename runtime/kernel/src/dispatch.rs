//! Delivers an event to its listeners in each of the modes: emit, parallel, serial and waterfall.

use crate::call::Reply;
use crate::handles::{Emit, ModeData, Parallel, Serial, Waterfall};
use crate::interfaces::Function;
use crate::payload::{Handle, Payload};
use crate::registration::Registration;
use crate::{Context, Error, Instance, grants, internal};
use futures::future::join_all;
use parking_lot::Mutex;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use wasmtime::component::Val;

/// One dispatch, with its listeners as they were when it began.
struct Dispatch {
    dispatcher: Arc<Instance>,
    event: Arc<Function>,
    via: ModeData,
    listeners: Vec<Arc<Registration>>,
}

/// The rest of a waterfall, which a listener runs by calling `next`.
pub(crate) struct Chain {
    dispatch: Arc<Dispatch>,
    rest: usize,
    /// The context that the listener was called with.
    context: Context,
    used: AtomicBool,
    /// The result of `next`. It is saved for an optional listener, in case that listener dies after `next` has
    /// returned.
    reply: Option<Mutex<Option<Reply>>>,
}

pub(crate) async fn dispatch(
    caller: &Arc<Instance>,
    event: &Arc<Function>,
    mode: Handle,
    mut arguments: Payload,
) -> Reply {
    let (mode_name, via) = match &mode {
        Handle::Waterfall(Waterfall(_, Some(chain))) => return chain.next(caller, event, arguments).await,
        Handle::Emit(Emit(via)) => ("emit", via.clone()),
        Handle::Parallel(Parallel(via)) => ("parallel", via.clone()),
        Handle::Serial(Serial(via)) => ("serial", via.clone()),
        Handle::Waterfall(Waterfall(via, None)) => ("waterfall", via.clone()),
        _ => unreachable!("signatures are checked at load"),
    };
    if internal::is_internal(&event.key) {
        return Err(caller.report_misuse(Error::invalid(format!("only the kernel dispatches `{}`", event.key))));
    }
    let allowed = caller.grants.dispatch.allows(&event.key);
    caller.audit("dispatch", event.key.short(), allowed);
    if !allowed {
        return Err(caller.report_misuse(grants::denied("dispatch", &event.key)));
    }
    let cx = arguments.context();
    internal::check_dispatch(caller, &event.key, mode_name, via.topic.as_deref(), cx).await?;
    let all = || Vec::from_iter(caller.kernel.wiring.lock().listeners(&event.key, cx, via.topic.as_deref()).cloned());
    let listeners = match &via.remaining {
        Some(remaining) => Vec::from_iter(remaining.lock().get_or_insert_with(|| all().into_iter()).next()),
        None => all(),
    };
    let dispatch = Arc::new(Dispatch { dispatcher: caller.clone(), event: event.clone(), via, listeners });
    match mode {
        Handle::Emit(_) => dispatch.emit(arguments).await,
        Handle::Parallel(_) => dispatch.parallel(arguments).await,
        Handle::Serial(_) => dispatch.serial(arguments).await,
        _ => dispatch.waterfall(0, arguments).await,
    }
}

impl Dispatch {
    /// Like `Registration::should_call`, except that a restarting row is not blocked by its previous instance's
    /// listeners.
    fn should_call(&self, listener: &Registration) -> Result<bool, Error> {
        listener
            .should_call()
            .or_else(|down| if listener.owner.fiber == self.dispatcher.fiber { Ok(false) } else { Err(down) })
    }

    /// Calls one listener. Returns `None` if its row is optional and the call failed, so that the event continues
    /// without it.
    fn call(
        &self,
        listener: &Arc<Registration>,
        mut arguments: Payload,
        chain: Option<Arc<Chain>>,
    ) -> impl Future<Output = Option<Reply>> + use<> {
        let via = ModeData { topic: self.via.topic.clone(), token: listener.token, remaining: None };
        let mode = &mut arguments.handles[0].handle;
        *mode = match mode {
            Handle::Emit(_) => Handle::Emit(Emit(via)),
            Handle::Parallel(_) => Handle::Parallel(Parallel(via)),
            Handle::Serial(_) => Handle::Serial(Serial(via)),
            _ => Handle::Waterfall(Waterfall(via, chain)),
        };
        let owner = listener.owner.clone();
        let reply = owner.call(&self.dispatcher, &self.event, arguments);
        listener.after_call();
        async move {
            match reply.await {
                Err(error) if owner.row.optional => {
                    if owner.is_alive() {
                        tracing::warn!(row = owner.id(), "skipped as a listener: {}", error.message);
                    }
                    None
                }
                reply => Some(reply),
            }
        }
    }

    async fn emit(&self, mut arguments: Payload) -> Reply {
        // The dispatcher does not wait for the listeners, so cancelling its work must not cancel them.
        *arguments.context() = arguments.context().detached();
        let slot = self.dispatcher.undelivered_emits.clone().acquire_owned().await;
        let listeners = self.listeners.iter().filter(|listener| matches!(self.should_call(listener), Ok(true)));
        let deliveries = join_all(listeners.map(|listener| {
            let (reply, owner) = (self.call(listener, arguments.clone(), None), listener.owner.clone());
            let event = self.event.key.clone();
            async move {
                if let Some(Err(error)) = reply.await.and_then(Result::ok).as_ref().map(Payload::result) {
                    owner.report_misuse(Error {
                        message: format!("its listener for `{event}` failed: {}", error.message),
                        ..error
                    });
                }
            }
        }));
        tokio::spawn(async move {
            let _held = slot;
            deliveries.await;
        });
        Ok(Payload::ok(None))
    }

    async fn parallel(&self, arguments: Payload) -> Reply {
        let replies = join_all(self.listeners.iter().map(async |listener| match self.should_call(listener) {
            Ok(true) => self.call(listener, arguments.clone(), None).await,
            Ok(false) => None,
            Err(down) => Some(Err(down)),
        }));
        let is_failure = |reply: &Reply| !reply.as_ref().is_ok_and(|reply| reply.result().is_ok());
        replies.await.into_iter().flatten().find(is_failure).unwrap_or_else(|| Ok(Payload::ok(None)))
    }

    async fn serial(&self, arguments: Payload) -> Reply {
        for listener in &self.listeners {
            if self.should_call(listener)?
                && let Some(reply) = self.call(listener, arguments.clone(), None).await.transpose()?
                && !matches!(reply.result(), Ok(None | Some(Val::Option(None))))
            {
                return Ok(reply);
            }
        }
        Ok(Payload::ok(self.event.returns_value.then_some(Val::Option(None))))
    }

    /// Runs the listeners from `first` on, around the dispatcher's default.
    async fn waterfall(self: &Arc<Self>, first: usize, mut arguments: Payload) -> Reply {
        for (index, listener) in self.listeners.iter().enumerate().skip(first) {
            if !self.should_call(listener)? {
                continue;
            }
            let optional = listener.owner.row.optional;
            let chain = Arc::new(Chain {
                dispatch: self.clone(),
                rest: index + 1,
                context: arguments.context().clone(),
                used: AtomicBool::new(false),
                reply: optional.then(Mutex::default),
            });
            if !optional {
                return self.call(listener, arguments, Some(chain)).await.expect("only optional rows are skipped");
            }
            if let Some(reply) = self.call(listener, arguments.clone(), Some(chain.clone())).await {
                return reply;
            }
            if chain.used.swap(true, Relaxed) {
                let kept = chain.reply.as_ref().and_then(|reply| reply.lock().take());
                return kept.unwrap_or_else(|| Err(listener.owner.stopped_error(true)));
            }
        }
        arguments.handles[0].handle =
            Handle::Waterfall(Waterfall(self.via.clone(), Some(self.empty_chain(&mut arguments))));
        self.dispatcher.call(&self.dispatcher, &self.event, arguments).await
    }

    /// The chain for the dispatcher's default, which has no `next` to call.
    fn empty_chain(self: &Arc<Self>, arguments: &mut Payload) -> Arc<Chain> {
        let context = arguments.context().clone();
        Arc::new(Chain { dispatch: self.clone(), rest: self.listeners.len(), context, used: true.into(), reply: None })
    }
}

impl Chain {
    async fn next(&self, listener: &Instance, event: &Function, mut arguments: Payload) -> Reply {
        let expected = &self.dispatch.event;
        if (&event.key, &event.name, event.type_hash) != (&expected.key, &expected.name, expected.type_hash) {
            return Err(
                listener.report_misuse(Error::invalid(format!("it used a handle that is not for `{}`", event.key)))
            );
        }
        if self.used.swap(true, Relaxed) {
            return Err(listener.report_misuse(Error::invalid(format!("it called `next` twice in `{}`", event.key))));
        }
        // Whichever context the listener passes, the rest of the chain keeps the dispatch's scope and caching, and is
        // cancelled with the dispatch.
        let cx = arguments.context();
        let cancel = cx.cancel.child_token();
        (cx.scope, cx.cancel) = (self.context.scope.clone(), cancel.clone());
        cx.caching.clone_from(&self.context.caching);
        let mut rest = pin!(self.dispatch.waterfall(self.rest, arguments));
        let reply = tokio::select! {
            biased;
            () = self.context.cancel.cancelled() => {
                cancel.cancel();
                rest.await
            }
            reply = &mut rest => reply,
        };
        if let Some(kept) = &self.reply {
            *kept.lock() = Some(reply.clone());
        }
        reply
    }
}
