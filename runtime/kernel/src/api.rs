//! The kernel's own interfaces, as guests import them.

use crate::context::is_within;
use crate::dormancy::{Outcome, Step};
use crate::freshness::Caching;
use crate::handles::{Callback, Canceller, Emit, ModeData, Parallel, Scope, Serial, Waterfall};
use crate::interfaces::{self, Kind};
use crate::registering::check_stored_size;
use crate::{Blob, Confinement, Context, Error, SandboxMode, State, internal};
use bindings::dsh::kernel::{basics, children, fiber, library, types, wait, workers};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};
use wasmtime::Result;
use wasmtime::component::{Accessor, HasSelf, Linker, Resource};

pub mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        interfaces: "
            import dsh:kernel/fiber@1.1.0;
            import dsh:kernel/basics@1.1.0;
            import dsh:kernel/wait@1.1.0;
            import dsh:kernel/children@1.1.0;
            import dsh:kernel/workers@1.1.0;
            import dsh:kernel/library@1.1.0;
        ",
        imports: { default: trappable },
        with: {
            "dsh:kernel/types.context": crate::Context,
            "dsh:kernel/types.canceller": crate::handles::Canceller,
            "dsh:kernel/types.scope": crate::handles::Scope,
            "dsh:kernel/types.callback": crate::handles::Callback,
            "dsh:kernel/types.blob": crate::Blob,
            "dsh:kernel/types.emit": crate::handles::Emit,
            "dsh:kernel/types.parallel": crate::handles::Parallel,
            "dsh:kernel/types.serial": crate::handles::Serial,
            "dsh:kernel/types.waterfall": crate::handles::Waterfall,
        },
    });
}

const OWN_CONTEXT: &str = "it made a context of its own";

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    types::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    fiber::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    children::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    workers::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    library::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    basics::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    wait::add_to_linker::<_, HasSelf<State>>(linker, |state| state)
}

impl State {
    fn take_step(&self, step: Step, cx: Option<&Resource<Context>>) -> Result<Outcome> {
        self.instance.take_step(step, cx.map(|cx| self.table.get(cx)).transpose()?)
    }

    fn derive(
        &mut self,
        from: &Resource<Context>,
        change: impl FnOnce(&Context) -> Context,
    ) -> Result<Resource<Context>> {
        let derived = change(self.table.get(from)?);
        Ok(self.table.push(derived)?)
    }

    fn confine_if(
        &mut self,
        allowed: bool,
        cx: &Resource<Context>,
        to: Confinement,
    ) -> Result<Result<Resource<Context>, Error>> {
        self.instance.note_side_effect(OWN_CONTEXT);
        check_stored_size(to.roots.iter().chain(&to.temp).chain(&to.readable).chain(&to.extra))?;
        let mode = match to.mode {
            SandboxMode::ReadOnly => "read-only",
            SandboxMode::WorkspaceWrite => "workspace-write",
            SandboxMode::DangerFullAccess => "danger-full-access",
        };
        self.instance.audit("confine", mode, allowed);
        if !allowed {
            let remedy = crate::missing_grants(["confine: true"]);
            return Ok(Err(self
                .instance
                .report_misuse(Error::denied(format!("it tried to widen a confinement; {remedy}")))));
        }
        self.derive(cx, |cx| cx.under(to)).map(Ok)
    }
}

macro_rules! drop_resource {
    ($resource:ty) => {
        fn drop(&mut self, resource: Resource<$resource>) -> Result<()> {
            Ok(self.table.delete(resource).map(drop)?)
        }
    };
}

impl types::Host for State {}

impl types::HostContext for State {
    fn caller(&mut self, cx: Resource<Context>) -> Result<String> {
        Ok(self.table.get(&cx)?.caller.to_string())
    }

    fn scopes(&mut self, cx: Resource<Context>) -> Result<Vec<u64>> {
        Ok(self.table.get(&cx)?.scopes().collect())
    }

    fn intercept(&mut self, cx: Resource<Context>) -> Result<Option<String>> {
        Ok(self.table.get(&cx)?.intercept.as_deref().map(String::from))
    }

