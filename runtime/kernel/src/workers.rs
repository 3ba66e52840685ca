//! Children for work that may hang or crash, and whose parent deals with that.

use crate::api::bindings::dsh::kernel::children::ChildRow;
use crate::api::bindings::dsh::kernel::workers::{Host, HostWithStore};
use crate::{Context, Error, Kernel, State, children};
use wasmtime::Result;
use wasmtime::component::{Accessor, HasSelf, Resource};

impl Host for State {}

impl<T> HostWithStore<T> for HasSelf<State> {
    async fn start(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        child: ChildRow,
        limits: String,
    ) -> Result<Result<(), Error>> {
        children::start(accessor, cx, child, Some(limits)).await
    }

    async fn kill(accessor: &Accessor<T, Self>, name: String) -> Result<()> {
        let parent = accessor.with(|mut access| access.get().instance.clone());
        let (fiber, instance) = {
            let mut wiring = parent.kernel.wiring.lock();
            let Some(fiber) = wiring.find(&format!("{}/{name}", parent.id())) else { return Ok(()) };
            // First, so that its fiber does not take the stop for a failure.
            wiring.slot(fiber).unmounting = true;
            (fiber, wiring.slot(fiber).instance.clone())
        };
        if let Some(instance) = instance {
            instance.stopped.cancel();
        }
        Kernel(parent.kernel.clone()).remove(fiber).await;
        Ok(())
    }
}
