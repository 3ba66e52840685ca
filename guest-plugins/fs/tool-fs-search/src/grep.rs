use crate::matches::{self, FileCount, Match};
use crate::root::Root;
use crate::{Config, skipped};
use dsh_sdk::fs::fs;
use dsh_sdk::host::file_types::SearchQuery;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{Call, Output};
use serde_json::json;

pub const DESCRIPTION: &str = "Find lines that match a regular expression. Use it rather than a shell command to \
    find a definition or every use of a name. Put \\ before a literal ( [ { . * + or ?. It skips binary files, \
    and what git ignores unless include_ignored is set. Many matches are cut, so narrow the search with path or \
    include, or start with output_mode files_with_matches. A match does not count as reading the file.";

const MAX_CONTEXT_LINES: u32 = 100;
const MAX_SHOWN_BYTES: usize = 32 << 10;
/// How much text is collected for the saved list. A program may use more, so it gets all that a search can give.
const MAX_SAVED_BYTES: usize = 1 << 20;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// In ripgrep's syntax.
    pattern: String,
    /// The file or folder to search. Default: the working folder.
    path: Option<String>,
    /// One glob that files must match, such as `*.{js,ts}`.
    include: Option<String>,
    output_mode: Option<Mode>,
    /// How many lines to show around each match.
    context: Option<u32>,
    ignore_case: Option<bool>,
    /// Lets a match span lines, and `.` match a line break.
    multiline: Option<bool>,
    include_ignored: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Content,
    FilesWithMatches,
    Count,
}

#[derive(Serialize, JsonSchema)]
pub struct GrepOutput {
    /// Empty unless the mode is `content`.
    matches: Vec<Match>,
    /// Present in the other modes.
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<FileCount>>,
    /// The search stopped before it had seen every file.
    truncated: bool,
    #[serde(skip)]
    text: String,
}

impl Output for GrepOutput {
    fn render(&self) -> String {
        self.text.clone()
    }
}

pub async fn run(cx: &Context, call: &Call, arguments: Arguments) -> Result<GrepOutput> {
    let (mode, is_for_program) = (arguments.output_mode.unwrap_or_default(), call.parent_id.is_some());
    let root = Root::new(cx, call, arguments.path.as_deref().unwrap_or(".")).await?;
    let result = fs::search(cx, query(arguments, &root, is_for_program)?).await?;
    let (truncated, skipped) = (result.truncated, skipped::describe(&result.extra, &root, !result.files.is_empty()));
    let (mut lines, files) = matches::read(result, &root);
    if mode != Mode::Content {
        let entry = |FileCount { path, count }: &FileCount| match mode {
            Mode::Count => format!("{path}: {count}\n"),
            _ => format!("{path}\n"),
        };
        let (entries, total) = (Vec::from_iter(files.iter().map(entry)), files.iter().map(|file| file.count).sum());
        let shown = fitting(entries.iter().map(String::len));
        let mut text = format!("{}\n\n{}", heading(total, Some(files.len()), truncated), entries[..shown].concat());
        text.truncate(text.trim_end().len());
        text += &rest(cx, call, shown, entries.len(), || entries.concat()).await;
        return Ok(GrepOutput { matches: Vec::new(), files: Some(files), truncated, text: text + &skipped });
    }
    let shown = fitting(lines.iter().map(Match::size));
    let count = lines.iter().filter(|line| !line.is_context).count() as u64;
    let text = heading(count, None, truncated)
        + &matches::by_file(&lines[..shown])
        + &rest(cx, call, shown, lines.len(), || matches::one_per_line(&lines)).await;
    // Every policy gets a copy of the value, so it is whole only where a program uses it.
    lines.truncate(if is_for_program { usize::MAX } else { shown });
    Ok(GrepOutput { matches: lines, files: None, truncated, text: text + &skipped })
}

fn query(arguments: Arguments, root: &Root, is_for_program: bool) -> Result<SearchQuery> {
    let (config, invalid) = (Config::get(), |why: &str| Error::new("INVALID_ARGS", why));
    let Arguments { pattern, include, output_mode, context, ignore_case, multiline, include_ignored, .. } = arguments;
    if pattern.is_empty() {
        return Err(invalid("pattern is empty; to list files, use glob"));
    }
    if context > Some(MAX_CONTEXT_LINES) {
        return Err(invalid(&format!("context can be at most {MAX_CONTEXT_LINES}; to see more of a file, read it")));
    }
    let include = include.filter(|glob| !glob.trim().is_empty());
    include.as_deref().map_or(Ok(()), check_include).map_err(invalid)?;
    let options = json!({
        "context": context.unwrap_or(0),
        "multiline": multiline == Some(true),
        "countsOnly": output_mode.unwrap_or_default() != Mode::Content,
        "includeIgnored": include_ignored == Some(true),
        "maxBytes": (!is_for_program).then_some(MAX_SAVED_BYTES),
    });
    Ok(SearchQuery {
        root: root.absolute.clone(),
        pattern: if ignore_case == Some(true) { format!("(?i){pattern}") } else { pattern },
        include,
        limit: config.grep_max_saved.max(config.grep_max_matches).get(),
        max_line_bytes: config.grep_max_line_bytes.get(),
        extra: Some(options.to_string()),
    })
}

/// How many items of these sizes are shown.
fn fitting(sizes: impl Iterator<Item = usize>) -> usize {
    let mut bytes = 0;
    let fits = |size: &usize| {
        bytes += size;
        bytes <= MAX_SHOWN_BYTES
    };
    sizes.take(Config::get().grep_max_matches.get() as usize).take_while(fits).count()
}

/// Saves the list if not all of it is shown, and says so.
async fn rest(cx: &Context, call: &Call, shown: usize, total: usize, list: impl FnOnce() -> String) -> String {
    if shown == total {
        return String::new();
    }
    format!("\n\n(Showing the first {shown}. {})", crate::save(cx, call, total, &list()).await)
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

fn heading(count: u64, files: Option<usize>, truncated: bool) -> String {
    let matches = if count == 1 { "1 match".into() } else { format!("{count} matches") };
    let files = files.map(|files| if files == 1 { " in 1 file".into() } else { format!(" in {files} files") });
    match (count, truncated) {
        (0, false) => "No matches found".into(),
        (_, false) => format!("Found {matches}{}", files.unwrap_or_default()),
        (_, true) => {
            format!("Found {matches}{} and stopped; narrow the search to find the others", files.unwrap_or_default())
        }
    }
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
}
