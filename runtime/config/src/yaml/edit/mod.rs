//! Changes values in a YAML text. Every comment stays, and so does the text of every value that does not change.
//!
//! A change is first made to the tree. [`rewrite`] then changes the text wherever the old and new trees differ, and the
//! result is accepted only if it reads back as the new tree and has the same comments.

mod layout;
mod rewrite;
#[cfg(test)]
mod tests;

use serde_json::Value as Json;

use super::read::MAX_DEPTH;
use super::{Map, Node, Value, read};
use crate::files::{MAX_FILE_BYTES, MAX_FILE_MIB};
use crate::{Error, Position, Result};
use layout::Layout;
use rewrite::rewrite;

const BOM: &str = "\u{feff}";

/// A YAML text that can be edited. An edit that fails leaves it unchanged.
///
/// A path leads from the root to a value. Each step is the key of a map, or the index of a list item in decimal.
pub struct Document {
    text: String,
    root: Node,
    file: Position,
}

impl Document {
    pub(crate) fn read(text: String, file: Position) -> Result<Self> {
        Ok(Self { root: read(text.trim_start_matches(BOM), &file)?, text, file })
    }

    /// The text with the edits so far.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn root(&self) -> &Node {
        &self.root
    }

    pub(crate) fn file(&self) -> &Position {
        &self.file
    }

    /// The value as JSON. Each `!!js` expression becomes the string `!!js SOURCE`.
    pub fn to_unevaluated_json(&self) -> Json {
        self.root.to_unevaluated_json()
    }

    /// Sets the value at `path`, and makes any maps on the way that are missing or null.
    pub fn set(&mut self, path: &[impl AsRef<str>], value: &Json) -> Result<()> {
        let mut root = self.root.clone();
        *self.descend(&mut root, path)? = Node::from_json(value, &self.file);
        self.update(root)
    }

    /// Adds an item at the end of the list at `path`, and makes the list if it is missing or null.
    pub fn append(&mut self, path: &[impl AsRef<str>], item: &Json) -> Result<()> {
        let mut root = self.root.clone();
        let list = self.descend(&mut root, path)?;
        let mut items = list.clone().into_list("the value to append to")?;
        items.push(Node::from_json(item, &self.file));
        list.value = Value::List(items);
        self.update(root)
    }

    /// Removes the map entry or list item at `path`. Does nothing if there is none.
    pub fn remove(&mut self, path: &[impl AsRef<str>]) -> Result<()> {
        let Some((last, parent_path)) = path.split_last() else {
            return Err(Error::at(&self.file, "the path to remove is empty; name a key or an index"));
        };
        let mut root = self.root.clone();
        let parent = parent_path.iter().try_fold(&mut root, |node, step| child(node, step.as_ref()));
        match (parent.map(|parent| &mut parent.value), last.as_ref().parse()) {
            (Some(Value::Map(map)), _) => _ = map.shift_remove(last.as_ref()),
            (Some(Value::List(items)), Ok(index)) if index < items.len() => _ = items.remove(index),
            _ => {}
        }
        self.update(root)
    }

    /// Finds the value at `path`. A key that is missing is added with the value null.
    fn descend<'a>(&self, root: &'a mut Node, path: &[impl AsRef<str>]) -> Result<&'a mut Node> {
        if path.len() > MAX_DEPTH {
            return Err(Error::at(&self.file, format!("the path is longer than the limit of {MAX_DEPTH} steps")));
        }
        path.iter().map(AsRef::as_ref).try_fold(root, |node, step| {
            if node.is_null() {
                node.value = Value::Map(Map::new());
            }
            if let Value::Map(map) = &mut node.value {
                map.entry(step.to_owned()).or_insert(Node { value: Value::Null, at: self.file.clone() });
            }
            let shape = format!("a map, or a list that has the index {}", self.file.source.quote(step));
            let error = node.expected("the value to change", &shape);
            child(node, step).ok_or(error)
        })
    }

    fn update(&mut self, wanted: Node) -> Result<()> {
        if wanted == self.root {
            return Ok(());
        }
        let body = self.text.trim_start_matches(BOM);
        let bom = &self.text[..self.text.len() - body.len()];
        let line_ending = if body.contains("\r\n") { "\r\n" } else { "\n" };
        // YAML ends a line at a lone CR too.
        let mut before = body.replace("\r\n", "\n").replace('\r', "\n");
        if !before.is_empty() && !before.ends_with('\n') {
            before.push('\n');
        }

        let refusal = || Error::at(&self.file, "can't make this change and keep the rest as it is; use an editor");
        // The final newline that was added may change a block scalar, so the text is read again.
        let old = read(&before, &self.file).map_err(|_| refusal())?;
        let layout = Layout::of(&before, &old).ok_or_else(refusal)?;
        let after = rewrite(&layout, &old, &wanted);
        let text = format!("{bom}{}", after.replace('\n', line_ending));
        if text.len() as u64 > MAX_FILE_BYTES {
            let message = format!("this change would make the file larger than the limit of {MAX_FILE_MIB} MiB");
            return Err(Error::at(&self.file, message));
        }

        let edited = Self::read(text, self.file.clone()).map_err(|_| refusal())?;
        let has_same_comments = |new: Layout| new.comment_texts().eq(layout.comment_texts());
        if edited.root != wanted || !Layout::of(&after, &edited.root).is_some_and(has_same_comments) {
            return Err(refusal());
        }
        *self = edited;
        Ok(())
    }
}

fn child<'a>(node: &'a mut Node, step: &str) -> Option<&'a mut Node> {
    match &mut node.value {
        Value::Map(map) => map.get_mut(step),
        Value::List(items) => items.get_mut(step.parse::<usize>().ok()?),
        _ => None,
    }
}
