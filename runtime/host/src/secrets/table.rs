//! The known secrets, each with a mask of its own. This module does no I/O.

use super::MASK_START;
use super::values::Secret;
use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

#[derive(Clone, Default)]
pub struct Table {
    entries: Vec<Entry>,
    texts: HashSet<String>,
    /// How many masks each name has.
    counts: HashMap<String, usize>,
    matcher: Option<AhoCorasick>,
}

#[derive(Clone)]
struct Entry {
    text: String,
    part: Range<usize>,
    mask: String,
    /// Whether commands can read the secret anyway.
    is_readable: bool,
}

/// A secret in a text, or the mask of one.
pub struct Place<'a> {
    /// What the mask replaces.
    pub part: Range<usize>,
    /// The part together with the text by which it was recognised.
    pub whole: Range<usize>,
    pub mask: &'a str,
}

impl Place<'_> {
    pub fn is_mask_in(&self, bytes: &[u8]) -> bool {
        bytes[self.part.clone()] == *self.mask.as_bytes()
    }
}

impl Table {
    pub fn has(&self, secret: &Secret) -> bool {
        self.texts.contains(&secret.text)
    }

    /// No two texts share a mask, so a mask always tells which one to put back.
    pub fn add(&mut self, secrets: impl IntoIterator<Item = Secret>, is_readable: bool) {
        for Secret { name, text, part } in secrets {
            if !self.texts.insert(text.clone()) {
                continue;
            }
            // A mask must be plain text in JSON and in a terminal.
            let name = name.rsplit(':').next().unwrap_or_default();
            let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-./".contains(c), "_");
            let count = *self.counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            let mask = if count == 1 { format!("{MASK_START}{name}]") } else { format!("{MASK_START}{name}#{count}]") };
            // A mask stands for itself, so that masking twice changes nothing.
            self.entries.push(Entry {
                text: mask.clone(),
                part: 0..mask.len(),
                mask: mask.clone(),
                is_readable: false,
            });
            self.entries.push(Entry { text, part, mask, is_readable });
        }
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::NoncontiguousNFA));
        let matcher = builder.build(self.entries.iter().map(|entry| &entry.text));
        self.matcher = Some(matcher.expect("the automaton has room for 2 GB of secrets"));
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn find<'a>(&'a self, bytes: &[u8]) -> impl Iterator<Item = Place<'a>> {
        self.matcher.iter().flat_map(move |matcher| matcher.find_iter(bytes)).map(|found| {
            let Entry { part, mask, .. } = &self.entries[found.pattern()];
            Place { part: found.start() + part.start..found.start() + part.end, whole: found.range(), mask }
        })
    }

    pub fn mask<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let places = Vec::from_iter(self.find(bytes).filter(|place| !place.is_mask_in(bytes)));
        if places.is_empty() { bytes.into() } else { masked(bytes, 0..bytes.len(), &places).into() }
    }

    /// The longest end of `bytes` that is the start of a secret. Only a secret that commands can read counts, or a
    /// command could guess another one byte at a time.
    pub fn begun(&self, bytes: &[u8]) -> Option<Place<'_>> {
        let begun = self.entries.iter().filter(|entry| entry.is_readable).filter_map(|Entry { text, mask, .. }| {
            let from = bytes.len().saturating_sub(text.len() - 1);
            let mut starts = memchr::memchr_iter(text.as_bytes()[0], &bytes[from..]).map(|at| from + at);
            let part = starts.find(|at| text.as_bytes().starts_with(&bytes[*at..]))?..bytes.len();
            Some(Place { whole: part.clone(), part, mask })
        });
        begun.min_by_key(|place| place.part.start)
    }
}

/// Returns a `range` of `bytes`, with a mask for each of the ordered `places` that reaches into it.
pub fn masked(bytes: &[u8], range: Range<usize>, places: &[Place<'_>]) -> Vec<u8> {
    let (mut shown, mut at) = (Vec::with_capacity(range.len()), range.start);
    for Place { part, mask, .. } in places {
        if part.end.min(range.end) > part.start.max(at) {
            shown.extend_from_slice(&bytes[at..part.start.max(at)]);
            shown.extend_from_slice(mask.as_bytes());
            at = part.end.min(range.end);
        }
    }
    shown.extend_from_slice(&bytes[at..range.end]);
    shown
}

#[cfg(test)]
mod tests {
    use super::super::values::of_value;
    use super::*;

    #[test]
    fn each_value_has_its_own_mask_and_masking_twice_changes_nothing() {
        let mut table = Table::default();
        for value in ["abcd1234", "abcd12345", "abcd1234", "ONG_NAME"] {
            table.add(of_value("LONG_NAME", value), true);
        }
        let once = table.mask(b"abcd12345 abcd1234abcd1234").into_owned();
        assert_eq!(str::from_utf8(&once), Ok("[masked:LONG_NAME#2] [masked:LONG_NAME][masked:LONG_NAME]"));
        assert_eq!(table.mask(&once), once);
    }
}
