//! The mounted rows, the providers of services and the listeners of events. One lock guards all of them.

use crate::handles::ScopeNode;
use crate::instance::Providers;
use crate::interfaces::Interface;
use crate::key::Key;
use crate::limits::Limit;
use crate::registration::Registration;
use crate::{Context, FiberState, Instance, Link, Row, Status};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tokio::sync::{Notify, watch};

pub(crate) type FiberId = u64;

/// The part of a fiber's state that other tasks read, and the requests that they make of it.
pub(crate) struct FiberSlot {
    pub row: Arc<Row>,
    /// The fiber's position in row order. Children follow their parent, in the order that they were mounted.
    pub order: (usize, FiberId),
    pub parent: Option<FiberId>,
    /// The scope that a child works in.
    pub scope: Option<Arc<ScopeNode>>,
    /// A worker has no status, because its parent handles its failures.
    pub is_worker: bool,
    /// The limit that ended the fiber's last killed instance. A worker's parent asks for it after the instance is gone.
    pub exceeded_limit: Option<Limit>,
    pub state: FiberState,
    /// The instance, from the start of loading to the end of unloading.
    pub instance: Option<Arc<Instance>>,
    /// True while the fiber is working, or has not yet looked at a change.
    pub busy: bool,
    pub unmounting: bool,
    pub restart_requested: bool,
    pub wake: Arc<Notify>,
}

#[derive(Default)]
pub(crate) struct Wiring {
    pub slots: BTreeMap<FiberId, FiberSlot>,
    pub next_fiber: FiberId,
    /// A key has several providers only if they are in different realms.
    services: HashMap<Key, Vec<Arc<Instance>>>,
    listeners: HashMap<Key, Vec<Arc<Registration>>>,
    /// The type that each function first had, by a hash of its key and name.
    types: HashMap<u64, u128>,
    /// Whether any two rows may have disagreed on a type. Until then, admission need not compare them.
    pub has_disputed_types: bool,
    /// Rises whenever a provider or a listener comes, goes or moves.
    pub version: u64,
    /// Signalled when a fiber changes state or falls idle.
    pub changed: watch::Sender<()>,
}

impl Wiring {
    pub fn instances(&self) -> impl Iterator<Item = &Arc<Instance>> {
        self.slots.values().filter_map(|slot| slot.instance.as_ref())
    }

    pub fn slot(&mut self, fiber: FiberId) -> &mut FiberSlot {
        self.slots.get_mut(&fiber).expect("a fiber removes its own slot, last")
    }

    pub fn find(&self, id: &str) -> Option<FiberId> {
        self.slots.iter().find(|(_, slot)| slot.row.id == id).map(|(fiber, _)| *fiber)
    }

    pub fn note_types(&mut self, row: &Row) {
        for function in row.plugin.interfaces.all().flat_map(|interface| &interface.functions) {
            let name = self.types.hasher().hash_one((function.key.as_str(), &function.name));
            self.has_disputed_types |= *self.types.entry(name).or_insert(function.type_hash) != function.type_hash;
        }
    }

    pub fn is_settled(&self) -> bool {
        self.slots.values().all(|slot| !slot.busy)
    }

    /// Makes the fiber look at the wiring again.
    pub fn wake(&mut self, fiber: FiberId) {
        if let Some(slot) = self.slots.get_mut(&fiber) {
            slot.busy = true;
            slot.wake.notify_one();
        }
    }

    fn wake_where(&mut self, concerned: impl Fn(&FiberSlot) -> bool) {
        for slot in self.slots.values_mut().filter(|slot| concerned(slot)) {
            slot.busy = true;
            slot.wake.notify_one();
        }
    }

    pub fn provider(&self, row: &Row, key: &Key) -> Option<&Arc<Instance>> {
        self.services.get(key)?.iter().find(|provider| row.sees(key, &provider.row))
    }

    fn provider_named(&self, row: &Row, name: &str) -> Option<(Key, Arc<Instance>)> {
        let all = self.services.iter().flat_map(|(key, providers)| providers.iter().map(move |one| (key, one)));
        let named = all.filter(|(key, one)| one.row.plugin.manifest.calls(key, name) && row.sees(key, &one.row));
        // Several rows can claim the same name. The earliest one wins.
        let (key, provider) = named.min_by_key(|(_, one)| self.slots.get(&one.fiber).map(|slot| slot.order))?;
        Some((key.clone(), provider.clone()))
    }

    /// The provider of each hard inject, or the names of those that have none.
    pub fn resolve(&self, row: &Row) -> Result<Providers, Vec<String>> {
        let provided = |key: &Key| self.provider(row, key).map(|provider| (key.clone(), provider.clone()));
        let imported = row.imported_injects().map(|key| provided(key).ok_or(key.short()));
        let named = row.named_injects().map(|name| self.provider_named(row, name).ok_or(name));
        let (mut providers, mut missing) = (Vec::new(), Vec::new());
        for inject in imported.chain(named) {
            match inject {
                Ok(provider) => providers.push(provider),
                Err(name) if !missing.iter().any(|other| other == name) => missing.push(name.to_string()),
                Err(_) => {}
            }
        }
        if missing.is_empty() { Ok(providers) } else { Err(missing) }
    }

    /// Whether these are still the providers that `row` would get.
    pub fn is_current(&self, row: &Row, providers: &[(Key, Arc<Instance>)]) -> bool {
        providers.iter().all(|(key, had)| self.provider(row, key).is_some_and(|now| Arc::ptr_eq(now, had)))
    }

