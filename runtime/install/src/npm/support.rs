//! What the runner does and does not support. The runner reads the same table.

use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The scope of the reference's own packages.
pub const SCOPE: &str = "@deepseek-ai/";

pub static SUPPORT: LazyLock<Support> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../../../profiles/npm.json")).expect("it parses"));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Support {
    /// The version of the reference whose API the runner has.
    pub reference: String,
    /// The reference's packages that the runner holds, without their scope.
    embedded: Vec<String>,
    /// Node's modules.
    pub modules: Vec<String>,
    pub missing_modules: Vec<String>,
    pub services: BTreeMap<String, Service>,
    pub missing_services: Vec<String>,
    /// Other things that are missing, each with the code that uses it.
    pub missing_code: BTreeMap<String, String>,
    /// The event of dsh behind each of the reference's.
    pub events: BTreeMap<String, String>,
    /// Matches the names of the reference's events.
    pub missing_events: String,
    pub patterns: Vec<Pattern>,
    /// For some services, the row that provides it and is off until a script needs it.
    pub standby_rows: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// The service of dsh that every use of it needs.
    pub call: Option<String>,
    /// The row without which it does nothing.
    pub row: Option<String>,
    /// The methods that only fail.
    #[serde(default)]
    pub lacks: Vec<String>,
}

/// Code that needs grants.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    /// It counts only in a plugin that uses this service.
    pub service: Option<String>,
    pub code: String,
    pub grants: Vec<String>,
}

impl Support {
    pub fn embeds(&self, package: &str) -> bool {
        package.strip_prefix(SCOPE).is_some_and(|name| self.embedded.iter().any(|embedded| embedded == name))
    }

    /// The name of the module of Node that a specifier means, if it means one.
    pub fn node_module<'a>(&self, specifier: &'a str) -> Option<&'a str> {
        let is_listed = self.modules.iter().chain(&self.missing_modules).any(|name| name == specifier);
        specifier.strip_prefix("node:").or((is_listed && specifier != "sqlite").then_some(specifier))
    }
}
