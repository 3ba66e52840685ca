use crate::key::Key;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use wasmparser::{Parser, Payload};

const SECTION: &str = "dsh-plugin";

/// What a component says of itself beyond its type. `wit/plugin.wit` gives the format.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub description: Option<String>,
    /// The JSON Schema of its config.
    pub config: Option<Value>,
    /// What it asks to be granted.
    pub grants: Option<serde_json::Map<String, Value>>,
    optional: Vec<String>,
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

    /// Reads the component's own sections only, not those of what it nests.
    pub(crate) fn read(component: &[u8]) -> Result<Self, String> {
        let (mut parser, mut rest) = (Parser::new(0), component);
        loop {
            let chunk = parser.parse(rest, true).map_err(|error| format!("it is damaged ({error}); build it again"))?;
            let wasmparser::Chunk::Parsed { consumed, payload } = chunk else { return Ok(Self::default()) };
            let nested = match payload {
                Payload::CustomSection(section) if section.name() == SECTION => return Self::parse(section.data()),
                Payload::ModuleSection { unchecked_range, .. } | Payload::ComponentSection { unchecked_range, .. } => {
                    unchecked_range.len()
                }
                Payload::End(_) => return Ok(Self::default()),
                _ => 0,
            };
            rest = rest.get(consumed + nested..).ok_or("it is cut short; download or build it again")?;
        }
    }

    pub(crate) fn is_optional(&self, key: &Key) -> bool {
        self.optional.iter().any(|name| key.is_called(name))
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

    /// Whether `inject`, `isolate` and `ctx` mean this provided service by `name`.
    pub(crate) fn calls(&self, key: &Key, name: &str) -> bool {
        key.is_called(name) || self.service(key).and_then(|service| service.name.as_deref()) == Some(name)
    }

    fn service(&self, key: &Key) -> Option<&Service> {
        self.services.iter().find(|(name, _)| key.is_called(name)).map(|(_, service)| service)
    }
}
