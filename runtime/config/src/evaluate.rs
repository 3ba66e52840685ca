//! Evaluates a row's config and grants. No value that a grant depends on can read the workspace's `.env`.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::js::{Expression, Scope};
use crate::schema::{self, Step};
use crate::yaml::{Node, Value};
use crate::{Environment, Error, Position, Result, Row, ServiceRead, ServiceValues, settings};

/// A plugin whose settings decide what others may do sets this keyword to `true` at the top of its config's schema.
const TRUSTED_KEYWORD: &str = "x-dsh-trusted";

/// The evaluated config and grants that a row starts with.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluated {
    /// The config with the schema's defaults filled in. `{}` if the row has none.
    pub config: Json,
    /// The grants, whose shape is for the caller to check. `{}` if the row has none.
    pub grants: Json,
    /// A line for each key of `settings.yaml` that was skipped, and for each key that has no effect.
    pub warnings: Vec<String>,
}

impl Row {
    /// Each `ctx.service.field` in the config and grants, sorted and without repeats.
    ///
    /// An expression that does not parse reads nothing; [`Row::evaluate`] reports it.
    pub fn service_reads(&self) -> Vec<ServiceRead> {
        let expressions = self.config.iter().chain(&self.grants).flat_map(|node| expressions(node)).flatten();
        expressions.flat_map(|expression| expression.service_reads).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Evaluates the config, merges the row's settings over it, checks it against `config_schema` and fills in its
    /// defaults, then evaluates the grants.
    ///
    /// Grants, and the config fields that they refer to, see [`Environment::trusted`] alone. So does the whole config
    /// of a row that may confine, or whose schema says `"x-dsh-trusted": true`.
    pub fn evaluate(
        &self,
        env: &Environment,
        services: &ServiceValues,
        config_schema: Option<&Json>,
    ) -> Result<Evaluated> {
        let trusted = Scope { env, variables: env.trusted(), services: Some(services), config: None };
        let evaluated = self.evaluate_config(trusted, config_schema).and_then(|(config, warnings)| {
            let scope = Scope { config: Some(&config), ..trusted };
            let grants = or_empty(self.grants.as_ref().map(|grants| to_json(grants, scope)))?;
            Ok(Evaluated { config, grants, warnings })
        });
        evaluated.map_err(|error| error.in_row(&self.id))
    }

    fn evaluate_config(&self, trusted: Scope, config_schema: Option<&Json>) -> Result<(Json, Vec<String>)> {
        let grants = self.grants.iter().flat_map(|node| expressions(node)).collect::<Result<Vec<_>>>()?;
        let mut guarded: Vec<&[String]> =
            grants.iter().flat_map(|grant| &grant.config_reads).map(Vec::as_slice).collect();
        if self.has_grant("confine") || config_schema.is_some_and(|schema| schema[TRUSTED_KEYWORD] == true) {
            guarded.push(&[]);
        }
        let scopes = Scopes { trusted, untrusted: Scope { variables: trusted.env.all(), ..trusted } };
        let mut config = or_empty(self.config.as_ref().map(|config| scopes.to_json(config, &guarded)))?;
        let mut warnings = Vec::new();
        if let Some(section) = &self.settings {
            settings::merge(&mut config, section.node.to_plain_json()?);
            if let Some(config_schema) = config_schema {
                warnings = settings::skip_foreign_keys(&mut config, section, config_schema, trusted.env);
            }
        }
        if let Some(config_schema) = config_schema {
            schema::conform(&mut config, config_schema, trusted.env)
                .map_err(|mismatch| Error::at(self.locate(&mismatch.path), mismatch.to_string()))?;
            for (path, reason) in schema::unused_keys(&config, config_schema) {
                let Some(Step::Key(key)) = path.last() else { continue };
                let message = format!("\"{key}\" has no effect, since {reason}; remove it");
                warnings.push(Error::at(self.locate(&path), message).in_row(&self.id).into_warning());
            }
        }
        Ok((config, warnings))
    }

    /// Whether the row may have this grant. The grants are not evaluated yet, so an expression counts as true.
    pub fn has_grant(&self, key: &str) -> bool {
        match self.grants.as_ref().map(|grants| &grants.value) {
            Some(Value::Map(grants)) => grants.get(key).is_some_and(|grant| grant.value != Value::Bool(false)),
            Some(Value::Js(_)) => true,
            _ => false,
        }
    }

    /// The position of the deepest part of `path` that is written out in the settings or the config.
    fn locate(&self, path: &[Step]) -> &Position {
        let written = (0..=path.len()).rev().find_map(|depth| {
            let mut layers =
                self.settings.iter().map(|section| &section.node).filter(|_| depth > 0).chain(self.config.as_deref());
            layers.find_map(|layer| layer.descendant(&path[..depth]))
        });
        written.map_or(&self.positions.config, |node| &node.at)
    }
}

fn or_empty(evaluated: Option<Result<Option<Json>>>) -> Result<Json> {
    Ok(evaluated.transpose()?.flatten().filter(|json| !json.is_null()).unwrap_or_else(|| json!({})))
}

/// Evaluates every expression under `node` in one scope. `None` stands for `undefined`.
pub(crate) fn to_json(node: &Node, scope: Scope) -> Result<Option<Json>> {
    Scopes { trusted: scope, untrusted: scope }.to_json(node, &[])
}

pub(crate) fn is_truthy(source: &str, at: &Position, scope: Scope) -> Result<bool> {
    parse(source, at)?.is_truthy(scope, at.dir()).map_err(|cause| js_error(at, &cause))
}

struct Scopes<'a> {
    trusted: Scope<'a>,
    untrusted: Scope<'a>,
}

