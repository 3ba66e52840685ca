use crate::Config;
use crate::root::Root;
use dsh_sdk::fs::fs;
use dsh_sdk::host::file_types::WalkQuery;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{Call, Output};
use std::collections::BTreeMap;

pub const DESCRIPTION: &str = "Find files by name, hidden and ignored ones too. Lists the oldest first.";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A glob such as `src/**/*.{js,ts}`. Without a `/` it matches at any depth.
    pattern: String,
    /// The folder to search. Default: the working folder.
    path: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct GlobOutput {
    root: String,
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

pub async fn run(cx: &Context, call: &Call, Arguments { pattern, path }: Arguments) -> Result<GlobOutput> {
    let config = Config::get();
    if pattern.trim().is_empty() {
        return Err(Error::new("INVALID_ARGS", "pattern is empty; use * for every file"));
    }
    let path = path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".");
    let (root, glob) = match split_off_folder(&pattern) {
        Some((folder, glob)) if folder.starts_with('/') => (Root::new(call, folder)?, glob),
        Some((folder, glob)) => (Root::new(call, &format!("{path}/{folder}"))?, glob),
        None => (Root::new(call, path)?, pattern.as_str()),
    };
    let limit = config.glob_max_saved.max(config.glob_max_results).get();
    let query = WalkQuery { root: root.absolute.clone(), glob: glob.into(), skips_ignored: false, limit, extra: None };
    let walked = fs::walk(cx, query).await?;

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
        format!("{}\n\n(Showing {} of {total} files. {rest})", shown.join("\n"), shown.len())
    };
    Ok(GlobOutput { root: root.display, truncated: total > paths.len() as u64, paths, text })
}

/// A pattern that starts with `/` or `../` names its own root, which is the folders before its first wildcard. The rest
/// of the pattern keeps its leading `/`, which anchors it to that root.
fn split_off_folder(pattern: &str) -> Option<(&str, &str)> {
    if !pattern.starts_with('/') && !pattern.starts_with("../") {
        return None;
    }
    let literal = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
    let last_slash = literal.rfind('/')?;
    Some((&pattern[..=last_slash], &pattern[last_slash..]))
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
    fn a_pattern_that_leaves_the_root_names_its_own() {
        for (pattern, expected) in [
            ("src/*.rs", None),
            ("/ws/src/**/*.rs", Some(("/ws/src/", "/**/*.rs"))),
            ("/ws/a.rs", Some(("/ws/", "/a.rs"))),
            ("/e*/a", Some(("/", "/e*/a"))),
            ("../lib/{a,b}/*", Some(("../lib/", "/{a,b}/*"))),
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
