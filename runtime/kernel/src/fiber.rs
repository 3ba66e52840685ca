//! The life of one row: a task that starts and stops instances as providers come and go.

use crate::admission::{self, Admission};
use crate::dormancy::Journal;
use crate::instance::Providers;
use crate::kernel::Shared;
use crate::limits::{Limit, exceeds};
use crate::payload::{Handle, PassedHandle, Payload};
use crate::registration::Registration;
use crate::wiring::{FiberId, Wiring};
use crate::{Error, FiberState, Instance, Row, State, injection, internal, settings, store};
use serde_json::Value;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use wasmtime::Store;
use wasmtime::component::Val;

const MAX_RESTARTS: u32 = 3;
const FIRST_BACK_OFF: Duration = Duration::from_millis(50);
/// The crash of an instance that ran for this long resets the count of restarts.
const STABLE_AFTER: Duration = Duration::from_secs(60);
const MAX_REASON_BYTES: usize = 4096;
const UNLOAD_GRACE: Duration = Duration::from_secs(3);

pub(crate) struct Fiber {
    kernel: Arc<Shared>,
    id: FiberId,
    /// The id of the fiber's row.
    name: String,
    wake: Arc<Notify>,
    /// Stopped instances whose listeners still block their events. See `Registration::is_blocking`.
    blocking_instances: Vec<Arc<Instance>>,
    restarts: u32,
}

struct RunningInstance {
    instance: Arc<Instance>,
    /// A row that has stayed dormant has no store.
    store: JoinHandle<Option<Store<State>>>,
}

enum StopReason {
    /// The instance's row or one of its providers changed.
    Superseded,
    NotStarted(String),
    Crashed(String),
}

/// A change that an active fiber must react to.
enum Change {
    Stop(StopReason),
    Row(Arc<Row>),
    Injection(Arc<Registration>),
}

impl Fiber {
    pub fn spawn(kernel: Arc<Shared>, id: FiberId, name: String, wake: Arc<Notify>) {
        tokio::spawn(Self { kernel, id, name, wake, blocking_instances: Vec::new(), restarts: 0 }.run());
    }

    async fn run(mut self) {
        let id = self.id;
        internal::emit_mounted(&self.kernel, &self.name, true);
        let startable = |wiring: &Wiring| match &wiring.slots[&id] {
            slot if slot.unmounting => Some(None),
            slot => wiring.resolve(&slot.row).ok().map(|providers| Some((slot.row.clone(), providers))),
        };
        while let Some((mut row, providers)) = self.idle_until(startable).await {
            self.kernel.wiring.lock().slot(id).restart_requested = false;
            self.set_state(FiberState::Loading);
            let failure = match self.run_instance(&mut row, &providers).await {
                StopReason::Superseded => self.lost_provider_failure(&row, &providers),
                StopReason::NotStarted(why) if self.restarts == 0 => Some(why),
                StopReason::NotStarted(why) | StopReason::Crashed(why) => self.back_off(&row, why).await,
            };
            if let Some(why) = failure {
                self.set_state(FiberState::Failed(why));
                let retry = |wiring: &Wiring| {
                    let rewired = row.restart && !wiring.is_current(&row, &providers) && wiring.resolve(&row).is_ok();
                    (self.is_replaced(wiring, &row) || rewired).then_some(())
                };
                self.idle_until(retry).await;
                self.restarts = 0;
            }
            self.set_state(FiberState::Pending);
        }
        // A policy's events stay blocked until shutdown has removed every row, or until the transaction that removes
        // the policy is final.
        if self.kernel.closing.is_cancelled() || self.kernel.transaction.try_lock().is_err() {
            self.kernel.blocking_instances.lock().append(&mut self.blocking_instances);
        } else if let Some(parent) = self.stopped_parent() {
            parent.stopped_children.lock().append(&mut self.blocking_instances);
        }
        self.unblock_events();
        internal::emit_mounted(&self.kernel, &self.name, false);
        let mut wiring = self.kernel.wiring.lock();
        let _slot = wiring.slots.remove(&self.id);
        wiring.changed.send_replace(());
    }

    /// Runs one instance from admission until it is unloaded. `row` is updated whenever the instance accepts a new row
    /// without restarting.
    async fn run_instance(&mut self, row: &mut Arc<Row>, providers: &Providers) -> StopReason {
        let running = match self.instantiate(row, providers).await {
            Ok(started) => started,
            Err(_) if self.is_superseded(&self.kernel.wiring.lock(), row, providers) => return StopReason::Superseded,
            Err(why) => return StopReason::NotStarted(why),
        };
        let (instance, since) = (running.instance.clone(), Instant::now());
        let applied = self.apply(&instance).await;
        let is_applied = applied.is_ok();
        let end = match applied.and_then(|()| self.publish(&instance)) {
            Ok(true) => self.stay_active(&instance, row).await,
            Err(why) if !self.is_superseded(&self.kernel.wiring.lock(), row, providers) => StopReason::NotStarted(why),
            _ => StopReason::Superseded,
        };
        if matches!(end, StopReason::Superseded)
            || matches!(end, StopReason::Crashed(_)) && since.elapsed() > STABLE_AFTER
        {
            self.restarts = 0;
        }
        self.unload(running, is_applied).await;
        end
    }

