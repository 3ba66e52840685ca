//! Follows a plugin's imports by reading its text.
//!
//! A row may read its own code without a grant, so what counts as its code is kept narrow. An import that is missed
//! here fails when the plugin runs, and the message names it.

use super::manifest::{self, MANIFEST, split_specifier};
use regex_lite::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub const CODE_EXTENSIONS: [&str; 6] = ["js", "mjs", "cjs", "ts", "mts", "cts"];
const MAX_FILES: usize = 2000;
const MAX_FILE_BYTES: u64 = 32 << 20;

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it parses")
}

/// Leaves out the comments that begin a line, which are the ones that can be told from code without parsing it.
fn without_comments(text: &str) -> String {
    let mut is_inside = false;
    let code = text.lines().filter_map(|line| {
        let line = line.trim_start();
        is_inside |= line.starts_with("/*");
        let line = if is_inside { line.split_once("*/")?.1 } else { line };
        is_inside = false;
        (!line.starts_with("//")).then_some(line)
    });
    Vec::from_iter(code).join("\n")
}

/// Each specifier that `code` imports, with whether the import is static.
pub fn specifiers(code: &str) -> impl Iterator<Item = (&str, bool)> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"(\b(?:import|export) type\b[^"';=]*)?\b(?:from|import|(import\(|require\())\s*["']([^"'\s]+)["']"#)
    });
    let found = IMPORT.captures_iter(code).filter(|found| found.get(1).is_none());
    found.filter_map(|found| Some((found.get(3)?.as_str(), found.get(2).is_none())))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|extension| found == *extension))
}

/// The real path of the file that an import of `path` means.
pub fn file_at(path: &Path) -> Option<PathBuf> {
    let text = path.to_str()?;
    let typed = text.strip_suffix("js").map(|stem| format!("{stem}ts"));
    let suffixed = ["", ".js", ".json", ".ts", "/index.js", "/index.ts"].map(|suffix| format!("{text}{suffix}"));
    suffixed.into_iter().chain(typed).map(PathBuf::from).find(|path| path.is_file())?.canonicalize().ok()
}

/// The text of `entry` and of the files that it imports by relative paths, to any depth. They must lie in `folder`,
/// have no hidden name on their way from it, and have one of the `extensions`.
pub fn own_files(entry: &Path, folder: &Path, extensions: &[&str]) -> BTreeMap<PathBuf, String> {
    let is_own = |path: &PathBuf| {
        let is_shown = |inner: &Path| inner.iter().all(|name| !name.as_encoded_bytes().starts_with(b"."));
        path.strip_prefix(folder).is_ok_and(is_shown) && has_extension(path, extensions)
    };
    let (mut files, mut unread) = (BTreeMap::new(), vec![entry.to_owned()]);
    while let Some(path) = unread.pop().filter(|_| files.len() < MAX_FILES) {
        if files.contains_key(&path) || !path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES) {
            continue;
        }
        let bytes =
            if has_extension(&path, &CODE_EXTENSIONS) { std::fs::read(&path).unwrap_or_default() } else { Vec::new() };
        let code = without_comments(&String::from_utf8_lossy(&bytes));
        let relative = specifiers(&code).filter(|(specifier, _)| specifier.starts_with('.'));
        unread.extend(relative.filter_map(|(specifier, _)| file_at(&path.with_file_name(specifier))).filter(is_own));
        files.insert(path, code);
    }
    files
}

/// The real folder of the package that `name` means in `folder`. A link may lead only to another `node_modules`.
fn find_package(name: &str, folder: &Path) -> Option<PathBuf> {
    let found =
        folder.ancestors().map(|base| base.join("node_modules").join(name)).find(|it| it.join(MANIFEST).is_file());
    found?.canonicalize().ok().filter(|real| package_around(real).is_some_and(|package| package == *real))
}

/// The innermost folder of `node_modules` that `path` is, or lies in.
pub fn package_around(path: &Path) -> Option<PathBuf> {
    let inner = path.to_str()?.rsplit_once("/node_modules/")?;
    Some(Path::new(inner.0).join("node_modules").join(split_specifier(inner.1)?.0))
}

/// Adds the folders of the packages that `wanted` names, each from a folder, and of their dependencies.
pub fn add_packages(folders: &mut BTreeSet<PathBuf>, mut wanted: Vec<(String, PathBuf)>) {
    while let Some((name, from)) = wanted.pop().filter(|_| folders.len() < MAX_FILES) {
        if let Some(folder) = find_package(&name, &from).filter(|folder| folders.insert(folder.clone())) {
            wanted.extend(dependencies_of(&folder));
        }
    }
}

pub fn dependencies_of(folder: &Path) -> Vec<(String, PathBuf)> {
    let read = manifest::read(folder).unwrap_or_default();
    let names = ["dependencies", "optionalDependencies", "peerDependencies"]
        .into_iter()
        .flat_map(|key| manifest::ranges(&read, key));
    names.filter(|(name, _)| manifest::is_package_name(name)).map(|(name, _)| (name.into(), folder.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_found_in_code_but_not_in_comments_or_types() {
        let text = "import a from 'a'\n/**\n * import 'no'\n */ import\"b\"\n  // require('no')\n\
                    import type { T } from 'no'\n\
                    export * from './c.js'; await import('d'); const e = require(\"e\")";
        let expected = [("a", true), ("b", true), ("./c.js", true), ("d", false), ("e", false)];
        assert_eq!(Vec::from_iter(specifiers(&without_comments(text))), expected);
    }
}
