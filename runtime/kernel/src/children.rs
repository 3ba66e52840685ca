//! Child fibers: plugins that a plugin mounts, with at most its own grants.

use crate::api::bindings::dsh::kernel::children::{ChildRow, Component, Host, HostWithStore};
use crate::{Context, Error, FiberState, Instance, Kernel, Row, Settings, Source, State, missing_grants};
use serde_json::{Map, Value};
use std::sync::Arc;
use wasmtime::Result;
use wasmtime::component::{Accessor, HasSelf, Resource};

const MAX_CHILDREN: usize = 64;
const MAX_DEPTH: usize = 4;

impl Host for State {}

impl<T> HostWithStore<T> for HasSelf<State> {
    async fn mount(accessor: &Accessor<T, Self>, cx: Resource<Context>, child: ChildRow) -> Result<Result<(), Error>> {
        let (parent, cx, source) = accessor.with(|mut access| {
            let state = access.get();
            let source = match child.component {
                Component::Binary(blob) => Source::of_bytes(state.table.delete(blob)?.to_vec(), "the blob"),
                Component::Bundled(name) => {
                    (state.instance.kernel.bundled)(&name).ok_or(format!("there is no bundled plugin `{name}`"))
                }
            };
            wasmtime::error::Ok((state.instance.clone(), state.table.get(&cx)?.clone(), source))
        })?;
        let _waiting = cx.waiting();
        let mounted =
            async { mount(&parent, &cx, &child.name, source?, settings(&parent, &child.config, &child.grants)?).await };
        let mounted = mounted.await;
        parent.audit("mount", &child.name, mounted.is_ok());
        Ok(mounted.map_err(|why| Error::new("CHILD_FAILED", format!("its child `{}` can't start: {why}", child.name))))
    }

    async fn unmount(accessor: &Accessor<T, Self>, name: String) -> Result<()> {
        let parent = accessor.with(|mut access| access.get().instance.clone());
        Kernel(parent.kernel.clone()).unmount(&format!("{}/{name}", parent.id())).await;
        Ok(())
    }
}

async fn mount(
    parent: &Arc<Instance>,
    cx: &Context,
    name: &str,
    source: Source,
    settings: Settings,
) -> Result<(), String> {
    if !(1..=64).contains(&name.len())
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    {
        return Err("its name must be up to 64 letters, digits, `_` and `-`".into());
    }
    let (kernel, id) = (Kernel(parent.kernel.clone()), format!("{}/{name}", parent.id()));
    let loader = kernel.clone();
    let plugin =
        tokio::task::spawn_blocking(move || loader.load(&source, || {})).await.map_err(|error| error.to_string())??;
    let Row { optional, isolate, intercept, limits, .. } = Row::clone(&parent.row);
    let row = Row { optional, isolate, intercept, limits, ..Row::new(&id, plugin, settings) };
    let fiber = {
        let mut wiring = parent.kernel.wiring.lock();
        let siblings = wiring.slots.values().filter(|slot| slot.parent == Some(parent.fiber)).count();
        if siblings >= MAX_CHILDREN || id.matches('/').count() > MAX_DEPTH {
            return Err(format!("a plugin can have {MAX_CHILDREN} children, and {MAX_DEPTH} generations of them"));
        }
        if wiring.find(&id).is_some() || !parent.is_alive() {
            return Err("it is mounted already".into());
        }
        kernel.add(&mut wiring, Arc::new(row), Some(parent.fiber), cx.scope.clone())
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
    match beyond(&settings.grants, &parent.grants.written) {
        lines if lines.is_empty() => Ok(settings),
        lines => Err(format!(
            "{} can't pass on what it lacks: {}",
            parent.id(),
            missing_grants(lines.iter().map(String::as_str))
        )),
    }
}

/// The grants of `child` that `parent` does not have in the same words.
fn beyond(child: &Map<String, Value>, parent: &Map<String, Value>) -> Vec<String> {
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
            assert_eq!(beyond(child.as_object().unwrap(), parent.as_object().unwrap()), lacking);
        }
    }
}
