//! A listener, callback or injection: a token of one instance, which ends with that instance or with its scope.

use crate::injection::Injection;
use crate::key::Key;
use crate::{Context, Effect, Error, Instance};
use parking_lot::Mutex;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

pub(crate) struct Registration {
    pub owner: Arc<Instance>,
    pub token: u32,
    pub scope: Option<u64>,
    pub role: Role,
    pub ended: CancellationToken,
    effect: Mutex<Option<Effect>>,
}

pub(crate) enum Role {
    Listener(Listener),
    /// The interface that it calls, unless it is only a lifetime.
    Callback(Option<Key>),
    Injection(Injection),
}

pub(crate) struct Listener {
    pub event: Key,
    pub topics: Vec<String>,
    pub prepend: bool,
    pub once: bool,
    pub global: bool,
}

impl Registration {
    pub fn new(owner: &Arc<Instance>, cx: &Context, token: u32, role: Role) -> Result<Arc<Self>, Error> {
        let label = match &role {
            Role::Listener(listener) => format!("listener {}", listener.event),
            Role::Callback(Some(interface)) => format!("callback {interface}"),
            Role::Callback(None) => "lifetime".into(),
            Role::Injection(_) => "injection".into(),
        };
        let scope = cx.scope.as_ref().map(|scope| scope.id);
        let ended = CancellationToken::new();
        let this = Arc::new(Self { owner: owner.clone(), token, scope, role, ended, effect: Mutex::new(None) });
        match owner.registrations.lock().entry(token) {
            Entry::Occupied(_) => return Err(Error::invalid(format!("the token {token} is in use"))),
            Entry::Vacant(free) => free.insert(this.clone()),
        };
        let undone = this.clone();
        *this.effect.lock() = Some(owner.effect(label, async move { undone.end() }));
        if this.listener().is_some() {
            owner.kernel.wiring.lock().add_listener(this.clone());
        }
        if !cx.scope.iter().chain(&cx.group).all(|node| node.adopt(&this)) {
            this.end();
        }
        Ok(this)
    }

    pub fn listener(&self) -> Option<&Listener> {
        if let Role::Listener(listener) = &self.role { Some(listener) } else { None }
    }

    pub fn is_alive(&self) -> bool {
        !self.ended.is_cancelled() && self.owner.is_alive()
    }

    /// Whether to call this listener. A required row that is down fails the event rather than let it pass unchecked.
    /// That holds even if the row is back by now: a dispatch that began earlier does not know its new listeners.
    pub fn admits(&self) -> Result<bool, Error> {
        if self.is_hold() {
            return Err(self.owner.fault(false));
        }
        Ok(self.is_alive() && (!self.is_once() || self.retire()))
    }

    /// A required row's listeners stay until the row is back, so that its events fail meanwhile.
    fn is_hold(&self) -> bool {
        self.listener().is_some() && !self.owner.row.optional && !self.owner.is_alive()
    }

    /// Follows the queuing of a call that `admits` let through.
    pub fn called(&self) {
        if self.is_once() {
            self.owner.release(self.token);
        }
    }

    fn is_once(&self) -> bool {
        self.listener().is_some_and(|listener| listener.once)
    }

    pub fn end(&self) {
        if !self.is_hold() && self.retire() {
            self.owner.release(self.token);
        }
    }

    /// Ends it without telling its owner. True for the one call that did.
    pub fn retire(&self) -> bool {
        let Some(_effect) = self.effect.lock().take() else { return false };
        self.ended.cancel();
        let _entry = self.owner.registrations.lock().remove(&self.token);
        match &self.role {
            Role::Listener(listener) => self.owner.kernel.wiring.lock().remove_listener(&listener.event, self),
            Role::Injection(injection) => injection.leave(),
            Role::Callback(_) => {}
        }
        true
    }
}