    fn is_cancelled(&mut self, cx: Resource<Context>) -> Result<bool> {
        Ok(self.table.get(&cx)?.cancel.is_cancelled())
    }

    fn confinement(&mut self, cx: Resource<Context>) -> Result<Option<Confinement>> {
        Ok(self.table.get(&cx)?.confinement.as_deref().cloned())
    }

    fn copy(&mut self, cx: Resource<Context>) -> Result<Resource<Context>> {
        self.derive(&cx, Context::clone)
    }

    fn detach(&mut self, cx: Resource<Context>) -> Result<Resource<Context>> {
        self.instance.note_side_effect(OWN_CONTEXT);
        self.derive(&cx, Context::detached)
    }

    fn narrow(&mut self, cx: Resource<Context>, to: Confinement) -> Result<Result<Resource<Context>, Error>> {
        self.confine_if(is_within(&to, self.table.get(&cx)?.confinement()), &cx, to)
    }

    fn confine(&mut self, cx: Resource<Context>, to: Confinement) -> Result<Result<Resource<Context>, Error>> {
        self.confine_if(self.instance.grants.confine, &cx, to)
    }

    fn caching(&mut self, cx: Resource<Context>) -> Result<Resource<Context>> {
        self.instance.note_side_effect(OWN_CONTEXT);
        // A caller further out would not learn what the new context's answers depend on.
        self.table.get(&cx)?.caching.iter().for_each(Caching::make_stale);
        let caching = Some(Caching::new(self.instance.kernel.wiring.lock().version));
        self.derive(&cx, |cx| Context { caching, ..cx.clone() })
    }

    fn is_fresh(&mut self, cx: Resource<Context>) -> Result<bool> {
        let wiring_version = self.instance.kernel.wiring.lock().version;
        Ok(self.table.get(&cx)?.caching.as_ref().is_some_and(|caching| caching.is_fresh(wiring_version, now())))
    }

    fn allow_caching(&mut self, cx: Resource<Context>, until: Option<u64>) -> Result<()> {
        self.table.get(&cx)?.caching.iter().for_each(|caching| caching.allow(until));
        Ok(())
    }

    fn depend_on(&mut self, cx: Resource<Context>, handle: Resource<Callback>) -> Result<()> {
        let registration = self.table.get(&handle)?.registration();
        self.table.get(&cx)?.caching.iter().for_each(|caching| caching.depend_on(registration));
        Ok(())
    }

    drop_resource!(Context);
}

impl types::HostCanceller for State {
    fn new(&mut self, parent: Resource<Context>) -> Result<Resource<Canceller>> {
        self.instance.note_side_effect(OWN_CONTEXT);
        let parent = self.table.get(&parent)?;
        let canceller = Canceller(Context { cancel: parent.cancel.child_token(), ..parent.clone() });
        Ok(self.table.push(canceller)?)
    }

    fn context(&mut self, canceller: Resource<Canceller>) -> Result<Resource<Context>> {
        let cx = self.table.get(&canceller)?.0.clone();
        Ok(self.table.push(cx)?)
    }

    fn cancel(&mut self, canceller: Resource<Canceller>) -> Result<()> {
        self.table.get(&canceller)?.0.cancel.cancel();
        Ok(())
    }

    drop_resource!(Canceller);
}

impl types::HostScope for State {
    fn new(&mut self, parent: Resource<Context>) -> Result<Resource<Scope>> {
        self.instance.note_side_effect(OWN_CONTEXT);
        let scope = Scope::open(&self.instance, self.table.get(&parent)?)?;
        Ok(self.table.push(scope)?)
    }

    fn context(&mut self, scope: Resource<Scope>) -> Result<Resource<Context>> {
        let cx = self.table.get(&scope)?.context.clone();
        Ok(self.table.push(cx)?)
    }

    drop_resource!(Scope);
}

impl types::HostCallback for State {
    fn create(
        &mut self,
        cx: Resource<Context>,
        target: Option<String>,
        token: u32,
    ) -> Result<Result<Resource<Callback>, Error>> {
        match self.take_step(Step::Callback { target, token }, Some(&cx))? {
            Outcome::Made(callback) => Ok(Ok(self.table.push(callback)?)),
            other => Ok(Err(other.into_result().expect_err("it made no callback"))),
        }
    }

