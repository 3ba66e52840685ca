//! An instance's store, and the task that serves its calls.

use crate::call::QueuedCall;
use crate::dormancy::{self, Awakening};
use crate::limits::{Limit, LimitExceeded, exceeds, megabytes};
use crate::payload::{Handle, Payload};
use crate::watchdog::{EPOCH, Watchdog};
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
use wasmtime::{AsContextMut, ResourceLimiter, Result, Store, Trap, UpdateDeadline, format_err};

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
struct BusyTimer {
    epochs: AtomicU32,
    /// True while the store's task is suspended only because an epoch ended.
    preempted: AtomicBool,
    /// Whether an epoch has ended since the store's task last waited. The first may have ended before the guest ran.
    has_seen_epoch: AtomicBool,
}

impl BusyTimer {
    /// Resets the count whenever `work` resumes after a real wait. A blocking import waits without returning to the
    /// store's event loop, so the wait can only be seen from the task that polls the store.
    async fn watch<T>(&self, watchdog: &Watchdog, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|task| {
            watchdog.wake();
            if !self.preempted.swap(false, Relaxed) {
                self.epochs.store(0, Relaxed);
                self.has_seen_epoch.store(false, Relaxed);
            }
            work.as_mut().poll(task)
        })
        .await
    }
}

/// Runs the instance until it is stopped. The task returns the store, so that the store is dropped only after the
/// effects are undone.
pub(crate) fn spawn(
    instance: Arc<Instance>,
    mut queue: mpsc::UnboundedReceiver<Box<QueuedCall>>,
    mut capabilities: Box<dyn Any + Send>,
) -> JoinHandle<Option<Store<State>>> {
    tokio::spawn(async move {
        let sleeping = dormancy::sleep(&instance, &mut *capabilities, &mut queue);
        let awakening = instance.stopped.run_until_cancelled(sleeping).await?;
        tracing::debug!(row = instance.id(), "Instantiating");
        let busy = Arc::<BusyTimer>::default();
        let mut store = new_store(&instance, capabilities, busy.clone());
        // The stop signal is awaited outside the store, because nothing inside its event loop is polled while a guest
        // spins.
        let serving = Box::pin(serve(&mut store, awakening, queue, &busy.epochs));
        let outcome = instance.stopped.run_until_cancelled(busy.watch(&instance.kernel.watchdog, serving)).await;
        if let Some(Err(error)) = outcome {
            let (why, exceeded) = describe_trap(&error, store.data());
            instance.kill(why + &stack::describe(&error), exceeded);
        }
        instance.save_record().await;
        Some(store)
    })
}

fn new_store(instance: &Arc<Instance>, capabilities: Box<dyn Any + Send>, busy: Arc<BusyTimer>) -> Store<State> {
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
            let why = format!("it ran for over {} ms without yielding (limits.busyMs)", limits.busy_ms);
            return Err(Limit::Busy.exceeded(why).into());
        }
        if !busy.has_seen_epoch.swap(true, Relaxed) {
            return Ok(UpdateDeadline::Continue(1));
        }
        busy.preempted.store(true, Relaxed);
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
    });
    store
}

