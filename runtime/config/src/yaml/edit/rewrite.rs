//! Copies a YAML text from start to end, and writes new text only where the old and the new tree differ.
//!
//! The comments inside text that is replaced or removed are written again in its place. An alias of a value that
//! changes is replaced by the value that it had.

use std::collections::HashSet;
use std::ops::Range;

use super::layout::{AnchorMention, Element, Entry, Layout, Style};
use crate::files::MAX_FILE_BYTES;
use crate::yaml::write::{self, Wrap};
use crate::yaml::{Map, Node, Value};

const BLANKS: [char; 2] = [' ', '\t'];

/// Returns the text of `layout`, which reads as `old`, changed to read as `new`. The caller must check the result.
/// Writing stops once the result is larger than a file may be.
pub(super) fn rewrite(layout: &Layout, old: &Node, new: &Node) -> String {
    let mut rewriter =
        Rewriter { layout, out: String::new(), cursor: 0, continues_line: false, changed_anchors: HashSet::new() };
    rewriter.update(Parent::Document, &layout.root, old, new);
    rewriter.copy_to(layout.text.len());
    rewriter.out
}

/// What holds a value, which decides how a new value is written in its place.
#[derive(Clone, Copy)]
enum Parent<'a> {
    Document,
    BlockList(&'a Entry),
    BlockMap(&'a Entry),
    Flow(&'a Entry),
}

/// The changes to one collection.
struct Diff<'a> {
    /// What to do with each entry that is written in the text.
    actions: Vec<Action<'a>>,
    /// A list or map of the new entries, if there are any.
    added: Option<Value>,
    /// The index of the entry that the new ones follow. Without one, they come first.
    added_after: Option<usize>,
}

enum Action<'a> {
    Keep,
    Update { old: &'a Node, new: &'a Node },
    Remove,
}

impl<'a> Diff<'a> {
    /// Items that are equal at the start and at the end of both lists are kept. The others are paired in order.
    fn of_lists(old: &'a [Node], new: &'a [Node]) -> Self {
        let prefix = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        let from_end = old[prefix..].iter().rev().zip(new[prefix..].iter().rev());
        let suffix = from_end.take_while(|(old, new)| old == new).count();
        let (old_end, new_end) = (old.len() - suffix, new.len() - suffix);
        let actions = old.iter().enumerate().map(|(index, old)| match index {
            _ if index >= old_end => Action::Update { old, new: old },
            _ if index < new_end => Action::Update { old, new: &new[index] },
            _ => Action::Remove,
        });
        let added = (new_end > old_end).then(|| Value::List(new[old_end..new_end].to_vec()));
        Self { actions: actions.collect(), added, added_after: old_end.checked_sub(1) }
    }

    /// A `<<` is replaced by its keys if a map that it merges has changed, or if it could bring a removed key back.
    fn of_maps(entries: &[Entry], old: &'a Map, new: &'a Map, are_merges_current: bool) -> Self {
        // The reader puts merged keys after those that are written.
        let written_count = entries.iter().filter(|entry| !entry.is_merge).count();
        let keeps_merges = are_merges_current && old.keys().all(|key| new.contains_key(key));
        let mut written = old.iter();
        let actions = Vec::from_iter(entries.iter().map(|entry| {
            if entry.is_merge {
                return if keeps_merges { Action::Keep } else { Action::Remove };
            }
            let update = written.next().and_then(|(key, old)| Some(Action::Update { old, new: new.get(key)? }));
            update.unwrap_or(Action::Remove)
        }));
        let mut added = new.clone();
        added.retain(|key, new| match old.get_full(key) {
            Some((index, _, old)) => index >= written_count && !(keeps_merges && old == new),
            None => true,
        });
        let added_after = last_kept(&actions);
        Self { actions, added: (!added.is_empty()).then_some(Value::Map(added)), added_after }
    }
}

fn last_kept(actions: &[Action]) -> Option<usize> {
    actions.iter().rposition(|action| !matches!(action, Action::Remove))
}

