//! A running plugin as the rest of the kernel sees it. Its store is in `store.rs`.

use crate::call::{Clock, QueuedCall};
use crate::dormancy::Journal;
use crate::effects::EffectList;
use crate::grants::Grants;
use crate::kernel::Shared;
use crate::key::Key;
use crate::limits::{Limit, LimitExceeded, megabytes};
use crate::payload::Payload;
use crate::registration::Registration;
use crate::wiring::FiberId;
use crate::{Context, Effect, Error, Limits, Row, Usage};
use foldhash::HashMap;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use wasmtime::component::Val;

const LOG_WINDOW: Duration = Duration::from_secs(10);
const MAX_LOG_LINE: usize = 4096;
const MAX_AUDIT_SUBJECT: usize = 4096;

/// The provider of each hard inject, fixed for the life of an instance.
pub(crate) type Providers = Vec<(Key, Arc<Instance>)>;

pub struct Instance {
    pub(crate) kernel: Arc<Shared>,
    pub(crate) fiber: FiberId,
    pub(crate) row: Arc<Row>,
    pub(crate) grants: Grants,
    /// As JSON. It changes if the instance takes a new one without restarting.
    pub(crate) config: Mutex<String>,
    pub(crate) providers: Providers,
    /// The context that `apply` receives.
    pub(crate) root: Context,
    /// A queue starts with room for 32 items, so these are boxed to keep a dormant row small.
    pub(crate) call_queue: mpsc::UnboundedSender<Box<QueuedCall>>,
    pub(crate) clocks: Mutex<HashMap<usize, Arc<Clock>>>,
    pub(crate) was_last_read_only: AtomicBool,
    /// Whether it has had any call besides those that start and stop it.
    pub(crate) was_called: AtomicBool,
    pub(crate) registrations: Mutex<HashMap<u32, Arc<Registration>>>,
    /// Children that stopped with this instance. Their listeners block events for as long as this instance's listeners
    /// do.
    pub(crate) stopped_children: Mutex<Vec<Arc<Instance>>>,
    pub(crate) effects: EffectList,
    pub(crate) undelivered_emits: Arc<Semaphore>,
    pub(crate) stopped: CancellationToken,
    /// Why the instance was killed. Empty after an orderly unload.
    pub(crate) failure: OnceLock<String>,
    pub(crate) usage: Mutex<Usage>,
    pub(crate) journal: Journal,
    host_memory: Arc<AtomicUsize>,
    callback_copies: Arc<AtomicUsize>,
    logged: Mutex<(Instant, usize)>,
}

/// Counts against an instance's limit until it is dropped.
pub struct Charge {
    account: Arc<AtomicUsize>,
    amount: usize,
}

impl Charge {
    fn new(account: &Arc<AtomicUsize>, amount: usize, limit: usize) -> Option<Self> {
        let charge = Self { account: account.clone(), amount };
        (account.fetch_add(amount, Relaxed) + amount <= limit).then_some(charge)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.account.fetch_sub(self.amount, Relaxed);
    }
}

impl Instance {
    pub(crate) fn new(
        kernel: Arc<Shared>,
        fiber: FiberId,
        row: Arc<Row>,
        grants: Grants,
        config: String,
        providers: Providers,
        journal: Journal,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Box<QueuedCall>>) {
        let (call_queue, messages) = mpsc::unbounded_channel();
        let stopped = CancellationToken::new();
        let scope = kernel.wiring.lock().slot(fiber).scope.clone();
        let instance = Self {
            root: Context { scope, ..Context::own(&row.id, stopped.child_token()) },
            undelivered_emits: Arc::new(Semaphore::new(row.limits.queued_calls.max(1) as usize)),
            kernel,
            fiber,
            row,
            grants,
            config: config.into(),
            providers,
            journal,
            call_queue,
            stopped,
            clocks: Mutex::default(),
            was_last_read_only: false.into(),
            was_called: false.into(),
            registrations: Mutex::default(),
            stopped_children: Mutex::default(),
            effects: EffectList::default(),
            failure: OnceLock::new(),
            usage: Mutex::new(Usage::starting_now()),
            host_memory: Arc::default(),
            callback_copies: Arc::default(),
            logged: Mutex::new((Instant::now(), 0)),
        };
        (Arc::new(instance), messages)
    }

    /// The id of the instance's row.
    pub fn id(&self) -> &str {
        &self.row.id
    }

    pub fn limits(&self) -> &Limits {
        &self.row.limits
    }

    /// Whether the row may make and widen confinements.
    pub fn may_confine(&self) -> bool {
        self.grants.confine
    }

    /// Whether one of the row's grants is a list with exactly this name in it.
    pub fn grant_lists(&self, grant: &str, name: &str) -> bool {
        let listed = self.grants.written.get(grant).and_then(|listed| listed.as_array());
        listed.is_some_and(|listed| listed.iter().any(|item| item == name))
    }

    /// Records something that must not outlive the instance. `undo` runs at unload, in reverse order of
    /// recording, unless the [`Effect`] was dropped before.
    pub fn effect(&self, label: String, undo: impl Future<Output = ()> + Send + 'static) -> Effect {
        self.effects.record(label, Box::pin(undo))
    }

