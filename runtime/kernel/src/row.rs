//! A row: one plugin with its settings, as the embedder mounts it.

use crate::key::Key;
use crate::{Limits, Plugin};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The results of a row's [`reads`](Row::reads), by service and function.
pub type ServiceValues = BTreeMap<(String, String), Value>;

type Evaluate = dyn Fn(&ServiceValues) -> Result<Settings, String> + Send + Sync;

/// The config and the grants that a row starts its plugin with.
#[derive(Clone, Default)]
pub struct Settings {
    pub config: Map<String, Value>,
    pub grants: Map<String, Value>,
}

/// One mount of a plugin.
#[derive(Clone)]
pub struct Row {
    /// The row's id. The embedder's ids have no slashes, which mark children.
    pub id: String,
    pub plugin: Arc<Plugin>,
    /// While a row that is not optional is down, the events that it listened to fail.
    pub optional: bool,
    /// Whether the row may be restarted. It is false for a plugin whose state would be lost.
    pub restart: bool,
    /// Services to wait for, besides those that the plugin imports.
    pub inject: Vec<String>,
    /// The realm of each service that is not in the common one.
    pub isolate: BTreeMap<String, String>,
    /// The config that each service receives with this row's calls.
    pub intercept: BTreeMap<String, Value>,
    pub limits: Limits,
    /// The service functions, without arguments, whose results `evaluate` needs. The row also waits for those services.
    pub reads: Vec<(String, String)>,
    /// Computes the row's settings at every start.
    pub evaluate: Arc<Evaluate>,
}

impl Row {
    /// A required row with fixed settings and default limits.
    pub fn new(id: &str, plugin: Arc<Plugin>, settings: Settings) -> Self {
        Self {
            id: id.into(),
            plugin,
            optional: false,
            restart: true,
            inject: Vec::new(),
            isolate: BTreeMap::new(),
            intercept: BTreeMap::new(),
            limits: Limits::default(),
            reads: Vec::new(),
            evaluate: Arc::new(move |_| Ok(settings.clone())),
        }
    }

    /// The services that the row waits for, by the names that [`Plugin::offers`] takes.
    pub fn needs(&self) -> impl Iterator<Item = &str> {
        self.imported_injects().map(Key::short).chain(self.named_injects())
    }

    pub(crate) fn imported_injects(&self) -> impl Iterator<Item = &Key> {
        let imported = self.plugin.interfaces.services_needed().map(|service| &service.key);
        imported.filter(|key| !self.plugin.manifest.is_optional(key))
    }

    pub(crate) fn named_injects(&self) -> impl Iterator<Item = &str> {
        self.inject.iter().chain(self.reads.iter().map(|(service, _)| service)).map(String::as_str)
    }

    /// Whether the two rows are the same apart from their settings, so that an instance of one could serve for the
    /// other.
    pub(crate) fn differs_only_in_settings(&self, other: &Self) -> bool {
        let Self { id: _, plugin, optional, restart, inject, isolate, intercept, limits, reads, evaluate: _ } = self;
        Arc::ptr_eq(plugin, &other.plugin)
            && (optional, restart, inject, isolate) == (&other.optional, &other.restart, &other.inject, &other.isolate)
            && (intercept, limits, reads) == (&other.intercept, &other.limits, &other.reads)
    }

    /// The realm in which this row sees a service that `provider` provides.
    pub(crate) fn realm(&self, key: &Key, provider: &Plugin) -> Option<&str> {
        self.isolate.iter().find(|(name, _)| provider.manifest.calls(key, name)).map(|(_, realm)| realm.as_str())
    }

    /// Whether `provider`'s service is the one that this row would use.
    pub(crate) fn sees(&self, key: &Key, provider: &Row) -> bool {
        self.realm(key, &provider.plugin) == provider.realm(key, &provider.plugin)
    }

    pub(crate) fn intercept(&self, key: &Key, provider: &Plugin) -> Option<Arc<str>> {
        let config = self.intercept.iter().find(|(name, _)| provider.manifest.calls(key, name))?.1;
        Some(config.to_string().into())
    }
}
