//! Writes the tree as block YAML that reads back the same.

use super::read::typed_scalar;
use super::{Map, Node, Value};

/// Appends `node` as one item of a top-level list.
pub(crate) fn write_list_item(out: &mut String, node: &Node) {
    out.push_str("- ");
    write_node(out, node, 2);
}

/// The lines of `map`, each from column `indent`. An empty map has none.
pub(crate) fn write_map(map: &Map, indent: usize) -> String {
    let mut out = String::new();
    for (key, value) in map {
        out.push_str(&" ".repeat(indent));
        write_entry(&mut out, key, value, indent);
    }
    out
}

fn write_entry(out: &mut String, key: &str, value: &Node, indent: usize) {
    let gap = if is_block(value) { format!("\n{}", " ".repeat(indent + 2)) } else { " ".to_owned() };
    out.push_str(&format!("{}:{gap}", string(key)));
    write_node(out, value, indent + 2);
}

/// Writes from the middle of a line. Any further lines start at column `indent`.
fn write_node(out: &mut String, node: &Node, indent: usize) {
    let margin = |index: usize| " ".repeat(if index == 0 { 0 } else { indent });
    match &node.value {
        Value::List(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                out.push_str(&format!("{}- ", margin(index)));
                write_node(out, item, indent + 2);
            }
        }
        Value::Map(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                out.push_str(&margin(index));
                write_entry(out, key, value, indent);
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

fn is_block(node: &Node) -> bool {
    match &node.value {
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
