//! Takes parsed JSON apart, moving strings rather than copying them.

use super::node::{Entries, Node, index_of};
use super::write::{MAX_INTEGER, is_minus_zero};
use super::{Json, Object, Writer};
use crate::Other;
use serde_json::Number;
use std::borrow::Cow;

/// An error is a text to append to the name of the value, like `.message.id is missing`.
pub type Parsed<T> = Result<T, String>;

/// The fields of an object that have not been taken yet.
pub struct Fields<'a>(pub Entries<'a>);

impl<'a> Fields<'a> {
    pub fn new(value: Node<'a>) -> Parsed<Self> {
        if let Node::Object(fields) = value { Ok(Self(fields)) } else { Err(" must be an object".into()) }
    }

    /// `json` must be [`without_lone_surrogates`].
    #[inline]
    pub fn parse(json: &'a str) -> Parsed<Self> {
        Self::new(serde_json::from_str(json).map_err(|error| format!(" is not JSON: {error}"))?)
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        index_of(&self.0, key).map(|index| &self.0[index].1)
    }

    /// If a key is written twice, the last value counts, as in JavaScript.
    fn remove(&mut self, key: &str) -> Option<(Cow<'a, str>, Node<'a>)> {
        self.0.extract_if(.., |(name, _)| name == key).last()
    }

    pub fn take<T: Json>(&mut self, key: &str) -> Parsed<T> {
        self.optional(key)?.ok_or_else(|| missing(key))
    }

    pub fn optional<T: Json>(&mut self, key: &str) -> Parsed<Option<T>> {
        let Some((name, value)) = self.remove(key) else { return Ok(None) };
        let (value, unread) = T::read(value).map_err(|why| within(key, &why))?;
        if let Some(unread) = unread {
            self.0.push((name, unread));
        }
        Ok(Some(value))
    }

    pub fn or_default<T: Json + Default>(&mut self, key: &str) -> Parsed<T> {
        Ok(self.optional(key)?.unwrap_or_default())
    }

    /// A field that holds any JSON, as text.
    pub fn json(&mut self, key: &str) -> Option<String> {
        self.remove(key).map(|(_, value)| value.to_json())
    }

    /// Takes all remaining fields, as JSON.
    pub fn extra(&mut self) -> Option<String> {
        (!self.0.is_empty()).then(|| Node::Object(std::mem::take(&mut self.0)).to_json())
    }

    /// Takes all remaining fields, as an unknown case.
    pub fn other(&mut self, kind: &str) -> Other {
        Other { kind: kind.into(), data: self.extra().unwrap_or_else(|| "{}".into()) }
    }
}

pub fn missing(key: &str) -> String {
    within(key, " is missing")
}

fn within(key: &str, why: &str) -> String {
    format!(".{key}{why}")
}

/// JavaScript strings may hold half of a surrogate pair, and Rust's may not, so each half becomes U+FFFD.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let mut replaced = Cow::Borrowed(json);
    if memchr::memchr_iter(b'\\', json.as_bytes()).all(|at| json.as_bytes().get(at + 1) != Some(&b'u')) {
        return replaced;
    }
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut next_escape = 0;
    for (at, _) in json.match_indices('\\') {
        if at >= next_escape {
            next_escape = at + 2;
            match (unit(at), unit(at + 6)) {
                (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => next_escape = at + 12,
                (Some(0xD800..=0xDFFF), _) => replaced.to_mut().replace_range(at..at + 6, "\\ufffd"),
                _ => {}
            }
        }
    }
    replaced
}

impl<T: Object> Json for T {
    fn write(&self, out: &mut Writer) {
        out.object(|out| self.write_fields(out));
    }

    fn read(value: Node) -> Parsed<(Self, Option<Node>)> {
        let mut fields = Fields::new(value)?;
        let object = Self::read_fields(&mut fields)?;
        Ok((object, (!fields.0.is_empty()).then_some(Node::Object(fields.0))))
    }
}

impl<T: Json> Json for Vec<T> {
    fn write(&self, out: &mut Writer) {
        out.list(self, |out, item| item.write(out));
    }

    fn read(value: Node) -> Parsed<(Self, Option<Node>)> {
        let Node::List(values) = value else { return Err(" must be a list".into()) };
        let length = values.len();
        let (mut items, mut unread) = (Vec::with_capacity(length), None);
        for (index, value) in values.into_iter().enumerate() {
            let (item, rest) = T::read(value).map_err(|why| format!("[{index}]{why}"))?;
            items.push(item);
            if let Some(rest) = rest {
                unread.get_or_insert_with(|| vec![Node::Object(Vec::new()); length])[index] = rest;
            }
        }
        Ok((items, unread.map(Node::List)))
    }
}

impl Json for String {
    fn write(&self, out: &mut Writer) {
        out.string(self);
    }

    fn read(value: Node) -> Parsed<(Self, Option<Node>)> {
        if let Node::Text(text) = value { Ok((text.into_owned(), None)) } else { Err(" must be a string".into()) }
    }
}

impl Json for bool {
    fn write(&self, out: &mut Writer) {
        out.scalar(self);
    }

    fn read(value: Node) -> Parsed<(Self, Option<Node>)> {
        if let Node::Bool(value) = value { Ok((value, None)) } else { Err(" must be true or false".into()) }
    }
}

impl Json for f64 {
    fn write(&self, out: &mut Writer) {
        if !self.is_finite() || is_minus_zero(*self) {
            out.refuse("a log can't hold NaN, infinity or negative zero");
        }
        out.scalar(self);
    }

    fn read(value: Node) -> Parsed<(Self, Option<Node>)> {
        Ok((value.number().and_then(Number::as_f64).ok_or(" must be a number")?, None))
    }
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl Json for $type {
            fn write(&self, out: &mut Writer) {
                if !is_exact(*self) {
                    out.refuse(format!("{self} is too large for a log"));
                }
                out.scalar(self);
            }

            fn read(value: Node) -> Parsed<(Self, Option<Node>)> {
                let number = value.number().and_then(Number::as_i64).filter(|number| is_exact(*number));
                let number = number.and_then(|number| number.try_into().ok());
                Ok((number.ok_or(" must be a whole number within its range")?, None))
            }
        }
    )+};
}
integers!(u16, u32, u64, i64);

fn is_exact(number: impl Into<i128>) -> bool {
    number.into().unsigned_abs() <= MAX_INTEGER.into()
}