struct Rewriter<'a> {
    layout: &'a Layout<'a>,
    out: String,
    /// The offset in the old text up to which it has been copied or skipped.
    cursor: usize,
    /// Whether the next line goes on where the output stands, as after `- `, and so loses its indentation.
    continues_line: bool,
    changed_anchors: HashSet<usize>,
}

impl<'a> Rewriter<'a> {
    fn update(&mut self, parent: Parent, element: &Element, old: &Node, new: &Node) {
        if old != new {
            self.changed_anchors.insert(element.anchor);
        } else if !self.has_stale_alias(&element.range) {
            return;
        }
        let diff = match (&old.value, &new.value) {
            _ if element.style == Style::Leaf => None,
            (Value::List(old), Value::List(new)) => Some(Diff::of_lists(old, new)),
            (Value::Map(old), Value::Map(new)) => {
                let is_stale = |entry: &Entry| entry.is_merge && self.has_stale_alias(&entry.value.range);
                Some(Diff::of_maps(&element.entries, old, new, !element.entries.iter().any(is_stale)))
            }
            _ => None,
        };
        match (diff.filter(|diff| last_kept(&diff.actions).is_some()), &old.value) {
            (Some(diff), _) if element.style == Style::Flow => self.edit_flow(&element.entries, diff),
            (Some(diff), Value::List(_)) => self.edit_block(&element.entries, diff, |entry| Parent::BlockList(entry)),
            (Some(diff), _) => self.edit_block(&element.entries, diff, |entry| Parent::BlockMap(entry)),
            (None, _) => self.replace(parent, &element.range, &new.value),
        }
    }

    fn edit_block(&mut self, entries: &[Entry], diff: Diff, parent: fn(&Entry) -> Parent) {
        let column = self.layout.column(entries[0].start);
        let added = diff.added.as_ref().map(write::block).unwrap_or_default();
        if diff.added.is_some() && diff.added_after.is_none() {
            self.insert_lines_before(&entries[0], &added);
        }
        for (index, (entry, action)) in entries.iter().zip(diff.actions).enumerate() {
            match action {
                Action::Keep => {}
                Action::Update { old, new } => self.update(parent(entry), &entry.value, old, new),
                Action::Remove => self.remove_lines(entry, self.block_entry_end(entry)),
            }
            if diff.added_after == Some(index) {
                self.copy_to(self.block_entry_end(entry));
                self.push_lines(&added, column);
            }
        }
    }

    fn edit_flow(&mut self, entries: &[Entry], diff: Diff) {
        let last_kept = last_kept(&diff.actions);
        let has_trailing_comma = entries.last().is_some_and(|last| last.comma.is_some());
        if let (Some(added), None) = (&diff.added, diff.added_after) {
            let first = &entries[0];
            match self.wrap_of(first) {
                Wrap::Lines => self.insert_lines_before(first, &(write::flow_entries(added, Wrap::Lines) + ",\n")),
                Wrap::Inline => {
                    self.copy_to(first.start);
                    self.push(&(write::flow_entries(added, Wrap::Inline) + ", "));
                }
            }
        }
        for (index, (entry, action)) in entries.iter().zip(diff.actions).enumerate() {
            match action {
                Action::Keep => {}
                Action::Update { old, new } => self.update(Parent::Flow(entry), &entry.value, old, new),
                Action::Remove => {
                    self.remove_from_flow(entry);
                    continue;
                }
            }
            let added = diff.added.as_ref().filter(|_| diff.added_after == Some(index));
            self.finish_flow_entry(entry, added, has_trailing_comma || last_kept != Some(index));
        }
    }

