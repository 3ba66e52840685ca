//! Adds, changes and removes rows in a patch file.

use std::path::Path;

use serde_json::Value as Json;

use crate::source::Source;
use crate::yaml::{Document, Node, Value};
use crate::{Error, Position, Result, files};

const ROOT: [&str; 0] = [];

/// A patch file that is being edited. Its comments and its other patches stay as they are.
pub struct PatchFile(Document);

impl PatchFile {
    /// A missing file counts as empty.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(files::read_text(path)?.unwrap_or_default(), Source::file(path).whole())
    }

    fn parse(text: String, file: Position) -> Result<Self> {
        let document = Document::read(text, file)?;
        document.root().clone().into_list("a patch file")?;
        Ok(Self(document))
    }

    /// The text with the edits so far.
    pub fn text(&self) -> &str {
        self.0.text()
    }

    /// Adds a patch after the others.
    pub fn append(&mut self, patch: &Json) -> Result<()> {
        self.0.append(&ROOT, patch)
    }

    /// Returns one field of the row that this file inserts with `id`, or null if there is no such row or field.
    pub fn get(&self, id: &str, key: &str) -> Result<Json> {
        let value = self.find_row(id).and_then(|(patch, row)| field(&rows(&self.patches()[patch])[row], key));
        value.map_or(Ok(Json::Null), Node::to_plain_json).map_err(|_| {
            Error::at(self.0.file(), format!("`{key}` of the row {id:?} has !!js; move that to a later patch"))
        })
    }

    /// Sets one field of the row that this file inserts with `id`.
    pub fn set(&mut self, id: &str, key: &str, value: &Json) -> Result<()> {
        let missing = || Error::at(self.0.file(), format!("this file no longer inserts the row {id:?}"));
        let (patch, row) = self.find_row(id).ok_or_else(missing)?;
        self.0.set(&[&patch.to_string(), "insert", &row.to_string(), key], value).map_err(|error| error.in_row(id))
    }

    /// Changes one field where this file last sets it for the row, or else adds a patch that sets it. `change` gets the
    /// field's value, or null.
    pub fn update(&mut self, id: &str, key: &str, change: impl FnOnce(Json) -> Json) -> Result<()> {
        let patches = self.patches().iter().enumerate().rev();
        let last =
            patches.filter(|(_, patch)| has_id(patch, id)).find_map(|(at, patch)| Some((at, field(patch, key)?)));
        match last {
            Some((at, value)) => {
                let value = change(value.to_plain_json()?);
                self.0.set(&[&at.to_string(), key], &value).map_err(|error| error.in_row(id))
            }
            None if self.find_row(id).is_some() => self.set(id, key, &change(self.get(id, key)?)),
            None => self.append(&serde_json::json!({"id": id, key: change(Json::Null)})),
        }
    }

    /// Removes the row with `id` and every patch to it, if there are any.
    pub fn remove(&mut self, id: &str) -> Result<()> {
        loop {
            let removed = match self.find_row(id) {
                Some((patch, row)) if rows(&self.patches()[patch]).len() > 1 => {
                    self.0.remove(&[&patch.to_string(), "insert", &row.to_string()])
                }
                Some((patch, _)) => self.remove_patch(patch),
                None => match self.patches().iter().position(|patch| has_id(patch, id)) {
                    Some(patch) => self.remove_patch(patch),
                    None => return Ok(()),
                },
            };
            removed.map_err(|error| error.in_row(id))?;
        }
    }

    /// The last patch leaves no `[]` behind, so that the user can add a patch by adding lines.
    fn remove_patch(&mut self, index: usize) -> Result<()> {
        if self.patches().len() == 1 { self.0.set(&ROOT, &Json::Null) } else { self.0.remove(&[index.to_string()]) }
    }

    /// Returns the index of the patch that inserts the row, and the row's index in that patch.
    fn find_row(&self, id: &str) -> Option<(usize, usize)> {
        let mut patches = self.patches().iter().enumerate();
        patches.find_map(|(index, patch)| Some((index, rows(patch).iter().position(|row| has_id(row, id))?)))
    }

    fn patches(&self) -> &[Node] {
        items(self.0.root())
    }
}

fn field<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    if let Value::Map(map) = &node.value { map.get(key) } else { None }
}

fn items(node: &Node) -> &[Node] {
    if let Value::List(items) = &node.value { items } else { &[] }
}

fn rows(patch: &Node) -> &[Node] {
    field(patch, "insert").map_or(&[], items)
}

fn has_id(node: &Node, id: &str) -> bool {
    matches!(field(node, "id"), Some(Node { value: Value::String(found), .. }) if found == id)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> PatchFile {
        PatchFile::parse(text.into(), Source::file(Path::new("/p.yml")).whole()).unwrap()
    }

    #[test]
    fn a_field_changes_and_the_users_own_fields_stay() {
        let text = "- insert:\n  - id: a\n    name: old # pinned\n    # mine\n    config: {x: !!js y}\n# end\n";
        let mut patch = parse(text);
        patch.set("a", "name", &json!("new")).unwrap();
        patch.set("a", "grants", &json!({"env": ["A"]})).unwrap();
        let grants = "    grants:\n      env:\n        - A\n# end";
        assert_eq!(patch.text(), text.replace("old", "new").replace("# end", grants));
        assert!(patch.get("a", "config").unwrap_err().to_string().contains("has !!js"));
    }

    #[test]
    fn removing_a_row_leaves_the_others_of_its_patch() {
        let mut patch = parse("- insert: [{id: a, name: a}, {id: b, name: b}]\n- {id: a, disabled: true}\n");
        patch.remove("a").unwrap();
        assert_eq!(patch.text(), "- insert: [{id: b, name: b}]\n");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn adding_and_removing_a_row_gives_the_text_back(
            parts in prop::collection::vec(prop::sample::select(vec![
                "# note\n", "\n", "- {id: x, disabled: true} # why\n", "- insert:\n    - id: y\n      name: !!js z\n",
                "- id: x\n  config:\n    text: |\n      # not a comment\n",
            ]), 0..6),
            name in "[ -~]{0,12}",
            is_crlf: bool,
        ) {
            let text = parts.concat().replace('\n', if is_crlf { "\r\n" } else { "\n" });
            let mut patch = parse(&text);
            patch.append(&json!({"insert": [{"id": "new", "name": "first"}]})).unwrap();
            patch.set("new", "name", &json!(name)).unwrap();
            patch.append(&json!({"id": "new", "optional": true})).unwrap();
            patch.remove("new").unwrap();
            prop_assert_eq!(patch.text(), text);
        }
    }
}
