//! The tree of rows as YAML, for `--dump-config`.

use indexmap::IndexSet;

use crate::files;
use crate::plugin::{Kind, Plugin};
use crate::tree::{EntryRef, Tree};
use crate::yaml::{self, Map, Node, Value};

pub(crate) fn dump(tree: &Tree) -> String {
    let mut out = String::new();
    let mut last_header = String::new();
    for entry_ref in tree.roots() {
        let header = header(entry_ref);
        if header != last_header {
            out.push_str(&header);
            last_header = header;
        }
        let mut row = to_node(entry_ref);
        make_paths_absolute(&mut row);
        yaml::write_list_item(&mut out, &row);
    }
    if out.is_empty() { "[]\n".to_owned() } else { out }
}

fn header(entry_ref: EntryRef) -> String {
    let mut layers = IndexSet::new();
    collect_patching_layers(entry_ref, &mut layers);
    let mut header = format!("# == {}", entry_ref.entry().at.file());
    if !layers.is_empty() {
        header = format!("{header}, patched by {}", Vec::from_iter(layers).join(", "));
    }
    // A line break in a file's name would end the comment.
    header.replace(char::is_control, " ") + "\n"
}

fn collect_patching_layers<'a>(entry_ref: EntryRef<'a>, layers: &mut IndexSet<&'a str>) {
    layers.extend(entry_ref.entry().patched_at.iter().map(|at| at.file()));
    for child in entry_ref.children() {
        collect_patching_layers(child, layers);
    }
}

fn to_node(entry_ref: EntryRef) -> Node {
    let entry = entry_ref.entry();
    let node = |value| Node { value, at: entry.at.clone() };
    let mut fields = entry.fields.clone();
    if entry.kind == Kind::Group {
        fields.insert("config".to_owned(), node(Value::List(entry_ref.children().map(to_node).collect())));
    }
    node(Value::Map(fields))
}

/// Paths are relative to the file that holds them, and a dump may be saved anywhere. `node` is a row, a patch, or a
/// list of either.
fn make_paths_absolute(node: &mut Node) {
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(make_paths_absolute),
        Value::Map(fields) => make_row_paths_absolute(fields),
        _ => {}
    }
}

fn make_row_paths_absolute(fields: &mut Map) {
    let kind = match fields.get("name") {
        Some(Node { value: Value::String(name), at }) => Some(Kind::of(name, at.dir())),
        _ => None,
    };
    for (key, node) in fields {
        match (key.as_str(), &kind, &mut node.value) {
            ("name", Some(Kind::Plugin(Plugin::File(_)) | Kind::OtherFile(_)), _) => make_absolute(node),
            ("config", Some(Kind::Include), Value::Map(config)) => {
                for (key, node) in config {
                    if key == "path" { make_absolute(node) } else { make_paths_absolute(node) }
                }
            }
            ("config", Some(Kind::Group) | None, Value::List(_)) | ("insert", ..) => make_paths_absolute(node),
            _ => {}
        }
    }
}

fn make_absolute(node: &mut Node) {
    if let Value::String(path) = &mut node.value {
        *path = files::resolve(node.at.dir(), &path).display().to_string();
    }
}
