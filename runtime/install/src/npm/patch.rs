//! Sorts a bundle's patch into the rows that run its own code, and the rest.

use super::imports::{CODE_EXTENSIONS, regex};
use super::manifest::{self, split_specifier};
use super::package::{Files, manifest_in};
use crate::bundle::inner_path;
use crate::candidate::is_plain_name;
use anyhow::{Context, Result};
use dsh_config::Plugin;
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

/// The keys that a row may have without the grant `patch`. The profile's own patch replaces its `grants`.
const PLAIN_KEYS: [&str; 7] = ["id", "name", "config", "disabled", "grants", "inject", "optional"];
/// The `!!js` that tells a plugin nothing that it could not ask Node for.
const HARMLESS: &str =
    r#"^!!js (dshHomePath\((['"][\w./-]*['"],? ?)*\)|process\.cwd\(\)|process\.platform [=!]== ['"]\w+['"])$"#;

pub struct Patch {
    pub text: String,
    pub rows: Vec<OwnRow>,
    /// Whether it does more than add those rows.
    pub does_more: bool,
}

pub struct OwnRow {
    pub id: String,
    pub code: Code,
    /// What the author asks for.
    pub grants: Map<String, Value>,
}

pub enum Code {
    /// The package's name, with any subpath.
    Specifier(String),
    /// A path in the package.
    File(PathBuf),
}

fn is_harmless(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.starts_with("!!js") || regex(HARMLESS).is_match(text.trim()),
        Value::Array(items) => items.iter().all(is_harmless),
        Value::Object(fields) => fields.values().all(is_harmless),
        _ => true,
    }
}

impl Patch {
    /// Returns `None` for a package that is no bundle. A row whose name means a bundled plugin is never its own.
    pub fn read(files: &Files, is_bundled: impl Fn(&str) -> bool) -> Result<Option<Self>> {
        let read = manifest_in(files, "".as_ref())?;
        let Some(named) = read.pointer("/dsh/bundle/patch") else { return Ok(None) };
        let path = named.as_str().and_then(|path| inner_path(path.as_ref())).filter(|path| files.contains_key(path));
        let path = path.context("dsh.bundle.patch must name a patch file in the package")?;
        let text =
            str::from_utf8(&files[&path]).context("its patch is not UTF-8")?.trim_start_matches('\u{feff}').to_string();
        let patches = dsh_config::parse_document(text.clone(), "its patch")?.to_unevaluated_json();
        // The launcher's own reading of a name decides, so that the two can't differ.
        let code_of = |name: &str| match Plugin::parse(name, "/".as_ref()) {
            Some(Plugin::Bundled(short)) if !is_bundled(&short) && read["name"] == split_specifier(name)?.0 => {
                Some(Code::Specifier(name.into()))
            }
            None if CODE_EXTENSIONS.contains(&name.rsplit_once('.')?.1) => {
                inner_path(&path.with_file_name(name)).filter(|file| files.contains_key(file)).map(Code::File)
            }
            _ => None,
        };
        let mut patch = Self { text, rows: Vec::new(), does_more: !patches.is_array() };
        for entry in patches.as_array().into_iter().flatten() {
            patch.does_more |= entry.as_object().is_none_or(|keys| keys.len() > 1) || !entry["insert"].is_array();
            patch.add_rows(&entry["insert"], &code_of);
        }
        Ok(Some(patch))
    }

    fn add_rows(&mut self, rows: &Value, code_of: &impl Fn(&str) -> Option<Code>) {
        for row in rows.as_array().into_iter().flatten() {
            let id = row["id"].as_str().filter(|id| is_plain_name(id));
            let Some((id, code)) = id.zip(row["name"].as_str().and_then(code_of)) else {
                self.does_more = true;
                // A group's rows are in its config.
                self.add_rows(&row["config"], code_of);
                continue;
            };
            let has_plain_keys =
                row.as_object().into_iter().flatten().all(|(key, _)| PLAIN_KEYS.contains(&key.as_str()));
            self.does_more |= !has_plain_keys || !is_harmless(row);
            self.rows.push(OwnRow {
                id: id.into(),
                code,
                grants: row["grants"].as_object().cloned().unwrap_or_default(),
            });
        }
    }
}

/// Tells a JavaScript plugin from a bundle of components, which may have scripts in it too.
pub fn has_javascript_plugin(files: &Files) -> bool {
    let has_entry = || {
        let entry = inner_path(Path::new(&manifest::entry(&manifest_in(files, "".as_ref()).ok()?, "")?))?;
        Some(files.keys().any(|path| *path == entry || path.with_extension("") == entry))
    };
    match Patch::read(files, |_| false) {
        Ok(Some(patch)) => !patch.rows.is_empty() && !patch.text.contains(".wasm"),
        Ok(None) => has_entry().unwrap_or_default(),
        Err(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ids of the patch's own rows, and whether it does more.
    fn sort(patch: &str) -> (String, bool) {
        let files = [
            ("package.json", r#"{"name": "mine", "dsh": {"bundle": {"patch": "p.yml"}}}"#),
            ("p.yml", patch),
            ("a.js", ""),
        ];
        let patch =
            Patch::read(&files.map(|(name, text)| (name.into(), text.into())).into(), |name| name == "mine/taken");
        let patch = patch.unwrap().unwrap();
        (patch.rows.iter().map(|row| row.id.as_str()).collect(), patch.does_more)
    }

    #[test]
    fn only_rows_of_its_own_code_need_no_leave() {
        for (patch, ids, does_more) in [
            ("- insert: [{id: a, name: mine}, {id: b, name: mine/sub}, {id: c, name: ./a.js}]", "abc", false),
            ("- insert: [{id: a, name: mine, config: {at: !!js dshHomePath('x')}}]", "a", false),
            ("- insert: [{id: a, name: mine, config: {key: !!js process.env.KEY}}]", "a", true),
            ("- insert: [{id: a, name: mine, config: {key: !!js dshHomePath(process.env.KEY)}}]", "a", true),
            ("- insert: [{id: a, name: mine, limits: {busyMs: 0}}]", "a", true),
            ("- insert: [{id: a, name: mine, settings: llm-deepseek}]", "a", true),
            ("- insert: [{id: a, name: mine}]\n- {id: tools, disabled: true}", "a", true),
            ("- {id: group, insert: [{id: a, name: mine}]}", "a", true),
            ("- insert: [{name: mine}]", "", true),
            ("- insert: [{id: a, name: mine/taken}, {id: b, name: other}, {id: c, name: ../a.js}]", "", true),
            ("- insert: [{id: g, group: true, config: [{id: a, name: mine}]}]", "a", true),
        ] {
            assert_eq!(sort(patch), (ids.into(), does_more), "{patch}");
        }
    }
}
