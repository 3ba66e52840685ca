//! A listener, callback or injection. Each belongs to one instance, which knows it by a token, and ends with that
//! instance or with its scope.

use crate::injection::Injection;
use crate::key::Key;
use crate::{Context, Effect, Error, Instance};
use parking_lot::Mutex;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio_util::sync::CancellationToken;

pub(crate) struct Registration {
    pub owner: Arc<Instance>,
    pub token: u32,
    pub scope: Option<u64>,
    pub role: Role,
    pub ended: CancellationToken,
    /// Whether the owner wants to be told of its end.
    pub needs_release: AtomicBool,
    effect: Mutex<Option<Effect>>,
}

pub(crate) enum Role {
    Listener(Listener),
    /// The interface that the callback calls, or `None` if the callback only marks a lifetime.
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

impl Listener {
    /// The first line of `topic` is the topic proper, and each further line is a tag. `was_called` is whether anybody
    /// has called the listener's plugin yet.
    pub fn hears(&self, topic: Option<&str>, was_called: bool) -> bool {
        if self.topics.is_empty() {
            return true;
        }
        let mut lines = topic.into_iter().flat_map(|topic| topic.split('\n'));
        let name = lines.next();
        let skips = |entry: &String| match entry.split_at_checked(1) {
            Some(("?", _)) if was_called => false,
            Some(("?", "")) => true,
            Some(("!" | "?", skipped)) => lines.clone().any(|tag| tag == skipped),
            _ => false,
        };
        let mut wanted = self.topics.iter().filter(|entry| !entry.starts_with(['!', '?'])).peekable();
        (wanted.peek().is_none() || wanted.any(|wanted| Some(wanted.as_str()) == name))
            && !self.topics.iter().any(skips)
    }

    pub fn waits_for_a_call(&self) -> bool {
        self.topics.iter().any(|entry| entry.starts_with('?'))
    }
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
        let (ended, needs_release, effect) = (CancellationToken::new(), true.into(), Mutex::new(None));
        let this = Arc::new(Self { owner: owner.clone(), token, scope, role, ended, needs_release, effect });
        match owner.registrations.lock().entry(token) {
            Entry::Occupied(_) => return Err(Error::invalid(format!("the token {token} is in use"))),
            Entry::Vacant(free) => free.insert(this.clone()),
        };
        let undone = this.clone();
        *this.effect.lock() = Some(owner.effect(label, async move { undone.end() }));
        if this.listener().is_some() {
            owner.kernel.wiring.lock().add_listener(this.clone());
        }
        if !cx.scope.iter().chain(&cx.group).all(|node| node.add_member(&this)) {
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

    /// Whether to call this listener. If its row is required and down, the event fails instead of passing unchecked.
    /// That is so even if the row has restarted, because a dispatch that began earlier does not know the new listeners.
    pub fn should_call(&self) -> Result<bool, Error> {
        if self.is_blocking() {
            return Err(self.owner.stopped_error(false));
        }
        Ok(self.is_alive() && (!self.is_once() || self.unregister()))
    }

    /// When a required row stops, its listeners stay registered until the row is back, and block their events by
    /// failing them.
    fn is_blocking(&self) -> bool {
        self.listener().is_some() && !self.owner.row.optional && !self.owner.is_alive()
    }

    /// Call this after queuing a call that `should_call` allowed.
    pub fn after_call(&self) {
        if self.is_once() {
            self.release();
        }
    }

    fn is_once(&self) -> bool {
        self.listener().is_some_and(|listener| listener.once)
    }

    pub fn end(&self) {
        if !self.is_blocking() && self.unregister() {
            self.release();
        }
    }

    fn release(&self) {
        if self.needs_release.load(Relaxed) {
            self.owner.release(self.token);
        }
    }

    /// Ends the registration without telling its owner. Returns false if it had already ended.
    pub fn unregister(&self) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_hears_its_topics_unless_it_skips_a_tag() {
        let dispatched = [None, Some("read"), Some("read\nsafe"), Some("write\nslow"), Some("safe")];
        for (topics, was_called, heard) in [
            (&[][..], false, [true, true, true, true, true]),
            (&["read"], false, [false, true, true, false, false]),
            (&["!safe"], true, [true, true, false, true, true]),
            (&["read", "slow", "!safe"], false, [false, true, false, false, false]),
            (&["?"], false, [false; 5]),
            (&["?", "read"], true, [false, true, true, false, false]),
            (&["?safe"], false, [true, true, false, true, true]),
            (&["?safe"], true, [true; 5]),
            (&["", "é"], false, [false; 5]),
        ] {
            let topics = Vec::from_iter(topics.iter().map(|topic| topic.to_string()));
            let listener = Listener { event: Key::of("a:b/c"), topics, prepend: false, once: false, global: false };
            assert_eq!(dispatched.map(|topic| listener.hears(topic, was_called)), heard, "{:?}", listener.topics);
        }
    }
}
