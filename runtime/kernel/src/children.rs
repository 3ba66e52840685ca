//! Child fibers: plugins that a plugin mounts, with at most its own grants.

use crate::api::bindings::dsh::kernel::children::{ChildRow, Component, Host, HostWithStore};
use crate::{
    Context, Error, FiberState, Instance, Kernel, Limits, Plugin, Row, Settings, Source, State, missing_grants,
};
use serde_json::{Map, Value};
use std::sync::{Arc, OnceLock};
use wasmtime::Result;
use wasmtime::component::{Accessor, HasSelf, Resource};

const MAX_CHILDREN: usize = 64;
const MAX_DEPTH: usize = 4;
/// Compiling a larger component takes long enough to look like a hang.
const SLOW_TO_COMPILE_BYTES: usize = 2 << 20;

pub(crate) type LoadedPlugin = OnceLock<Result<Arc<Plugin>, String>>;

impl Host for State {}

impl<T> HostWithStore<T> for HasSelf<State> {
    async fn mount(accessor: &Accessor<T, Self>, cx: Resource<Context>, child: ChildRow) -> Result<Result<(), Error>> {
        start(accessor, cx, child, None).await
    }

    async fn unmount(accessor: &Accessor<T, Self>, name: String) -> Result<()> {
        let parent = accessor.with(|mut access| access.get().instance.clone());
        Kernel(parent.kernel.clone()).unmount(&format!("{}/{name}", parent.id())).await;
        Ok(())
    }
}

/// Mounts a child. If `limits` is given, the child is a worker.
pub(crate) async fn start<T>(
    accessor: &Accessor<T, HasSelf<State>>,
    cx: Resource<Context>,
    child: ChildRow,
    limits: Option<String>,
) -> Result<Result<(), Error>> {
    let (parent, cx, source, bundled) = accessor.with(|mut access| {
        let state = access.get();
        state.instance.note_side_effect("it mounted a child");
        let (source, bundled) = match child.component {
            Component::Binary(blob) => {
                (Source::of_bytes(state.table.delete(blob)?.read(0, u64::MAX), "the blob"), None)
            }
            Component::Bundled(name) => {
                let source = (state.instance.kernel.bundled)(&name);
                (source.ok_or(format!("there is no bundled plugin `{name}`")), Some(name))
            }
        };
        wasmtime::error::Ok((state.instance.clone(), state.table.get(&cx)?.clone(), source, bundled))
    })?;
    let _waiting = cx.waiting();
    let mounted = async {
        let (source, settings) = (source?, settings(&parent, &child.config, &child.grants)?);
        let limits = limits.map(|asked| parent.limits().tightened_by(&asked)).transpose();
        let limits = limits.map_err(|error| format!("its limits are invalid: {error}"))?;
        let plugin = tokio::select! {
            biased;
            plugin = load(&parent, source, bundled) => plugin?,
            () = cx.cancel.cancelled(), if limits.is_some() => return Err("it was cancelled".into()),
        };
        mount(&parent, &cx, &child.name, plugin, settings, limits).await
    };
    let mounted = mounted.await;
    parent.audit("mount", &child.name, mounted.is_ok());
    Ok(mounted.map_err(|why| Error::new("CHILD_FAILED", format!("its child `{}` can't start: {why}", child.name))))
}

/// Loads the child's component. A bundled plugin is loaded only once, even when several parents ask for it at the same
/// time.
async fn load(parent: &Instance, source: Source, bundled: Option<String>) -> Result<Arc<Plugin>, String> {
    let kernel = Kernel(parent.kernel.clone());
    let loading = match bundled {
        Some(_) => kernel.0.loaded.lock().entry(source.digest().into()).or_default().clone(),
        None => Arc::default(),
    };
    if let Some(loaded) = loading.get() {
        return loaded.clone();
    }
    let load = move || {
        let compiling = || {
            if let Some(name) = bundled.filter(|_| source.bytes().len() > SLOW_TO_COMPILE_BYTES) {
                tracing::warn!(notice = true, "compiling the plugin {name}, once; this can take a while");
            }
        };
        loading.get_or_init(|| kernel.load(&source, compiling)).clone()
    };
    tokio::task::spawn_blocking(load).await.map_err(|error| error.to_string())?
}