    async fn instantiate(&self, row: &Arc<Row>, providers: &Providers) -> Result<RunningInstance, String> {
        let settings = settings::evaluate(row, providers).await?;
        let Admission { grants, capabilities } = admission::admit(&self.kernel, self.id, row, &settings.grants)?;
        // A child is mounted because it is needed, and its scope is not a part of any record.
        let may_sleep = self.kernel.has_dormant_rows && self.kernel.wiring.lock().slots[&self.id].parent.is_none();
        let journal = if may_sleep { Journal::open(&self.kernel, row, &settings) } else { Journal::default() };
        let config = Value::Object(settings.config).to_string();
        let (instance, messages) =
            Instance::new(self.kernel.clone(), self.id, row.clone(), grants, config, providers.clone(), journal);
        self.kernel.wiring.lock().slot(self.id).instance = Some(instance.clone());
        let store = store::spawn(instance.clone(), messages, capabilities);
        Ok(RunningInstance { instance, store })
    }

    async fn apply(&self, instance: &Arc<Instance>) -> Result<(), String> {
        let apply = instance.row.plugin.interfaces.entry_point("apply").expect("checked at load");
        let root = PassedHandle { handle: Handle::Context(instance.root.clone()), owned: true };
        let config = Val::String(instance.config.lock().clone());
        let applied = instance.send(apply, Payload::new(vec![root], [config]));
        let reply = self.kernel.closing.run_until_cancelled(applied).await.ok_or("dsh is shutting down")?;
        let reply = reply.map_err(|error| instance.failure.get().cloned().unwrap_or(error.message))?;
        reply.result().map(drop).map_err(|Error { mut message, .. }| {
            message.truncate(message.floor_char_boundary(MAX_REASON_BYTES));
            // Later lines are indented, so that a plugin can't make one look like a message from the embedder.
            message.replace('\n', "\n  ")
        })
    }

    /// Provides the instance's services, unless it was superseded while it loaded.
    fn publish(&mut self, instance: &Arc<Instance>) -> Result<bool, String> {
        {
            let mut wiring = self.kernel.wiring.lock();
            if self.is_superseded(&wiring, &instance.row, &instance.providers) {
                return Ok(false);
            }
            wiring.provide(instance)?;
        }
        self.unblock_events_if_ready(instance);
        self.set_state(FiberState::Active);
        internal::emit_provided(instance, true);
        Ok(true)
    }

    async fn stay_active(&mut self, instance: &Arc<Instance>, row: &mut Arc<Row>) -> StopReason {
        let mut busy_since = Instant::now();
        loop {
            let change = |wiring: &Wiring| {
                let slot = &wiring.slots[&self.id];
                if let Some(why) = instance.failure.get() {
                    Some(Change::Stop(StopReason::Crashed(why.clone())))
                } else if slot.unmounting || slot.restart_requested || !wiring.is_current(row, &instance.providers) {
                    Some(Change::Stop(StopReason::Superseded))
                } else if !Arc::ptr_eq(&slot.row, row) {
                    Some(Change::Row(slot.row.clone()))
                } else {
                    instance.stale_injection(wiring).map(Change::Injection)
                }
            };
            let is_idle = change(&self.kernel.wiring.lock()).is_none();
            let change = self.idle_until(change).await;
            if is_idle {
                busy_since = Instant::now();
            }
            match change {
                Change::Stop(end) => return end,
                Change::Injection(_) if exceeds(busy_since.elapsed(), row.limits.call_timeout_ms) => {
                    instance.kill(
                        "its injections never came to rest (limits.callTimeoutMs)".into(),
                        Some(Limit::CallTimeout),
                    );
                }
                Change::Injection(stale) => {
                    self.refresh(&stale, row).await;
                    self.unblock_events_if_ready(instance);
                }
                Change::Row(updated) if settings::update_in_place(instance, &updated).await => *row = updated,
                Change::Row(_) => return StopReason::Superseded,
            }
        }
    }

    async fn refresh(&self, injection: &Registration, row: &Arc<Row>) {
        let mut refreshed = pin!(self.kernel.closing.run_until_cancelled(injection::refresh(injection)));
        loop {
            tokio::select! {
                biased;
                _ = &mut refreshed => return,
                () = self.wake.notified() => {
                    let is_superseded = self.is_superseded(&self.kernel.wiring.lock(), row, &injection.owner.providers);
                    injection::interrupt(injection, is_superseded);
                }
            }
        }
    }