    /// Fails if another row already provides one of this row's services.
    pub fn check_no_other_provider(&self, row: &Row) -> Result<(), String> {
        row.plugin.interfaces.services_provided().try_for_each(|service| match self.provider(row, &service.key) {
            Some(other) => {
                Err(format!("{} provides `{}` already; disable one of the two rows", other.id(), service.key))
            }
            None => Ok(()),
        })
    }

    pub fn provide(&mut self, instance: &Arc<Instance>) -> Result<(), String> {
        self.check_no_other_provider(&instance.row)?;
        let mut provides_any = false;
        for service in instance.row.plugin.interfaces.services_provided() {
            self.services.entry(service.key.clone()).or_default().push(instance.clone());
            provides_any = true;
            self.version += 1;
        }
        let plugin = &instance.row.plugin;
        let is_waiting = |slot: &FiberSlot| match slot.state {
            FiberState::Pending => slot.row.needs().any(|name| plugin.offers(name)),
            FiberState::Failed(_) => true,
            _ => false,
        };
        self.wake_where(|slot| {
            provides_any && (is_waiting(slot) || slot.instance.as_ref().is_some_and(|other| other.has_injections()))
        });
        Ok(())
    }

    /// Removes the instance's services. Returns false if it provided none.
    pub fn withdraw(&mut self, instance: &Arc<Instance>) -> bool {
        let mut providers =
            instance.row.plugin.interfaces.services_provided().filter_map(|it| self.services.get(&it.key));
        if !providers.any(|providers| providers.iter().any(|provider| Arc::ptr_eq(provider, instance))) {
            return false;
        }
        self.version += 1;
        self.services.retain(|_, providers| {
            providers.retain(|provider| !Arc::ptr_eq(provider, instance));
            !providers.is_empty()
        });
        self.wake_where(|slot| {
            slot.instance.as_ref().is_some_and(|other| depends_on(other, instance) || other.has_injections())
        });
        true
    }

    pub fn dependents(&self, instance: &Arc<Instance>) -> impl Iterator<Item = &Arc<Instance>> {
        self.instances().filter(|other| depends_on(other, instance))
    }

    pub fn add_listener(&mut self, registration: Arc<Registration>) {
        let Some(listener) = registration.listener() else { return };
        self.version += 1;
        let listeners = self.listeners.entry(listener.event.clone()).or_default();
        listeners.push(registration);
        sort(listeners, &self.slots);
    }

    pub fn remove_listener(&mut self, event: &Key, registration: &Registration) {
        self.version += 1;
        if let Some(listeners) = self.listeners.get_mut(event) {
            listeners.retain(|other| !std::ptr::eq(other.as_ref(), registration));
        }
    }

    /// Sorts the listeners again. Call it after the order of rows has changed.
    pub fn reorder_listeners(&mut self) {
        self.version += 1;
        self.listeners.values_mut().for_each(|listeners| sort(listeners, &self.slots));
    }

    /// The listeners that hear a dispatch under `cx`, in order.
    pub fn listeners(
        &self,
        event: &Key,
        cx: &Context,
        topic: Option<&str>,
    ) -> impl Iterator<Item = &Arc<Registration>> {
        self.listeners.get(event).into_iter().flatten().filter(move |registration| {
            registration.listener().is_some_and(|listener| {
                listener.hears(topic, registration.owner.was_called.load(Relaxed))
                    && (listener.global || registration.scope.is_none_or(|own| cx.scopes().any(|scope| scope == own)))
            })
        })
    }

    pub fn links(&self) -> Vec<Link> {
        let mut links = BTreeSet::new();
        for slot in self.slots.values().filter(|slot| !slot.is_worker) {
            let mut link = |key: &Key, to: &Instance, is_event| {
                links.insert(Link {
                    from: slot.row.id.clone(),
                    to: to.id().into(),
                    is_event,
                    interface: key.to_string(),
                });
            };
            for Interface { key, .. } in &slot.row.plugin.interfaces.imports {
                self.provider(&slot.row, key).inspect(|provider| link(key, provider, false));
                if slot.instance.as_ref().is_some_and(|instance| instance.grants.dispatch.allows(key)) {
                    self.listeners.get(key).into_iter().flatten().for_each(|listener| link(key, &listener.owner, true));
                }
            }
            for (key, provider) in slot.row.named_injects().filter_map(|name| self.provider_named(&slot.row, name)) {
                link(&key, &provider, false);
            }
        }
        links.into_iter().collect()
    }

    /// The status of each row, in row order.
    pub fn statuses(&self) -> Vec<Status> {
        let mut slots: Vec<_> = self.slots.values().filter(|slot| !slot.is_worker).collect();
        slots.sort_by_key(|slot| slot.order);
        let status = |slot: &FiberSlot| Status {
            id: slot.row.id.clone(),
            optional: slot.row.optional,
            state: slot.state.clone(),
            missing: self.resolve(&slot.row).err().unwrap_or_default(),
            effects: slot.instance.as_ref().map(|instance| instance.effects.labels()).unwrap_or_default(),
        };
        slots.into_iter().map(status).collect()
    }
}

fn depends_on(dependent: &Instance, provider: &Arc<Instance>) -> bool {
    dependent.providers.iter().any(|(_, injected)| Arc::ptr_eq(injected, provider))
}

/// Sorts listeners into an order that does not depend on which row started first. The sort is stable, so a row's
/// listeners stay in registration order.
fn sort(listeners: &mut [Arc<Registration>], slots: &BTreeMap<FiberId, FiberSlot>) {
    listeners.sort_by_key(|registration| {
        let prepend = registration.listener().is_some_and(|listener| listener.prepend);
        (Reverse(prepend), slots.get(&registration.owner.fiber).map(|slot| slot.order))
    });
}
