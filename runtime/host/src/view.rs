//! How a capability's functions see the store that called them.

use crate::{Granted, Machine};
use dsh_kernel::{Context, Error, Instance, State};
use std::sync::Arc;
use wasmtime::Result;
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

pub(crate) type Answer<T> = Result<Result<T, Error>>;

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
pub(crate) fn context<T>(accessor: &Accessor<T, HasView>, cx: &Resource<Context>) -> Result<Context> {
    held(accessor, cx, Context::clone)
}

/// For a wait on a client or a person, who may take as long as they like: the call's clock stands still.
pub(crate) async fn patiently<T, A>(
    accessor: &Accessor<T, HasView>,
    cx: &Resource<Context>,
    work: impl Future<Output = Result<A, Error>>,
) -> Answer<A> {
    let cx = context(accessor, cx)?;
    let _waiting = cx.waiting();
    Ok(cx.until_cancelled(work).await)
}

pub(crate) fn held<T, R: 'static, A>(
    accessor: &Accessor<T, HasView>,
    handle: &Resource<R>,
    part: fn(&R) -> A,
) -> Result<A> {
    accessor.with(|mut access| Ok(part(access.get().table.get(handle)?)))
}

pub(crate) fn hand_out<T, R: Send + 'static>(
    accessor: &Accessor<T, HasView>,
    made: Result<R, Error>,
) -> Answer<Resource<R>> {
    match made {
        Ok(made) => accessor.with(|mut access| Ok(Ok(access.get().table.push(made)?))),
        Err(error) => Ok(Err(error)),
    }
}

pub(crate) fn within_messages<T>(accessor: &Accessor<T, HasView>, limit: u64) -> usize {
    limit.min(accessor.with(|mut access| access.get().instance.limits().message_bytes()) as u64) as usize
}
