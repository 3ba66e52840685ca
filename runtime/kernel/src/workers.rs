//! Workers: children for work that may hang or crash, and whose failures the parent handles.

use crate::api::bindings::dsh::kernel::children::ChildRow;
use crate::api::bindings::dsh::kernel::workers::{Host, HostWithStore, Limit};
use crate::{Context, Error, Kernel, State, children};
use wasmtime::Result;
use wasmtime::component::{Accessor, HasSelf, Resource};

impl Host for State {
    fn exceeded_limit(&mut self, name: String) -> Result<Option<Limit>> {
        let wiring = self.instance.kernel.wiring.lock();
        let slot = wiring.find(&format!("{}/{name}", self.instance.id())).map(|fiber| &wiring.slots[&fiber]);
        Ok(slot.filter(|slot| slot.is_worker).and_then(|slot| slot.exceeded_limit.clone()))
    }
}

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
            // This is set before the instance stops, so that its fiber does not treat the stop as a failure.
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