    fn token(&mut self, callback: Resource<Callback>) -> Result<u32> {
        Ok(self.table.get(&callback)?.registration().token)
    }

    fn owner(&mut self, callback: Resource<Callback>) -> Result<String> {
        Ok(self.table.get(&callback)?.registration().owner.id().into())
    }

    fn is_required(&mut self, callback: Resource<Callback>) -> Result<bool> {
        Ok(!self.table.get(&callback)?.registration().owner.row.optional)
    }

    fn scope(&mut self, callback: Resource<Callback>) -> Result<Option<u64>> {
        Ok(self.table.get(&callback)?.registration().scope)
    }

    fn alive(&mut self, callback: Resource<Callback>) -> Result<bool> {
        self.instance.note_side_effect("it asked whether a handle is alive");
        Ok(self.table.get(&callback)?.registration().is_alive())
    }

    fn copy(&mut self, callback: Resource<Callback>) -> Result<Resource<Callback>> {
        let copy = self.table.get(&callback)?.copy(self.instance.count_callback()?);
        Ok(self.table.push(copy)?)
    }

    drop_resource!(Callback);
}

impl types::HostBlob for State {
    fn new(&mut self, bytes: Vec<u8>) -> Result<Resource<Blob>> {
        Ok(self.table.push(Blob::new(bytes, &self.instance)?)?)
    }

    fn size(&mut self, blob: Resource<Blob>) -> Result<u64> {
        Ok(self.table.get(&blob)?.size() as u64)
    }

    fn read(&mut self, blob: Resource<Blob>, offset: u64, length: u64) -> Result<Vec<u8>> {
        Ok(self.table.get(&blob)?.read(offset, length))
    }

    fn followed_by(&mut self, blob: Resource<Blob>, bytes: Vec<u8>) -> Result<Resource<Blob>> {
        let longer = self.table.get(&blob)?.followed_by(&bytes, &self.instance)?;
        Ok(self.table.push(longer)?)
    }

    fn with_new_end(&mut self, old: Resource<Blob>, keep: u64, bytes: Vec<u8>) -> Result<Resource<Blob>> {
        let new = self.table.delete(old)?.with_new_end(keep, &bytes, &self.instance)?;
        Ok(self.table.push(new)?)
    }

    drop_resource!(Blob);
}

macro_rules! mode {
    ($host:ident, $mode:ident $(, $token:ident, $chain:expr $(, $more:item)*)?) => {
        impl types::$host for State {
            fn new(&mut self, topic: Option<String> $(, $token: u32)?) -> Result<Resource<$mode>> {
                check_stored_size(&topic)?;
                let via = ModeData { topic: topic.map(Into::into), token: 0 $(+ $token)?, remaining: None };
                Ok(self.table.push($mode(via $(, $chain)?))?)
            }

            fn token(&mut self, via: Resource<$mode>) -> Result<u32> {
                Ok(self.table.get(&via)?.0.token)
            }

            drop_resource!($mode);
            $($($more)*)?
        }
    };
}

mode!(HostEmit, Emit);
mode!(HostParallel, Parallel);
mode!(HostSerial, Serial);
mode!(
    HostWaterfall,
    Waterfall,
    token,
    None,
    fn separate(&mut self, topic: Option<String>, token: u32) -> Result<Resource<Waterfall>> {
        let via = <Self as types::HostWaterfall>::new(self, topic, token)?;
        self.table.get_mut(&via)?.0.remaining = Some(Default::default());
        Ok(via)
    },
    fn has_more(&mut self, via: Resource<Waterfall>) -> Result<bool> {
        let remaining = self.table.get(&via)?.0.remaining.as_ref();
        Ok(remaining.is_some_and(|remaining| remaining.lock().as_ref().is_none_or(|rest| rest.len() > 0)))
    }
);

