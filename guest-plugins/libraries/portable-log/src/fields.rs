//! Edits of JSON objects. Each leaves a value of another shape alone, and returns whether it changed anything.

use dsh_sdk::session::format::Node;
use std::borrow::Cow;

/// Removes every field but those named in `names`, which spaces separate.
pub fn keep(object: &mut Node, names: &str) -> bool {
    remove_if(object, |key| !names.split_ascii_whitespace().any(|name| name == key))
}

pub fn remove_if(object: &mut Node, is_unwanted: impl Fn(&str) -> bool) -> bool {
    let Node::Object(fields) = object else { return false };
    fields.extract_if(.., |(key, _)| is_unwanted(key)).count() > 0
}

/// Edits the field `name` if there is one, or each of its items if it is a list.
pub fn edit<'a>(object: &mut Node<'a>, name: &str, mut change: impl FnMut(&mut Node<'a>) -> bool) -> bool {
    match object.get_mut(name) {
        Some(Node::List(items)) => items.iter_mut().fold(false, |has_changed, item| has_changed | change(item)),
        Some(value) => change(value),
        None => false,
    }
}

pub fn set<'a>(object: &mut Node<'a>, name: &'a str, value: Node<'a>) -> bool {
    match (object.get_mut(name), value) {
        (Some(old), value) => replace(old, value),
        (None, value) => {
            let Node::Object(fields) = object else { return false };
            fields.push((name.into(), value));
            true
        }
    }
}

pub fn replace<'a>(old: &mut Node<'a>, new: Node<'a>) -> bool {
    std::mem::replace(old, new) != *old
}

/// Gives a value to a text that must not be empty.
pub fn fill(object: &mut Node, name: &str) -> bool {
    object.get_mut(name).is_some_and(|value| value.text() == Some("") && replace(value, text("unknown")))
}

/// The text of a field, which is empty if it has none.
pub fn text_of<'a>(object: &'a Node, name: &str) -> &'a str {
    object.get(name).and_then(Node::text).unwrap_or_default()
}

pub fn lookup(table: &[(&str, &'static str)], key: &str) -> Option<&'static str> {
    table.iter().find(|(name, _)| key == *name).map(|(_, names)| *names)
}

pub fn text<'a>(text: impl Into<Cow<'a, str>>) -> Node<'a> {
    Node::Text(text.into())
}

pub fn number(number: u64) -> Node<'static> {
    Node::Number(number.into())
}

pub fn object<'a, const N: usize>(fields: [(&'a str, Node<'a>); N]) -> Node<'a> {
    Node::Object(fields.map(|(name, value)| (name.into(), value)).into())
}
