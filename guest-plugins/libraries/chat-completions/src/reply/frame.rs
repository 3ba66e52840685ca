//! The JSON of one event, borrowed from its bytes. A null, an empty string and a missing field all mean the same.

use super::content::Content;
use dsh_llm_wire::reply::{Scalar, Text};
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::Value;
use std::fmt;
use std::marker::PhantomData;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Frame<'a> {
    pub choices: Option<First<Choice<'a>>>,
    pub usage: Option<Value>,
    pub error: Option<Value>,
    pub object: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Choice<'a> {
    pub delta: Option<Delta<'a>>,
    /// A server that does not stream sends this in place of `delta`.
    pub message: Option<Delta<'a>>,
    pub finish_reason: Text<'a>,
    pub error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Delta<'a> {
    pub content: Content<'a>,
    pub refusal: Text<'a>,
    pub reasoning_content: Text<'a>,
    pub reasoning: Text<'a>,
    pub tool_calls: Option<Vec<Option<CallDelta<'a>>>>,
    pub reasoning_details: Option<Vec<Value>>,
    pub extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct CallDelta<'a> {
    pub index: Scalar<'a>,
    pub id: Scalar<'a>,
    pub function: Option<Function<'a>>,
    pub extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Function<'a> {
    pub name: Text<'a>,
    pub arguments: Scalar<'a>,
}

impl Delta<'_> {
    pub fn has_only_text(&self) -> bool {
        let has_details = self.reasoning_details.as_ref().is_some_and(|details| !details.is_empty());
        self.tool_calls.is_none() && self.extra_content.is_none() && self.content.thinking.is_empty() && !has_details
    }
}

impl Frame<'_> {
    pub fn is_error(&self) -> bool {
        let in_choice = self.choices.as_ref().and_then(|first| first.0.as_ref()?.error.as_ref());
        let is_non_empty = |error: &Value| match error {
            Value::Object(fields) => fields.values().any(|value| !value.is_null() && value != ""),
            other => other.as_str().is_some_and(|text| !text.is_empty()),
        };
        *self.object.0 == *b"error" || self.error.iter().chain(in_choice).any(is_non_empty)
    }
}

/// The first item of a list.
pub struct First<T>(pub Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for First<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(FirstVisitor(PhantomData))
    }
}

struct FirstVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for FirstVisitor<T> {
    type Value = First<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let first = items.next_element::<Option<T>>()?.flatten();
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(First(first))
    }
}
