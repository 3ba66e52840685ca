//! Changes to a patch file that leave the rest of its text, comments too, as it was.
//!
//! Each change is made to the tree and to the lines. It counts only if the new lines read as the new tree.

use std::ops::Range;
use std::path::Path;

use serde_json::{Value as Json, json};

use crate::source::Source;
use crate::yaml::{self, Node, Value};
use crate::{Error, Position, Result, files};

/// The text of a patch file.
pub struct PatchText {
    lines: Vec<String>,
    patches: Vec<Node>,
    line_ending: &'static str,
    file: Position,
}

/// A patch to a row, or a row in the `insert` of a patch.
#[derive(Clone, Copy)]
struct Place {
    patch: usize,
    row: Option<usize>,
}

impl PatchText {
    /// A missing file is empty.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&files::read_text(path)?.unwrap_or_default(), Source::file(path).whole())
    }

    fn parse(text: &str, file: Position) -> Result<Self> {
        let patches = yaml::read(text, &file)?.into_list("a patch file")?;
        let line_ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
        // YAML ends a line at a lone CR too.
        let lines = text.replace("\r\n", "\n").split_terminator(['\n', '\r']).map(String::from).collect();
        Ok(Self { lines, patches, line_ending, file })
    }

    pub fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [line, self.line_ending]).collect()
    }

    /// Adds a patch after the others.
    pub fn append(&mut self, patch: &Json) -> Result<()> {
        let node = yaml::read(&patch.to_string(), &self.file)?;
        let mut written = String::new();
        yaml::write_list_item(&mut written, &node);
        let margin = self.patches.first().map_or(0, |first| indentation(&self.lines[line_of(first)]));
        let mut block = self.lines.clone();
        if self.patches.is_empty() {
            block
                .iter_mut()
                .filter_map(|line| Some((line.strip_prefix("[]")?.trim().to_string(), line)))
                .for_each(|(rest, line)| *line = rest);
        }
        block.extend(indented(&written, margin));
        let mut flow = self.lines.clone();
        if let Some(last) = flow.iter_mut().rfind(|line| line.trim_end().ends_with(']')) {
            *last = format!("{}, {patch}]", last.trim_end().strip_suffix(']').unwrap_or_default());
        }
        self.accept([block, flow], [&self.patches[..], &[node]].concat(), "add a patch")
    }

    /// One field of the row that this file inserts with `id`. Null if there is none.
    pub fn get(&self, id: &str, key: &str) -> Result<Json> {
        let row = self.places(id).find_map(|place| Some(&rows(&self.patches[place.patch])[place.row?]));
        let plain = row.and_then(|row| field(row, key)).map_or(Ok(Json::Null), Node::to_plain_json);
        plain.map_err(|_| {
            Error::at(&self.file, format!("`{key}` of the row {id:?} has !!js; move that to a later patch"))
        })
    }

    /// Sets one field of the row that this file inserts with `id`.
    pub fn set(&mut self, id: &str, key: &str, value: &Json) -> Result<()> {
        let place = self.places(id).find(|place| place.row.is_some());
        let place =
            place.ok_or_else(|| Error::at(&self.file, format!("this file no longer inserts the row {id:?}")))?;
        let entry = yaml::read(&json!({key: value}).to_string(), &self.file)?.into_map("an entry")?;
        let mut patches = self.patches.clone();
        let Value::Map(fields) = &mut rows_of(&mut patches[place.patch])[place.row.unwrap_or(0)].value else {
            unreachable!()
        };
        let (row, at) = (self.span(place), fields.get_index_of(key));
        let start = at.map_or(row.end, |at| line_of(&fields[at]));
        let end = at.and_then(|at| fields.get_index(at + 1)).map_or(row.end, |(_, next)| line_of(next));
        let first = &self.lines[row.start];
        let margin = first.len() - first.trim_start_matches([' ', '-']).len();
        fields.extend(entry.clone());
        let mut whole = String::new();
        yaml::write_list_item(&mut whole, &rows_of(&mut patches[place.patch])[place.row.unwrap_or(0)]);
        let candidates = [
            self.spliced(start..end, indented(&yaml::write_map(&entry, 0), margin)),
            self.spliced(row, indented(&whole, indentation(first))),
        ];
        self.accept(candidates, patches, &format!("set `{key}` of the row {id:?}"))
    }

    /// Removes the row with `id` and every patch to it. There need be none.
    pub fn remove(&mut self, id: &str) -> Result<()> {
        while let Some(mut place) = { self.places(id).next() } {
            let mut patches = self.patches.clone();
            place.row = place.row.filter(|_| rows_of(&mut patches[place.patch]).len() > 1);
            match place.row {
                Some(row) => rows_of(&mut patches[place.patch]).remove(row),
                None => patches.remove(place.patch),
            };
            self.accept([self.spliced(self.span(place), Vec::new())], patches, &format!("remove the row {id:?}"))?;
        }
        Ok(())
    }

    fn places(&self, id: &str) -> impl Iterator<Item = Place> + use<> {
        let has_id = |node: &Node| field(node, "id").is_some_and(|its| its.as_str("id").is_ok_and(|its| its == id));
        let mut places = Vec::new();
        for (patch, node) in self.patches.iter().enumerate() {
            places.extend(has_id(node).then_some(Place { patch, row: None }));
            places.extend(rows(node).iter().position(has_id).map(|row| Place { patch, row: Some(row) }));
        }
        places.into_iter()
    }

    /// Without the comments and blank lines at its end, which belong to what follows.
    fn span(&self, Place { patch, row }: Place) -> Range<usize> {
        let node = &self.patches[patch];
        let next = row.and_then(|row| rows(node).get(row + 1)).or(self.patches.get(patch + 1));
        let start = line_of(row.map_or(node, |row| &rows(node)[row]));
        let end = next.map_or(self.lines.len(), line_of);
        start..(start..end).rfind(|line| !is_remark(&self.lines[*line])).map_or(start, |last| last + 1)
    }

    /// Comments in the range stay.
    fn spliced(&self, range: Range<usize>, new: Vec<String>) -> Vec<String> {
        let old = self.lines.get(range.clone()).unwrap_or_default();
        let comments = old.iter().filter_map(|line| match line.split_once(" #") {
            _ if is_remark(line) => Some(line.clone()),
            Some((code, comment)) if code.matches(['"', '\'']).count() % 2 == 0 => {
                Some(format!("{}#{comment}", " ".repeat(indentation(line))))
            }
            _ => None,
        });
        let kept = self.lines.iter().take(range.start).cloned().chain(new).chain(comments);
        kept.chain(self.lines.iter().skip(range.end).cloned()).collect()
    }

    fn accept<const N: usize>(&mut self, candidates: [Vec<String>; N], expected: Vec<Node>, what: &str) -> Result<()> {
        let read = candidates.into_iter().filter_map(|lines| {
            Self::parse(&String::from_iter(lines.iter().flat_map(|line| [line, "\n"])), self.file.clone()).ok()
        });
        let fitting = read.into_iter().find(|candidate| candidate.patches == expected);
        let refusal = || {
            Error::at(
                &self.file,
                format!(
                    "can't {what} and keep the rest; write each patch and row from a line of its own, after \"- \""
                ),
            )
        };
        *self = Self { line_ending: self.line_ending, ..fitting.ok_or_else(refusal)? };
        Ok(())
    }
}

