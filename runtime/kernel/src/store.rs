//! An instance's store, and the task that serves its calls.

use crate::call::Message;
use crate::limits::{exceeds, megabytes};
use crate::parcel::{Handle, Parcel};
use crate::watchdog::EPOCH;
use crate::{Error, Instance, stack};
use futures::future::poll_fn;
use std::any::Any;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use wasmtime::component::{Accessor, AccessorTask, ResourceTable, ResourceTableError, Val};
use wasmtime::{AsContextMut, ResourceLimiter, Result, Store, Trap, UpdateDeadline, bail, format_err};

/// The data of a plugin's store.
pub struct State {
    pub instance: Arc<Instance>,
    /// Dropping the store releases every handle that the plugin held.
    pub table: ResourceTable,
    /// What [`Capabilities::admit`](crate::Capabilities::admit) returned.
    pub capabilities: Box<dyn Any + Send>,
    pub(crate) panic: Option<String>,
    pub(crate) library: Option<wasmtime::component::Instance>,
    memory: MemoryBudget,
}

/// How long a guest has run since it last returned or waited.
#[derive(Default)]
struct Busy {
    epochs: AtomicU32,
    /// The store's task is suspended only because an epoch ended.
    preempted: AtomicBool,
}

impl Busy {
    /// A blocking import waits without returning to the store's event loop, so only the task can tell that it did.
    async fn watch<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|task| {
            if !self.preempted.swap(false, Relaxed) {
                self.epochs.store(0, Relaxed);
            }
            work.as_mut().poll(task)
        })
        .await
    }
}

/// Runs the instance until it is stopped. The store comes back, so that it outlives the ledger.
pub(crate) fn spawn(
    instance: Arc<Instance>,
    messages: mpsc::UnboundedReceiver<Message>,
    capabilities: Box<dyn Any + Send>,
) -> JoinHandle<Store<State>> {
    let busy = Arc::<Busy>::default();
    let mut store = new_store(&instance, capabilities, busy.clone());
    tokio::spawn(async move {
        // Raced from outside: nothing inside the store's event loop is polled while a guest spins.
        let outcome = instance.stopped.run_until_cancelled(busy.watch(serve(&mut store, messages, &busy.epochs))).await;
        if let Some(Err(error)) = outcome {
            instance.kill(explain(&error, store.data()) + &stack::describe(&error));
        }
        store
    })
}

fn new_store(instance: &Arc<Instance>, capabilities: Box<dyn Any + Send>, busy: Arc<Busy>) -> Store<State> {
    let limits = instance.limits().clone();
    let (handles, calls) = (limits.handles as usize, limits.queued_calls as usize);
    let mut table = ResourceTable::new();
    // Each call borrows up to two handles, and takes a few of the runtime's own.
    table.set_max_capacity(handles + 2 * calls);
    let memory = MemoryBudget(instance.clone());
    let state = State { instance: instance.clone(), table, capabilities, panic: None, library: None, memory };
    let mut store = Store::new(&instance.kernel.engine, state);
    store.concurrent_resource_table().expect("the engine is async").set_max_capacity(handles + 10 * calls);
    store.set_hostcall_fuel(limits.message_bytes());
    store.limiter(|state| &mut state.memory);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(move |_| {
        if exceeds(EPOCH * busy.epochs.fetch_add(1, Relaxed), limits.busy_ms) {
            bail!("it ran for over {} ms without yielding (limits.busyMs)", limits.busy_ms);
        }
        busy.preempted.store(true, Relaxed);
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
    });
    store
}

async fn serve(
    store: &mut Store<State>,
    mut messages: mpsc::UnboundedReceiver<Message>,
    busy: &AtomicU32,
) -> Result<()> {
    let instance = store.data().instance.clone();
    let plugin = &instance.row.plugin;
    let starting = plugin.surface.entry_point("apply").map(|apply| instance.time(apply, CancellationToken::new()));
    let exports = plugin.linked.instantiate_async(&mut *store).await?;
    if let Some(library) = &plugin.library {
        store.data_mut().library = Some(library.linked.instantiate_async(&mut *store).await?);
    }
    drop(starting);
    let running = Arc::new(Semaphore::new(instance.limits().queued_calls.max(1) as usize));
    let receive = async |accessor: &Accessor<State>| {
        let mut receive = pin!(async {
            loop {
                let turn = running.clone().acquire_owned().await?;
                let Some(message) = messages.recv().await else { return Ok(()) };
                accessor.spawn(Call { exports, message, _turn: turn })?;
            }
        });
        let back_in_event_loop = poll_fn(|task| {
            busy.store(0, Relaxed);
            receive.as_mut().poll(task)
        });
        back_in_event_loop.await
    };
    store.run_concurrent(receive).await?
}

struct Call {
    exports: wasmtime::component::Instance,
    message: Message,
    _turn: OwnedSemaphorePermit,
}

impl AccessorTask<State> for Call {
    async fn run(self, accessor: &Accessor<State>) -> Result<()> {
        let Self { exports, message: Message { function, arguments, reply, clock: _clock }, _turn } = self;
        let (func, (arguments, lent)) = accessor.with(|mut access| {
            let mut store = access.as_context_mut();
            let func = function.export.and_then(|index| exports.get_func(&mut store, index));
            let func = func.ok_or_else(|| format_err!("`{}` is not exported", function.name))?;
            wasmtime::error::Ok((func, arguments.unpack(&mut store)?))
        })?;
        let mut results = vec![Val::Bool(false); function.ty.results().len()];
        func.call_concurrent(accessor, &arguments, &mut results).await?;
        accessor.with(|mut access| {
            let mut store = access.as_context_mut();
            lent.into_iter().try_for_each(|resource| Handle::take(resource, &mut store).map(drop))?;
            _ = reply.send(Parcel::pack(results, &mut store)?);
            Ok(())
        })
    }
}

/// The cause of a trap in a line, with the limit to raise if there is one.
fn explain(error: &wasmtime::Error, state: &State) -> String {
    let cause = error.root_cause().to_string();
    match (&state.panic, error.downcast_ref::<Trap>()) {
        (Some(panic), _) => format!("it {}", panic.replace('\n', " ")),
        (None, Some(Trap::StackOverflow)) => "it overflowed its stack".into(),
        (None, Some(_)) => format!("it trapped ({})", cause.trim_start_matches("wasm trap: ")),
        (None, None) if let Some(error) = error.downcast_ref::<Error>() => error.message.clone(),
        (None, None) if let Some(ResourceTableError::Full) = error.downcast_ref() => {
            "it holds too many handles, timers or open calls (limits.handles, limits.queuedCalls)".into()
        }
        (None, None) if cause.contains("fuel") => {
            format!("it sent a message of over {} MB (limits.messageMb)", state.instance.limits().message_mb)
        }
        (None, None) => cause,
    }
}

/// One budget for all of a component's memories and tables.
struct MemoryBudget(Arc<Instance>);

impl MemoryBudget {
    fn spend(&mut self, bytes: usize) -> Result<bool> {
        let (used, limit_mb) = (&mut self.0.usage.lock().memory_bytes, self.0.limits().memory_mb);
        *used = used.saturating_add(bytes);
        if *used > megabytes(limit_mb) {
            bail!("it needs over {limit_mb} MB of memory (limits.memoryMb)");
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.spend(desired - current)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.spend((desired - current).saturating_mul(size_of::<usize>()))
    }

    /// Each memory reserves gigabytes of address space.
    fn memories(&self) -> usize {
        16
    }
}