async fn mount(
    parent: &Arc<Instance>,
    cx: &Context,
    name: &str,
    plugin: Arc<Plugin>,
    settings: Settings,
    worker_limits: Option<Limits>,
) -> Result<(), String> {
    if !(1..=64).contains(&name.len())
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    {
        return Err("its name must be up to 64 letters, digits, `_` and `-`".into());
    }
    let (kernel, id) = (Kernel(parent.kernel.clone()), format!("{}/{name}", parent.id()));
    let Row { optional, isolate, intercept, limits, .. } = Row::clone(&parent.row);
    let is_worker = worker_limits.is_some();
    let (optional, limits) = (optional || is_worker, worker_limits.unwrap_or(limits));
    let row = Row { optional, restart: !is_worker, isolate, intercept, limits, ..Row::new(&id, plugin, settings) };
    let fiber = {
        let mut wiring = parent.kernel.wiring.lock();
        let siblings = wiring.slots.values().filter(|slot| slot.parent == Some(parent.fiber)).count();
        if siblings >= MAX_CHILDREN || id.matches('/').count() > MAX_DEPTH {
            return Err(format!("a plugin can have {MAX_CHILDREN} children, and {MAX_DEPTH} generations of them"));
        }
        if wiring.find(&id).is_some() || !parent.is_alive() {
            return Err("it is mounted already".into());
        }
        let fiber = kernel.add(&mut wiring, Arc::new(row), Some(parent.fiber), cx.scope.clone());
        wiring.slot(fiber).is_worker = is_worker;
        fiber
    };
    let undone = kernel.clone();
    let effect = parent.effect(format!("child {name}"), async move { undone.remove(fiber).await });
    let (watcher, closing) =
        (kernel.clone(), [&cx.scope, &cx.group].map(|node| node.as_ref().map(|node| node.closed.clone())));
    tokio::spawn(async move {
        let [scope, group] = closing.map(Option::unwrap_or_default);
        let gone = watcher.0.until(|wiring| !wiring.slots.contains_key(&fiber));
        if scope.run_until_cancelled(group.run_until_cancelled(gone)).await.flatten().is_none() {
            watcher.remove(fiber).await;
        }
        drop(effect);
    });
    kernel.0.until(|wiring| wiring.slots.get(&fiber).is_none_or(|slot| !slot.busy)).await;
    let state = kernel.0.wiring.lock().slots.get(&fiber).map(|slot| slot.state.clone());
    if let Some(FiberState::Failed(why)) = state {
        kernel.remove(fiber).await;
        return Err(why);
    }
    Ok(())
}

fn settings(parent: &Instance, config: &str, grants: &str) -> Result<Settings, String> {
    let object =
        |name, text| serde_json::from_str(text).map_err(|error| format!("its {name} must be a JSON object: {error}"));
    let settings = Settings { config: object("config", config)?, grants: object("grants", grants)? };
    match excess_grants(&settings.grants, &parent.grants.written) {
        lines if lines.is_empty() => Ok(settings),
        lines => Err(format!(
            "{} can't pass on what it lacks: {}",
            parent.id(),
            missing_grants(lines.iter().map(String::as_str))
        )),
    }
}

/// Lists the grants of `child` that `parent` lacks. Grants are compared literally.
fn excess_grants(child: &Map<String, Value>, parent: &Map<String, Value>) -> Vec<String> {
    let is_held = |wanted: &Value, held: Option<&Value>| match (wanted, held) {
        (Value::Null | Value::Bool(false), _) => true,
        (Value::Array(wanted), Some(Value::Array(held))) => wanted.iter().all(|item| held.contains(item)),
        (wanted, held) => Some(wanted) == held,
    };
    child
        .iter()
        .filter(|(key, wanted)| !is_held(wanted, parent.get(*key)))
        .map(|(key, wanted)| format!("{key}: {wanted}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_child_may_have_only_what_its_parent_has() {
        let parent = json!({"call": ["fs", "shell"], "console": true, "fs": [{"path": "/a", "access": "read"}]});
        for (child, lacking) in [
            (json!({"call": ["shell"], "console": true, "app": false, "fs": []}), vec![]),
            (json!({"call": ["llm"], "confine": true}), vec![r#"call: ["llm"]"#, "confine: true"]),
            (json!({"fs": [{"path": "/a", "access": "write"}]}), vec![r#"fs: [{"path":"/a","access":"write"}]"#]),
            (json!({"process": []}), vec!["process: []"]),
        ] {
            assert_eq!(excess_grants(child.as_object().unwrap(), parent.as_object().unwrap()), lacking);
        }
    }
}
