//! What can be told of a plugin without running it.

use crate::key::Key;
use crate::surface::{Interface, Kind};
use crate::{Plugin, admission};
use std::sync::Arc;

/// Interfaces are spelled as in grants.
#[derive(Debug)]
pub struct Outline {
    pub provides: Vec<String>,
    /// The services that it waits for.
    pub needs: Vec<String>,
    /// Those that it can start without.
    pub may_use: Vec<String>,
    /// Those of either kind that take a `call` grant.
    pub closed: Vec<String>,
    /// The events that it can listen to.
    pub listens: Vec<String>,
    /// The events that it can dispatch. A listener to a waterfall has that here too, for its `next`.
    pub dispatches: Vec<String>,
    /// The callbacks that it can hand out.
    pub callbacks: Vec<String>,
    pub mounts_children: bool,
    /// Empty unless it is a library.
    pub functions: Vec<String>,
}

/// How grants spell the interface that a user means by `name`.
pub fn short_name(name: &str) -> String {
    Key::of(name).to_string()
}

impl Plugin {
    /// As it would be beside `others`.
    pub fn outline<'a>(&self, others: impl Iterator<Item = &'a Arc<Plugin>> + Clone) -> Outline {
        let names = |interfaces: &[Interface], kind, wanted: &dyn Fn(&Key) -> bool| {
            let matching = interfaces.iter().filter(|interface| interface.kind == kind && wanted(&interface.key));
            matching.map(|interface| interface.key.to_string()).collect()
        };
        let (imports, exports) = (&self.surface.imports, &self.surface.exports);
        let is_open =
            |key: &Key| others.clone().any(|other| other.surface.export(key).is_some() && other.manifest.is_open(key));
        let functions = self.library.iter().flat_map(|library| &library.functions);
        Outline {
            provides: names(exports, Kind::Service, &|_| true),
            needs: names(imports, Kind::Service, &|key| !self.manifest.is_optional(key)),
            may_use: names(imports, Kind::Service, &|key| self.manifest.is_optional(key)),
            closed: names(imports, Kind::Service, &|key| !is_open(key)),
            listens: names(exports, Kind::Event, &|_| true),
            dispatches: names(imports, Kind::Event, &|_| true),
            callbacks: names(exports, Kind::Callback, &|_| true),
            mounts_children: self.surface.mounts_children,
            functions: functions.map(|function| function.described.name.clone()).collect(),
        }
    }

    /// Whether it can be wired to the plugin of the row `id`: their types agree, and no function is missing.
    pub fn check_against(&self, id: &str, other: &Plugin) -> Result<(), String> {
        for ours in self.surface.interfaces() {
            for theirs in other.surface.interfaces().filter(|theirs| theirs.key == ours.key) {
                let is_ours_called = self.surface.services_needed().any(|needed| std::ptr::eq(needed, ours));
                let is_theirs_provided = other.surface.services_provided().any(|given| std::ptr::eq(given, theirs));
                admission::check_functions(ours, theirs, id, is_ours_called && is_theirs_provided)?;
            }
        }
        Ok(())
    }
}
