//! The life of one row: a task that starts and stops instances as providers come and go.

use crate::admission::{self, Admitted};
use crate::instance::Providers;
use crate::kernel::Shared;
use crate::parcel::{Handle, Parcel, Slot};
use crate::wiring::{FiberId, Wiring};
use crate::{Context, FiberState, Instance, Row, ServiceValues, State, json, store};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use wasmtime::Store;
use wasmtime::component::Val;

const MAX_RESTARTS: u32 = 3;
const FIRST_BACK_OFF: Duration = Duration::from_millis(50);
/// An instance that lasted this long does not count towards `MAX_RESTARTS`.
const STABLE_AFTER: Duration = Duration::from_secs(60);
const UNLOAD_GRACE: Duration = Duration::from_secs(3);

pub(crate) struct Fiber {
    kernel: Arc<Shared>,
    id: FiberId,
    wake: Arc<Notify>,
    /// Stopped instances whose listeners still hold their events shut.
    holding: Vec<Arc<Instance>>,
    restarts: u32,
}

struct Running {
    instance: Arc<Instance>,
    store: JoinHandle<Store<State>>,
}

enum End {
    /// Its row or a provider changed.
    Superseded,
    NotStarted(String),
    Crashed(String),
}

impl Fiber {
    pub fn spawn(kernel: Arc<Shared>, id: FiberId, wake: Arc<Notify>) {
        tokio::spawn(Self { kernel, id, wake, holding: Vec::new(), restarts: 0 }.run());
    }

    async fn run(mut self) {
        let id = self.id;
        let startable = |wiring: &Wiring| match &wiring.slots[&id] {
            slot if slot.unmounting => Some(None),
            slot => wiring.resolve(&slot.row).ok().map(|providers| Some((slot.row.clone(), providers))),
        };
        while let Some((row, providers)) = self.idle_until(startable).await {
            self.enter(FiberState::Loading);
            let failure = match self.live(&row, &providers).await {
                End::Superseded => self.lost_state(&row, &providers),
                End::NotStarted(why) if self.restarts == 0 => Some(why),
                End::NotStarted(why) | End::Crashed(why) => self.back_off(&row, why).await,
            };
            if let Some(why) = failure {
                self.enter(FiberState::Failed(why));
                // Any change may have mended it, but only new providers are worth another try.
                let retry = |wiring: &Wiring| {
                    let rewired = row.restart && !wiring.is_current(&row, &providers) && wiring.resolve(&row).is_ok();
                    (self.is_replaced(wiring, &row) || rewired).then_some(())
                };
                self.idle_until(retry).await;
                self.restarts = 0;
            }
            self.enter(FiberState::Pending);
        }
        // At shutdown a policy's events stay shut until every row is gone.
        if self.kernel.closing.is_cancelled() {
            self.kernel.holding.lock().append(&mut self.holding);
        }
        self.release_holds();
        let mut wiring = self.kernel.wiring.lock();
        let _slot = wiring.slots.remove(&self.id);
        wiring.changed.send_replace(());
    }

    /// One instance, from admission until it is gone.
    async fn live(&mut self, row: &Arc<Row>, providers: &Providers) -> End {
        let (running, config) = match self.instantiate(row, providers).await {
            Ok(started) => started,
            Err(_) if self.is_superseded(&self.kernel.wiring.lock(), row, providers) => return End::Superseded,
            Err(why) => return End::NotStarted(why),
        };
        let instance = running.instance.clone();
        let end = match self.activate(&instance, config).await {
            Err(_) if self.is_superseded(&self.kernel.wiring.lock(), row, providers) => End::Superseded,
            Err(why) => End::NotStarted(why),
            Ok(()) => {
                self.release_holds();
                let since = Instant::now();
                let ended = |wiring: &Wiring| match instance.failure.get() {
                    Some(why) => Some(End::Crashed(why.clone())),
                    None => self.is_superseded(wiring, row, providers).then_some(End::Superseded),
                };
                let end = self.idle_until(ended).await;
                if since.elapsed() > STABLE_AFTER || matches!(end, End::Superseded) {
                    self.restarts = 0;
                }
                end
            }
        };
        self.unload(running, !matches!(end, End::NotStarted(_))).await;
        end
    }

    async fn instantiate(&self, row: &Arc<Row>, providers: &Providers) -> Result<(Running, String), String> {
        admission::check_providers(row, providers)?;
        let settings = (row.evaluate)(&read_services(row, providers).await?)?;
        let Admitted { grants, capabilities } = admission::admit(&self.kernel, self.id, row, &settings.grants)?;
        let (instance, messages) = Instance::new(self.kernel.clone(), self.id, row.clone(), grants, providers.clone());
        self.kernel.wiring.lock().slot(self.id).instance = Some(instance.clone());
        let store = store::spawn(instance.clone(), messages, capabilities);
        Ok((Running { instance, store }, serde_json::Value::Object(settings.config).to_string()))
    }

