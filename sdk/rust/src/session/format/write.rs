//! Writes JSON straight into a buffer.

use super::{Json, Node};
use crate::Other;
use std::collections::BTreeMap;

/// The largest integer that JavaScript reads exactly.
pub const MAX_INTEGER: u64 = (1 << 53) - 1;

/// Leaves room for the enclosing event within the 128 levels that `serde_json` reads.
const MAX_DEPTH: usize = 100;

/// Remembers its first error, so that writing needs no error handling until `finish`.
#[derive(Default)]
pub struct Writer {
    bytes: Vec<u8>,
    /// Where the innermost open object starts.
    object_start: usize,
    error: Option<String>,
    /// Whether an `extra` or an `other` has added fields, which the types did not check.
    pub has_merged: bool,
}

impl Writer {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ..Self::default() }
    }

    pub fn finish(self) -> Result<String, String> {
        match self.error {
            Some(error) => Err(error),
            None => Ok(String::from_utf8(self.bytes).expect("JSON is UTF-8")),
        }
    }

    pub fn refuse(&mut self, why: impl Into<String>) {
        self.error.get_or_insert(why.into());
    }

    pub fn raw(&mut self, json: &str) {
        self.bytes.extend_from_slice(json.as_bytes());
    }

    /// In WebAssembly, each copy of a slice is a call to the host, so single bytes are pushed instead.
    pub fn string(&mut self, text: &str) {
        if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
            self.bytes.reserve(text.len() + text.len() / 8);
            return self.scalar(text);
        }
        self.bytes.push(b'"');
        self.raw(text);
        self.bytes.push(b'"');
    }

    /// A long reply has a gap and a source for each of its deltas, so their digits are pushed too.
    pub(super) fn integer(&mut self, number: i64) {
        let Ok(mut rest) = u64::try_from(number) else { return self.scalar(&number) };
        let start = self.bytes.len();
        while rest > 0 || self.bytes.len() == start {
            self.bytes.push(b'0' + (rest % 10) as u8);
            rest /= 10;
        }
        self.bytes[start..].reverse();
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn scalar(&mut self, value: &(impl serde::Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.bytes, value).expect("writing to memory can't fail");
    }

    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        self.bytes.push(b'[');
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.bytes.push(b',');
            }
            write(self, item);
        }
        self.bytes.push(b']');
    }

    pub fn object(&mut self, fields: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.object_start, self.bytes.len());
        self.bytes.push(b'{');
        fields(self);
        self.bytes.push(b'}');
        self.object_start = outer;
    }

    /// Starts a field of the open object; its value must follow.
    pub fn key(&mut self, key: &str) -> &mut Self {
        if self.bytes.len() > self.object_start + 1 {
            self.bytes.push(b',');
        }
        self.string(key);
        self.bytes.push(b':');
        self
    }

    pub fn field(&mut self, key: &str, value: &impl Json) -> &mut Self {
        value.write(self.key(key));
        self
    }

    pub fn text(&mut self, key: &str, text: &str) -> &mut Self {
        self.key(key).string(text);
        self
    }

    pub fn optional(&mut self, key: &str, value: &Option<impl Json>) -> &mut Self {
        if let Some(value) = value { self.field(key, value) } else { self }
    }

    pub fn unless_empty(&mut self, key: &str, items: &[impl Json]) -> &mut Self {
        if !items.is_empty() {
            self.key(key).list(items, |out, item| item.write(out));
        }
        self
    }

    /// A field that holds any JSON, which a plugin gave as text.
    pub fn json(&mut self, key: &str, json: Option<&str>) -> &mut Self {
        if let Some(value) = json.and_then(|json| self.parse(key, json)) {
            self.key(key).scalar(&value);
        }
        self
    }

    /// The fields of an unknown case.
    pub fn other(&mut self, tag: &str, other: &Other) -> &mut Self {
        self.text(tag, &other.kind).extra(Some(&other.data))
    }

    /// Merges `extra` into what the open object has so far.
    pub fn extra(&mut self, extra: Option<&str>) -> &mut Self {
        let Some(extra) = extra.and_then(|json| self.parse("extra", json)) else { return self };
        let mut written = self.bytes.split_off(self.object_start);
        written.push(b'}');
        let mut object = serde_json::from_str(str::from_utf8(&written).expect("JSON is UTF-8")).unwrap_or(Node::Null);
        if !merge(&mut object, extra) {
            self.refuse("`extra` and the data of an `other` must be JSON objects that repeat no named field");
        }
        self.scalar(&object);
        self.bytes.pop();
        self.has_merged = true;
        self
    }

    fn parse<'a>(&mut self, key: &str, json: &'a str) -> Option<Node<'a>> {
        let parsed = serde_json::from_str(json).map_err(|error| error.to_string());
        let checked = parsed.and_then(|value| check(&value, MAX_DEPTH).map(|()| value));
        checked.map_err(|why| self.refuse(format!("`{key}` is not JSON that a log can hold: {why}"))).ok()
    }
}

fn check(value: &Node, depth: usize) -> Result<(), String> {
    match value {
        _ if depth == 0 => Err(format!("it nests deeper than {MAX_DEPTH} levels")),
        Node::Number(number) if number.as_f64().is_some_and(is_minus_zero) => Err("it has a negative zero".into()),
        Node::List(items) => items.iter().try_for_each(|item| check(item, depth - 1)),
        Node::Object(fields) => fields.iter().try_for_each(|(_, field)| check(field, depth - 1)),
        _ => Ok(()),
    }
}

pub fn is_minus_zero(number: f64) -> bool {
    number == 0.0 && number.is_sign_negative()
}

/// Adds the fields of `extra` to `target`. Returns false if that would change an existing value.
fn merge<'a>(target: &mut Node<'a>, extra: Node<'a>) -> bool {
    match (target, extra) {
        (Node::Object(target), Node::Object(extra)) => {
            let mut named = BTreeMap::new();
            named.extend(target.iter().enumerate().map(|(index, (key, _))| (key.clone(), index)));
            extra.into_iter().all(|(key, value)| match named.get(&key) {
                Some(index) => merge(&mut target[*index].1, value),
                None => {
                    target.push((key, value));
                    true
                }
            })
        }
        // A list that has changed its length no longer holds the items that the fields belonged to.
        (Node::List(target), Node::List(extra)) => {
            target.len() != extra.len() || target.iter_mut().zip(extra).all(|(item, extra)| merge(item, extra))
        }
        _ => false,
    }
}
