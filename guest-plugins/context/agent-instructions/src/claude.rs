//! The instructions in a `.claude` folder, and the settings there that dsh does not apply.

use dsh_context_files::disk::{self, Disk};
use dsh_context_files::path;
use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::host::storage::{File, OpenMode};
use dsh_sdk::prelude::*;
use serde_json::Value;

pub const FOLDER: &str = ".claude";
pub const MEMORY: &str = "CLAUDE.md";
const SETTINGS: [&str; 2] = ["settings.json", "settings.local.json"];
const MAX_SETTINGS_BYTES: u64 = 1 << 20;
/// Links can make a loop of folders.
const MAX_RULE_ENTRIES: usize = 512;

/// The paths of the instruction files in `folder`, relative to it. The rules come first, since they are the first to be
/// dropped for a budget.
pub async fn instruction_files(disk: &Disk, folder: &str) -> Result<Vec<String>> {
    let entries = disk.entries(folder).await?;
    let (mut files, mut pending) = (Vec::new(), Vec::from_iter(disk::find_entry(&entries, "rules").map(String::from)));
    let mut budget = MAX_RULE_ENTRIES;
    while let Some(rules) = pending.pop() {
        let listed = disk
            .entries(&path::join(folder, &rules))
            .await
            .inspect_err(|error| disk.warn(format!("skipped {folder}/{rules}: {error}")));
        for entry in listed.unwrap_or_default().iter().filter(|entry| !entry.name.starts_with('.')) {
            let Some(left) = budget.checked_sub(1) else {
                disk.warn(format!("{folder}/rules has more than {MAX_RULE_ENTRIES} entries; the rest are skipped"));
                break;
            };
            budget = left;
            let list = if entry.kind != FileKind::Directory && path::is_markdown(&entry.name) {
                &mut files
            } else {
                &mut pending
            };
            list.push(path::join(&rules, &entry.name));
        }
    }
    files.sort();
    files.extend(disk::find_entry(&entries, MEMORY).map(String::from));
    Ok(files)
}

/// Tells the user of the deny rules and hooks in `folder`, so that nobody counts on them. A workspace can't switch on
/// either by itself. Each set of them is named only once, in whichever run first meets it.
pub async fn name_unused_settings(disk: &Disk, folder: &str, project: Option<&str>) {
    let entries = disk.entries(folder).await.unwrap_or_default();
    for name in SETTINGS.into_iter().filter_map(|name| disk::find_entry(&entries, name)) {
        let file = path::join(folder, name);
        let text = disk.text(&file, MAX_SETTINGS_BYTES, project).await.unwrap_or_default();
        let settings: Value = serde_json::from_str(&text).unwrap_or_default();
        let (rules, hooks) = (&settings["permissions"]["deny"], &settings["hooks"]);
        let Some(warning) = warning(&file, rules, hooks) else { continue };
        let marker = format!("named/{}", sha1_smol::Sha1::from(format!("{name}{rules}{hooks}")).digest());
        if !File::open(marker, OpenMode::Create).await.is_err_and(|error| error.is("FS_ALREADY_EXISTS")) {
            disk.warn(warning);
        }
    }
}

fn warning(file: &str, rules: &Value, hooks: &Value) -> Option<String> {
    let has_rules = rules.as_array().is_some_and(|rules| !rules.is_empty());
    let has_hooks = hooks.as_object().is_some_and(|hooks| !hooks.is_empty());
    let patch = "a patch that enables the row hooks-claude-code, with that file as its `configPath`";
    let (what, remedy) = match (has_rules, has_hooks) {
        (false, false) => return None,
        (false, true) => ("hooks", format!("To adopt them, use {patch}")),
        (true, false) => {
            ("deny rules", format!("To adopt them, write them as a PreToolUse hook there, and use {patch}"))
        }
        (true, true) => {
            ("deny rules and hooks", format!("To adopt the hooks, use {patch}. Write the rules as a PreToolUse hook"))
        }
    };
    Some(format!("{file} has {what}, which dsh does not apply by itself. {remedy}. This is said only once"))
}