    /// Writes what follows the value of an entry that stays: any new entries, and the commas.
    fn finish_flow_entry(&mut self, entry: &Entry, added: Option<&Value>, ends_with_comma: bool) {
        self.copy_to(entry.comma.unwrap_or(entry.value.range.end));
        self.skip_to(flow_entry_end(entry));
        if added.is_some() || ends_with_comma {
            self.push(",");
        }
        if let Some(added) = added {
            let wrap = self.wrap_of(entry);
            let text = write::flow_entries(added, wrap) + if ends_with_comma { "," } else { "" };
            if wrap == Wrap::Lines {
                self.copy_to(self.layout.next_line_start(flow_entry_end(entry)));
                return self.push_lines(&(text + "\n"), self.layout.column(entry.start));
            }
            self.push(&format!(" {text}"));
        }
        if entry.comma.is_some() && !ends_with_comma {
            self.skip_blanks();
        }
    }

    fn remove_from_flow(&mut self, entry: &Entry) {
        let end = flow_entry_end(entry);
        if self.wrap_of(entry) == Wrap::Lines {
            return self.remove_lines(entry, self.layout.next_line_start(end));
        }
        self.copy_to(entry.start);
        let comments = self.skip_to(end);
        self.push_flow_comments(comments, self.layout.column(entry.start));
        if entry.comma.is_some() {
            self.skip_blanks();
        }
    }

    fn remove_lines(&mut self, entry: &Entry, end: usize) {
        if self.starts_line(entry.start) {
            self.copy_to(self.layout.line_start(entry.start));
        } else {
            self.copy_to(entry.start);
            self.continues_line = true;
        }
        let comments = self.skip_to(end);
        self.push_comments(comments, self.layout.column(entry.start));
    }

    fn insert_lines_before(&mut self, entry: &Entry, lines: &str) {
        let column = self.layout.column(entry.start);
        self.copy_to(entry.start);
        self.continues_line = true;
        self.push_lines(lines, column);
        self.push(&" ".repeat(column));
    }

    fn replace(&mut self, parent: Parent, range: &Range<usize>, new: &Value) {
        match parent {
            Parent::Document => self.replace_root(range, new),
            Parent::BlockMap(entry) if write::is_block(new) => {
                self.replace_in_block(entry, &format!("\n{}", write::block(new)));
            }
            Parent::BlockMap(entry) | Parent::BlockList(entry) => {
                self.replace_in_block(entry, &format!(" {}", write::block(new)));
            }
            Parent::Flow(entry) => {
                let column = self.layout.column(entry.start);
                self.copy_to(range.start);
                if range.start == entry.indicator_end && range.start != entry.start {
                    self.push(" ");
                }
                let comments = self.skip_to(range.end);
                self.continues_line = true;
                self.push_lines(&write::flow(new, self.wrap_of(entry)), column);
                self.push_flow_comments(comments, column);
            }
        }
    }

    fn replace_root(&mut self, range: &Range<usize>, new: &Value) {
        self.copy_to(self.layout.text[..range.start].trim_end_matches(BLANKS).len());
        if !self.starts_line(range.start) {
            self.push("\n");
        }
        let comments = self.skip_to(if range.is_empty() { range.end } else { self.layout.next_line_start(range.end) });
        self.push_comments(comments, 0);
        if *new != Value::Null {
            self.push(&write::block(new));
        }
    }

    /// Writes `new` after the entry's `:` or `-`. A comment on that line stays on it.
    fn replace_in_block(&mut self, entry: &Entry, new: &str) {
        let (layout, column) = (self.layout, self.layout.column(entry.start));
        let (first_line, more_lines) = new.split_once('\n').unwrap_or((new, ""));
        self.copy_to(entry.indicator_end);
        let mut comments = self.skip_to(layout.next_line_start(entry.value.range.end));
        self.push(first_line);
        if let [comment, rest @ ..] = comments
            && comment.start < layout.next_line_start(entry.indicator_end)
        {
            let gap_start = layout.text[..comment.start].trim_end_matches(BLANKS).len();
            self.push(&layout.text[gap_start..comment.end]);
            comments = rest;
        }
        self.push("\n");
        self.push_comments(comments, column + 2);
        self.push_lines(more_lines, column + 2);
    }

