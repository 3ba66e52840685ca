//! The lines that a search found, as values and as text.

use crate::root::Root;
use dsh_sdk::extra;
use dsh_sdk::host::file_types::SearchResult;
use dsh_sdk::prelude::*;
use std::collections::BTreeSet;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Match {
    path: String,
    line_number: u64,
    line: String,
    /// The line is only near a match.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_context: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct FileCount {
    pub path: String,
    /// How many lines match.
    pub count: u64,
}

#[derive(Deserialize)]
struct Details {
    matches: u64,
    context: BTreeSet<u64>,
}

pub fn read(result: SearchResult, root: &Root) -> (Vec<Match>, Vec<FileCount>) {
    let mut details = extra::get_as::<Vec<Details>>(&result.extra, "files").unwrap_or_default().into_iter();
    let (mut lines, mut files) = (Vec::new(), Vec::new());
    for file in result.files {
        let path = root.display_path(&file.path);
        let Details { matches, context } =
            details.next().unwrap_or(Details { matches: file.lines.len() as u64, context: BTreeSet::new() });
        lines.extend(file.lines.into_iter().map(|line| Match {
            path: path.clone(),
            line_number: line.number,
            line: line.text,
            is_context: context.contains(&line.number),
        }));
        files.push(FileCount { path, count: matches });
    }
    (lines, files)
}

impl Match {
    pub fn size(&self) -> usize {
        self.line.len()
    }

    /// As in grep's own output, a `-` marks a line of context.
    fn separator(&self) -> char {
        if self.is_context { '-' } else { ':' }
    }
}

pub fn by_file(matches: &[Match]) -> String {
    let mut text = String::new();
    for file in matches.chunk_by(|a, b| a.path == b.path) {
        text.extend(["\n\n", &file[0].path]);
        text.extend(
            file.iter().map(|found| format!("\nLine {}{} {}", found.line_number, found.separator(), found.line)),
        );
    }
    text
}

/// Each line names its file, so that any part of the saved list makes sense alone.
pub fn one_per_line(matches: &[Match]) -> String {
    let line = |found: &Match| {
        format!("{}{mark}{}{mark}{}\n", found.path, found.line_number, found.line, mark = found.separator())
    };
    matches.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_are_shown_by_file_and_saved_by_line() {
        let matches = [("a", 1, false), ("a", 2, true), ("b", 2, false)].map(|(path, line_number, is_context)| Match {
            path: path.into(),
            line_number,
            line: "x".into(),
            is_context,
        });
        assert_eq!(by_file(&matches), "\n\na\nLine 1: x\nLine 2- x\n\nb\nLine 2: x");
        assert_eq!(one_per_line(&matches), "a:1:x\na-2-x\nb:2:x\n");
    }
}
