//! Suggestions for mistyped names.

/// Text that is longer than this is not a mistyped name, and comparing it would take quadratic time.
const MAX_NAME_BYTES: usize = 200;
const MAX_LISTED: usize = 16;

/// The candidate that `name` most likely stands for: one a few edits away, else the shortest that contains it. Case is
/// ignored, and the first candidate wins a tie.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    let name = name.to_lowercase();
    let length = name.chars().count();
    let ranked = candidates.into_iter().filter_map(|candidate| {
        let lowered = candidate.to_lowercase();
        let edits = strsim::osa_distance(&name, &lowered);
        let is_close = edits <= length.div_ceil(3);
        (is_close || (length >= 3 && lowered.contains(&name))).then_some((edits, candidate))
    });
    ranked.min_by_key(|(edits, _)| *edits).map(|(_, candidate)| candidate)
}

/// Whether the names differ only in case, `-`, `_` and at most one edit. This is stricter than [`nearest`].
pub(crate) fn is_typo(name: &str, known: &str) -> bool {
    let bare = |name: &str| name.replace(['-', '_'], "").to_lowercase();
    name.len() <= MAX_NAME_BYTES && strsim::osa_distance(&bare(name), &bare(known)) <= 1
}

/// The remedy for an unknown name: the nearest valid one, or else the valid ones.
pub(crate) fn suggest<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<&str> = valid.into_iter().collect();
    match nearest(name, valid.iter().copied()) {
        Some(candidate) => format!("did you mean {candidate:?}?"),
        None if valid.is_empty() => "none is accepted here".to_owned(),
        None if valid.len() > MAX_LISTED => format!("expected one of {}, ...", valid[..MAX_LISTED].join(", ")),
        None => format!("expected one of {}", valid.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_typos_and_substrings_but_not_unrelated_names() {
        let ids = ["tool-fs", "tool-bash", "tool-pwsh", "baseURL", "llm"];
        for (name, expected) in [
            ("tool-bsah", Some("tool-bash")),
            ("tool_fs", Some("tool-fs")),
            ("base_url", Some("baseURL")),
            ("bash", Some("tool-bash")),
            ("weather", None),
            ("", None),
        ] {
            assert_eq!(nearest(name, ids), expected, "{name}");
        }
    }
}
