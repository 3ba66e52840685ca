//! A YAML tree that keeps positions and `!!js` expressions, with its reader, writer and editor.

mod edit;
mod read;
#[cfg(test)]
mod tests;
mod write;

use indexmap::IndexMap;
use serde_json::{Number, Value as Json};

use crate::nearest::suggest;
use crate::schema::Step;
use crate::{Error, Position, Result};

pub use edit::Document;
pub(crate) use read::read;
pub(crate) use write::write_list_item;

pub(crate) type Map = IndexMap<String, Node>;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub value: Value,
    /// For a value in a map, this is the line of its key.
    pub at: Position,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    /// The source of a `!!js` expression.
    Js(String),
    List(Vec<Node>),
    Map(Map),
}

/// Nodes are equal when they mean the same, wherever they were written.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        let depends_on_dir = matches!(&self.value, Value::Js(source) if source.contains("baseUrl"));
        self.value == other.value && (!depends_on_dir || self.at.dir() == other.at.dir())
    }
}

impl Node {
    fn from_json(json: &Json, at: &Position) -> Self {
        let value = match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(*flag),
            // The reader takes `1.0` for the integer 1, and the two must compare equal.
            Json::Number(number) if number.is_f64() => {
                Value::Number(number.as_f64().and_then(json_number).unwrap_or(number.clone()))
            }
            Json::Number(number) => Value::Number(number.clone()),
            Json::String(text) => Value::String(text.clone()),
            Json::Array(items) => Value::List(items.iter().map(|item| Self::from_json(item, at)).collect()),
            Json::Object(map) => {
                Value::Map(map.iter().map(|(key, value)| (key.clone(), Self::from_json(value, at))).collect())
            }
        };
        Self { value, at: at.clone() }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn as_str(&self, what: &str) -> Result<&str> {
        match &self.value {
            Value::String(text) => Ok(text),
            _ => Err(self.expected(what, "a string")),
        }
    }

    pub fn as_bool(&self, what: &str) -> Result<bool> {
        match self.value {
            Value::Bool(flag) => Ok(flag),
            _ => Err(self.expected(what, "true or false")),
        }
    }

    pub fn as_map(&self, what: &str) -> Result<&Map> {
        match &self.value {
            Value::Map(map) => Ok(map),
            _ => Err(self.expected(what, "a map")),
        }
    }

    pub fn into_map(self, what: &str) -> Result<Map> {
        match self.value {
            Value::Map(map) => Ok(map),
            _ => Err(self.expected(what, "a map")),
        }
    }

    /// Returns the items of a list. An empty file or key reads as null, which counts as an empty list.
    pub fn into_list(self, what: &str) -> Result<Vec<Node>> {
        match self.value {
            Value::List(items) => Ok(items),
            Value::Null => Ok(Vec::new()),
            _ => Err(self.expected(what, "a list (each item starts with \"- \")")),
        }
    }

    pub fn descendant(&self, path: &[Step]) -> Option<&Node> {
        path.iter().try_fold(self, |node, step| match (&node.value, step) {
            (Value::Map(map), Step::Key(key)) => map.get(key),
            (Value::List(items), Step::Index(index)) => items.get(*index),
            _ => None,
        })
    }

    /// Converts the value to JSON. Fails if it holds `!!js`.
    pub fn to_plain_json(&self) -> Result<Json> {
        Ok(match &self.value {
            Value::Null => Json::Null,
            Value::Bool(flag) => Json::Bool(*flag),
            Value::Number(number) => Json::Number(number.clone()),
            Value::String(text) => Json::String(text.clone()),
            Value::Js(_) => return Err(Error::at(&self.at, "!!js is allowed only in config, grants and disabled")),
            Value::List(items) => items.iter().map(Node::to_plain_json).collect::<Result<_>>()?,
            Value::Map(map) => Json::Object(to_plain_object(map)?),
        })
    }

    pub fn to_unevaluated_json(&self) -> Json {
        match &self.value {
            Value::Js(source) => format!("!!js {source}").into(),
            Value::List(items) => items.iter().map(Self::to_unevaluated_json).collect(),
            Value::Map(map) => map.iter().map(|(key, node)| (key.clone(), node.to_unevaluated_json())).collect(),
            _ => self.to_plain_json().unwrap_or_default(),
        }
    }

    pub fn expected(&self, what: &str, shape: &str) -> Error {
        let found = match self.value {
            Value::Null => "empty",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "a string",
            Value::Js(_) => "a !!js expression",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
        };
        Error::at(&self.at, format!("{what} must be {shape}, but it is {found}"))
    }
}

pub(crate) fn to_plain_object(map: &Map) -> Result<serde_json::Map<String, Json>> {
    map.iter().map(|(key, node)| Ok((key.clone(), node.to_plain_json()?))).collect()
}

/// Returns the value of a key. A key that is left empty counts as absent.
pub(crate) fn field<'a>(map: &'a Map, key: &str) -> Option<&'a Node> {
    map.get(key).filter(|node| !node.is_null())
}

pub(crate) fn check_keys(map: &Map, valid: &[&str]) -> Result<()> {
    match map.iter().find(|(key, _)| !valid.contains(&key.as_str())) {
        Some((key, Node { at, .. })) => {
            let remedy = suggest(key, valid.iter().copied());
            Err(Error::at(at, format!("unknown key {}; {remedy}", at.source.quote(key))))
        }
        None => Ok(()),
    }
}

/// A finite number as JSON. Whole numbers become integers, so that `1e3` fits an integer field.
pub(crate) fn json_number(number: f64) -> Option<Number> {
    const MAX_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    if number.fract() == 0.0 && number.abs() <= MAX_EXACT {
        Some((number as i64).into())
    } else {
        Number::from_f64(number)
    }
}
