//! A row as it is written, while patches can still change it.

use crate::plugin::Kind;
use crate::yaml::{Map, Node, check_keys, field};
use crate::{Error, Position, Result};

pub(crate) const ROW_KEYS: [&str; 14] = [
    "id",
    "name",
    "config",
    "disabled",
    "group",
    "inject",
    "intercept",
    "isolate",
    "optional",
    "early",
    "restart",
    "grants",
    "limits",
    "settings",
];

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub id: Option<String>,
    pub name: String,
    pub kind: Kind,
    pub at: Position,
    /// The latest value of each key. A group's `config` is not here: the tree holds it as the group's children.
    pub fields: Map,
    /// The patches that changed the entry, in order.
    pub patched_at: Vec<Position>,
}

impl Entry {
    pub fn parse(row: Node) -> Result<Self> {
        let at = row.at.clone();
        let fields = row.into_map("a row")?;
        if let Some(insert) = fields.get("insert") {
            return Err(Error::at(&insert.at, "\"insert\" belongs in a patch, and this is a list of rows"));
        }
        let id = id_of(&fields)?;
        let (name, kind) = check_keys(&fields, &ROW_KEYS)
            .and_then(|()| name_of(&fields, &at))
            .map_err(|error| if let Some(id) = &id { error.in_row(id) } else { error })?;
        Ok(Self { id, name, kind, at, fields, patched_at: Vec::new() })
    }

    pub fn field(&self, key: &str) -> Option<&Node> {
        field(&self.fields, key)
    }
}

pub(crate) fn id_of(fields: &Map) -> Result<Option<String>> {
    let Some(node) = field(fields, "id") else { return Ok(None) };
    let id = node.as_str("id")?;
    // An id may name a folder, such as the one for the row's private data.
    if matches!(id, "" | "." | "..") || id.contains(|c: char| c == '/' || c == '\\' || c.is_control()) {
        return Err(Error::at(&node.at, format!("{id:?} can't be an id; use a plain name without slashes")));
    }
    Ok(Some(id.to_owned()))
}

fn name_of(fields: &Map, at: &Position) -> Result<(String, Kind)> {
    let says_group = field(fields, "group").map(|group| group.as_bool("group")).transpose()? == Some(true);
    let name = match field(fields, "name") {
        Some(name) => name.as_str("name")?,
        None if says_group => "cordis:group",
        None => "",
    };
    if name.is_empty() {
        return Err(Error::at(at, "this row has no name; give a bundled plugin or the path of a .wasm file"));
    }
    let kind = Kind::of(name, at.dir());
    if says_group && !matches!(kind, Kind::Group | Kind::Include) {
        return Err(Error::at(at, "only a row named cordis:group can say \"group: true\""));
    }
    Ok((name.to_owned(), kind))
}
