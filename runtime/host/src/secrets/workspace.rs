//! Keeps the secrets of one workspace up to date. A secret stays known after it has left its file.

use super::table::Table;
use super::values::{self, Secret};
use crate::Machine;
use crate::process::is_secret;
use dsh_config::Credentials;
use dsh_kernel::Error;
use dsh_sandbox::{Choice, Confinement, FolderIndex, Stamp};
use parking_lot::Mutex;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// These folders, the nearest to the workspace's root, are checked for new files each time.
const NEAR_FOLDERS: usize = 16;
/// A workspace may be a whole home folder.
const MAX_FOLDERS: usize = 10_000;
/// The other folders are checked after this many times as long as their last check took, or after `MAX_PAUSE`.
const PAUSE_FACTOR: u32 = 200;
const MAX_PAUSE: Duration = Duration::from_secs(2);

/// A tool that has just had the files checked need not have them checked again for its result.
const RECENT: Duration = Duration::from_millis(2);

/// Which files hold variables. Each entry is a name, which may start or end with `*`.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct EnvFiles {
    files: Vec<String>,
    except: Vec<String>,
    /// Folders that are not searched.
    skip: Vec<String>,
}

impl EnvFiles {
    fn includes(&self, path: &Path) -> bool {
        is_named(path, &self.files) && !is_named(path, &self.except)
    }
}

fn is_named(path: &Path, patterns: &[String]) -> bool {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    patterns.iter().any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    })
}

pub struct Workspace {
    env_files: EnvFiles,
    /// Says where the workspace is, and which files commands can read.
    confinement: Confinement,
    passed_names: Vec<String>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    table: Arc<Table>,
    index: FolderIndex,
    next_full_search: Option<Instant>,
    updated: Option<Instant>,
    /// The state in which each file was last read.
    files: BTreeMap<PathBuf, Option<Stamp>>,
    store: Option<Stamp>,
    /// The machine's secret names, as they were when the variables were last read.
    names: Option<BTreeSet<String>>,
}

impl Workspace {
    pub fn new(env_files: EnvFiles, confinement: Confinement, passed_names: Vec<String>) -> Self {
        Self { env_files, confinement, passed_names, state: Mutex::default() }
    }

    pub fn is_gone(&self) -> bool {
        self.confinement.roots.first().is_some_and(|root| !root.exists())
    }

    /// The secrets, if they were checked a moment ago.
    pub fn recent(&self) -> Option<Arc<Table>> {
        let state = self.state.try_lock()?;
        state.updated.filter(|time| time.elapsed() < RECENT).map(|_| state.table.clone())
    }

    /// The secrets as they are now. The quick check runs on this thread, since switching threads would take longer.
    pub async fn current(self: &Arc<Self>, machine: &Arc<Machine>) -> Result<Arc<Table>, Error> {
        if let Some(mut state) = self.state.try_lock().filter(|state| state.is_quick_check_enough()) {
            let table = self.update(&mut state, machine, NEAR_FOLDERS);
            // The check may have found that the workspace is no longer small.
            if state.is_quick_check_enough() {
                return Ok(table);
            }
        }
        let (this, machine) = (self.clone(), machine.clone());
        let search = move || {
            let (mut state, began) = (this.state.lock(), Instant::now());
            if !state.is_full_search_due() {
                return Ok(this.update(&mut state, &machine, NEAR_FOLDERS));
            }
            let table = this.update(&mut state, &machine, MAX_FOLDERS);
            state.next_full_search = Some(Instant::now() + (began.elapsed() * PAUSE_FACTOR).min(MAX_PAUSE));
            Ok(table)
        };
        crate::files::run_blocking(search).await
    }

    /// Takes the secrets from the content of the file at `path`, if that is one that holds variables. The file may be
    /// anywhere, even on another machine.
    pub fn learn(&self, path: &Path, content: &[u8]) -> Option<Arc<Table>> {
        self.env_files.includes(path).then(|| {
            let mut state = self.state.lock();
            let names = state.names.clone().unwrap_or_default();
            let secrets = values::of_dotenv(&String::from_utf8_lossy(content), &names);
            state.add(secrets, true);
            state.table.clone()
        })
    }

