//! How a capability's functions see the store that called them.

use crate::{Granted, Machine};
use dsh_kernel::{Context, Instance, State};
use std::sync::Arc;
use wasmtime::component::{Accessor, HasData, Resource, ResourceTable};

/// Generates `mod bindings` for interfaces of `dsh:host`, given the Rust types of their resources.
///
/// Plain functions are implemented for [`View`], and async ones for [`HasView`]. The outer `Err` of either is a
/// trap, and an inner one is an answer.
macro_rules! bindings {
    ($interfaces:literal $(, $resource:literal => $type:path)* $(,)?) => {
        #[allow(dead_code, reason = "types from other interfaces are generated too")]
        mod bindings {
            wasmtime::component::bindgen!({
                path: "../../wit",
                interfaces: $interfaces,
                imports: { default: trappable },
                with: { "dsh:kernel/types": dsh_kernel::types, $($resource: $type),* },
            });
        }
    };
}

pub(crate) struct View<'a> {
    pub instance: &'a Arc<Instance>,
    pub table: &'a mut ResourceTable,
    pub granted: &'a mut Granted,
}

pub(crate) struct HasView;

impl HasData for HasView {
    type Data<'a> = View<'a>;
}

pub(crate) fn view(state: &mut State) -> View<'_> {
    let granted = state.capabilities.downcast_mut().expect("this host admitted the instance");
    View { instance: &state.instance, table: &mut state.table, granted }
}

impl View<'_> {
    pub fn machine(&self) -> &Arc<Machine> {
        &self.granted.machine
    }
}

/// The context that an async function was called with.
pub(crate) fn context<T>(accessor: &Accessor<T, HasView>, cx: &Resource<Context>) -> wasmtime::Result<Context> {
    Ok(accessor.with(|mut access| access.get().table.get(cx).cloned())?)
}
