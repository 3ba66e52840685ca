//! Describes how a config fails its schema.

use std::fmt;

use serde_json::Value as Json;

use crate::nearest;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

#[derive(Debug)]
pub(crate) struct Mismatch {
    pub path: Vec<Step>,
    pub(super) problem: Problem,
}

#[derive(Debug)]
pub(super) enum Problem {
    /// The value is of none of these types, and is none of these constants.
    NotAmong {
        types: Vec<String>,
        constants: Vec<Json>,
        found: Box<Json>,
    },
    UnknownKey {
        remedy: String,
        /// Whether the key is close to a known key.
        is_typo: bool,
    },
    Missing,
    Below(f64),
    Above(f64),
    TooMany(u64),
}

impl Mismatch {
    pub(super) fn here(problem: Problem) -> Self {
        Self { path: Vec::new(), problem }
    }

    pub(super) fn at_key(key: &str, problem: Problem) -> Self {
        Self { path: vec![Step::Key(key.to_owned())], problem }
    }

    pub fn is_foreign_key(&self) -> bool {
        matches!(self.problem, Problem::UnknownKey { is_typo: false, .. })
    }

    pub(super) fn under(mut self, step: Step) -> Self {
        self.path.insert(0, step);
        self
    }

    /// Of two alternatives that both failed, keeps the one that the user more likely meant. If both want another
    /// value in the same place, the result offers all of their choices.
    pub(super) fn or(mut self, other: Self) -> Self {
        if self.path == other.path
            && let Problem::NotAmong { types, constants, .. } = &mut self.problem
            && let Problem::NotAmong { types: more_types, constants: more_constants, .. } = other.problem
        {
            extend_unique(types, more_types);
            extend_unique(constants, more_constants);
            return self;
        }
        if other.progress() > self.progress() { other } else { self }
    }

    /// How far checking got. A wrong constant is most often the tag of another alternative, so it counts for less.
    fn progress(&self) -> (usize, bool) {
        let is_choice = matches!(&self.problem, Problem::NotAmong { constants, .. } if !constants.is_empty());
        (self.path.len(), !is_choice)
    }
}

fn extend_unique<T: PartialEq>(known: &mut Vec<T>, mut more: Vec<T>) {
    more.retain(|item| !known.contains(item));
    known.append(&mut more);
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("config")?;
        for step in &self.path {
            match step {
                Step::Key(key) => write!(f, ".{}", key.escape_debug())?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        match &self.problem {
            Problem::NotAmong { types, constants, found } => write_choices(f, types, constants, found),
            Problem::UnknownKey { remedy, .. } => write!(f, " is an unknown key; {remedy}"),
            Problem::Missing => {
                f.write_str(" is required (a patch replaces the whole config, so repeat what you keep)")
            }
            Problem::Below(minimum) => write!(f, " must be at least {minimum}"),
            Problem::Above(maximum) => write!(f, " must be at most {maximum}"),
            Problem::TooMany(0) => f.write_str(" must be empty"),
            Problem::TooMany(maximum) => write!(f, " must have at most {maximum} items"),
        }
    }
}

fn write_choices(f: &mut fmt::Formatter<'_>, types: &[String], constants: &[Json], found: &Json) -> fmt::Result {
    // Null only means that the value is optional, which does not help someone who has set it.
    let types = types.iter().filter(|name| *name != "null").map(|name| type_in_words(name).to_owned());
    let choices: Vec<String> =
        constants.iter().filter(|json| !json.is_null()).map(Json::to_string).chain(types).collect();
    let choices = if choices.is_empty() { "left out".to_owned() } else { choices.join(" or ") };
    match found {
        Json::String(text) if !constants.is_empty() => {
            write!(f, " must be {choices}, but it is {found}")?;
            let meant = nearest(text, constants.iter().filter_map(Json::as_str));
            meant.map_or(Ok(()), |meant| write!(f, "; did you mean {meant:?}?"))
        }
        // Free text may be a secret from the environment, so it is not repeated.
        Json::String(_) => write!(f, " must be {choices}, but it is a string"),
        Json::Array(_) => write!(f, " must be {choices}, but it is a list"),
        Json::Object(_) => write!(f, " must be {choices}, but it is a map"),
        Json::Null => write!(f, " must be {choices}, but it is empty"),
        Json::Bool(_) | Json::Number(_) => write!(f, " must be {choices}, but it is {found}"),
    }
}

fn type_in_words(name: &str) -> &str {
    match name {
        "string" => "a string",
        "integer" => "a whole number",
        "number" => "a number",
        "boolean" => "true or false",
        "array" => "a list",
        "object" => "a map",
        other => other,
    }
}
