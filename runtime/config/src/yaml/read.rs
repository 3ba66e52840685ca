//! Builds the tree from the parser's events, within limits.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::Number;

use super::{Map, Node, Value, json_number};
use crate::{Error, Position, Result};

pub(super) const MAX_DEPTH: usize = 64;
const MAX_EXPANDED_MIB: usize = 4;
/// The size that each node adds on top of its text, so that many empty nodes reach the limit too.
const NODE_BYTES: usize = 32;
const QUOTE_JS: &str = "put the whole expression after !!js in double quotes";

/// Reads the one document in `text`. A text without a document reads as null.
pub(crate) fn read(text: &str, file: &Position) -> Result<Node> {
    // The parser takes a NUL for the end of the file and would drop the rest.
    if let Some(line) = text.lines().position(|line| line.contains('\0')) {
        return Err(Error::at(&file.on_line(line + 1), "this line holds a NUL byte; save the file as UTF-8 text"));
    }
    let mut reader =
        Reader { parser: Parser::new_from_str(text), text, file, anchors: HashMap::new(), size: 0, deepest: 0 };
    let mut document = Node { value: Value::Null, at: file.clone() };
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(document),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, at) => match reader.node(event, at, 0)? {
                node if node.is_null() => {}
                node if document.is_null() => document = node,
                node => return Err(Error::at(&node.at, "a second YAML document starts here; remove the \"---\"")),
            },
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    file: &'a Position,
    anchors: HashMap<usize, Anchor>,
    /// The size of the tree so far, with aliases expanded.
    size: usize,
    /// The greatest depth reached inside the node that is being read.
    deepest: usize,
}