    /// Accounts for host memory that is held on the instance's behalf.
    pub fn charge(&self, bytes: usize) -> Result<Charge, LimitExceeded> {
        let limit = self.row.limits.host_memory_mb;
        Charge::new(&self.host_memory, bytes, megabytes(limit)).ok_or_else(|| {
            Limit::HostMemory.exceeded(format!("it holds over {limit} MB of host memory (limits.hostMemoryMb)"))
        })
    }

    /// Notes a use of a grant, or its denial, for the audit log. `subject` must hold no secret.
    pub fn audit(&self, capability: &str, subject: &str, allowed: bool) {
        let subject = &subject[..subject.floor_char_boundary(MAX_AUDIT_SUBJECT)];
        tracing::trace!(target: "audit", row = self.id(), capability, subject, allowed);
        if !allowed {
            self.kernel.denials.lock().add(self.id(), capability, subject);
        }
    }

    /// Logs a line for the plugin. Fails once the plugin's warnings and errors exceed its limit.
    pub fn log(&self, level: Level, message: &str) -> Result<(), LimitExceeded> {
        self.note_side_effect("it printed something");
        self.write_log(level, message)
    }

    pub(crate) fn write_log(&self, level: Level, message: &str) -> Result<(), LimitExceeded> {
        let (row, message) = (self.id(), &message[..message.floor_char_boundary(MAX_LOG_LINE)]);
        if level <= Level::WARN {
            let (since, bytes) = &mut *self.logged.lock();
            if since.elapsed() > LOG_WINDOW {
                (*since, *bytes) = (Instant::now(), 0);
            }
            *bytes += row.len() + message.len() + 64;
            let limit = self.row.limits.log_kb;
            if *bytes > (limit as usize) << 10 {
                return Err(Limit::Log.exceeded(format!("it logged over {limit} KB in ten seconds (limits.logKb)")));
            }
        }
        match level {
            Level::ERROR => tracing::error!(row, "{message}"),
            Level::WARN => tracing::warn!(row, "{message}"),
            Level::INFO => tracing::info!(row, "{message}"),
            Level::DEBUG => tracing::debug!(row, "{message}"),
            Level::TRACE => tracing::trace!(row, "{message}"),
        }
        Ok(())
    }

    /// Warns the user about something that the plugin did wrong, and returns the error.
    pub(crate) fn report_misuse(&self, error: Error) -> Error {
        if let Err(flood) = self.log(Level::WARN, &error.message) {
            self.kill(flood.message, Some(flood.limit));
        }
        error
    }

    pub(crate) fn check_effect_count(&self) -> Result<(), LimitExceeded> {
        if self.effects.len() < self.row.limits.handles as usize { Ok(()) } else { Err(self.too_many_handles()) }
    }

    fn too_many_handles(&self) -> LimitExceeded {
        Limit::Handles.exceeded(format!("it holds over {} handles (limits.handles)", self.row.limits.handles))
    }

    pub(crate) fn count_callback(&self) -> Result<Charge, LimitExceeded> {
        Charge::new(&self.callback_copies, 1, self.row.limits.handles as usize).ok_or_else(|| self.too_many_handles())
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.stopped.is_cancelled()
    }

    /// Stops the guest's code at once. The instance's fiber then cleans up.
    pub(crate) fn kill(&self, why: String, exceeded: Option<Limit>) {
        if self.is_alive() {
            _ = self.failure.set(why);
            {
                let mut wiring = self.kernel.wiring.lock();
                wiring.slots.entry(self.fiber).and_modify(|slot| slot.exceeded_limit = exceeded);
                wiring.wake(self.fiber);
            }
            self.stopped.cancel();
        }
    }

    /// The error for a call that this instance can't answer because it has stopped.
    pub(crate) fn stopped_error(&self, call_started: bool) -> Error {
        let why = self.failure.get().map_or("was unloaded".into(), |why| format!("failed: {why}"));
        Error::new(if call_started { "DIED" } else { "UNAVAILABLE" }, format!("the plugin {} {why}", self.id()))
    }

    /// Ends the listeners that went on blocking their events after the instance stopped.
    pub(crate) fn end_registrations(&self) {
        let registrations: Vec<_> = self.registrations.lock().values().cloned().collect();
        registrations.iter().for_each(|registration| _ = registration.unregister());
        let children = std::mem::take(&mut *self.stopped_children.lock());
        children.iter().for_each(|child| child.end_registrations());
    }

    /// Tells the guest that a token has ended.
    pub(crate) fn release(self: &Arc<Self>, token: u32) {
        // That is no reason to wake a row that is about to be unloaded.
        if self.kernel.closing.is_cancelled() && self.journal.is_unused() {
            return;
        }
        if let Some(release) = self.row.plugin.interfaces.entry_point("release").filter(|_| self.is_alive()) {
            self.post(release, Payload::new(Vec::new(), [Val::U32(token)]));
        }
    }
}