    /// Unloads an instance. Its dependents stop first, while it still answers their calls. Then the guest's own
    /// clean-up runs, its effects are undone newest first, and its store is dropped.
    async fn unload(&mut self, RunningInstance { instance, store }: RunningInstance, applied: bool) {
        self.set_state(FiberState::Unloading);
        let has_provided = self.kernel.wiring.lock().withdraw(&instance);
        if has_provided {
            internal::emit_provided(&instance, false);
        }
        let dependents_gone =
            || self.kernel.until(|wiring| !has_provided || wiring.dependents(&instance).next().is_none());
        instance.stopped.run_until_cancelled(dependents_gone()).await;
        if let Some(unload) =
            instance.row.plugin.interfaces.entry_point("unload").filter(|_| applied && instance.is_alive())
        {
            let unloaded =
                tokio::time::timeout(UNLOAD_GRACE, instance.send(unload, Payload::new(Vec::new(), []))).await;
            match (unloaded, instance.failure.get()) {
                (_, Some(why)) => tracing::warn!(row = instance.id(), "failed while unloading: {why}"),
                (Err(_), None) => tracing::warn!(row = instance.id(), "did not unload within {UNLOAD_GRACE:?}"),
                (Ok(_), None) => {}
            }
        }
        instance.stopped.cancel();
        let store = store.await;
        // A row that stayed dormant has only registrations. Shutdown ends those last, when no guest is left to tell.
        if matches!(store, Ok(None)) && self.kernel.closing.is_cancelled() {
            debug_assert_eq!(
                instance.effects.len(),
                instance.registrations.lock().len(),
                "a replay made another effect"
            );
        } else {
            instance.effects.undo_all().await;
        }
        drop(store);
        dependents_gone().await;
        let _instance = self.kernel.wiring.lock().slot(self.id).instance.take();
        self.blocking_instances.push(instance);
    }

    /// Waits before the next restart. Returns the reason for the failure instead if the row is not to be restarted.
    async fn back_off(&mut self, row: &Row, why: String) -> Option<String> {
        if !row.restart {
            return Some(why);
        }
        if self.restarts == MAX_RESTARTS {
            return Some(format!("{why}; gave up after {MAX_RESTARTS} restarts"));
        }
        tracing::warn!(row = row.id, "{why}; restarting it");
        let pause = tokio::time::sleep(FIRST_BACK_OFF * 4u32.pow(self.restarts));
        self.restarts += 1;
        self.kernel.closing.run_until_cancelled(pause).await;
        None
    }

    /// A row that can't be restarted fails when it loses a provider.
    fn lost_provider_failure(&self, row: &Arc<Row>, providers: &Providers) -> Option<String> {
        let wiring = self.kernel.wiring.lock();
        if row.restart || self.is_replaced(&wiring, row) {
            return None;
        }
        let (_, gone) = providers.iter().find(|inject| !wiring.is_current(row, std::slice::from_ref(inject)))?;
        Some(format!("it lost {}, and can't start again without losing its state", gone.id()))
    }

    /// Unblocks the events of earlier instances once `instance` has registered all its listeners, including those of
    /// its injections.
    fn unblock_events_if_ready(&mut self, instance: &Instance) {
        if instance.is_alive() && instance.stale_injection(&self.kernel.wiring.lock()).is_none() {
            self.unblock_events();
        }
    }

    fn stopped_parent(&self) -> Option<Arc<Instance>> {
        let wiring = self.kernel.wiring.lock();
        wiring.slots.get(&wiring.slots[&self.id].parent?)?.instance.clone().filter(|parent| !parent.is_alive())
    }

    fn unblock_events(&mut self) {
        self.blocking_instances.drain(..).for_each(|instance| instance.end_registrations());
    }

    fn is_replaced(&self, wiring: &Wiring, row: &Arc<Row>) -> bool {
        let slot = &wiring.slots[&self.id];
        slot.unmounting || slot.restart_requested || !Arc::ptr_eq(&slot.row, row)
    }

    fn is_superseded(&self, wiring: &Wiring, row: &Arc<Row>, providers: &Providers) -> bool {
        self.is_replaced(wiring, row) || !wiring.is_current(row, providers)
    }

    /// The fiber counts as settled while it waits here.
    async fn idle_until<T>(&self, ready: impl Fn(&Wiring) -> Option<T>) -> T {
        loop {
            {
                let mut wiring = self.kernel.wiring.lock();
                let found = ready(&wiring);
                wiring.slot(self.id).busy = found.is_some();
                match found {
                    Some(found) => return found,
                    None => wiring.changed.send_replace(()),
                }
            }
            self.wake.notified().await;
        }
    }

    fn set_state(&self, state: FiberState) {
        tracing::debug!(row = self.name, "{state:?}");
        internal::emit_state(&self.kernel, &self.name, &state);
        let mut wiring = self.kernel.wiring.lock();
        wiring.slot(self.id).state = state;
        wiring.changed.send_replace(());
    }
}
