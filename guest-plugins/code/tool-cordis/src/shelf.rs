//! The plugins that agents have defined, and their versions.

use crate::running::{self, Running};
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
    /// Why it last failed to start.
    pub diagnostics: Option<String>,
}

#[derive(Default)]
pub struct Defined {
    agent: String,
    /// The id of a version is `pkg-` and its number, from 1.
    versions: RefCell<Vec<Version>>,
    current: RefCell<Option<(usize, Rc<Running>)>>,
}

#[derive(Default)]
pub struct Shelf {
    plugins: RefCell<BTreeMap<String, Rc<Defined>>>,
    made: Cell<u32>,
}

impl State for Shelf {}

fn refusal(message: impl Into<String>) -> Error {
    Error::new("INVALID_ARGS", message)
}

impl Shelf {
    pub fn of(&self, agent: &str) -> Vec<(String, Rc<Defined>)> {
        self.plugins.borrow().clone().into_iter().filter(|(_, plugin)| plugin.agent == agent).collect()
    }

    pub fn find(&self, agent: &str, id: &str) -> Result<Rc<Defined>> {
        let found = self.plugins.borrow().get(id).filter(|plugin| plugin.agent == agent).cloned();
        found.ok_or_else(|| refusal(format!("this session has no plugin {id:?}; cordis_inspect_self lists them")))
    }

    pub fn create(&self, agent: &str, prefix: &str) -> Result<String> {
        if self.of(agent).len() == MAX_PLUGINS {
            return Err(refusal(format!("a session may have {MAX_PLUGINS} plugins; remove one with cordis_undefine")));
        }
        self.made.update(|made| made + 1);
        let id = format!("{}-{}", dsh_sdk::text::head(prefix, 32), self.made.get());
        self.plugins.borrow_mut().insert(id.clone(), Rc::new(Defined { agent: agent.into(), ..Defined::default() }));
        Ok(id)
    }

    pub fn remove(&self, id: &str) {
        self.plugins.borrow_mut().remove(id);
    }
}

pub async fn check(cx: &Context, code: &str) -> Result<()> {
    if code.len() > MAX_CODE_BYTES {
        return Err(refusal(format!("the code is over the limit of {MAX_CODE_BYTES} bytes")));
    }
    running::check_syntax(cx, code).await
}

impl Defined {
    /// Gives the version's id.
    pub fn add(&self, version: Version) -> Result<String> {
        let mut versions = self.versions.borrow_mut();
        if versions.len() == MAX_VERSIONS {
            return Err(refusal(format!("a plugin may have {MAX_VERSIONS} versions; undefine it and start anew")));
        }
        versions.push(version);
        Ok(format!("pkg-{}", versions.len()))
    }

    fn index(&self, id: &str) -> Result<usize> {
        let count = self.versions.borrow().len();
        let found = (0..count).find(|index| id == format!("pkg-{}", index + 1));
        found.ok_or_else(|| refusal(format!("there is no version {id:?}; the latest is pkg-{count}")))
    }

    fn live(&self) -> Option<Rc<Running>> {
        self.current
            .borrow()
            .as_ref()
            .map(|(_, running)| running.clone())
            .filter(|running| running.ending.get().is_none())
    }

    /// The former version goes on unless this one starts and all of its tools are taken.
    pub async fn run(&self, cx: &Context, id: &str, may_replace: bool) -> Result<()> {
        let (index, former) = (self.index(id)?, self.live());
        if former.is_some() && !may_replace {
            return Err(refusal("it is running already; use the mode `update` to replace it"));
        }
        let code = self.versions.borrow()[index].code.clone();
        let started = Self::take_over(cx, &code, former).await;
        self.versions.borrow_mut()[index].diagnostics = started.as_ref().err().map(Error::to_string);
        self.current.replace(Some((index, started?)));
        Ok(())
    }

    async fn take_over(cx: &Context, code: &str, former: Option<Rc<Running>>) -> Result<Rc<Running>> {
        let started = Running::start(cx, code).await?;
        former.iter().for_each(|former| former.withdraw());
        let offered = started.offer().await;
        match (&offered, former) {
            (Ok(()), Some(former)) => former.stop().await,
            (Ok(()), None) => {}
            (Err(_), former) => {
                started.stop().await;
                if let Some(former) = former {
                    former.offer().await?;
                }
            }
        }
        offered.map(|()| started)
    }

    pub async fn stop(&self) {
        if let Some(running) = self.live() {
            running.stop().await;
        }
    }

    pub fn summary(&self, id: &str) -> Value {
        let (live, current) = (self.live(), self.current.borrow());
        let tools = live.iter().flat_map(|running| running.tools.get()).flatten().map(|tool| &tool.name);
        json!({
            "pluginId": id,
            "versions": self.versions.borrow().len(),
            "currentPackageId": current.as_ref().map(|(index, _)| format!("pkg-{}", index + 1)),
            "running": live.is_some(),
            "tools": Vec::from_iter(tools),
            "ended": current.as_ref().and_then(|(_, running)| running.ending.get()),
        })
    }

    pub fn version(&self, id: &str) -> Result<Value> {
        Ok(json!(self.versions.borrow()[self.index(id)?]))
    }
}
