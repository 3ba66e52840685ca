//! The events of `dsh:internal`, which the kernel itself dispatches.

use crate::handles::{Emit, ModeData, Serial};
use crate::interfaces::Function;
use crate::kernel::Shared;
use crate::key::Key;
use crate::payload::{Handle, PassedHandle, Payload};
use crate::registration::Registration;
use crate::wiring::Wiring;
use crate::{Context, Error, FiberState, Instance};
use std::sync::{Arc, LazyLock};
use tokio_util::sync::CancellationToken;
use wasmtime::component::Val;

static PLUGIN: LazyLock<Key> = LazyLock::new(|| Key::of("dsh:internal/plugin@1"));
static STATUS: LazyLock<Key> = LazyLock::new(|| Key::of("dsh:internal/status@1"));
static SERVICE: LazyLock<Key> = LazyLock::new(|| Key::of("dsh:internal/service@1"));
static DISPATCH: LazyLock<Key> = LazyLock::new(|| Key::of("dsh:internal/dispatch@1"));
static UPDATE: LazyLock<Key> = LazyLock::new(|| Key::of("dsh:internal/update@1"));

pub(crate) fn is_internal(event: &Key) -> bool {
    event.as_str().starts_with("dsh:internal/")
}

pub(crate) fn emit_mounted(kernel: &Shared, row: &str, mounted: bool) {
    emit(kernel, &PLUGIN, row, || record([("row", text(row)), ("mounted", Val::Bool(mounted))]));
}

pub(crate) fn emit_state(kernel: &Shared, row: &str, state: &FiberState) {
    let (name, reason) = match state {
        FiberState::Pending => ("pending", None),
        FiberState::Loading => ("loading", None),
        FiberState::Active => ("active", None),
        FiberState::Unloading => ("unloading", None),
        FiberState::Failed(why) => ("failed", Some(why.as_str())),
    };
    emit(kernel, &STATUS, row, || {
        record([("row", text(row)), ("state", Val::Enum(name.into())), ("reason", optional_text(reason))])
    });
}

pub(crate) fn emit_provided(provider: &Instance, provided: bool) {
    for service in provider.row.plugin.provides() {
        let change =
            || record([("row", text(provider.id())), ("service", text(service)), ("provided", Val::Bool(provided))]);
        emit(&provider.kernel, &SERVICE, service, change);
    }
}

/// The listeners of `internal/dispatch` that observe this dispatch. A plugin does not observe its own.
pub(crate) fn dispatch_observers<'a>(
    wiring: &'a Wiring,
    dispatcher: &'a Instance,
    event: &'a Key,
    cx: &'a Context,
) -> impl Iterator<Item = &'a Arc<Registration>> {
    wiring.listeners(&DISPATCH, cx, Some(event.short())).filter(|observer| observer.owner.fiber != dispatcher.fiber)
}

/// Tells the observers about a dispatch. An error from any of them blocks the dispatch.
pub(crate) async fn check_dispatch(
    dispatcher: &Instance,
    event: &Key,
    mode: &str,
    topic: Option<&str>,
    cx: &Context,
) -> Result<(), Error> {
    let observers: Vec<_> =
        dispatch_observers(&dispatcher.kernel.wiring.lock(), dispatcher, event, cx).cloned().collect();
    for observer in observers {
        let fields = [
            ("row", text(dispatcher.id())),
            ("event", text(event.short())),
            ("mode", text(mode)),
            ("topic", optional_text(topic.and_then(|topic| topic.split('\n').next()))),
        ];
        call_serial(&observer, &DISPATCH, record(fields), Context { scope: cx.scope.clone(), ..kernel_context() })
            .await?;
    }
    Ok(())
}

/// Whether a listener takes over a running row's new config, so that the row need not restart.
pub(crate) async fn is_update_vetoed(instance: &Instance, config: &str) -> bool {
    let (row, cx) = (instance.id(), kernel_context());
    let concerned = |listener: &&Arc<Registration>| {
        listener.owner.fiber == instance.fiber || listener.listener().is_some_and(|listener| listener.global)
    };
    let listeners: Vec<_> =
        instance.kernel.wiring.lock().listeners(&UPDATE, &cx, Some(row)).filter(concerned).cloned().collect();
    for listener in listeners {
        match call_serial(&listener, &UPDATE, record([("row", text(row)), ("config", text(config))]), cx.clone()).await
        {
            Ok(Some(reason)) => {
                tracing::debug!(row, "keeps running: {reason}");
                return true;
            }
            Ok(None) => {}
            Err(error) => _ = listener.owner.report_misuse(error),
        }
    }
    false
}

fn emit(kernel: &Shared, event: &Key, topic: &str, payload: impl Fn() -> Val) {
    let cx = kernel_context();
    let listeners: Vec<_> = kernel.wiring.lock().listeners(event, &cx, Some(topic)).cloned().collect();
    for listener in listeners.iter().filter(|listener| listener.should_call().unwrap_or(false)) {
        if let Some((function, arguments)) =
            prepare_call(listener, event, |via| Handle::Emit(Emit(via)), cx.clone(), payload())
        {
            listener.owner.post(function, arguments);
            listener.after_call();
        }
    }
}

/// Calls one listener of a serial event, and returns its text if it gave any.
async fn call_serial(listener: &Registration, event: &Key, payload: Val, cx: Context) -> Result<Option<String>, Error> {
    let prepared = prepare_call(listener, event, |via| Handle::Serial(Serial(via)), cx, payload);
    let (true, Some((function, arguments))) = (listener.should_call()?, prepared) else { return Ok(None) };
    let reply = listener.owner.send(function, arguments);
    listener.after_call();
    match reply.await {
        Err(_) if listener.owner.row.optional => Ok(None),
        reply => Ok(reply?.result()?.map(crate::json::from_val).and_then(|value| value.as_str().map(String::from))),
    }
}

fn prepare_call<'a>(
    listener: &'a Registration,
    event: &Key,
    mode: impl FnOnce(ModeData) -> Handle,
    cx: Context,
    payload: Val,
) -> Option<(&'a Arc<Function>, Payload)> {
    let function = listener.owner.row.plugin.interfaces.export(event)?.function("on")?;
    let handles = [mode(ModeData { topic: None, token: listener.token, remaining: None }), Handle::Context(cx)];
    Some((function, Payload::new(handles.map(|handle| PassedHandle { handle, owned: false }).into(), [payload])))
}

pub(crate) fn kernel_context() -> Context {
    Context { is_own: false, ..Context::own("", CancellationToken::new()) }
}

fn record<const N: usize>(fields: [(&str, Val); N]) -> Val {
    Val::Record(fields.map(|(name, value)| (name.into(), value)).into())
}

fn text(text: &str) -> Val {
    Val::String(text.into())
}

fn optional_text(value: Option<&str>) -> Val {
    Val::Option(value.map(|value| Box::new(text(value))))
}
