//! A list to pick one item from.

use crate::input::Key;
use crate::text::{ACCENT, DIM, Line, PLAIN, clip, span};
use dsh_sdk::text::first_chars;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use std::cmp::Reverse;

const VISIBLE_ITEMS: usize = 8;
/// Only the start of a long label is searched and shown.
const MAX_LABEL_CHARS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// What picking the item gives.
    pub value: String,
    pub label: String,
    pub detail: String,
}

impl Item {
    pub fn new(value: impl Into<String>, detail: impl Into<String>) -> Self {
        let value = value.into();
        Self { label: first_chars(&value, MAX_LABEL_CHARS).into(), value, detail: detail.into() }
    }

    pub fn labelled(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }
}

/// The items that `query` matches, the best first. Equally good ones keep their order.
pub fn matching(items: &[Item], query: &str) -> Vec<Item> {
    let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
    let mut score = |Item { label, detail, .. }: &Item| {
        let in_label = pattern.score(Utf32Str::new(label, &mut buffer), &mut matcher);
        in_label.or_else(|| detail.contains(query.trim()).then_some(0))
    };
    let mut found = Vec::from_iter(items.iter().filter_map(|item| Some((Reverse(score(item)?), item))));
    found.sort_by_key(|(score, _)| *score);
    found.into_iter().map(|(_, item)| item.clone()).collect()
}

#[derive(Default)]
pub struct Menu {
    pub items: Vec<Item>,
    selected: usize,
}

impl Menu {
    pub fn new(items: Vec<Item>) -> Self {
        Self { items, selected: 0 }
    }

    pub fn selected(&self) -> Option<&Item> {
        self.items.get(self.selected)
    }

    /// Returns false if the key does not move the selection.
    pub fn press(&mut self, key: Key) -> bool {
        let count = self.items.len().max(1);
        self.selected = match key {
            Key::Up => (self.selected + count - 1) % count,
            Key::Down | Key::Ctrl('r') => (self.selected + 1) % count,
            Key::PageUp => self.selected.saturating_sub(VISIBLE_ITEMS),
            Key::PageDown => (self.selected + VISIBLE_ITEMS).min(count - 1),
            _ => return false,
        };
        true
    }

    pub fn view(&self, width: usize, height: usize) -> Vec<Line> {
        let height = height.clamp(1, VISIBLE_ITEMS);
        let first = (self.selected + 1).saturating_sub(height);
        let visible = &self.items[first..self.items.len().min(first + height)];
        let limit = if visible.iter().all(|item| item.detail.is_empty()) { width } else { width * 2 / 3 };
        let labels = Vec::from_iter(visible.iter().map(|item| clip(span(&item.label, PLAIN).into(), limit)));
        let column = labels.iter().map(Line::width).max().unwrap_or(0) + 2;
        let row = |(index, (item, label)): (usize, (&Item, Line))| {
            let (marker, style) = if first + index == self.selected { ("❯ ", ACCENT.bold()) } else { ("  ", PLAIN) };
            let padding = if item.detail.is_empty() { 0 } else { column - label.width() };
            Line::from_iter([span(&format!("{marker}{label}{:padding$}", ""), style), span(&item.detail, DIM)])
        };
        let mut lines = Vec::from_iter(visible.iter().zip(labels).enumerate().map(row));
        if self.items.len() > height {
            lines.push(span(&format!("  {} of {}", self.selected + 1, self.items.len()), DIM).into());
        }
        lines
    }
}