    /// The start of the line after an entry. Comments that follow it and are indented deeper belong to it.
    fn block_entry_end(&self, entry: &Entry) -> usize {
        let mut end = self.layout.next_line_start(entry.value.range.end);
        let mut offset = end;
        for line in self.layout.text[end..].split_inclusive('\n') {
            let content = line.trim_start_matches(BLANKS);
            offset += line.len();
            if content.starts_with('#') && line.len() - content.len() > self.layout.column(entry.start) {
                end = offset;
            } else if content != "\n" {
                break;
            }
        }
        end
    }

    /// New text takes lines of its own beside a flow entry that has lines of its own.
    fn wrap_of(&self, entry: &Entry) -> Wrap {
        let ends_line = self.layout.text[flow_entry_end(entry)..].trim_start_matches(BLANKS).starts_with(['\n', '#']);
        if ends_line && self.starts_line(entry.start) { Wrap::Lines } else { Wrap::Inline }
    }

    fn starts_line(&self, offset: usize) -> bool {
        self.layout.text[self.layout.line_start(offset)..offset].trim_end_matches(BLANKS).is_empty()
    }

    fn has_stale_alias(&self, range: &Range<usize>) -> bool {
        mentions_in(&self.layout.aliases, range).iter().any(|alias| self.changed_anchors.contains(&alias.id))
    }

    fn copy_to(&mut self, offset: usize) {
        if offset > self.cursor {
            self.push(&self.layout.text[self.cursor..offset]);
            self.cursor = offset;
        }
    }

    /// Leaves out the old text up to `offset`, and returns the comments in it.
    fn skip_to(&mut self, offset: usize) -> &'a [Range<usize>] {
        let skipped = self.cursor..offset.max(self.cursor);
        self.cursor = skipped.end;
        self.changed_anchors.extend(mentions_in(&self.layout.anchors, &skipped).iter().map(|anchor| anchor.id));
        starting_in(&self.layout.comments, &skipped, |comment| comment.start)
    }

    /// A comment needs the blank before it, so that one stays.
    fn skip_blanks(&mut self) {
        let rest = self.layout.text[self.cursor..].trim_start_matches(BLANKS);
        if !rest.starts_with('#') {
            self.cursor = self.layout.text.len() - rest.len();
        }
    }

    fn push_comments(&mut self, comments: &[Range<usize>], column: usize) {
        for comment in comments {
            self.push_lines(&self.layout.text[comment.start..=comment.end], column);
        }
    }

    /// Writes comments in the middle of a line, which then goes on at `column` of the next.
    fn push_flow_comments(&mut self, comments: &[Range<usize>], column: usize) {
        if !comments.is_empty() {
            self.push("\n");
            self.push_comments(comments, column);
            self.push(&" ".repeat(column));
        }
    }

    fn push_lines(&mut self, lines: &str, column: usize) {
        for line in lines.split_inclusive('\n') {
            if self.is_full() {
                return;
            }
            self.push(&(" ".repeat(if self.continues_line { 0 } else { column }) + line));
        }
    }

    fn push(&mut self, text: &str) {
        let text = if std::mem::take(&mut self.continues_line) { text.trim_start_matches(' ') } else { text };
        if !self.is_full() {
            self.out.push_str(text);
        }
    }

    fn is_full(&self) -> bool {
        self.out.len() as u64 > MAX_FILE_BYTES
    }
}

fn flow_entry_end(entry: &Entry) -> usize {
    entry.comma.map_or(entry.value.range.end, |comma| comma + 1)
}

fn mentions_in<'a>(mentions: &'a [AnchorMention], range: &Range<usize>) -> &'a [AnchorMention] {
    starting_in(mentions, range, |mention| mention.offset)
}

/// The items of a sorted list that start in `range`.
fn starting_in<'a, T>(items: &'a [T], range: &Range<usize>, start: fn(&T) -> usize) -> &'a [T] {
    let count_before = |offset| items.partition_point(|item| start(item) < offset);
    &items[count_before(range.start)..count_before(range.end)]
}
