//! Services that plugins offer and find by name, as their `provide` and `call` grants allow.

use crate::view::{HostResult, context, push_resource};
use crate::{HasView, View, view};
use bindings::dsh::host::named_services::{self, Host, HostWithStore};
use dsh_kernel::{Callback, Context, Error, State, missing_grants};
use std::collections::HashMap;
use tokio::sync::watch;
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/named-services@1.1.0;");

/// The latest offer of each name, which may have died since.
pub(crate) type Offers = watch::Sender<HashMap<String, Callback>>;

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    named_services::add_to_linker::<_, HasView>(linker, view)
}

/// Returns the offers if the row's `grant` lists the name.
fn offers<T>(accessor: &Accessor<T, HasView>, grant: &str, name: &str) -> Result<Offers, Error> {
    accessor.with(|mut access| {
        let view = access.get();
        let allowed = view.instance.grant_lists(grant, name);
        view.instance.audit(grant, name, allowed);
        let denied = || Error::denied(missing_grants([format!("{grant}: [{name:?}]").as_str()]));
        allowed.then(|| view.machine().named_services.clone()).ok_or_else(denied)
    })
}

impl Host for View<'_> {}

impl<T> HostWithStore<T> for HasView {
    async fn offer(accessor: &Accessor<T, Self>, name: String, service: Resource<Callback>) -> HostResult<()> {
        let service = accessor.with(|mut access| access.get().table.delete(service))?;
        Ok(offers(accessor, "provide", &name).and_then(|offers| {
            let is_taken = offers.borrow().get(&name).is_some_and(Callback::is_alive);
            if is_taken {
                return Err(Error::new("DUPLICATE_SERVICE", format!("another row provides `{name}`; disable one")));
            }
            offers.send_modify(|offers| _ = offers.insert(name, service));
            Ok(())
        }))
    }

    async fn find(accessor: &Accessor<T, Self>, cx: Resource<Context>, name: String) -> HostResult<Resource<Callback>> {
        let cx = context(accessor, &cx)?;
        let find = async {
            let mut changes = offers(accessor, "call", &name)?.subscribe();
            let offers = changes.wait_for(|offers| offers.get(&name).is_some_and(Callback::is_alive)).await;
            offers.map(|offers| offers[&name].clone()).map_err(|_| Error::aborted())
        };
        push_resource(accessor, cx.until_cancelled(find).await)
    }
}
