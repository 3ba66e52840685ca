//! Finds the files that the page suggests after `@`.

use dsh_sdk::fs::fs;
use dsh_sdk::host::file_types::WalkQuery;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;

const MAX_WALKED: u32 = 100_000;
const MAX_OFFERED: usize = 20;

/// The search sees the same files as an agent's own tools.
pub async fn find(cx: &Context, root: String, text: &str) -> Result<Vec<String>> {
    let query = WalkQuery { root, glob: "*".into(), skips_ignored: true, limit: MAX_WALKED, extra: None };
    Ok(best_matches(fs::walk(&policy::confine(cx, None).await?, query).await?.paths, text))
}

/// A match in a file's own name comes first, and then the shorter path.
fn best_matches(paths: Vec<String>, text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let rank = |path: String| {
        let folded = path.to_lowercase();
        let is_in_name = folded.rsplit('/').next()?.contains(&text);
        folded.contains(&text).then_some((!is_in_name, path.len(), path))
    };
    let mut ranked: Vec<_> = paths.into_iter().filter_map(rank).collect();
    ranked.sort_unstable();
    ranked.into_iter().take(MAX_OFFERED).map(|(.., path)| path).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_come_before_folders() {
        let paths = ["main/a", "docs/Main.md", "b.rs", "deep/er/main.rs"].map(String::from).into();
        assert_eq!(super::best_matches(paths, "MAIN"), ["docs/Main.md", "deep/er/main.rs", "main/a"]);
    }
}