    /// Like `learn`, for a file of this machine.
    pub fn learn_file(&self, real: &Path) -> Option<Arc<Table>> {
        self.learn(real, self.env_files.includes(real).then(|| read(real))?.as_bytes())
    }

    fn update(&self, state: &mut State, machine: &Machine, max_folders: usize) -> Arc<Table> {
        let names = machine.secret_names.lock().clone();
        let has_new_names = state.names.as_ref() != Some(&names);
        if has_new_names {
            state.files.values_mut().for_each(|stamp| *stamp = None);
        }
        // Files come first, so that a value that is also in the environment is named as in its file.
        self.read_files(state, machine, &names, max_folders);
        if has_new_names {
            self.read_environment(state, machine, &names);
            state.names = Some(names);
        }
        let stamp = Stamp::of(&Credentials::path(&machine.environment));
        if !state.store.replace(stamp).is_some_and(|old| old.holds_at(&stamp)) {
            // A damaged store is reported by whatever needs a key from it.
            let stored = Credentials::stored_secrets(&machine.environment).unwrap_or_default();
            state.add(stored.iter().flat_map(|(name, value)| values::of_value(name, value)).collect(), false);
        }
        state.updated = Some(Instant::now());
        state.table.clone()
    }

    fn read_files(&self, state: &mut State, machine: &Machine, names: &BTreeSet<String>, max_folders: usize) {
        let choose = |path: &Path, is_folder: bool| match is_folder {
            true if !is_named(path, &self.env_files.skip) => Choice::Enter,
            false if self.env_files.includes(path) => Choice::Take,
            _ => Choice::Skip,
        };
        let roots = self.confinement.roots.iter();
        let found = Vec::from_iter(roots.flat_map(|root| state.index.search(root, max_folders, choose)));
        let mut changed = Vec::new();
        found.into_iter().for_each(|path| _ = state.files.entry(path).or_default());
        for (path, known) in &mut state.files {
            let stamp = Stamp::of(path);
            changed.extend((!known.replace(stamp).is_some_and(|old| old.holds_at(&stamp))).then(|| path.clone()));
        }
        // The nearest file's values get the masks without a number.
        changed.sort_by_key(|path| path.iter().count());
        for path in changed {
            let secrets = values::of_dotenv(&read(&path), names);
            if !secrets.iter().all(|secret| state.table.has(secret)) {
                let rules = machine.sandbox.rules_for_reading(&self.confinement);
                state.add(secrets, rules.resolve(&path).is_ok_and(|real| rules.check_read(&real).is_ok()));
            }
        }
    }

    fn read_environment(&self, state: &mut State, machine: &Machine, names: &BTreeSet<String>) {
        let (mut readable, mut withheld) = (Vec::new(), Vec::new());
        for (name, value) in machine.environment.trusted().iter() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let is_passed = !is_secret(&name, &value, names) || self.passed_names.iter().any(|passed| *passed == name);
            if is_passed { &mut readable } else { &mut withheld }.extend(values::of_variable(&name, &value, names));
        }
        state.add(readable, true);
        state.add(withheld, false);
    }
}

impl State {
    fn is_full_search_due(&self) -> bool {
        self.next_full_search.is_none_or(|time| time <= Instant::now())
    }

    /// In a small workspace, the quick check sees every folder.
    fn is_quick_check_enough(&self) -> bool {
        !self.is_full_search_due() || self.next_full_search.is_some() && self.index.folder_count() < NEAR_FOLDERS
    }

    fn add(&mut self, secrets: Vec<Secret>, is_readable: bool) {
        if !secrets.iter().all(|secret| self.table.has(secret)) {
            Arc::make_mut(&mut self.table).add(secrets, is_readable);
        }
    }
}

/// A file that can't be read, such as a pipe, counts as empty.
fn read(path: &Path) -> String {
    dsh_config::read_text_lossy(path).ok().flatten().unwrap_or_default()
}
