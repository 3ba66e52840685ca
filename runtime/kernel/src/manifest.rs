use crate::key::Key;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use wasmparser::{Parser, Payload};

const SECTION: &str = "dsh-plugin";

/// The metadata of a component that its type does not give. `wit/plugin.wit` gives the format.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Manifest {
    pub description: Option<String>,
    /// The JSON Schema of the plugin's config.
    pub config: Option<Value>,
    /// The grants that the plugin asks for.
    pub grants: Option<serde_json::Map<String, Value>>,
    /// The names that the plugin gives for what it will register.
    pub tools: Option<Vec<String>>,
    optional: Vec<String>,
    if_granted: Vec<String>,
    services: BTreeMap<String, Service>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Service {
    name: Option<String>,
    open: bool,
    remote: bool,
    loopback_only: bool,
}

impl Manifest {
    pub(crate) fn parse(json: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(json)
            .map_err(|error| format!("its `{SECTION}` section is not a valid manifest: {error}"))
    }

    /// Where the manifest's section starts, if nothing follows it.
    pub(crate) fn start_if_last(component: &[u8]) -> Option<usize> {
        let (start, json) = Self::section(component).ok()??;
        (json.as_ptr_range().end == component.as_ptr_range().end).then_some(start)
    }

    /// The offset of the manifest's section, and its text. Nested modules and components are not searched.
    pub(crate) fn section(component: &[u8]) -> Result<Option<(usize, &[u8])>, String> {
        let (mut parser, mut rest) = (Parser::new(0), component);
        loop {
            let chunk = parser.parse(rest, true).map_err(|error| format!("it is damaged ({error}); build it again"))?;
            let wasmparser::Chunk::Parsed { consumed, payload } = chunk else { return Ok(None) };
            let nested = match payload {
                Payload::CustomSection(section) if section.name() == SECTION => {
                    return Ok(Some((component.len() - rest.len(), section.data())));
                }
                Payload::ModuleSection { unchecked_range, .. } | Payload::ComponentSection { unchecked_range, .. } => {
                    unchecked_range.len()
                }
                Payload::End(_) => return Ok(None),
                _ => 0,
            };
            rest = rest.get(consumed + nested..).ok_or("it is cut short; download or build it again")?;
        }
    }

    pub(crate) fn is_optional(&self, key: &Key) -> bool {
        self.optional.iter().any(|name| key.is_called(name))
    }

    /// Whether the plugin does without this service if its row does not grant it.
    pub(crate) fn needs_no_grant(&self, key: &Key) -> bool {
        self.is_optional(key) && self.if_granted.iter().any(|name| key.is_called(name))
    }

    pub(crate) fn is_open(&self, key: &Key) -> bool {
        self.service(key).is_some_and(|service| service.open)
    }

    pub(crate) fn is_remote(&self, key: &Key) -> bool {
        self.service(key).is_some_and(|service| service.remote)
    }

    pub(crate) fn is_loopback_only(&self, key: &Key) -> bool {
        self.service(key).is_some_and(|service| service.loopback_only)
    }

    /// Whether `name`, as written in `inject`, `isolate` or `ctx`, refers to this service that the plugin provides.
    pub(crate) fn calls(&self, key: &Key, name: &str) -> bool {
        key.is_called(name) || self.service(key).and_then(|service| service.name.as_deref()) == Some(name)
    }

    fn service(&self, key: &Key) -> Option<&Service> {
        self.services.iter().find(|(name, _)| key.is_called(name)).map(|(_, service)| service)
    }
}
