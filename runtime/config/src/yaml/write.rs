//! Writes the tree as YAML that reads back the same.

use super::read::typed_scalar;
use super::{Node, Value};

/// Appends `node` as one item of a top-level list.
pub(crate) fn write_list_item(out: &mut String, node: &Node) {
    out.push_str("- ");
    write_value(out, &node.value, 2);
}

/// Writes `value` in block style, from column 0 and with a final newline.
pub(super) fn block(value: &Value) -> String {
    let mut out = String::new();
    write_value(&mut out, value, 0);
    out
}

/// Whether the entries of a flow collection share one line or each take their own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wrap {
    Inline,
    Lines,
}

/// Writes `value` in flow style. Apart from `!!js` the result is JSON, so that a file that is JSON stays JSON.
pub(super) fn flow(value: &Value, wrap: Wrap) -> String {
    let (open, close) = match value {
        Value::List(_) => ('[', ']'),
        Value::Map(_) => ('{', '}'),
        Value::String(text) => return double_quoted(text),
        Value::Js(source) => return format!("!!js {}", double_quoted(source)),
        _ => return block(value).trim_end().to_owned(),
    };
    match flow_entries(value, wrap) {
        entries if entries.is_empty() || wrap == Wrap::Inline => format!("{open}{entries}{close}"),
        entries => format!("{open}\n  {}\n{close}", entries.replace('\n', "\n  ")),
    }
}

/// Writes the entries of a list or map in flow style, without the brackets around them.
pub(super) fn flow_entries(collection: &Value, wrap: Wrap) -> String {
    let entries: Vec<String> = match collection {
        Value::List(items) => items.iter().map(|item| flow(&item.value, wrap)).collect(),
        Value::Map(map) => {
            map.iter().map(|(key, node)| format!("{}: {}", double_quoted(key), flow(&node.value, wrap))).collect()
        }
        _ => Vec::new(),
    };
    entries.join(if wrap == Wrap::Inline { ", " } else { ",\n" })
}

fn write_entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let gap = if is_block(value) { format!("\n{}", " ".repeat(indent + 2)) } else { " ".to_owned() };
    out.push_str(&format!("{}:{gap}", string(key)));
    write_value(out, value, indent + 2);
}

/// Writes from the middle of a line. Any further lines start at column `indent`.
fn write_value(out: &mut String, value: &Value, indent: usize) {
    let margin = |index: usize| " ".repeat(if index == 0 { 0 } else { indent });
    match value {
        Value::List(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                out.push_str(&format!("{}- ", margin(index)));
                write_value(out, &item.value, indent + 2);
            }
        }
        Value::Map(map) if !map.is_empty() => {
            for (index, (key, node)) in map.iter().enumerate() {
                out.push_str(&margin(index));
                write_entry(out, key, &node.value, indent);
            }
        }
        Value::List(_) => out.push_str("[]\n"),
        Value::Map(_) => out.push_str("{}\n"),
        Value::Null => out.push_str("null\n"),
        Value::Bool(flag) => out.push_str(&format!("{flag}\n")),
        Value::Number(number) => out.push_str(&format!("{number}\n")),
        Value::String(text) => out.push_str(&format!("{}\n", string(text))),
        Value::Js(source) => out.push_str(&format!("!!js {}\n", string(source))),
    }
}

/// Whether the value starts on the line after its key.
pub(super) fn is_block(value: &Value) -> bool {
    match value {
        Value::List(items) => !items.is_empty(),
        Value::Map(map) => !map.is_empty(),
        _ => false,
    }
}

fn string(text: &str) -> String {
    if needs_no_quotes(text) {
        return text.to_owned();
    }
    if !text.contains(|c| c == '\'' || needs_escape(c)) {
        return format!("'{text}'");
    }
    double_quoted(text)
}

fn double_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\t' => quoted.extend(c.escape_default()),
            _ if needs_escape(c) => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

fn needs_no_quotes(text: &str) -> bool {
    // Readers of YAML 1.1 take these for booleans.
    const OLD_BOOLEANS: [&str; 6] = ["y", "n", "yes", "no", "on", "off"];
    text.starts_with(|c: char| c.is_alphabetic() || c == '/')
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_escape)
        && !OLD_BOOLEANS.iter().any(|word| word.eq_ignore_ascii_case(text))
        && typed_scalar(text).is_none()
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
