//! What the kernel has read from a component, stored so that a later start needs neither its bytes nor its code.

use crate::interfaces::{Function, Interface, Interfaces, Kind};
use crate::key::Key;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, OnceLock};

#[derive(Deserialize, Serialize)]
pub(crate) struct Outline {
    /// The state of the component's file, if it has one.
    pub source_stamp: Option<String>,
    pub digest: String,
    /// The name and the state of the cache's entry with its code, which has been linked once without an error.
    pub code_digest: String,
    pub code_stamp: String,
    /// An embedded component brings its own.
    pub manifest: Option<String>,
    pub interfaces: StoredInterfaces,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct StoredInterfaces {
    imports: Vec<StoredInterface>,
    exports: Vec<StoredInterface>,
    capabilities: Vec<String>,
    mounts_children: bool,
    entry_points: Vec<(String, StoredFunction)>,
}

#[derive(Deserialize, Serialize)]
struct StoredInterface(String, Kind, Vec<StoredFunction>);

#[derive(Deserialize, Serialize)]
struct StoredFunction(String, u128, usize, bool, bool);

impl StoredFunction {
    fn of(it: &Arc<Function>) -> Self {
        Self(it.name.clone(), it.type_hash, it.parameters, it.has_result, it.returns_value)
    }

    fn restore(self, key: Key, interface: Arc<str>) -> Arc<Function> {
        let Self(name, type_hash, parameters, has_result, returns_value) = self;
        let export = OnceLock::new();
        Arc::new(Function { key, interface, name, type_hash, parameters, has_result, returns_value, export })
    }
}

impl StoredInterface {
    fn of(it: &Interface) -> Self {
        Self(it.name.clone(), it.kind, it.functions.iter().map(StoredFunction::of).collect())
    }

    fn restore(self) -> Interface {
        let Self(name, kind, functions) = self;
        let (key, shared) = (Key::of(&name), Arc::<str>::from(name.as_str()));
        let functions = functions.into_iter().map(|function| function.restore(key.clone(), shared.clone())).collect();
        Interface { key, name, kind, functions }
    }
}

impl StoredInterfaces {
    pub fn of(it: &Interfaces) -> Self {
        Self {
            imports: it.imports.iter().map(StoredInterface::of).collect(),
            exports: it.exports.iter().map(StoredInterface::of).collect(),
            capabilities: it.capabilities.clone(),
            mounts_children: it.mounts_children,
            entry_points: it.entry_points.iter().map(|it| (it.interface.to_string(), StoredFunction::of(it))).collect(),
        }
    }

    pub fn restore(self) -> Interfaces {
        let entry_point = |(name, function): (String, StoredFunction)| function.restore(Key::of(&name), name.into());
        Interfaces {
            imports: self.imports.into_iter().map(StoredInterface::restore).collect(),
            exports: self.exports.into_iter().map(StoredInterface::restore).collect(),
            capabilities: self.capabilities,
            mounts_children: self.mounts_children,
            entry_points: self.entry_points.into_iter().map(entry_point).collect(),
        }
    }
}