struct Anchor {
    node: Node,
    size: usize,
    height: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Position)> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, self.file.on_line(span.start.line()))),
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Ok((Event::StreamEnd, self.file.clone())),
        }
    }

    fn syntax_error(&self, error: &ScanError) -> Error {
        let mut line = error.marker().line();
        // The marker is at the start of the scalar that the tab would continue.
        if error.info().contains("found a tab") {
            line +=
                self.text.lines().skip(line).position(|text| text.starts_with('\t')).map_or(0, |skipped| skipped + 1);
        }
        let text = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let cause = if self.file.source.secret { "check the quotes and the indentation" } else { error.info() };
        let message = if text.starts_with('\t') {
            format!("invalid YAML: {cause}; indent with spaces, not tabs")
        } else if text.contains("!!js") {
            format!("invalid YAML: {cause}; {QUOTE_JS}")
        } else {
            format!("invalid YAML: {cause}")
        };
        Error::at(&self.file.on_line(line), message)
    }

    fn grow(&mut self, size: usize, depth: usize, at: &Position) -> Result<()> {
        self.size += size;
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(Error::at(at, format!("values nest deeper than the limit of {MAX_DEPTH} levels")));
        }
        if self.size > MAX_EXPANDED_MIB << 20 {
            let message = format!("with its aliases expanded, this file passes the limit of {MAX_EXPANDED_MIB} MiB");
            return Err(Error::at(at, message));
        }
        Ok(())
    }

    fn node(&mut self, event: Event<'a>, at: Position, depth: usize) -> Result<Node> {
        let size_before = self.size;
        let deepest_before = std::mem::replace(&mut self.deepest, depth);
        self.grow(NODE_BYTES, depth, &at)?;
        let (value, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.grow(text.len(), depth, &at)?;
                // The parser's string has much spare room, so the tree keeps a copy.
                (scalar(text.to_string(), style, tag.as_deref(), &at)?, anchor)
            }
            Event::SequenceStart(anchor, tag) => {
                check_collection_tag(tag.as_deref(), "seq", &at)?;
                (self.list(depth + 1)?, anchor)
            }
            Event::MappingStart(anchor, tag) => {
                check_collection_tag(tag.as_deref(), "map", &at)?;
                (self.map(depth + 1)?, anchor)
            }
            Event::Alias(anchor) => (self.alias(anchor, depth, &at)?, 0),
            _ => return Err(Error::at(&at, "invalid YAML: a value is missing")),
        };
        let node = Node { value, at };
        if anchor != 0 {
            let (size, height) = (self.size - size_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchor { node: node.clone(), size, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, depth: usize, at: &Position) -> Result<Value> {
        let Some(&Anchor { size, height, .. }) = self.anchors.get(&anchor) else {
            return Err(Error::at(at, "this alias refers to a value that contains it"));
        };
        self.grow(size, depth + height, at)?;
        Ok(self.anchors[&anchor].node.value.clone())
    }

    fn list(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::List(items)),
                (event, at) => items.push(self.node(event, at, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value> {
        let mut map = Map::new();
        let mut merged = Vec::new();
        loop {
            let (event, at) = self.next()?;
            let is_merge = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<");
            let key = match event {
                Event::MappingEnd => break,
                event => key_text(self.node(event, at.clone(), depth)?)?,
            };
            let (event, _) = self.next()?;
            let node = self.node(event, at, depth)?;
            if is_merge {
                merged.extend(if let Value::List(items) = node.value { items } else { vec![node] });
            } else if let Some(first) = map.get(&key).and_then(|first| first.at.line()) {
                let key = self.file.source.quote(&key);
                return Err(Error::at(&node.at, format!("duplicate key {key}, first set on line {first}; keep one")));
            } else {
                map.insert(key, node);
            }
        }
        for defaults in merged {
            for (key, node) in defaults.into_map("what \"<<\" merges")? {
                map.entry(key).or_insert(node);
            }
        }
        Ok(Value::Map(map))
    }
}

fn key_text(key: Node) -> Result<String> {
    match key.value {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::Js(_) => Err(Error::at(&key.at, format!("YAML reads the \": \" here as ending a key; {QUOTE_JS}"))),
        _ => Err(key.expected("a key", "a string")),
    }
}

fn core_name(tag: &Tag) -> Option<&str> {
    tag.is_yaml_core_schema().then_some(tag.suffix.as_str())
}

fn scalar(text: String, style: ScalarStyle, tag: Option<&Tag>, at: &Position) -> Result<Value> {
    let Some(tag) = tag else {
        let typed = if style == ScalarStyle::Plain { typed_scalar(&text) } else { None };
        return Ok(typed.unwrap_or(Value::String(text)));
    };
    match (core_name(tag), typed_scalar(&text)) {
        (Some("js"), _) => Ok(Value::Js(text)),
        (Some("str"), _) => Ok(Value::String(text)),
        (Some("int" | "float"), Some(value @ Value::Number(_)))
        | (Some("bool"), Some(value @ Value::Bool(_)))
        | (Some("null"), Some(value @ Value::Null)) => Ok(value),
        _ => Err(tag_error(tag, at)),
    }
}

fn check_collection_tag(tag: Option<&Tag>, expected: &str, at: &Position) -> Result<()> {
    match tag {
        Some(tag) if core_name(tag) != Some(expected) => Err(tag_error(tag, at)),
        _ => Ok(()),
    }
}

fn tag_error(tag: &Tag, at: &Position) -> Error {
    let message = match core_name(tag) {
        _ if at.source.secret => "a value starts with \"!\"; put it in quotes".to_owned(),
        Some("js") => format!("YAML reads this expression as a list or map; {QUOTE_JS}"),
        Some(name) => format!("the tag !!{name} is not supported on this value; an expression is tagged !!js"),
        None if tag.suffix == "js" => "unknown tag !js; write !!js, with two marks".to_owned(),
        None => format!("unknown tag {tag}; tag an expression !!js, or quote text that starts with \"!\""),
    };
    Error::at(at, message)
}

/// Returns the null, boolean or number that unquoted text stands for, or `None` if the text is a string.
pub(super) fn typed_scalar(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(Value::Bool(true)),
        "false" | "False" | "FALSE" => Some(Value::Bool(false)),
        _ => number(text).map(Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            return u64::from_str_radix(digits, radix).ok().map(Number::from);
        }
    }
    let integer = text.parse::<i64>().map(Number::from).or_else(|_| text.parse::<u64>().map(Number::from));
    integer.ok().or_else(|| json_number(text.parse().ok()?))
}