impl fiber::Host for State {
    fn listen(
        &mut self,
        cx: Resource<Context>,
        event: String,
        token: u32,
        options: fiber::ListenOptions,
    ) -> Result<Result<(), Error>> {
        let fiber::ListenOptions { topics, prepend, once, global } = options;
        Ok(self.take_step(Step::Listen { event, token, topics, prepend, once, global }, Some(&cx))?.into_result())
    }

    fn has_listeners(&mut self, cx: Resource<Context>, event: String, topic: Option<String>) -> Result<bool> {
        let (cx, instance) = (self.table.get(&cx)?, &self.instance);
        instance.note_side_effect("it sent an event");
        let Some(event) = interfaces::find(&instance.row.plugin.interfaces.imports, Kind::Event, &event) else {
            return Ok(false);
        };
        // Without the grant the answer is true, so that the dispatch goes ahead and is refused even if nobody listens
        // yet.
        let wiring = instance.kernel.wiring.lock();
        let mut hearing = wiring
            .listeners(&event.key, cx, topic.as_deref())
            .chain(internal::dispatch_observers(&wiring, instance, &event.key, cx));
        Ok(!instance.grants.dispatch.allows(&event.key) || hearing.next().is_some())
    }

    fn inject(&mut self, cx: Resource<Context>, services: Vec<String>, token: u32) -> Result<Result<(), Error>> {
        Ok(self.take_step(Step::Inject { services, token }, Some(&cx))?.into_result())
    }

    fn dispose(&mut self, token: u32) -> Result<()> {
        self.instance.note_side_effect("it ended a registration");
        let registration = self.instance.registrations.lock().get(&token).cloned();
        registration.inspect(|registration| registration.end());
        Ok(())
    }

    fn forget(&mut self, token: u32) -> Result<()> {
        self.instance.note_side_effect("it forgot a registration");
        self.instance.registrations.lock().get(&token).inspect(|it| it.needs_release.store(false, Relaxed));
        Ok(())
    }

    fn available(&mut self, service: String) -> Result<bool> {
        Ok(matches!(self.take_step(Step::Available(service), None)?, Outcome::Flag(true)))
    }
}

impl basics::Host for State {
    fn log(&mut self, level: basics::Level, message: String) -> Result<()> {
        self.take_step(Step::Log(level as u8, message), None).map(drop)
    }

    fn report_panic(&mut self, mut message: String) -> Result<()> {
        message.truncate(message.floor_char_boundary(1000));
        self.panic = Some(message);
        Ok(())
    }

    fn now(&mut self) -> Result<u64> {
        self.instance.note_side_effect("it read the clock");
        Ok(now())
    }

    fn monotonic(&mut self) -> Result<u64> {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        self.instance.note_side_effect("it read the clock");
        Ok(START.elapsed().as_micros() as u64)
    }

    fn random(&mut self) -> Result<(u64, u64)> {
        self.instance.note_side_effect("it asked for a random number");
        let mut halves = [[0; 8]; 2];
        getrandom::fill(halves.as_flattened_mut())?;
        Ok(halves.map(u64::from_ne_bytes).into())
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

impl wait::Host for State {}

impl<T> wait::HostWithStore<T> for HasSelf<State> {
    async fn sleep(accessor: &Accessor<T, Self>, milliseconds: u64) -> Result<()> {
        note_wait(accessor);
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
        Ok(())
    }

    async fn cancelled(accessor: &Accessor<T, Self>, cx: Resource<Context>) -> Result<()> {
        note_wait(accessor);
        accessor.with(|mut access| access.get().table.get(&cx).map(|cx| cx.cancel.clone()))?.cancelled().await;
        Ok(())
    }

    async fn gone(accessor: &Accessor<T, Self>, callback: Resource<Callback>) -> Result<()> {
        note_wait(accessor);
        let ended =
            accessor.with(|mut access| access.get().table.get(&callback).map(|c| c.registration().ended.clone()));
        ended?.cancelled().await;
        Ok(())
    }
}

fn note_wait<T>(accessor: &Accessor<T, HasSelf<State>>) {
    accessor.with(|mut access| access.get().instance.note_side_effect("it has a task that waits"));
}
