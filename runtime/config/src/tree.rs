//! The tree of rows, and what patches do to it.

use std::collections::BTreeMap;

use crate::entry::{Entry, ROW_KEYS, id_of};
use crate::plugin::Kind;
use crate::yaml::{Map, Node, check_keys, field};
use crate::{Error, Position, Result, nearest};

pub(crate) const MAX_ROWS: usize = 2000;
const MAX_GROUP_DEPTH: usize = 16;

/// What to do with a patch that matches no row.
#[derive(Clone, Copy)]
pub(crate) enum Unmatched<'a> {
    /// Warn. This suits a layer that several profiles share, since the row may belong to another profile.
    Warn,
    /// Fail, unless the patch names one of these ids. In a layer written for this profile, the id is likely a typo.
    FailExcept(&'a [&'a str]),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    slots: Vec<Slot>,
    roots: Vec<usize>,
    by_id: BTreeMap<String, usize>,
}

#[derive(Clone, Debug)]
struct Slot {
    entry: Entry,
    children: Vec<usize>,
    depth: usize,
}

/// A reference to an entry of the tree, which also gives its children.
#[derive(Clone, Copy)]
pub(crate) struct EntryRef<'a> {
    tree: &'a Tree,
    index: usize,
}

impl<'a> EntryRef<'a> {
    pub fn entry(self) -> &'a Entry {
        &self.tree.slots[self.index].entry
    }

    pub fn children(self) -> impl Iterator<Item = EntryRef<'a>> {
        self.tree.slots[self.index].children.iter().map(move |&index| EntryRef { tree: self.tree, index })
    }
}

impl Tree {
    pub fn from_rows(rows: Node, what: &str) -> Result<Self> {
        let mut tree = Self::default();
        tree.insert(None, rows, what)?;
        Ok(tree)
    }

