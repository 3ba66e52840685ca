//! The built-in bundles, profiles and commands, as `profiles/index.yml` lists them.

use crate::declaration::{Command, Declaration};
use dsh_config::Builtins;
use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::sync::LazyLock;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../profiles");

pub static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let index = dsh_config::parse_yaml(file("index.yml"), "index.yml").expect("index.yml is YAML");
    serde_json::from_value(index).expect("index.yml fits `Index`")
});

/// The built-in profiles by name, in the order of the index.
pub static PROFILES: LazyLock<Vec<(&str, Declaration)>> = LazyLock::new(|| {
    let parse = |name, entry| Declaration::parse(name, entry, None).expect("a built-in profile fits `Declaration`");
    INDEX.profiles.iter().map(|(name, entry)| (name.as_str(), parse(name, entry))).collect()
});

/// The same bundles and profiles, in the form that `dsh_config` takes.
pub static BUILTINS: LazyLock<Builtins> = LazyLock::new(|| {
    let patch = |files: &[String]| match files {
        [only] => file(only),
        _ => String::from_iter(files.iter().map(|name| file(name))).leak(),
    };
    let bundles = |profile: &'static Declaration| Vec::from_iter(profile.bundles.iter().flatten().map(String::as_str));
    Builtins {
        bundles: Vec::from_iter(INDEX.bundles.iter().map(|(name, files)| (name.as_str(), patch(files)))).leak(),
        profiles: Vec::from_iter(PROFILES.iter().map(|(name, profile)| (*name, &*bundles(profile).leak()))).leak(),
        omitted_rows: Vec::from_iter(file("omitted-rows.txt").lines().filter(|line| !line.starts_with('#'))).leak(),
    }
});

/// The comments in `index.yml` describe the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Index {
    pub default_profile: String,
    pub default_key: String,
    bundles: BTreeMap<String, Vec<String>>,
    profiles: Map<String, Value>,
    pub tool_runner: Command,
}

/// The text of a file in `profiles/`.
pub fn file(name: &str) -> &'static str {
    FILES.get_file(name).and_then(|file| file.contents_utf8()).unwrap_or_else(|| panic!("profiles/ has no {name}"))
}
