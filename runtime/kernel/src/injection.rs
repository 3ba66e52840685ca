//! `inject(services, callback)`: a part of an instance that comes and goes with optional services.

use crate::handles::ScopeNode;
use crate::instance::Providers;
use crate::key::Key;
use crate::payload::{Handle, PassedHandle, Payload};
use crate::registration::{Registration, Role};
use crate::wiring::Wiring;
use crate::{Context, Instance};
use parking_lot::Mutex;
use std::sync::Arc;
use wasmtime::component::Val;

pub(crate) struct Injection {
    services: Vec<Key>,
    context: Context,
    /// The providers that the injection was last entered with, and the registrations that it made then.
    entered: Mutex<Option<(Providers, Arc<ScopeNode>)>>,
}

impl Injection {
    pub fn new(services: Vec<Key>, context: Context) -> Self {
        Self { services, context, entered: Mutex::default() }
    }

    pub fn leave(&self) {
        let entered = self.entered.lock().take();
        entered.inspect(|(_, group)| group.close());
    }

    fn providers(&self, wiring: &Wiring, instance: &Instance) -> Option<Providers> {
        self.services.iter().map(|key| Some((key.clone(), wiring.provider(&instance.row, key)?.clone()))).collect()
    }

    fn is_stale(&self, wiring: &Wiring, instance: &Instance) -> bool {
        match &*self.entered.lock() {
            Some((providers, _)) => !wiring.is_current(&instance.row, providers),
            None => self.providers(wiring, instance).is_some(),
        }
    }
}

impl Instance {
    pub(crate) fn has_injections(&self) -> bool {
        self.registrations.lock().values().any(|registration| matches!(registration.role, Role::Injection(_)))
    }

    /// The oldest injection whose providers have changed.
    pub(crate) fn stale_injection(&self, wiring: &Wiring) -> Option<Arc<Registration>> {
        let is_stale = |registration: &&Arc<Registration>| matches!(&registration.role, Role::Injection(injection) if injection.is_stale(wiring, self));
        self.registrations.lock().values().filter(is_stale).min_by_key(|registration| registration.token).cloned()
    }
}

/// Cancels a running `enter` if its instance is superseded or its providers have changed.
pub(crate) fn interrupt(registration: &Registration, is_superseded: bool) {
    let (Role::Injection(injection), instance) = (&registration.role, &registration.owner) else { return };
    let is_stale = injection.is_stale(&instance.kernel.wiring.lock(), instance);
    if is_superseded || is_stale {
        injection.leave();
    }
}

/// Leaves the injection, and enters it again if all of its services have providers.
pub(crate) async fn refresh(registration: &Registration) {
    let (Role::Injection(injection), instance) = (&registration.role, &registration.owner) else { return };
    injection.leave();
    let providers = injection.providers(&instance.kernel.wiring.lock(), instance);
    let (Some(providers), Some(enter)) = (providers, instance.row.plugin.interfaces.entry_point("enter")) else {
        return;
    };
    let group = ScopeNode::new(None);
    *injection.entered.lock() = Some((providers, group.clone()));
    let cx = Context { cancel: group.closed.child_token(), group: Some(group.clone()), ..injection.context.clone() };
    let arguments =
        Payload::new(vec![PassedHandle { handle: Handle::Context(cx), owned: true }], [Val::U32(registration.token)]);
    if let Ok(Err(error)) = instance.send(enter, arguments).await.as_ref().map(Payload::result) {
        // A policy that stayed active without its listeners would let everything pass.
        if !instance.row.optional && !group.closed.is_cancelled() {
            return instance.kill(error.message, None);
        }
        group.close();
        instance.report_misuse(error);
    }
}