impl Scopes<'_> {
    /// `guarded` holds the paths below `node` that grants read, which get the trusted scope. An empty path covers
    /// everything below `node`.
    fn to_json(&self, node: &Node, guarded: &[&[String]]) -> Result<Option<Json>> {
        match &node.value {
            Value::Js(source) => {
                let scope = if guarded.is_empty() { self.untrusted } else { self.trusted };
                parse(source, &node.at)?.to_json(scope, node.at.dir()).map_err(|cause| js_error(&node.at, &cause))
            }
            Value::List(items) => {
                // An item that is `undefined` shifts the later ones, so a path into a list covers the whole list.
                let guarded: &[&[String]] = if guarded.is_empty() { &[] } else { &[&[]] };
                items.iter().filter_map(|item| self.to_json(item, guarded).transpose()).collect::<Result<_>>().map(Some)
            }
            Value::Map(map) => {
                let mut object = serde_json::Map::new();
                for (key, value) in map {
                    let below: Vec<&[String]> = guarded.iter().filter_map(|path| descend(path, key)).collect();
                    object.extend(self.to_json(value, &below)?.map(|json| (key.clone(), json)));
                }
                Ok(Some(Json::Object(object)))
            }
            _ => node.to_plain_json().map(Some),
        }
    }
}

/// Returns the rest of `path` below `key`, or `None` if the path starts with another key.
fn descend<'a>(path: &'a [String], key: &str) -> Option<&'a [String]> {
    match path.split_first() {
        Some((first, rest)) => (first == key).then_some(rest),
        None => Some(path),
    }
}

fn expressions(node: &Node) -> Vec<Result<Expression>> {
    match &node.value {
        Value::Js(source) => vec![parse(source, &node.at)],
        Value::List(items) => items.iter().flat_map(expressions).collect(),
        Value::Map(map) => map.values().flat_map(expressions).collect(),
        _ => Vec::new(),
    }
}

fn parse(source: &str, at: &Position) -> Result<Expression> {
    Expression::parse(source).map_err(|cause| js_error(at, &cause))
}

fn js_error(at: &Position, cause: &str) -> Error {
    Error::at(at, format!("!!js: {cause}"))
}
