//! The kernel's public API: loading components, and mounting and unmounting rows.

use crate::cache::Cache;
use crate::children::LoadedPlugin;
use crate::dormancy::ReadAhead;
use crate::fiber::Fiber;
use crate::handles::ScopeNode;
use crate::prefetch::Prefetch;
use crate::usage::Denials;
use crate::watchdog::Watchdog;
use crate::wiring::{FiberId, FiberSlot, Wiring};
use crate::{FiberState, Instance, Link, Plugin, Row, Settings, Source, State, Status, admission, api, settings};
use parking_lot::Mutex;
use serde_json::{Map, Value};
use std::any::Any;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use wasmtime::Engine;
use wasmtime::component::Linker;

/// The capabilities that the embedder gives plugins, behind grants. `imports` are the full names of interfaces for
/// which `offers` is true.
pub trait Capabilities: Send + Sync {
    fn offers(&self, interface: &str) -> bool;

    /// The keys of a row's `grants` that the embedder reads.
    fn grant_keys(&self) -> &[&str];

    fn link(&self, linker: &mut Linker<State>, imports: &[String]) -> wasmtime::Result<()>;

    /// The lines of YAML that must be added to `grants` to allow these imports.
    fn missing_grants(&self, imports: &[String], grants: &Map<String, Value>) -> Vec<String>;

    /// Checks the grants and makes [`State::capabilities`] for one instance.
    fn admit(&self, row: &Row, imports: &[String], grants: &Map<String, Value>) -> Result<Box<dyn Any + Send>, String>;

    /// Answers a question of [`Instance::ask`], and changes nothing. `admitted` is what `admit` returned. For a dormant
    /// row, this is called with the questions that the guest asked at an earlier start.
    fn answer(&self, instance: &Arc<Instance>, admitted: &dyn Any, question: &str) -> wasmtime::Result<Vec<u8>>;
}

/// A handle to the kernel. Call [`Kernel::shutdown`] before dropping the last one.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Shared>);

/// Finds a bundled plugin by name, for plugins that mount one as a child.
pub type Bundled = fn(&str) -> Option<Source>;

pub(crate) struct Shared {
    pub engine: Engine,
    pub capabilities: Arc<dyn Capabilities>,
    pub bundled: Bundled,
    pub wiring: Mutex<Wiring>,
    pub transaction: tokio::sync::Mutex<()>,
    pub closing: CancellationToken,
    /// Instances of rows that were removed during shutdown or a transaction, and whose listeners still block their
    /// events.
    pub blocking_instances: Mutex<Vec<Arc<Instance>>>,
    /// The bundled plugins that have been mounted as children, by digest.
    pub loaded: Mutex<HashMap<String, Arc<LoadedPlugin>>>,
    pub denials: Mutex<Denials>,
    pub watchdog: Watchdog,
    pub cache: Cache,
    /// False if `DSH_DORMANT_ROWS` is 0.
    pub has_dormant_rows: bool,
    pub prefetch: Prefetch,
    pub records: ReadAhead,
    /// Has the kernel's own interfaces. Copying it is quicker than defining them again for each plugin.
    linker: OnceLock<Linker<State>>,
}

impl Shared {
    pub fn linker(&self) -> wasmtime::Result<Linker<State>> {
        if let Some(linker) = self.linker.get() {
            return Ok(linker.clone());
        }
        let mut linker = Linker::new(&self.engine);
        api::link(&mut linker)?;
        Ok(self.linker.get_or_init(|| linker).clone())
    }

    pub async fn until(&self, condition: impl Fn(&Wiring) -> bool) {
        let mut changed = self.wiring.lock().changed.subscribe();
        while !condition(&self.wiring.lock()) {
            _ = changed.changed().await;
        }
    }
}

impl Kernel {
    /// Compiled code is stored in the folder `cache`. The embedder must prevent plugins and commands from writing
    /// there.
    pub fn new(capabilities: Arc<dyn Capabilities>, bundled: Bundled, cache: Option<&Path>) -> wasmtime::Result<Self> {
        let engine = Engine::new(&dsh_engine::config())?;
        let shared = Arc::new(Shared {
            cache: Cache::new(&engine, cache),
            engine,
            capabilities,
            bundled,
            wiring: Mutex::default(),
            transaction: Default::default(),
            closing: CancellationToken::new(),
            blocking_instances: Mutex::default(),
            loaded: Mutex::default(),
            denials: Mutex::default(),
            watchdog: Watchdog::default(),
            has_dormant_rows: std::env::var_os("DSH_DORMANT_ROWS").is_none_or(|value| value != "0"),
            prefetch: Prefetch::default(),
            records: ReadAhead::default(),
            linker: OnceLock::new(),
        });
        Watchdog::start(&shared)?;
        Ok(Self(shared))
    }

