//! Links each function that a plugin imports from another to a forwarder, which finds the callee at each call.

use crate::call::{Reply, too_large};
use crate::interfaces::{Function, Interfaces};
use crate::key::Key;
use crate::payload::{Handle, Payload};
use crate::registration::Role;
use crate::{Error, Instance, State, dispatch, grants};
use std::sync::Arc;
use wasmtime::component::{Accessor, Linker, Val};
use wasmtime::{AsContextMut, Result};

/// Roughly the host memory that a queued call takes, besides its arguments.
const CALL_BYTES: usize = 1024;

pub(crate) fn link(linker: &mut Linker<State>, interfaces: &Interfaces) -> Result<()> {
    for interface in &interfaces.imports {
        let mut slot = linker.instance(&interface.name)?;
        for function in &interface.functions {
            let import = function.clone();
            slot.func_new_concurrent(&function.name, move |accessor, _, arguments, results| {
                let import = import.clone();
                Box::pin(async move {
                    results[0] = forward(accessor, &import, arguments).await?;
                    Ok(())
                })
            })?;
        }
    }
    Ok(())
}

async fn forward(accessor: &Accessor<State>, import: &Arc<Function>, arguments: &[Val]) -> Result<Val> {
    let (caller, mut arguments) = accessor.with(|mut access| {
        let payload = Payload::pack(arguments.to_vec(), &mut access.as_context_mut())?;
        wasmtime::error::Ok((access.get().instance.clone(), payload))
    })?;
    arguments.charge = Some(Arc::new(caller.charge(arguments.size + CALL_BYTES)?));
    let cx = arguments.context().clone();
    let via = arguments.handles[0].handle.clone();
    let calls_itself = matches!(&via, Handle::Callback(own) if Arc::ptr_eq(&own.registration().owner, &caller));
    // Start-up waits for `apply` and `enter`, so their clocks keep running while they call other plugins.
    let is_starting = cx.clock.as_ref().is_some_and(|clock| clock.is_entry_point());
    let waiting = (!calls_itself && !is_starting).then(|| cx.waiting());
    if !matches!(via, Handle::Context(_)) {
        caller.note_side_effect("it sent an event or used a callback");
    }
    let reply = match via {
        Handle::Context(_) => caller.take_call(import, arguments).await?,
        Handle::Callback(callback) => match callback.registration() {
            target if !matches!(&target.role, Role::Callback(Some(key)) if *key == import.key) => {
                // The misuse is not reported against the caller, which may be a registry that another plugin gave a
                // wrong handle in order to get it stopped.
                let (caller, owner, key) = (caller.id(), target.owner.id(), &import.key);
                Err(Error::invalid(format!("{caller} used a handle from {owner} that is not for `{key}`")))
            }
            target if target.is_alive() => target.owner.call(&caller, import, arguments).await,
            target if target.owner.is_alive() => {
                Err(Error::unavailable(format!("{} ended the handle", target.owner.id())))
            }
            target => Err(target.owner.stopped_error(false)),
        },
        mode => dispatch::dispatch(&caller, import, mode, arguments).await,
    };
    drop(waiting);
    let mut reply = match reply {
        Ok(reply) if reply.size > caller.limits().message_bytes() => too_large("result", &caller).into(),
        reply => reply.unwrap_or_else(Payload::from),
    };
    for returned in reply.contexts() {
        (returned.caller, returned.is_own) = (cx.caller.clone(), false);
        (returned.clock, returned.group) = (cx.clock.clone(), cx.group.clone());
        returned.caching.clone_from(&cx.caching);
    }
    accessor.with(|mut access| Ok(reply.unpack(&mut access.as_context_mut())?.0.remove(0)))
}

impl Instance {
    /// Queues the call now.
    pub(crate) fn call_service(&self, import: &Function, arguments: Payload) -> impl Future<Output = Reply> + use<> {
        let sent = self.granted_provider(&import.key).map(|provider| provider.call(self, import, arguments));
        async move { sent?.await }
    }

    fn granted_provider(&self, key: &Key) -> Result<Arc<Instance>, Error> {
        let provider = self.provider(key).ok_or_else(|| Error::unavailable(format!("no plugin provides `{key}`")))?;
        if !provider.row.plugin.manifest.is_open(key) {
            let allowed = self.grants.call.allows(key);
            self.audit("call", key.short(), allowed);
            if !allowed {
                return Err(self.report_misuse(grants::denied("call", key)));
            }
        }
        Ok(provider)
    }

    /// Finds the provider of a service. A hard inject keeps the same provider until this instance has unloaded. An
    /// optional service uses the current provider.
    pub(crate) fn provider(&self, key: &Key) -> Option<Arc<Instance>> {
        match self.providers.iter().find(|(injected, _)| injected == key) {
            Some((_, provider)) => Some(provider.clone()),
            None => self.kernel.wiring.lock().provider(&self.row, key).cloned(),
        }
    }
}
