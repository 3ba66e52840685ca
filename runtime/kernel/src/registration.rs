//! A listener or a callback: a token of one instance, which ends with that instance or with its scope.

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
        };
        let scope = cx.scope.as_ref().map(|scope| scope.id);
        let ended = CancellationToken::new();
        let this = Arc::new(Self { owner: owner.clone(), token, scope, role, ended, effect: Mutex::new(None) });
        match owner.registrations.lock().entry(token) {
            Entry::Occupied(_) => return Err(Error::invalid(format!("the token {token} is in use"))),
            Entry::Vacant(free) => free.insert(this.clone()),
        };
        let undone = this.clone();
        *this.effect.lock() = Some(owner.effect(label, async move {
            // A required row's listeners stay as holds until the row is back, so that its events fail meanwhile.
            if undone.owner.row.optional || undone.listener().is_none() {
                undone.end();
            }
        }));
        if this.listener().is_some() {
            owner.kernel.wiring.lock().add_listener(this.clone());
        }
        if cx.scope.as_ref().is_some_and(|scope| !scope.adopt(&this)) {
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

    pub fn end(&self) {
        if self.retire() {
            self.owner.release(self.token);
        }
    }

    /// Ends it without telling its owner. True for the one call that did.
    pub fn retire(&self) -> bool {
        let Some(_effect) = self.effect.lock().take() else { return false };
        self.ended.cancel();
        let _entry = self.owner.registrations.lock().remove(&self.token);
        if let Some(listener) = self.listener() {
            self.owner.kernel.wiring.lock().remove_listener(&listener.event, self);
        }
        true
    }
}