    async fn activate(&self, instance: &Arc<Instance>, config: String) -> Result<(), String> {
        let apply = instance.row.plugin.surface.entry_point("apply").expect("checked at load");
        let root = Slot { handle: Handle::Context(instance.root.clone()), owned: true };
        let applied = instance.send(apply, Parcel::new(vec![root], [Val::String(config)]));
        let reply = self.kernel.closing.run_until_cancelled(applied).await.ok_or("dsh is shutting down")?;
        let reply = reply.map_err(|fault| instance.failure.get().cloned().unwrap_or(fault.message))?;
        reply.result().map_err(|error| error.message)?;
        let mut wiring = self.kernel.wiring.lock();
        if !self.is_superseded(&wiring, &instance.row, &instance.providers) {
            wiring.provide(instance)?;
            self.set_state(&mut wiring, FiberState::Active);
        }
        Ok(())
    }

    /// Dependents go first, while their provider still answers. Then come the guest's own clean-up, its effects
    /// newest first, and last its store.
    async fn unload(&mut self, Running { instance, store }: Running, applied: bool) {
        self.enter(FiberState::Unloading);
        self.kernel.wiring.lock().withdraw(&instance);
        let dependents_gone = || self.kernel.until(|wiring| !wiring.has_dependents(&instance));
        instance.stopped.run_until_cancelled(dependents_gone()).await;
        if let Some(unload) =
            instance.row.plugin.surface.entry_point("unload").filter(|_| applied && instance.is_alive())
        {
            let unloaded = tokio::time::timeout(UNLOAD_GRACE, instance.send(unload, Parcel::new(Vec::new(), []))).await;
            match (unloaded, instance.failure.get()) {
                (_, Some(why)) => tracing::warn!(row = instance.id(), "failed while unloading: {why}"),
                (Err(_), None) => tracing::warn!(row = instance.id(), "did not unload within {UNLOAD_GRACE:?}"),
                (Ok(_), None) => {}
            }
        }
        instance.stopped.cancel();
        let store = store.await;
        instance.ledger.undo_all().await;
        drop(store);
        dependents_gone().await;
        let _instance = self.kernel.wiring.lock().slot(self.id).instance.take();
        self.holding.push(instance);
    }

    /// Waits before the next try, or gives the reason back if there is to be none.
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
    fn lost_state(&self, row: &Arc<Row>, providers: &Providers) -> Option<String> {
        let wiring = self.kernel.wiring.lock();
        if row.restart || self.is_replaced(&wiring, row) {
            return None;
        }
        let (_, gone) = providers.iter().find(|inject| !wiring.is_current(row, std::slice::from_ref(inject)))?;
        Some(format!("it lost {}, and can't start again without losing its state", gone.id()))
    }

    fn release_holds(&mut self) {
        self.holding.drain(..).for_each(|instance| instance.end_registrations());
    }

    fn is_replaced(&self, wiring: &Wiring, row: &Arc<Row>) -> bool {
        let slot = &wiring.slots[&self.id];
        slot.unmounting || !Arc::ptr_eq(&slot.row, row)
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

    fn enter(&self, state: FiberState) {
        self.set_state(&mut self.kernel.wiring.lock(), state);
    }

    fn set_state(&self, wiring: &mut Wiring, state: FiberState) {
        let slot = wiring.slot(self.id);
        tracing::debug!(row = slot.row.id, "{state:?}");
        slot.state = state;
        wiring.changed.send_replace(());
    }
}

async fn read_services(row: &Row, providers: &Providers) -> Result<ServiceValues, String> {
    let mut values = ServiceValues::new();
    for (service, field) in &row.reads {
        let named = providers.iter().find(|(key, provider)| provider.row.plugin.manifest.calls(key, service));
        let (key, provider) = named.expect("reads are injects");
        let functions = provider.row.plugin.surface.export(key).into_iter().flat_map(|service| &service.functions);
        let fields = functions.filter(|function| function.arity == 1).map(|f| (json::camel_case(&f.name), f));
        let Some((_, function)) = fields.clone().find(|(name, _)| name == field) else {
            let names: Vec<_> = fields.map(|(name, _)| name).collect();
            return Err(format!("`ctx.{service}` has no `{field}`; it has {}", names.join(", ")));
        };
        let cx = Context { is_own: false, ..Context::own(&row.id, CancellationToken::new()) };
        let reply = provider.send(function, Parcel::new(vec![Slot { handle: Handle::Context(cx), owned: false }], []));
        let value = reply.await.and_then(|reply| Ok(reply.result()?.map(json::from_val).unwrap_or_default()));
        let value = value.map_err(|error| format!("reading `ctx.{service}.{field}` failed: {}", error.message))?;
        values.insert((service.clone(), field.clone()), value);
    }
    Ok(values)
}
