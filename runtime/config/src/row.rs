//! One plugin to mount, with all that it inherits resolved.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map as JsonMap, Value as Json};

use crate::entry::Entry;
use crate::js::Scope;
use crate::settings::Section;
use crate::yaml::{Node, Value, to_plain_object};
use crate::{Environment, Error, Plugin, Position, Result, Script, evaluate};

/// One plugin to mount. Two rows are equal if they mount the same thing the same way, wherever they were written.
#[derive(Clone, Debug)]
pub struct Row {
    /// Unique in the composition, and free of slashes. A row written without one gets `<plugin>#<n>`, and a row of
    /// an included file gets `<include's id>:<its own id>`.
    pub id: String,
    /// The name as it was written, for messages.
    pub name: String,
    /// What the name refers to.
    pub plugin: Plugin,
    /// What the plugin is to run, if the row names JavaScript.
    pub script: Option<Script>,
    /// Whether the row, or a group around it, is disabled.
    pub disabled: bool,
    /// Whether the run goes on without the row if it fails.
    pub optional: bool,
    /// Whether the row starts before the plugins of the others are loaded.
    pub early: bool,
    /// What to do when the plugin dies.
    pub restart: Restart,
    /// Services to wait for beyond the plugin's own, those of enclosing groups first.
    pub inject: Vec<String>,
    /// The config that each service gets for this caller, merged shallowly from the outermost group inwards.
    pub intercept: BTreeMap<String, Json>,
    /// The realm of each isolated service: `@label` for a shared one, `#<id>` for one private to a row or group.
    pub isolate: BTreeMap<String, String>,
    /// The row's `limits`, as written.
    pub limits: Arc<JsonMap<String, Json>>,
    /// The name of the section of `settings.yaml` that it reads, unless it is disabled.
    pub namespace: Option<String>,
    /// Where the row and its parts were written.
    pub positions: Positions,
    pub(crate) config: Option<Arc<Node>>,
    pub(crate) grants: Option<Arc<Node>>,
    /// Its section of `settings.yaml`.
    pub(crate) settings: Option<Section>,
}

/// What to do when a row's plugin dies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Restart {
    /// Start it again.
    #[default]
    OnFailure,
    /// Leave it dead, since it held state that a new instance would lack.
    Never,
}

/// Where a row was inserted, and where each part was last set. A part that is absent has the row's position.
#[derive(Clone, Debug)]
pub struct Positions {
    /// The row itself.
    pub row: Position,
    /// Its `config`.
    pub config: Position,
    /// Its `grants`.
    pub grants: Position,
    /// Its `limits`.
    pub limits: Position,
}

impl Row {
    /// Where its section of `settings.yaml` is, if it has one.
    pub fn settings_position(&self) -> Option<&Position> {
        self.settings.as_ref().map(|section| &section.node.at)
    }

    /// Whether its section of `settings.yaml` is all that sets it apart from `other`.
    pub fn differs_only_in_section(&self, other: &Self) -> bool {
        self.settings != other.settings && Self { settings: other.settings.clone(), ..self.clone() } == *other
    }

    /// An error that names the row and where it was written.
    pub fn error(&self, cause: &str) -> Error {
        Error::at(&self.positions.row, cause).in_row(&self.id)
    }

    pub(crate) fn new(id: &str, plugin: &Plugin, entry: &Entry, inherited: Inherited) -> Result<Self> {
        let position = |key| entry.fields.get(key).map_or(&entry.at, |node| &node.at).clone();
        let limits = entry.field("limits").map(|limits| to_plain_object(limits.as_map("limits")?)).transpose()?;
        Ok(Self {
            id: id.to_owned(),
            name: entry.name.clone(),
            plugin: plugin.clone(),
            script: None,
            disabled: inherited.disabled,
            optional: is_optional(entry)?,
            early: entry.field("early").map_or(Ok(false), |early| early.as_bool("early"))?,
            restart: entry.field("restart").map_or(Ok(Restart::default()), restart)?,
            inject: inherited.inject,
            intercept: inherited.intercept,
            isolate: inherited.isolate,
            limits: limits.unwrap_or_default().into(),
            positions: Positions {
                row: entry.at.clone(),
                config: position("config"),
                grants: position("grants"),
                limits: position("limits"),
            },
            config: entry.field("config").cloned().map(Arc::new),
            grants: entry.field("grants").cloned().map(Arc::new),
            namespace: None,
            settings: None,
        })
    }

    /// The grants as they were written. Each expression becomes the string `!!js SOURCE`.
    pub fn unevaluated_grants(&self) -> Option<Json> {
        self.grants.as_deref().map(Node::to_unevaluated_json)
    }

