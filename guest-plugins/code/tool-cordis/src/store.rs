//! The plugins that agents have defined, and their versions.

use crate::instance::{self, Instance};
use dsh_sdk::prelude::*;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

const MAX_PLUGINS: usize = 8;
const MAX_VERSIONS: usize = 32;
const MAX_CODE_BYTES: usize = 128 << 10;

#[derive(Clone, Serialize)]
pub struct Version {
    pub name: String,
    pub purpose: String,
    pub code: String,
    /// Why this version failed to start the last time that it was run.
    pub diagnostics: Option<String>,
}

#[derive(Default)]
pub struct DefinedPlugin {
    agent: String,
    /// A version's id is `pkg-` followed by its position in this list, counted from 1.
    versions: RefCell<Vec<Version>>,
    current: RefCell<Option<(usize, Rc<Instance>)>>,
}

#[derive(Default)]
pub struct Store {
    plugins: RefCell<BTreeMap<String, Rc<DefinedPlugin>>>,
    created: Cell<u32>,
}

impl State for Store {}

fn invalid_args(message: impl Into<String>) -> Error {
    Error::new("INVALID_ARGS", message)
}

impl Store {
    pub fn plugins_of(&self, agent: &str) -> Vec<(String, Rc<DefinedPlugin>)> {
        self.plugins.borrow().clone().into_iter().filter(|(_, plugin)| plugin.agent == agent).collect()
    }

    pub fn find(&self, agent: &str, id: &str) -> Result<Rc<DefinedPlugin>> {
        let found = self.plugins.borrow().get(id).filter(|plugin| plugin.agent == agent).cloned();
        found.ok_or_else(|| invalid_args(format!("this session has no plugin {id:?}; cordis_inspect_self lists them")))
    }

    pub fn create(&self, agent: &str, prefix: &str) -> Result<String> {
        if self.plugins_of(agent).len() == MAX_PLUGINS {
            return Err(invalid_args(format!(
                "a session may have {MAX_PLUGINS} plugins; remove one with cordis_undefine"
            )));
        }
        self.created.update(|created| created + 1);
        let id = format!("{}-{}", dsh_sdk::text::head(prefix, 32), self.created.get());
        self.plugins
            .borrow_mut()
            .insert(id.clone(), Rc::new(DefinedPlugin { agent: agent.into(), ..DefinedPlugin::default() }));
        Ok(id)
    }

    pub fn remove(&self, id: &str) {
        self.plugins.borrow_mut().remove(id);
    }
}

pub async fn check_code(cx: &Context, code: &str) -> Result<()> {
    if code.len() > MAX_CODE_BYTES {
        return Err(invalid_args(format!("the code is over the limit of {MAX_CODE_BYTES} bytes")));
    }
    instance::check_syntax(cx, code).await
}

impl DefinedPlugin {
    /// Adds a version and returns its id.
    pub fn add(&self, version: Version) -> Result<String> {
        let mut versions = self.versions.borrow_mut();
        if versions.len() == MAX_VERSIONS {
            return Err(invalid_args(format!("a plugin may have {MAX_VERSIONS} versions; undefine it and start anew")));
        }
        versions.push(version);
        Ok(format!("pkg-{}", versions.len()))
    }

    fn index(&self, id: &str) -> Result<usize> {
        let count = self.versions.borrow().len();
        let found = (0..count).find(|index| id == format!("pkg-{}", index + 1));
        found.ok_or_else(|| invalid_args(format!("there is no version {id:?}; the latest is pkg-{count}")))
    }

    fn running(&self) -> Option<Rc<Instance>> {
        self.current
            .borrow()
            .as_ref()
            .map(|(_, instance)| instance.clone())
            .filter(|instance| instance.exit_reason.get().is_none())
    }

    /// Starts a version. The previous one keeps running unless the new one starts and all of its tools are registered.
    pub async fn run(&self, cx: &Context, id: &str, may_replace: bool) -> Result<()> {
        let (index, previous) = (self.index(id)?, self.running());
        if previous.is_some() && !may_replace {
            return Err(invalid_args("it is running already; use the mode `update` to replace it"));
        }
        let code = self.versions.borrow()[index].code.clone();
        let started = Self::replace_instance(cx, &code, previous).await;
        self.versions.borrow_mut()[index].diagnostics = started.as_ref().err().map(Error::to_string);
        self.current.replace(Some((index, started?)));
        Ok(())
    }

    async fn replace_instance(cx: &Context, code: &str, previous: Option<Rc<Instance>>) -> Result<Rc<Instance>> {
        let started = Instance::start(cx, code).await?;
        previous.iter().for_each(|previous| previous.unregister_tools());
        let registered = started.register_tools().await;
        match (&registered, previous) {
            (Ok(()), Some(previous)) => previous.stop().await,
            (Ok(()), None) => {}
            (Err(_), previous) => {
                started.stop().await;
                if let Some(previous) = previous {
                    previous.register_tools().await?;
                }
            }
        }
        registered.map(|()| started)
    }

    pub async fn stop(&self) {
        if let Some(instance) = self.running() {
            instance.stop().await;
        }
    }

    pub fn summary(&self, id: &str) -> Value {
        let (running, current) = (self.running(), self.current.borrow());
        let tools = running.iter().flat_map(|instance| instance.tools.get()).flatten().map(|tool| &tool.name);
        json!({
            "pluginId": id,
            "versions": self.versions.borrow().len(),
            "currentPackageId": current.as_ref().map(|(index, _)| format!("pkg-{}", index + 1)),
            "running": running.is_some(),
            "tools": Vec::from_iter(tools),
            "ended": current.as_ref().and_then(|(_, instance)| instance.exit_reason.get()),
        })
    }

    pub fn version(&self, id: &str) -> Result<Value> {
        Ok(json!(self.versions.borrow()[self.index(id)?]))
    }
}
