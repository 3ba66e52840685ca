//! Changes one entry in the text of the credentials file, and as little else as it can.

use std::ops::Range;

use crate::credentials::{is_name, refs_of};
use crate::source::Source;
use crate::yaml::{self, Map, Node, Value, write_map};
use crate::{Credentials, Environment, Error, Position, Result, files};

impl Credentials {
    /// The text that the credentials file should have with `name` set to `secret`, or without `name`. Absent if there
    /// is no such entry to remove. Fails if the file is malformed.
    pub fn edited(env: &Environment, name: &str, secret: Option<&str>) -> Result<Option<String>> {
        let path = Self::path(env);
        let text = files::read_text(&path)?.unwrap_or_default();
        edit(&text, &Source { secret: true, ..Source::file(&path) }.whole(), name, secret)
    }

    /// Whether an entry may have this name.
    pub fn is_name(name: &str) -> bool {
        is_name(name)
    }
}

/// Tries ever larger rewrites, and takes the first that reads back as it should.
fn edit(text: &str, file: &Position, name: &str, secret: Option<&str>) -> Result<Option<String>> {
    let parsed = yaml::read(text, file)?;
    if !refs_of(parsed.clone(), file)?.iter().any(|(stored, _)| stored == name) && secret.is_none() {
        return Ok(None);
    }
    let node = |value| Node { value, at: file.clone() };
    let before = parsed.clone().into_map("").unwrap_or_default();
    let is_flat = !before.is_empty() && !before.contains_key("version");
    let old_refs = if is_flat { before.clone() } else { section(&before) };
    let entry = Map::from_iter(secret.map(|secret| (name.to_owned(), node(Value::String(secret.into())))));
    let mut refs = old_refs.clone();
    refs.retain(|stored, _| stored != name || secret.is_some());
    refs.extend(entry.clone());
    let refs_entry = Map::from([("refs".to_owned(), node(Value::Map(refs.clone())))]);
    let mut wanted = if is_flat { refs } else { before.clone() };
    if !is_flat {
        wanted.entry("version".into()).or_insert(node(Value::Number(1.into())));
        wanted.extend(refs_entry.clone());
    }

    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let text = Text { lines: text.lines().collect(), file, parsed };
    let end = text.lines.len()..text.lines.len();
    let one_entry = || match old_refs.get(name) {
        Some(old) => {
            let lines = text.lines_of(old);
            let note = text.comment(lines.start).filter(|_| secret.is_some()).map(|comment| format!(" {comment}"));
            let written = write_map(&entry, text.indent(lines.start));
            Some(text.spliced(lines, &format!("{}{}", written.trim_end(), note.unwrap_or_default())))
        }
        None => {
            let last = text.lines_of(old_refs.last()?.1);
            Some(text.spliced(last.end..last.end, &write_map(&entry, text.indent(last.start))))
        }
    };
    let one_section = || match before.get("refs") {
        Some(old) => Some(text.rewritten(text.lines_of(old), &refs_entry)),
        None => Some(text.rewritten(end.clone(), if before.is_empty() { &wanted } else { &refs_entry })),
    };
    let whole = || Some(text.rewritten(0..end.end, &wanted));
    let is_right = |edited: &String| yaml::read(edited, file).is_ok_and(|read| meaning(read) == meaning_of(&wanted));
    let attempts: [&dyn Fn() -> Option<String>; 3] = [&one_entry, &one_section, &whole];
    let edited = attempts.into_iter().find_map(|attempt| attempt().filter(is_right));
    let edited = edited.ok_or_else(|| Error::at(file, "this file's layout can't be kept; change it in an editor"))?;
    Ok(Some(edited.replace('\n', newline)))
}

fn section(document: &Map) -> Map {
    document.get("refs").and_then(|refs| refs.as_map("").ok()).cloned().unwrap_or_default()
}

fn meaning(document: Node) -> Map {
    meaning_of(&document.into_map("").unwrap_or_default())
}

/// An empty section is as good as none.
fn meaning_of(document: &Map) -> Map {
    let is_empty = |node: &Node| node.is_null() || node.as_map("").is_ok_and(Map::is_empty);
    document.iter().filter(|(_, node)| !is_empty(node)).map(|(key, node)| (key.clone(), node.clone())).collect()
}

struct Text<'a> {
    lines: Vec<&'a str>,
    file: &'a Position,
    parsed: Node,
}