    /// Whether `settings` grant all that the row's plugin imports, if it is mounted beside `others`.
    pub fn check_grants<'a>(
        &self,
        row: &Row,
        settings: &Settings,
        others: impl Iterator<Item = &'a Arc<Plugin>> + Clone,
    ) -> Result<(), String> {
        admission::check_grants(&self.0, row, &settings.grants, |key| admission::is_closed(key, others.clone()))
            .map(drop)
    }

    /// Calls a function of no arguments in a service of an active row, as `!!js ctx.service.field` does.
    pub async fn read(&self, id: &str, field: &str) -> Result<Value, String> {
        let is_wanted = |slot: &&FiberSlot| slot.row.id == id && slot.state == FiberState::Active;
        let instance = self.0.wiring.lock().slots.values().find(is_wanted).and_then(|slot| slot.instance.clone());
        let instance = instance.ok_or_else(|| format!("{id} is not active"))?;
        settings::read(&instance, instance.row.plugin.interfaces.services_provided(), field, "").await
    }

    /// Adds a row after the others, or replaces the row with its id. It starts when its injects have providers.
    pub fn mount(&self, row: impl Into<Arc<Row>>) {
        let (row, mut wiring) = (row.into(), self.0.wiring.lock());
        match wiring.find(&row.id).filter(|fiber| !wiring.slots[fiber].unmounting) {
            Some(fiber) if Arc::ptr_eq(&wiring.slots[&fiber].row, &row) => {}
            Some(fiber) => {
                wiring.note_types(&row);
                wiring.slot(fiber).row = row;
                wiring.wake(fiber);
            }
            None => _ = self.add(&mut wiring, row, None, None),
        }
    }

    pub(crate) fn add(
        &self,
        wiring: &mut Wiring,
        row: Arc<Row>,
        parent: Option<FiberId>,
        scope: Option<Arc<ScopeNode>>,
    ) -> FiberId {
        wiring.note_types(&row);
        wiring.next_fiber += 1;
        let (fiber, wake) = (wiring.next_fiber, Arc::new(Notify::new()));
        let place = match parent {
            Some(parent) => wiring.slots[&parent].order.0,
            None => wiring.slots.values().map(|slot| slot.order.0 + 1).max().unwrap_or(0),
        };
        Fiber::spawn(self.0.clone(), fiber, row.id.clone(), wake.clone());
        let slot = FiberSlot {
            row,
            order: (place, fiber),
            parent,
            scope,
            is_worker: false,
            exceeded_limit: None,
            state: FiberState::Pending,
            instance: None,
            busy: true,
            unmounting: self.0.closing.is_cancelled(),
            restart_requested: false,
            wake,
        };
        wiring.slots.insert(fiber, slot);

        fiber
    }

    /// Restarts a row's instance, or tries a failed row again.
    pub fn restart(&self, id: &str) {
        let mut wiring = self.0.wiring.lock();
        if let Some(fiber) = wiring.find(id) {
            wiring.slot(fiber).restart_requested = true;
            wiring.wake(fiber);
        }
    }

    /// Puts the named rows in this order, before any others.
    pub fn reorder(&self, ids: &[&str]) {
        let (mut wiring, places) = (self.0.wiring.lock(), HashMap::<_, _>::from_iter(ids.iter().copied().zip(0..)));
        for slot in wiring.slots.values_mut() {
            let place = slot.row.id.split('/').next().and_then(|top_level| places.get(top_level).copied());
            slot.order.0 = place.unwrap_or(ids.len() + slot.order.0);
        }
        wiring.reorder_listeners();
    }

    /// Unloads a row's dependents and then the row. When it returns, none of the row's effects is observable.
    pub async fn unmount(&self, id: &str) {
        let Some(fiber) = self.0.wiring.lock().find(id) else { return };
        self.remove(fiber).await;
    }

    pub(crate) async fn remove(&self, fiber: FiberId) {
        {
            let mut wiring = self.0.wiring.lock();
            wiring.slots.entry(fiber).and_modify(|slot| slot.unmounting = true);
            wiring.wake(fiber);
        }
        self.0.until(|wiring| !wiring.slots.contains_key(&fiber)).await;
    }

    /// Waits until every fiber is active, pending or failed, with nothing left to react to.
    pub async fn settled(&self) -> Vec<Status> {
        self.watch().next().await
    }

    /// Follows the fibers from one settled state to the next.
    pub fn watch(&self) -> Watch {
        let mut changed = self.0.wiring.lock().changed.subscribe();
        changed.mark_changed();
        Watch { kernel: self.0.clone(), changed }
    }

    pub fn statuses(&self) -> Vec<Status> {
        self.0.wiring.lock().statuses()
    }

    /// The current links between rows: the services that each calls, and the events that each hears.
    pub fn links(&self) -> Vec<Link> {
        self.0.wiring.lock().links()
    }

    /// Unloads every row, each before its providers.
    pub async fn shutdown(&self) {
        self.0.closing.cancel();
        {
            let mut wiring = self.0.wiring.lock();
            for fiber in Vec::from_iter(wiring.slots.keys().rev().copied()) {
                wiring.slot(fiber).unmounting = true;
                wiring.wake(fiber);
            }
        }
        self.0.until(|wiring| wiring.slots.is_empty()).await;
        self.unblock_events();
        self.0.prefetch.save(&self.0);
    }

    pub(crate) fn unblock_events(&self) {
        let blocking_instances = std::mem::take(&mut *self.0.blocking_instances.lock());
        blocking_instances.iter().for_each(|instance| instance.end_registrations());
    }
}

pub struct Watch {
    kernel: Arc<Shared>,
    changed: watch::Receiver<()>,
}

impl Watch {
    /// The first call returns once the fibers have settled; later ones, once they have changed and settled again.
    pub async fn next(&mut self) -> Vec<Status> {
        loop {
            _ = self.changed.changed().await;
            let wiring = self.kernel.wiring.lock();
            if wiring.is_settled() {
                return wiring.statuses();
            }
        }
    }
}
