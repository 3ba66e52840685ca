//! JavaScript values and their conversions.

use std::rc::Rc;

use indexmap::IndexMap;
use serde_json::Value as Json;

use super::Result;
use crate::yaml::json_number;

const MAX_RESULT_DEPTH: usize = 64;
const BUDGET_BYTES: usize = 16 << 20;
/// The cost of one step or one value. Counting it in bytes lets one budget bound both time and memory.
const STEP_BYTES: usize = 64;

/// The budget grows by enough to copy or scan each input this many times.
const PASSES_OVER_INPUT: usize = 16;

/// The work that one evaluation has left.
pub(super) struct Budget(usize);

impl Budget {
    /// The budget grows with the `inputs`, because the expression does not control their size and their producers limit
    /// it.
    pub fn new<'a>(inputs: impl Iterator<Item = &'a Json>) -> Self {
        Self(inputs.map(weight).sum::<usize>().saturating_mul(PASSES_OVER_INPUT).saturating_add(BUDGET_BYTES))
    }

    pub fn spend(&mut self, steps: usize, bytes: usize) -> Result<()> {
        let cost = steps.saturating_mul(STEP_BYTES).saturating_add(bytes);
        self.0 = self.0.checked_sub(cost).ok_or("the expression passes the limit on work; simplify it")?;
        Ok(())
    }
}

/// The cost of one pass over `json`.
fn weight(json: &Json) -> usize {
    let content = match json {
        Json::String(text) => text.len(),
        Json::Array(items) => items.iter().map(weight).sum(),
        Json::Object(members) => members.iter().map(|(key, value)| key.len() + weight(value)).sum(),
        _ => 0,
    };
    STEP_BYTES + content
}

#[derive(Clone)]
pub(super) enum Value {
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    String(Rc<str>),
    Array(Rc<[Value]>),
    Object(Rc<IndexMap<String, Value>>),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl Value {
    pub fn from_json(json: &Json, budget: &mut Budget) -> Result<Self> {
        budget.spend(1, json.as_str().map_or(0, str::len))?;
        Ok(match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::Number(number.as_f64().unwrap_or(f64::NAN)),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => {
                Self::Array(items.iter().map(|item| Self::from_json(item, budget)).collect::<Result<_>>()?)
            }
            Json::Object(object) => {
                budget.spend(0, object.keys().map(String::len).sum())?;
                let members = object.iter().map(|(key, value)| Ok((key.clone(), Self::from_json(value, budget)?)));
                Self::Object(Rc::new(members.collect::<Result<_>>()?))
            }
        })
    }

    /// `None` stands for `undefined`, which arrays and objects leave out.
    pub fn to_json(&self, budget: &mut Budget, depth: usize) -> Result<Option<Json>> {
        if depth > MAX_RESULT_DEPTH {
            return Err(format!("the result nests deeper than the limit of {MAX_RESULT_DEPTH} levels"));
        }
        budget.spend(1, self.text_length())?;
        Ok(Some(match self {
            Self::Undefined => return Ok(None),
            Self::Null => Json::Null,
            Self::Bool(flag) => Json::Bool(*flag),
            Self::Number(number) => Json::Number(
                json_number(*number).ok_or_else(|| format!("the result is {}, not a number", number_text(*number)))?,
            ),
            Self::String(text) => Json::String(text.to_string()),
            Self::Array(items) => {
                items.iter().filter_map(|item| item.to_json(budget, depth + 1).transpose()).collect::<Result<_>>()?
            }
            Self::Object(members) => {
                let mut object = serde_json::Map::new();
                for (key, value) in members.iter() {
                    budget.spend(0, key.len())?;
                    object.extend(value.to_json(budget, depth + 1)?.map(|json| (key.clone(), json)));
                }
                Json::Object(object)
            }
        }))
    }

    pub fn text_length(&self) -> usize {
        if let Self::String(text) = self { text.len() } else { 0 }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Undefined => "undefined",
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }

