//! How paths, turns and reasons are named to the user.

use crate::change::{Doubt, Gap, Path};
use dsh_sdk::text::escape_controls;
use std::collections::{BTreeMap, BTreeSet};

/// How many paths a message lists before it gives only their number.
pub const MAX_NAMED: usize = 40;

/// A path that has a control code or is not UTF-8 is put in quotes, with escapes that git reads.
pub fn quoted(path: &[u8]) -> String {
    let is_plain = |text: &&str| !text.contains(['"', '\\', '\n', '\t']) && escape_controls(text) == **text;
    let escaped = |byte: &u8| match *byte {
        b'"' | b'\\' => format!("\\{}", char::from(*byte)),
        b' '..=b'~' => char::from(*byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    let plain = str::from_utf8(path).ok().filter(is_plain);
    plain.map_or_else(|| format!("\"{}\"", String::from_iter(path.iter().map(escaped))), String::from)
}

pub fn names<'a>(paths: impl ExactSizeIterator<Item = &'a Path>) -> String {
    let more = paths.len().saturating_sub(MAX_NAMED);
    let named = Vec::from_iter(paths.take(MAX_NAMED).map(|path| quoted(path))).join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}

/// Each reason, with the names of its paths.
pub fn grouped<'a, R: Ord>(paths: impl Iterator<Item = (R, &'a Path)>) -> impl Iterator<Item = (R, String)> {
    let mut groups = BTreeMap::<R, BTreeSet<&Path>>::new();
    paths.for_each(|(reason, path)| _ = groups.entry(reason).or_default().insert(path));
    groups.into_iter().map(|(reason, paths)| (reason, names(paths.into_iter())))
}

pub fn turns(numbers: impl Iterator<Item = u32>) -> String {
    let numbers = Vec::from_iter(BTreeSet::from_iter(numbers).iter().map(u32::to_string));
    match &numbers[..] {
        [earlier @ .., last] if !earlier.is_empty() => format!("turns {} and {last}", earlier.join(", ")),
        _ => format!("turn {}", numbers.concat()),
    }
}

impl Gap {
    pub fn describe(self) -> &'static str {
        match self {
            Self::TooLarge => "files past the size limit (undo.maxFileMb, or a quarter of undo.maxStoreMb for all)",
            Self::Unreadable => "what can't be read",
            Self::Ignored => "ignored folders",
            Self::VersionControl => "a repository's own files",
            Self::Excluded => "the folders that programs keep in your home, such as .cache and .config",
            Self::Special => "pipes, sockets or devices",
        }
    }
}

impl Doubt {
    pub fn describe(self) -> &'static str {
        match self {
            Self::WhileIdle => "what changed while none of the agent's tools ran",
            Self::OtherSession => "what another session changed at the same time",
            Self::MovedIn => "what was moved here from a place that undo does not cover",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_quoted_only_if_it_has_to_be() {
        assert_eq!(quoted("é a/b".as_bytes()), "é a/b");
        assert_eq!(quoted(b"a\x1b\n\"\xff"), r#""a\033\012\"\377""#);
        assert_eq!(quoted("\u{202e}".as_bytes()), r#""\342\200\256""#);
    }

    #[test]
    fn turns_are_listed_once_and_in_order() {
        assert_eq!([turns([2, 2].into_iter()), turns([4, 1, 2].into_iter())], ["turn 2", "turns 1, 2 and 4"]);
    }
}
