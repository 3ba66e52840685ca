use crate::root::Root;
use crate::{Config, skipped};
use dsh_sdk::fs::fs;
use dsh_sdk::host::file_types::WalkQuery;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{Call, Output};
use serde_json::json;
use std::collections::BTreeMap;

pub const DESCRIPTION: &str = "Find files and folders by name. Use it rather than find or ls to learn a project's \
    layout. Folders end in /. It skips what git ignores unless include_ignored is set, and lists the oldest \
    first. A long list is cut, and the result names a file that has all of it. An empty result says what was \
    skipped.";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A glob such as `src/**/*.{js,ts}`. Without a `/` it matches at any depth.
    pattern: String,
    /// The folder to search. Default: the working folder.
    path: Option<String>,
    include_ignored: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct GlobOutput {
    root: String,
    /// A folder's path ends in `/`.
    paths: Vec<String>,
    /// More files match than `paths` holds.
    truncated: bool,
    #[serde(skip)]
    text: String,
}

impl Output for GlobOutput {
    fn render(&self) -> String {
        self.text.clone()
    }
}

pub async fn run(cx: &Context, call: &Call, arguments: Arguments) -> Result<GlobOutput> {
    let (config, Arguments { pattern, path, include_ignored }) = (Config::get(), arguments);
    if pattern.trim().is_empty() {
        return Err(Error::new("INVALID_ARGS", "pattern is empty; use * for every file"));
    }
    let path = path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".");
    let base = Root::new(cx, call, path).await?;
    let (folder, glob) = split_off_folder(&pattern);
    let root = match folder {
        _ if folder.starts_with('/') || folder.starts_with("~/") => Root::new(cx, call, folder).await?,
        _ => Root::new(cx, call, &format!("{}/{folder}", base.absolute)).await?,
    };
    let query = WalkQuery {
        root: root.absolute.clone(),
        glob: glob.into(),
        skips_ignored: include_ignored != Some(true),
        limit: config.glob_max_saved.max(config.glob_max_results).get(),
        extra: Some(json!({"folders": true}).to_string()),
    };
    let shown_root =
        if folder.starts_with(['/', '~']) || folder.starts_with("../") { &root } else { &base }.display.clone();
    let walked = match fs::walk(cx, query).await {
        Err(error) if !folder.is_empty() && (error.is("FS_NOT_FOUND") || error.is("FS_NOT_DIRECTORY")) => {
            let text = format!("No files found: there is no folder {}", root.display);
            return Ok(GlobOutput { root: shown_root, paths: Vec::new(), truncated: false, text });
        }
        walked => walked?,
    };

    let paths: Vec<String> = walked.paths.iter().map(|path| root.display_path(path)).collect();
    let (cap, total) = (config.glob_max_results.get() as usize, walked.total);
    let text = if total == 0 {
        "No files found".into()
    } else if total <= cap as u64 {
        paths.join("\n")
    } else {
        let picks = match config.sample_over_cap_glob_results {
            true => sample(&walked.paths, cap),
            false => (0..cap.min(paths.len())).collect(),
        };
        let shown: Vec<&str> = picks.into_iter().map(|index| paths[index].as_str()).collect();
        let rest = crate::save(cx, call, paths.len(), &(paths.join("\n") + "\n")).await;
        format!("{}\n\n(Showing {} of {total} paths. {rest})", shown.join("\n"), shown.len())
    };
    let text = text + &skipped::describe(&walked.extra, &root, total > 0);
    Ok(GlobOutput { root: shown_root, truncated: total > paths.len() as u64, paths, text })
}

/// Splits off the folders before the first wildcard. The search starts there, so it follows the links and enters the
/// ignored folders that the pattern spells out. The rest keeps its leading `/`, which anchors it to that folder.
fn split_off_folder(pattern: &str) -> (&str, &str) {
    let name_end = pattern.trim_end_matches('/').len();
    let literal = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(name_end)];
    literal.rfind('/').map_or(("", pattern), |last_slash| (&pattern[..=last_slash], &pattern[last_slash..]))
}

/// Returns the indexes of up to `cap` paths, taken from each top-level entry in turn, in their original order.
fn sample(paths: &[String], cap: usize) -> Vec<usize> {
    let mut taken = BTreeMap::<&str, usize>::new();
    let mut by_turn = Vec::with_capacity(paths.len());
    for (index, path) in paths.iter().enumerate() {
        let turn = taken.entry(path.split_once('/').map_or(path, |(top, _)| top)).or_default();
        by_turn.push((*turn, index));
        *turn += 1;
    }
    by_turn.sort_unstable();
    let mut picks: Vec<usize> = by_turn.into_iter().take(cap).map(|(_, index)| index).collect();
    picks.sort_unstable();
    picks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folders_that_a_pattern_spells_out_are_its_root() {
        for (pattern, expected) in [
            ("*.rs", ("", "*.rs")),
            ("src/", ("", "src/")),
            ("src/*.rs", ("src/", "/*.rs")),
            ("/ws/src/**/*.rs", ("/ws/src/", "/**/*.rs")),
            ("/ws/a.rs", ("/ws/", "/a.rs")),
            ("/e*/a", ("/", "/e*/a")),
            ("../lib/{a,b}/*", ("../lib/", "/{a,b}/*")),
        ] {
            assert_eq!(split_off_folder(pattern), expected, "{pattern}");
        }
    }

    #[test]
    fn a_sample_covers_every_top_level_entry_first() {
        let paths = ["a/1", "a/2", "a/3", "b/1", "b/2", "c"].map(String::from);
        assert_eq!(sample(&paths, 3), [0, 3, 5]);
        assert_eq!(sample(&paths, 4), [0, 1, 3, 5]);
        assert_eq!(sample(&paths, 9).len(), 6);
    }
}
