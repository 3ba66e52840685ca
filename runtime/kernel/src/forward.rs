//! Links each function that a plugin imports from another to a forwarder, which finds the callee at each call.

use crate::call::{Reply, too_large};
use crate::parcel::{Handle, Parcel};
use crate::registration::Role;
use crate::surface::{Function, Surface};
use crate::{Error, Instance, State, dispatch, grants};
use std::sync::Arc;
use wasmtime::component::{Accessor, Linker, Val};
use wasmtime::{AsContextMut, Result};

/// Roughly the host memory that a queued call takes, besides its arguments.
const CALL_BYTES: usize = 1024;

pub(crate) fn link(linker: &mut Linker<State>, surface: &Surface) -> Result<()> {
    for interface in &surface.imports {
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
        let parcel = Parcel::pack(arguments.to_vec(), &mut access.as_context_mut())?;
        wasmtime::error::Ok((access.get().instance.clone(), parcel))
    })?;
    arguments.charge = Some(Arc::new(caller.charge(arguments.size + CALL_BYTES)?));
    let cx = arguments.context().clone();
    let via = arguments.slots[0].handle.clone();
    let calls_itself = matches!(&via, Handle::Callback(own) if Arc::ptr_eq(&own.registration().owner, &caller));
    // The tree waits for `apply` and `enter`, so nothing that they wait for in turn stops their clock.
    let is_starting = cx.clock.as_ref().is_some_and(|clock| clock.is_for_the_kernel());
    let waiting = (!calls_itself && !is_starting).then(|| cx.waiting());
    let reply = match via {
        Handle::Context(_) => call_service(&caller, import, arguments).await,
        Handle::Callback(callback) => match callback.registration() {
            target if !matches!(&target.role, Role::Callback(Some(key)) if *key == import.key) => {
                // Nobody is blamed: the caller may be a registry that was given this handle to get it stopped.
                let (caller, owner, key) = (caller.id(), target.owner.id(), &import.key);
                Err(Error::invalid(format!("{caller} used a handle from {owner} that is not for `{key}`")))
            }
            target if target.is_alive() => target.owner.call(&caller, import, arguments).await,
            target if target.owner.is_alive() => {
                Err(Error::unavailable(format!("{} ended the handle", target.owner.id())))
            }
            target => Err(target.owner.fault(false)),
        },
        mode => dispatch::dispatch(&caller, import, mode, arguments).await,
    };
    drop(waiting);
    let mut reply = match reply {
        Ok(reply) if reply.size > caller.limits().message_bytes() => too_large("result", &caller).into(),
        reply => reply.unwrap_or_else(Parcel::from),
    };
    for returned in reply.contexts() {
        (returned.caller, returned.is_own) = (cx.caller.clone(), false);
        (returned.clock, returned.group) = (cx.clock.clone(), cx.group.clone());
    }
    accessor.with(|mut access| Ok(reply.unpack(&mut access.as_context_mut())?.0.remove(0)))
}

async fn call_service(caller: &Arc<Instance>, import: &Function, arguments: Parcel) -> Reply {
    let key = &import.key;
    let provider = caller.provider(key).ok_or_else(|| Error::unavailable(format!("no plugin provides `{key}`")))?;
    if !provider.row.plugin.manifest.is_open(key) {
        let allowed = caller.grants.call.allows(key);
        caller.audit("call", key.short(), allowed);
        if !allowed {
            return Err(caller.blame(grants::denied("call", key)));
        }
    }
    provider.call(caller, import, arguments).await
}

impl Instance {
    /// A hard inject keeps its provider through its own clean-up. An optional one has whichever there is now.
    pub(crate) fn provider(&self, key: &crate::key::Key) -> Option<Arc<Instance>> {
        match self.providers.iter().find(|(injected, _)| injected == key) {
            Some((_, provider)) => Some(provider.clone()),
            None => self.kernel.wiring.lock().provider(&self.row, key).cloned(),
        }
    }
}
