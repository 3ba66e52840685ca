//! The `@path` imports of Claude Code's instruction files.

use dsh_context_files::path;

/// How many imports may lie between a file and one that dsh found by itself.
pub const MAX_DEPTH: usize = 5;

/// Whether Claude Code reads the file with this path, which is relative to the folder that is being scanned.
pub fn has_imports(name: &str) -> bool {
    path::name(name).to_lowercase().starts_with("claude") || name.contains("rules/")
}

/// The paths that `text` imports, as it writes them. Code has no imports.
pub fn find(text: &str) -> Vec<String> {
    let mut is_fenced = false;
    let prose = text.lines().filter(|line| {
        let is_fence = ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        is_fenced ^= is_fence;
        !is_fenced && !is_fence
    });
    let prose = Vec::from_iter(prose.flat_map(|line| line.split('`').step_by(2))).join("\n").replace("\\ ", "\0");
    let paths = prose.split_whitespace().filter_map(|word| word.trim_start_matches('(').strip_prefix('@'));
    let paths = paths.map(|path| path.split('#').next().unwrap_or(path).trim_end_matches(['.', ',', ';', ':', ')']));
    paths.filter(|path| !path.is_empty()).map(|path| path.replace('\0', " ")).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_import_is_a_word_that_starts_with_an_at_outside_code() {
        let text = "See @a.md, (@../b\\ c.md#top) and `@no`.\nme@example.com @\n```\n@nor\n```\n- @~/d.md.";
        assert_eq!(super::find(text), ["a.md", "../b c.md", "~/d.md"]);
    }
}
