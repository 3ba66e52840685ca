//! Turns a row that names JavaScript into a row of the runner.

use super::imports::{self, CODE_EXTENSIONS};
use super::manifest::{self, MANIFEST, split_specifier};
use super::support::SUPPORT;
use dsh_config::{Environment, Plugin, Row, Script};
use dsh_kernel::{Settings, short_name};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The services that the runner uses without a grant.
const OPEN_SERVICES: [&str; 5] =
    ["commands/registry", "skill/registry", "system-prompt/registry", "tools/catalog", "tools/registry"];

/// Completes the rows that name a script or a package of the `profile` folder, and returns the paths of their code.
pub fn prepare_rows(
    rows: &mut [Row],
    profile: &Path,
    is_bundled: impl Fn(&str) -> bool,
    is_switched: impl Fn(&str) -> bool,
) -> Vec<PathBuf> {
    for row in rows.iter_mut().filter(|row| matches!(&row.plugin, Plugin::Bundled(name) if !is_bundled(name))) {
        if let Some(script) = installed(&row.name, profile) {
            (row.plugin, row.script) = (Plugin::Bundled(Script::RUNNER.into()), Some(script));
        }
    }
    if rows.iter().all(|row| row.script.is_none()) {
        return Vec::new();
    }
    let listed = |rows: &[Row], grant: &str, of_scripts: bool| -> BTreeSet<String> {
        let rows = rows.iter().filter(|row| !row.disabled && row.script.is_some() == of_scripts);
        rows.flat_map(|row| row.names_in_grant(grant).map(short_name)).collect()
    };
    let unprovided = &listed(rows, "call", true) - &listed(rows, "provide", false);
    for id in unprovided.iter().filter_map(|service| SUPPORT.standby_rows.get(service)).filter(|id| !is_switched(id)) {
        rows.iter_mut().filter(|row| row.id == *id).for_each(|row| row.disabled = false);
    }
    let (provided, offered, mut paths) = (listed(rows, "provide", false), listed(rows, "provide", true), Vec::new());
    for row in rows.iter_mut().filter(|row| !row.disabled && row.script.is_some()) {
        // The runner can start without any service, so the row must say which it waits for and restarts with.
        let used = OPEN_SERVICES.into_iter().chain(row.names_in_grant("call")).map(short_name);
        let awaited: BTreeSet<_> = used.filter(|service| provided.contains(service)).collect();
        row.inject.extend(awaited);
        if let Some(script) = &mut row.script {
            paths.push(script.path.clone());
            script.offered = offered.iter().cloned().collect();
            find_code(script);
            paths.extend(script.code.clone());
        }
    }
    paths
}

fn installed(name: &str, profile: &Path) -> Option<Script> {
    let specifier = name.strip_prefix(Script::PREFIX).unwrap_or(name);
    let path = profile.join("node_modules").join(split_specifier(specifier)?.0);
    path.join(MANIFEST).is_file().then(|| Script { path, specifier: Some(specifier.into()), ..Script::default() })
}

/// The package whose plugin a file is. A project that only has the file in it does not count.
fn own_package(file: &Path) -> Option<&Path> {
    let (folder, read) = file.ancestors().skip(1).find_map(|folder| Some((folder, manifest::read(folder)?)))?;
    let entry = manifest::entry(&read, "").and_then(|entry| imports::file_at(&folder.join(entry)));
    (read["name"].is_string() && (read["dsh"]["bundle"].is_object() || entry.as_deref() == Some(file)))
        .then_some(folder)
}

pub(super) fn find_code(script: &mut Script) {
    let Ok(path) = script.path.canonicalize() else { return };
    let mut code = BTreeSet::new();
    let package = if script.specifier.is_some() { Some(path.clone()) } else { imports::package_around(&path) };
    let wanted = if let Some(package) = package {
        code.insert(package.clone());
        imports::dependencies_of(&package)
    } else {
        let (package, with_json) = (own_package(&path), [&CODE_EXTENSIONS[..], &["json"]].concat());
        let extensions = if package.is_some() { &with_json[..] } else { &CODE_EXTENSIONS };
        let files = imports::own_files(&path, package.or(path.parent()).unwrap_or(&path), extensions);
        code.extend(
            files.keys().cloned().chain(package.map(|folder| folder.join(MANIFEST)).filter(|it| !it.is_symlink())),
        );
        let named = files.iter().flat_map(|(file, text)| imports::specifiers(text).map(move |(name, _)| (name, file)));
        named.filter_map(|(name, file)| Some((split_specifier(name)?.0.into(), file.clone()))).collect()
    };
    imports::add_packages(&mut code, wanted);
    script.code =
        code.iter().filter(|path| !path.ancestors().skip(1).any(|outer| code.contains(outer))).cloned().collect();
    (script.path, script.revision) = (path, revision(&script.code));
}

/// It takes in each inode and its time of change, which the plugin that had the row before could not have known.
fn revision(code: &[PathBuf]) -> String {
    let mut hasher = DefaultHasher::new();
    for found in code.iter().filter_map(|path| path.metadata().ok()) {
        (found.ino(), found.len(), found.ctime(), found.ctime_nsec()).hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
}

fn time_zone(environment: &Environment) -> String {
    let named = environment.trusted().get("TZ").map(|name| name.trim_start_matches(':').into());
    let path = named.or_else(|| std::fs::read_link("/etc/localtime").ok()).unwrap_or("UTC".into());
    path.to_string_lossy().rsplit("zoneinfo/").next().unwrap_or_default().into()
}

/// The runner's config and grants. To the row's grants they add only leave to read the plugin's own code.
pub fn runner_settings(
    script: &Script,
    config: Value,
    mut grants: Map<String, Value>,
    environment: &Environment,
) -> Settings {
    // The runner imports every capability, and an empty list allows nothing.
    for key in ["env", "fs", "http", "process"] {
        if matches!(grants.get(key), None | Some(Value::Null)) {
            grants.insert(key.into(), json!([]));
        }
    }
    // To Node's `fs`, a `storage` folder is one that may be written whoever the caller is.
    let storage = grants.get("storage").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let storage: Vec<_> = storage.map(|path| environment.absolute(path.as_ref())).collect();
    let text = |path: &Path| path.to_string_lossy().into_owned();
    if let Some(fs) = grants["fs"].as_array_mut() {
        for path in fs.iter_mut().filter_map(|grant| grant.get_mut("path")) {
            *path = path.as_str().map_or(path.clone(), |written| text(&environment.absolute(written.as_ref())).into());
        }
        fs.extend(script.code.iter().map(|path| json!({"path": text(path), "access": "read"})));
        fs.extend(storage.iter().map(|path| json!({"path": text(path), "access": "write"})));
    }
    let real = storage.iter().filter_map(|path| path.canonicalize().ok());
    let own_paths: Vec<_> = script.code.iter().chain(&storage).cloned().chain(real).map(|path| text(&path)).collect();
    let launch = json!({
        "path": text(&script.path),
        "specifier": script.specifier,
        "check": false,
        "revision": script.revision,
        "config": config,
        "grants": grants,
        "ownPaths": own_paths,
        "offered": script.offered,
        // A record of the start holds for one config, so the runner asks for what differs from run to run.
        "machine": {
            "home": text(environment.user_home().unwrap_or("/".as_ref())),
            "dshHome": text(environment.home()),
            "platform": std::env::consts::OS.replace("macos", "darwin"),
            "arch": std::env::consts::ARCH.replace("x86_64", "x64").replace("aarch64", "arm64"),
            "timeZone": time_zone(environment),
        },
    });
    Settings { config: serde_json::from_value(launch).unwrap_or_default(), grants }
}
