//! What is known about a plugin without running it.

use crate::interfaces::{Interface, Kind};
use crate::key::Key;
use crate::{Plugin, admission};
use std::sync::Arc;

/// Lists interfaces by their short names, as in grants.
#[derive(Debug)]
pub struct Summary {
    pub provides: Vec<String>,
    /// The services that the plugin waits for.
    pub needs: Vec<String>,
    /// The services that it can start without.
    pub may_use: Vec<String>,
    /// The services in `needs` and `may_use` that require a `call` grant.
    pub closed: Vec<String>,
    /// The events that it can listen to.
    pub listens: Vec<String>,
    /// The events that it can dispatch. This includes each waterfall that it listens to, because `next` is a call to
    /// the import.
    pub dispatches: Vec<String>,
    /// The callbacks that it can hand out.
    pub callbacks: Vec<String>,
    pub mounts_children: bool,
    /// The functions of a library. Empty for any other plugin.
    pub functions: Vec<String>,
}

/// The short name, as in grants, of the interface that `name` refers to.
pub fn short_name(name: &str) -> String {
    Key::of(name).to_string()
}

impl Plugin {
    /// Summarises the plugin as it would be if it were mounted beside `others`.
    pub fn summary<'a>(&self, others: impl Iterator<Item = &'a Arc<Plugin>> + Clone) -> Summary {
        let names = |interfaces: &[Interface], kind, wanted: &dyn Fn(&Key) -> bool| {
            let matching = interfaces.iter().filter(|interface| interface.kind == kind && wanted(&interface.key));
            matching.map(|interface| interface.key.to_string()).collect()
        };
        let (imports, exports) = (&self.interfaces.imports, &self.interfaces.exports);
        let is_open = |key: &Key| {
            others.clone().any(|other| other.interfaces.export(key).is_some() && other.manifest.is_open(key))
        };
        let functions = self.library.iter().flat_map(|library| &library.functions);
        Summary {
            provides: names(exports, Kind::Service, &|_| true),
            needs: names(imports, Kind::Service, &|key| !self.manifest.is_optional(key)),
            may_use: names(imports, Kind::Service, &|key| self.manifest.is_optional(key)),
            closed: names(imports, Kind::Service, &|key| !is_open(key)),
            listens: names(exports, Kind::Event, &|_| true),
            dispatches: names(imports, Kind::Event, &|_| true),
            callbacks: names(exports, Kind::Callback, &|_| true),
            mounts_children: self.interfaces.mounts_children,
            functions: functions.map(|function| function.description.name.clone()).collect(),
        }
    }

    /// Fails if this plugin and that of the row `id` disagree on the type of a function.
    pub fn check_against(&self, id: &str, other: &Plugin) -> Result<(), String> {
        for ours in self.interfaces.all() {
            for theirs in other.interfaces.all().filter(|theirs| theirs.key == ours.key) {
                admission::check_functions(ours, theirs, id)?;
            }
        }
        Ok(())
    }
}
