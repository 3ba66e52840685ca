//! Tells the model what a search left out.

use crate::root::Root;
use dsh_sdk::extra;
use dsh_sdk::prelude::*;
use std::collections::BTreeMap;

/// Each reason in a result, how it is told, and whether it is told even beside matches, since nobody would expect it.
const REASONS: [(&str, &str, bool); 5] = [
    ("ignored", "Ignored by git (set include_ignored to search them)", false),
    ("link", "Links, which are followed only if path or pattern starts with them", false),
    ("binary", "Binary", false),
    ("unreadable", "Not readable", true),
    ("tooLarge", "Too large for this search (use a command)", true),
];

#[derive(Deserialize)]
struct Group {
    count: usize,
    paths: Vec<String>,
}

/// The lines to add to a result with this `extra`, each after a line break.
pub fn describe(result_extra: &Option<String>, root: &Root, has_matches: bool) -> String {
    let groups: BTreeMap<String, Group> = extra::get_as(result_extra, "skipped").unwrap_or_default();
    let told = REASONS.into_iter().filter(|(.., is_unexpected)| *is_unexpected || !has_matches);
    let line = |(reason, label, _)| {
        let Group { count, paths } = groups.get(reason)?;
        let named = Vec::from_iter(paths.iter().map(|path| root.display_path(path))).join(", ");
        let more = (*count > paths.len()).then(|| format!(" and {} more", count - paths.len()));
        Some(format!("\n{label}: {named}{}", more.unwrap_or_default()))
    };
    let lines: String = told.filter_map(line).collect();
    if lines.is_empty() { lines } else { format!("\n\nNot searched:{lines}") }
}