async fn serve(
    store: &mut Store<State>,
    mut awakening: Awakening,
    mut queue: mpsc::UnboundedReceiver<Box<QueuedCall>>,
    busy: &AtomicU32,
) -> Result<()> {
    let instance = store.data().instance.clone();
    let plugin = &instance.row.plugin;
    let starting =
        plugin.interfaces.entry_point("apply").map(|apply| instance.start_clock(apply, CancellationToken::new()));
    let exports = instance.kernel.code_in_use(plugin)?.instantiate_async(&mut *store).await?;
    if let Some(library) = &plugin.library {
        store.data_mut().library = Some(library.linked.instantiate_async(&mut *store).await?);
    }
    drop(starting);
    let running = Arc::new(Semaphore::new(instance.limits().queued_calls.max(1) as usize));
    let receive = async |accessor: &Accessor<State>| {
        let mut receive = pin!(async {
            while let Some((message, caught_up)) = awakening.next_stage(&instance) {
                accessor.spawn(CallTask { exports, message, _permit: running.clone().acquire_owned().await? })?;
                caught_up.cancelled().await;
            }
            loop {
                let permit = running.clone().acquire_owned().await?;
                let message = match awakening.waiting.pop_front() {
                    None => queue.recv().await,
                    waiting => waiting,
                };
                let Some(message) = message else { return Ok(()) };
                accessor.spawn(CallTask { exports, message, _permit: permit })?;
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

struct CallTask {
    exports: wasmtime::component::Instance,
    message: Box<QueuedCall>,
    _permit: OwnedSemaphorePermit,
}

impl AccessorTask<State> for CallTask {
    async fn run(self, accessor: &Accessor<State>) -> Result<()> {
        accessor.with(|mut access| access.get().instance.begin_call(&self.message));
        let Self { exports, message, _permit } = self;
        let QueuedCall { function, arguments, reply, clock: _clock } = *message;
        let (func, (arguments, borrowed)) = accessor.with(|mut access| {
            let mut store = access.as_context_mut();
            let func = store.data().instance.row.plugin.export_index(&function);
            let func = func.and_then(|index| exports.get_func(&mut store, index));
            let func = func.ok_or_else(|| format_err!("`{}` is not exported", function.name))?;
            wasmtime::error::Ok((func, arguments.unpack(&mut store)?))
        })?;
        let mut results = vec![Val::Bool(false); usize::from(function.has_result)];
        func.call_concurrent(accessor, &arguments, &mut results).await?;
        accessor.with(|mut access| {
            let mut store = access.as_context_mut();
            borrowed.into_iter().try_for_each(|resource| Handle::take(resource, &mut store).map(drop))?;
            let results = Payload::pack(results, &mut store)?;
            store.data().instance.end_call(&function, &results)?;
            _ = reply.send(results);
            Ok(())
        })
    }
}

/// Describes a trap in one line, and says which limit caused it, if one did.
fn describe_trap(error: &wasmtime::Error, state: &State) -> (String, Option<Limit>) {
    let cause = error.root_cause().to_string();
    match (&state.panic, error.downcast_ref::<Trap>()) {
        (Some(panic), _) => (format!("it {}", panic.replace('\n', " ")), None),
        (None, Some(Trap::StackOverflow)) => ("it overflowed its stack".into(), None),
        (None, Some(_)) => (format!("it trapped ({})", cause.trim_start_matches("wasm trap: ")), None),
        (None, None) if let Some(LimitExceeded { limit, message }) = error.downcast_ref() => {
            (message.clone(), Some(limit.clone()))
        }
        (None, None) if let Some(error) = error.downcast_ref::<Error>() => (error.message.clone(), None),
        (None, None) if let Some(ResourceTableError::Full) = error.downcast_ref() => {
            let why = "it holds too many handles, timers or open calls (limits.handles, limits.queuedCalls)";
            (why.into(), Some(Limit::Handles))
        }
        // Wasmtime does not export the type of this error.
        (None, None) if cause.contains("fuel") => {
            let limit_mb = state.instance.limits().message_mb;
            (format!("it sent a message of over {limit_mb} MB (limits.messageMb)"), Some(Limit::Message))
        }
        (None, None) => (cause, None),
    }
}

/// One budget for all of a component's memories and tables.
struct MemoryBudget(Arc<Instance>);

impl MemoryBudget {
    fn spend(&mut self, bytes: usize) -> Result<bool> {
        let (used, limit_mb) = (&mut self.0.usage.lock().memory_bytes, self.0.limits().memory_mb);
        *used = used.saturating_add(bytes);
        if *used > megabytes(limit_mb) {
            return Err(Limit::Memory
                .exceeded(format!("it needs over {limit_mb} MB of memory (limits.memoryMb)"))
                .into());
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