    pub fn is_nullish(&self) -> bool {
        matches!(self, Self::Undefined | Self::Null)
    }

    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Undefined | Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::String(text) => !text.is_empty(),
            Self::Array(_) | Self::Object(_) => true,
        }
    }

    pub fn strictly_equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Undefined, Self::Undefined) | (Self::Null, Self::Null) => true,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::Number(left), Self::Number(right)) => left == right,
            (Self::String(left), Self::String(right)) => left == right,
            (Self::Array(left), Self::Array(right)) => Rc::ptr_eq(left, right),
            (Self::Object(left), Self::Object(right)) => Rc::ptr_eq(left, right),
            _ => false,
        }
    }

    /// JavaScript's `String(value)`, except that arrays and objects are refused: `[object Object]` is never meant.
    pub fn to_text(&self) -> Result<Rc<str>> {
        match self {
            Self::Undefined | Self::Null => Ok(self.kind().into()),
            Self::Bool(flag) => Ok(flag.to_string().into()),
            Self::Number(number) => Ok(number_text(*number).into()),
            Self::String(text) => Ok(Rc::clone(text)),
            Self::Array(_) | Self::Object(_) => Err(format!("{} can't be used as a string", self.kind())),
        }
    }

    /// JavaScript's `Number(value)`, except that arrays and objects are refused.
    pub fn to_number(&self) -> Result<f64> {
        match self {
            Self::Undefined => Ok(f64::NAN),
            Self::Null => Ok(0.0),
            Self::Bool(flag) => Ok(f64::from(*flag)),
            Self::Number(number) => Ok(*number),
            Self::String(text) => Ok(parse_number(text)),
            Self::Array(_) | Self::Object(_) => Err(format!("{} can't be used as a number", self.kind())),
        }
    }

    /// The value of `self[key]`. There are no prototypes, so anything else that JavaScript would find is undefined.
    pub fn member(&self, key: &str) -> Result<Self> {
        let found = match self {
            Self::Undefined | Self::Null => {
                return Err(format!("can't read {key:?} of {}; use `?.` if it may be absent", self.kind()));
            }
            Self::Object(members) => members.get(key).cloned(),
            Self::Array(items) if key == "length" => Some(Self::Number(items.len() as f64)),
            Self::Array(items) => array_index(key).and_then(|index| items.get(index).cloned()),
            Self::String(text) if key == "length" => Some(Self::Number(text.encode_utf16().count() as f64)),
            Self::String(text) => array_index(key)
                .and_then(|index| text.encode_utf16().nth(index))
                .map(|unit| String::from_utf16_lossy(&[unit]).as_str().into()),
            Self::Bool(_) | Self::Number(_) => None,
        };
        Ok(found.unwrap_or(Self::Undefined))
    }
}

pub(super) fn array_index(key: &str) -> Option<usize> {
    key.parse().ok().filter(|index: &usize| index.to_string() == key)
}

pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| (c.is_whitespace() && c != '\u{85}') || c == '\u{feff}')
}

pub(super) fn parse_number(text: &str) -> f64 {
    let text = trim(text);
    let radix = match text.get(..2) {
        Some("0x" | "0X") => 16,
        Some("0o" | "0O") => 8,
        Some("0b" | "0B") => 2,
        _ if text.is_empty() => return 0.0,
        _ => {
            // Rust also reads "inf" and "nan", in any case.
            let unsigned = text.trim_start_matches(['+', '-']);
            let is_other_word = unsigned.starts_with(char::is_alphabetic) && unsigned != "Infinity";
            return if is_other_word { f64::NAN } else { text.parse().unwrap_or(f64::NAN) };
        }
    };
    let digits = &text[2..];
    u128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+')).map_or(f64::NAN, |whole| whole as f64)
}

fn number_text(number: f64) -> String {
    ryu_js::Buffer::new().format(number).to_owned()
}
