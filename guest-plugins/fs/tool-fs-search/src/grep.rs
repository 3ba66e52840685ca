use crate::Config;
use crate::root::Root;
use dsh_sdk::fs::fs;
use dsh_sdk::host::file_types::SearchQuery;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{Call, Output};

pub const DESCRIPTION: &str = "Find lines that match a regular expression. Skips hidden, ignored and binary files.";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// In ripgrep's syntax; start with `(?i)` to ignore case.
    pattern: String,
    /// The file or folder to search. Default: the working folder.
    path: Option<String>,
    /// One glob that files must match, such as `*.{js,ts}`.
    include: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct GrepOutput {
    matches: Vec<Match>,
    /// The search stopped before it had seen every file.
    truncated: bool,
    #[serde(skip)]
    text: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Match {
    path: String,
    line_number: u64,
    line: String,
}

impl Output for GrepOutput {
    fn render(&self) -> String {
        self.text.clone()
    }
}

pub async fn run(cx: &Context, call: &Call, Arguments { pattern, path, include }: Arguments) -> Result<GrepOutput> {
    let config = Config::get();
    if pattern.is_empty() {
        return Err(Error::new("INVALID_ARGS", "pattern is empty; to list files, use glob"));
    }
    let include = include.filter(|glob| !glob.trim().is_empty());
    include.as_deref().map_or(Ok(()), check_include).map_err(|why| Error::new("INVALID_ARGS", why))?;
    let root = Root::new(call, path.as_deref().unwrap_or("."))?;
    let query = SearchQuery {
        root: root.absolute.clone(),
        pattern,
        include,
        limit: config.grep_max_saved.max(config.grep_max_matches).get(),
        max_line_bytes: config.grep_max_line_bytes.get(),
        extra: None,
    };
    let result = fs::search(cx, query).await?;

    let mut matches = Vec::new();
    for file in result.files {
        let path = root.display_path(&file.path);
        let lines = file.lines.into_iter();
        matches.extend(lines.map(|line| Match { path: path.clone(), line_number: line.number, line: line.text }));
    }
    let shown = &matches[..matches.len().min(config.grep_max_matches.get() as usize)];
    let mut text = heading(matches.len(), result.truncated) + &format_by_file(shown);
    if shown.len() < matches.len() {
        let rest = crate::save(cx, call, matches.len(), &format_one_per_line(&matches)).await;
        text += &format!("\n\n(Showing the first {}. {rest})", shown.len());
    }
    Ok(GrepOutput { matches, truncated: result.truncated, text })
}

/// Rejects a negation or a comma-separated list. Either would match nothing, and the empty result would look like a
/// real answer.
fn check_include(glob: &str) -> Result<(), &'static str> {
    if glob.starts_with('!') {
        return Err("include selects files and can't exclude them; leave out the `!`");
    }
    let mut depth = 0u32;
    for c in glob.chars() {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => return Err("include is one glob; put alternatives in braces, as in *.{js,ts}"),
            _ => {}
        }
    }
    Ok(())
}

fn heading(count: usize, truncated: bool) -> String {
    match (count, truncated) {
        (_, true) => format!("Found {count} matches and stopped; narrow the search to find the others"),
        (0, _) => "No matches found".into(),
        (1, _) => "Found 1 match".into(),
        _ => format!("Found {count} matches"),
    }
}

fn format_by_file(matches: &[Match]) -> String {
    let mut text = String::new();
    for file in matches.chunk_by(|a, b| a.path == b.path) {
        text.extend(["\n\n", &file[0].path]);
        text.extend(file.iter().map(|found| format!("\nLine {}: {}", found.line_number, found.line)));
    }
    text
}

/// Each line names its file, so that any part of the saved list makes sense alone.
fn format_one_per_line(matches: &[Match]) -> String {
    matches.iter().map(|found| format!("{}:{}:{}\n", found.path, found.line_number, found.line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn include_is_one_positive_glob() {
        for (glob, is_valid) in
            [("*.rs", true), ("*.{a,b}", true), ("[a,]x", true), ("*.a,*.b", false), ("!*.rs", false)]
        {
            assert_eq!(check_include(glob).is_ok(), is_valid, "{glob}");
        }
    }

    #[test]
    fn matches_are_shown_by_file_and_saved_by_line() {
        let matches = [("a", 1), ("a", 5), ("b", 2)].map(|(path, line_number)| Match {
            path: path.into(),
            line_number,
            line: "x".into(),
        });
        assert_eq!(
            heading(3, false) + &format_by_file(&matches),
            "Found 3 matches\n\na\nLine 1: x\nLine 5: x\n\nb\nLine 2: x"
        );
        assert_eq!(format_one_per_line(&matches), "a:1:x\na:5:x\nb:2:x\n");
    }
}