impl Text<'_> {
    fn indent(&self, line: usize) -> usize {
        self.lines[line].bytes().take_while(|byte| *byte == b' ').count()
    }

    /// From a key's line to the last line of its value.
    fn lines_of(&self, entry: &Node) -> Range<usize> {
        let first = entry.at.line().unwrap_or(1) - 1;
        let has_content = |line: &usize| !matches!(self.lines[*line].trim_start().chars().next(), None | Some('#'));
        let later = (first + 1..self.lines.len()).filter(has_content);
        first..later.take_while(|line| self.indent(*line) > self.indent(first)).last().unwrap_or(first) + 1
    }

    /// A `#` starts a comment if the file means the same without the rest of the line.
    fn comment(&self, line: usize) -> Option<&str> {
        let text = self.lines[line];
        let means_the_same = |(at, _): &(usize, &str)| {
            yaml::read(&self.spliced(line..line + 1, &text[..*at]), self.file).is_ok_and(|read| read == self.parsed)
        };
        text.match_indices('#').find(means_the_same).map(|(at, _)| &text[at..])
    }

    fn spliced(&self, replaced: Range<usize>, new: &str) -> String {
        let (before, after) = (&self.lines[..replaced.start], &self.lines[replaced.end..]);
        before.iter().copied().chain(new.lines()).chain(after.iter().copied()).flat_map(|line| [line, "\n"]).collect()
    }

    /// The comments of the replaced lines move above the new ones.
    fn rewritten(&self, replaced: Range<usize>, new: &Map) -> String {
        let comments: String = replaced.clone().filter_map(|line| self.comment(line)).flat_map(|c| [c, "\n"]).collect();
        self.spliced(replaced, &(comments + &write_map(new, 0)))
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;

    fn file() -> Position {
        Source { secret: true, ..Source::file(Path::new("/c.yaml")) }.whole()
    }

    fn changed(text: &str, secret: Option<&str>) -> String {
        edit(text, &file(), "KEY", secret).unwrap().unwrap()
    }

    #[test]
    fn setting_keeps_the_other_entries_and_the_comments() {
        for (before, after) in [
            ("", "version: 1\nrefs:\n  KEY: new\n"),
            ("# mine", "# mine\nversion: 1\nrefs:\n  KEY: new\n"),
            ("{}\n", "version: 1\nrefs:\n  KEY: new\n"),
            ("version: 1", "version: 1\nrefs:\n  KEY: new\n"),
            ("version: 1\nrefs: # none\n", "version: 1\n# none\nrefs:\n  KEY: new\n"),
            ("A: 'a' # flat\n", "A: 'a' # flat\nKEY: new\n"),
            (
                "refs:\r\n    A: a\r\n# end\r\nversion: 1",
                "refs:\r\n    A: a\r\n    KEY: new\r\n# end\r\nversion: 1\r\n",
            ),
            ("version: 1\nrefs:\n KEY: 'o #ld' # work\n B: b\n", "version: 1\nrefs:\n KEY: new # work\n B: b\n"),
            ("version: 1\nrefs:\n  KEY: >-\n    old\n  B: b\n", "version: 1\nrefs:\n  KEY: new\n  B: b\n"),
            ("version: 1\nrefs: {A: a, KEY: old} # c\n", "version: 1\n# c\nrefs:\n  A: a\n  KEY: new\n"),
            (r#"{"version": 1, "refs": {"A": "a"}}"#, "version: 1\nrefs:\n  A: a\n  KEY: new\n"),
        ] {
            assert_eq!(changed(before, Some("new")), after, "{before:?}");
        }
    }

    #[test]
    fn removing_takes_only_the_entry() {
        let records = "records:\n  a/b: {kind: api-key, key: k}\n";
        let text = format!("version: 1\nrefs:\n  # why\n  KEY: old # its note\n{records}");
        assert_eq!(changed(&text, None), format!("version: 1\nrefs:\n  # why\n{records}"));
        assert_eq!(changed("version: 1\nrefs: {KEY: old, A: a}\n", None), "version: 1\nrefs:\n  A: a\n");
        assert_eq!(edit("A: a\n", &file(), "KEY", None).unwrap(), None);
    }

    #[test]
    fn a_malformed_file_is_left_alone() {
        assert!(edit("version: 2\n", &file(), "KEY", Some("new")).is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_key_reads_back(secret in "[!-~]{1,12}") {
            let text = changed("version: 1\nrefs:\n  KEY: old # note\n", Some(&secret));
            prop_assert_eq!(refs_of(yaml::read(&text, &file()).unwrap(), &file()).unwrap(), [("KEY".into(), secret)]);
        }
    }
}
