//! How a capability's functions see the store that called them.

use crate::{Granted, Machine};
use dsh_kernel::{Context, Error, Instance, State};
use std::sync::Arc;
use wasmtime::component::{Accessor, ComponentNamedList, HasData, Lift, Linker, Lower, Resource, ResourceTable};
use wasmtime::{Result, StoreContextMut};

/// Generates `mod bindings` for interfaces of `dsh:host`, given the Rust types of their resources.
///
/// Plain functions are implemented for [`View`], and async ones for [`HasView`]. The outer `Err` of either is a trap,
/// and an inner one is returned to the guest.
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

pub(crate) type HostResult<T> = Result<Result<T, Error>>;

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
    state.instance.note_side_effect("it used a capability");
    pure_view(state)
}

/// For functions whose results follow from the row's grants and which change nothing outside the instance, and for those
/// that note their side effects themselves.
pub(crate) fn pure_view(state: &mut State) -> View<'_> {
    let granted = state.capabilities.downcast_mut().expect("this host admitted the instance");
    View { instance: &state.instance, table: &mut state.table, granted }
}

/// Replaces a generated function, whose [`view`] would keep the row from being dormant.
pub(crate) fn without_side_effect<P: ComponentNamedList + Lift + 'static, R: ComponentNamedList + Lower + 'static>(
    linker: &mut Linker<State>,
    interface: &str,
    name: &str,
    function: impl Fn(StoreContextMut<State>, P) -> Result<R> + Send + Sync + 'static,
) -> Result<()> {
    linker.allow_shadowing(true).instance(interface)?.func_wrap(name, function)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl View<'_> {
    pub fn machine(&self) -> &Arc<Machine> {
        &self.granted.machine
    }
}

/// The context that an async function was called with.
pub(crate) fn context<T>(accessor: &Accessor<T, HasView>, cx: &Resource<Context>) -> Result<Context> {
    with_resource(accessor, cx, Context::clone)
}

/// Waits for a client or a person, who may take any amount of time, with the call's clock paused.
pub(crate) async fn wait_untimed<T, A>(
    accessor: &Accessor<T, HasView>,
    cx: &Resource<Context>,
    work: impl Future<Output = Result<A, Error>>,
) -> HostResult<A> {
    let cx = context(accessor, cx)?;
    let _waiting = cx.waiting();
    Ok(cx.until_cancelled(work).await)
}

pub(crate) fn with_resource<T, R: 'static, A>(
    accessor: &Accessor<T, HasView>,
    handle: &Resource<R>,
    part: fn(&R) -> A,
) -> Result<A> {
    accessor.with(|mut access| Ok(part(access.get().table.get(handle)?)))
}

pub(crate) fn push_resource<T, R: Send + 'static>(
    accessor: &Accessor<T, HasView>,
    made: Result<R, Error>,
) -> HostResult<Resource<R>> {
    match made {
        Ok(made) => accessor.with(|mut access| Ok(Ok(access.get().table.push(made)?))),
        Err(error) => Ok(Err(error)),
    }
}

pub(crate) fn clamp_to_message_limit<T>(accessor: &Accessor<T, HasView>, limit: u64) -> usize {
    limit.min(accessor.with(|mut access| access.get().instance.limits().message_bytes()) as u64) as usize
}