    /// The names that a grant lists as plain text. Names from an expression are left out, since they are known only
    /// once the row starts.
    pub fn names_in_grant(&self, grant: &str) -> impl Iterator<Item = &str> + use<'_> {
        let listed = self.grants.as_ref().and_then(|grants| grants.as_map("grants").ok()?.get(grant));
        let items = if let Some(Node { value: Value::List(items), .. }) = listed { &items[..] } else { &[] };
        items.iter().filter_map(|item| item.as_str("a name").ok())
    }
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        // Every field is listed, so that a new one can't be forgotten here.
        let Self {
            id,
            name: _,
            plugin,
            script,
            disabled,
            optional,
            early: _,
            restart,
            inject,
            intercept,
            isolate,
            limits,
            namespace: _,
            positions: _,
            config,
            grants,
            settings,
        } = self;
        (id, plugin, script, disabled) == (&other.id, &other.plugin, &other.script, &other.disabled)
            && (optional, restart, limits) == (&other.optional, &other.restart, &other.limits)
            && (inject, intercept, isolate) == (&other.inject, &other.intercept, &other.isolate)
            && (config, grants, settings) == (&other.config, &other.grants, &other.settings)
    }
}

pub(crate) fn is_optional(entry: &Entry) -> Result<bool> {
    entry.field("optional").map_or(Ok(false), |optional| optional.as_bool("optional"))
}

fn restart(node: &Node) -> Result<Restart> {
    match node.as_str("restart") {
        Ok("on-failure") => Ok(Restart::OnFailure),
        Ok("never") => Ok(Restart::Never),
        _ => Err(Error::at(&node.at, "restart must be \"never\" or \"on-failure\"")),
    }
}

/// The settings that pass from a group or an include to the rows inside it.
#[derive(Clone, Default)]
pub(crate) struct Inherited {
    pub disabled: bool,
    inject: Vec<String>,
    intercept: BTreeMap<String, Json>,
    isolate: BTreeMap<String, String>,
}

impl Inherited {
    /// Returns these settings with those of `entry` applied on top.
    pub fn extended(&self, entry: &Entry, id: &str, env: &Environment) -> Result<Self> {
        let mut inner = self.clone();
        if let Some(disabled) = entry.field("disabled") {
            inner.disabled = self.disabled || is_disabled(disabled, env)?;
        }
        if let Some(intercept) = entry.field("intercept") {
            for (service, config) in intercept.as_map("intercept")? {
                inner.add_intercept(service, config)?;
            }
        }
        if let Some(inject) = entry.field("inject") {
            inner.add_injects(inject)?;
        }
        if let Some(isolate) = entry.field("isolate") {
            for (service, realm) in isolate.as_map("isolate")? {
                inner.isolate.extend(realm_label(realm, id)?.map(|label| (service.clone(), label)));
            }
        }
        Ok(inner)
    }

    fn add_injects(&mut self, inject: &Node) -> Result<()> {
        let mut services: indexmap::IndexSet<String> = self.inject.drain(..).collect();
        match &inject.value {
            Value::List(names) => {
                for name in names {
                    services.insert(name.as_str("an item of inject")?.to_owned());
                }
            }
            Value::Map(configs) => {
                for (service, config) in configs {
                    services.insert(service.clone());
                    self.add_intercept(service, config)?;
                }
            }
            _ => return Err(inject.expected("inject", "a list of services, or a map from service to config")),
        }
        self.inject.extend(services);
        Ok(())
    }

    fn add_intercept(&mut self, service: &str, config: &Node) -> Result<()> {
        match (self.intercept.get_mut(service), config.to_plain_json()?) {
            (_, Json::Null) => {}
            (Some(Json::Object(outer)), Json::Object(inner)) => outer.extend(inner),
            (_, config) => {
                self.intercept.insert(service.to_owned(), config);
            }
        }
        Ok(())
    }
}

fn is_disabled(node: &Node, env: &Environment) -> Result<bool> {
    match &node.value {
        Value::Bool(flag) => Ok(*flag),
        Value::Js(source) => evaluate::is_truthy(source, &node.at, Scope::before_services(env)),
        _ => Err(node.expected("disabled", "true, false or a !!js expression")),
    }
}

fn realm_label(realm: &Node, id: &str) -> Result<Option<String>> {
    match &realm.value {
        Value::Null | Value::Bool(false) => Ok(None),
        Value::Bool(true) => Ok(Some(format!("#{id}"))),
        Value::String(label) => Ok(Some(format!("@{label}"))),
        _ => Err(realm.expected("a realm in isolate", "true or a label")),
    }
}