fn field<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    node.as_map("a patch").ok()?.get(key)
}

fn rows(patch: &Node) -> &[Node] {
    if let Some(Node { value: Value::List(rows), .. }) = field(patch, "insert") { rows } else { &[] }
}

fn rows_of(patch: &mut Node) -> &mut Vec<Node> {
    if let Value::Map(fields) = &mut patch.value
        && let Value::List(rows) = &mut fields["insert"].value
    {
        return rows;
    }
    unreachable!("a place with a row is in an insert")
}

fn line_of(node: &Node) -> usize {
    node.at.line().unwrap_or(1) - 1
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn indented(text: &str, margin: usize) -> Vec<String> {
    text.lines().map(|line| format!("{}{line}", " ".repeat(margin))).collect()
}

fn is_remark(line: &str) -> bool {
    line.trim().is_empty() || line.trim().starts_with('#')
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn parse(text: &str) -> PatchText {
        PatchText::parse(text, Source::file(Path::new("/p.yml")).whole()).unwrap()
    }

    #[test]
    fn an_empty_list_and_a_json_one_are_added_to() {
        let mut empty = parse("# mine\n[] # none yet\n");
        empty.append(&json!({"id": "a"})).unwrap();
        assert_eq!(empty.text(), "# mine\n# none yet\n- id: a\n");
        let mut flow = parse("[{\"id\": \"a\"}]");
        flow.append(&json!({"id": "b"})).unwrap();
        assert_eq!(flow.text(), "[{\"id\": \"a\"}, {\"id\":\"b\"}]\n");
    }

    #[test]
    fn a_lone_carriage_return_ends_a_line() {
        let mut patch = parse("# mine\r- id: a\r");
        patch.append(&json!({"id": "b"})).unwrap();
        assert_eq!(patch.text(), "# mine\n- id: a\n- id: b\n");
    }

    #[test]
    fn a_field_changes_and_the_users_own_stay() {
        let mut patch =
            parse("- insert:\n  - id: a\n    name: old # pinned\n    # mine\n    config: {x: !!js y}\n# end\n");
        patch.set("a", "name", &json!("new")).unwrap();
        patch.set("a", "grants", &json!({"env": ["A"]})).unwrap();
        let row = "  - id: a\n    name: new\n    # pinned\n    # mine\n    config: {x: !!js y}\n    grants:\n      env:\n        - A\n";
        assert_eq!(patch.text(), format!("- insert:\n{row}# end\n"));
    }

    #[test]
    fn rows_that_share_a_line_are_refused_and_kept() {
        let text = "- insert: [{id: a, name: a}, {id: b, name: b}]\n";
        let mut patch = parse(text);
        assert!(patch.remove("a").unwrap_err().to_string().contains("a line of its own"));
        assert_eq!(patch.text(), text);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn adding_and_removing_a_row_gives_the_text_back(
            parts in prop::collection::vec(prop::sample::select(vec![
                "# note\n", "\n", "- {id: x, disabled: true} # why\n", "- insert:\n    - id: y\n      name: !!js z\n",
                "- id: x\n  config:\n    text: |\n      # not a comment\n",
            ]), 0..6),
            name in "[ -\"$-~]{0,12}",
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
