//! Finds the files that are suggested after `@`.

use dsh_sdk::fs::fs;
use dsh_sdk::host::file_types::WalkQuery;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use std::cmp::Reverse;

const MAX_WALKED: u32 = 100_000;
const MAX_OFFERED: usize = 20;

/// The search sees the same files as an agent's own tools.
pub async fn find(cx: &Context, root: String, text: &str) -> Result<Vec<String>> {
    let query = WalkQuery { root, glob: "*".into(), skips_ignored: true, limit: MAX_WALKED, extra: None };
    Ok(best_matches(fs::walk(&policy::confine(cx, None).await?, query).await?.paths, text))
}

/// A path matches if it has the letters of `text` in their order. A whole match in a file's own name comes first, then
/// the closer match, and then the shorter path.
fn best_matches(paths: Vec<String>, text: &str) -> Vec<String> {
    let pattern = Pattern::new(text, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let (mut matcher, mut buffer, text) =
        (Matcher::new(Config::DEFAULT.match_paths()), Vec::new(), text.to_lowercase());
    let rank = |path: String| {
        let score = pattern.score(Utf32Str::new(&path, &mut buffer), &mut matcher)?;
        let is_in_name = path.rsplit('/').next()?.to_lowercase().contains(&text);
        Some((!is_in_name, Reverse(score), path.len(), path))
    };
    let mut ranked: Vec<_> = paths.into_iter().filter_map(rank).collect();
    ranked.sort_unstable();
    ranked.into_iter().take(MAX_OFFERED).map(|(.., path)| path).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_come_before_folders() {
        let paths = Vec::from(["main/a", "docs/Main.md", "b.rs", "deep/er/main.rs"].map(String::from));
        assert_eq!(super::best_matches(paths.clone(), "MAIN"), ["docs/Main.md", "deep/er/main.rs", "main/a"]);
        assert_eq!(super::best_matches(paths, "dmrs"), ["deep/er/main.rs"]);
    }
}