    pub fn roots(&self) -> impl Iterator<Item = EntryRef<'_>> {
        self.roots.iter().map(|&index| EntryRef { tree: self, index })
    }

    pub fn apply(&mut self, patches: Vec<Node>, unmatched: Unmatched, warnings: &mut Vec<String>) -> Result<()> {
        for patch in patches {
            let at = patch.at.clone();
            let patch = patch.into_map("a patch")?;
            match id_of(&patch)? {
                Some(id) => self.patch_row(&id, patch, &at, unmatched, warnings).map_err(|error| error.in_row(&id))?,
                None => self.patch_top_level(patch, &at, unmatched, warnings)?,
            }
        }
        Ok(())
    }

    fn patch_top_level(
        &mut self,
        mut patch: Map,
        at: &Position,
        unmatched: Unmatched,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        if let Some(rows) = take_insert(&mut patch, warnings)? {
            return self.insert(None, rows, "insert");
        }
        let error = Error::at(at, "this patch has no id; name the row to change, or put new rows under \"insert:\"");
        match unmatched {
            Unmatched::Warn => warnings.push(error.into_warning()),
            Unmatched::FailExcept(_) => return Err(error),
        }
        Ok(())
    }

    fn patch_row(
        &mut self,
        id: &str,
        mut patch: Map,
        at: &Position,
        unmatched: Unmatched,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let rows = take_insert(&mut patch, warnings)?;
        let mut skip = |cause: String| {
            warnings.push(Error::at(at, format!("patch skipped: {cause}")).into_warning());
            Ok(())
        };
        let Some(&index) = self.by_id.get(id) else {
            return match unmatched {
                Unmatched::Warn => skip(format!("entry {id:?} {}", self.not_found(id))),
                Unmatched::FailExcept(ids) if ids.contains(&id) => {
                    skip(format!("entry {id:?} not found, as this profile leaves it out"))
                }
                Unmatched::FailExcept(_) => Err(Error::at(at, self.not_found(id))),
            };
        };
        let entry = &self.slots[index].entry;
        match (rows, field(&patch, "name")) {
            (Some(_), _) if entry.kind != Kind::Group => return skip(format!("entry {id:?} is not a group")),
            (Some(rows), _) => self.insert(Some(index), rows, "insert")?,
            (None, Some(name)) if Kind::of(name.as_str("name")?, at.dir()) != entry.kind => {
                let remedy = "to replace a plugin, disable its row and insert another";
                return skip(format!("name mismatch, entry {id:?} is {}; {remedy}", entry.name));
            }
            (None, _) => self.replace_fields(index, patch)?,
        }
        self.slots[index].entry.patched_at.push(at.clone());
        Ok(())
    }

    fn not_found(&self, id: &str) -> String {
        match nearest(id, self.by_id.keys().map(String::as_str)) {
            Some(known) => format!("not found; did you mean {known:?}?"),
            None => "not found; --dump-default-config lists the ids, and \"insert:\" adds a row".to_owned(),
        }
    }

    fn replace_fields(&mut self, index: usize, patch: Map) -> Result<()> {
        for (key, value) in patch {
            let entry = &mut self.slots[index].entry;
            let is_group = entry.kind == Kind::Group;
            match key.as_str() {
                "id" | "name" => {}
                "group" if !value.is_null() && entry.kind != Kind::Include && value.as_bool("group")? != is_group => {
                    return Err(Error::at(&value.at, "a patch can't change whether a row is a group"));
                }
                "config" if is_group => {
                    self.remove_children(index);
                    self.insert(Some(index), value, "a group's config")?;
                }
                _ => {
                    entry.fields.insert(key, value);
                }
            }
        }
        Ok(())
    }

    fn insert(&mut self, parent: Option<usize>, rows: Node, what: &str) -> Result<()> {
        let depth = parent.map_or(0, |parent| self.slots[parent].depth + 1);
        for row in rows.into_list(what)? {
            let mut entry = Entry::parse(row)?;
            let index = self.slots.len();
            if index == MAX_ROWS {
                return Err(too_many_rows(&entry.at));
            }
            if depth > MAX_GROUP_DEPTH {
                return Err(Error::at(&entry.at, format!("groups nest deeper than the limit of {MAX_GROUP_DEPTH}")));
            }
            if let Some(id) = &entry.id
                && let Some(first) = self.by_id.insert(id.clone(), index)
            {
                return Err(duplicate_id(id, &entry.at, &self.slots[first].entry.at));
            }
            let children = if entry.kind == Kind::Group { entry.fields.shift_remove("config") } else { None };
            self.slots.push(Slot { entry, children: Vec::new(), depth });
            parent.map_or(&mut self.roots, |parent| &mut self.slots[parent].children).push(index);
            if let Some(children) = children {
                self.insert(Some(index), children, "a group's config")?;
            }
        }
        Ok(())
    }

    /// The children's slots become unreachable but are not freed, so that no index changes.
    fn remove_children(&mut self, index: usize) {
        for child in std::mem::take(&mut self.slots[index].children) {
            if let Some(id) = &self.slots[child].entry.id {
                self.by_id.remove(id);
            }
            self.remove_children(child);
        }
    }
}

/// Checks a patch's keys, and takes the rows that it inserts, if it is that kind of patch.
fn take_insert(patch: &mut Map, warnings: &mut Vec<String>) -> Result<Option<Node>> {
    check_keys(patch, &[&ROW_KEYS[..], &["insert"]].concat())?;
    let rows = patch.shift_remove("insert");
    if rows.is_some()
        && let Some((key, ignored)) = patch.iter().find(|(key, _)| *key != "id")
    {
        let message = format!("{key:?} is ignored beside \"insert\"; indent it under its row, or start a new patch");
        warnings.push(Error::at(&ignored.at, message).into_warning());
    }
    Ok(rows)
}

pub(crate) fn duplicate_id(id: &str, at: &Position, first: &Position) -> Error {
    let remedy = "choose another, or patch that row without \"insert\"";
    Error::at(at, format!("duplicate id {id:?}, first used at {first}; {remedy}"))
}

pub(crate) fn too_many_rows(at: &Position) -> Error {
    Error::at(at, format!("there are more rows than the limit of {MAX_ROWS}"))
}
