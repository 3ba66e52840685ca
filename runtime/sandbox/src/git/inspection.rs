//! Visits every file from which git takes the name of a program, in the order in which git would.
//!
//! A file is brought in order before anything that it names is visited. So a command can't have the guard take away
//! the user's files by naming them.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::config::Config;
use super::disk::{self, Content};
use super::harmless::{self, Values};
use super::ledger::Ledger;
use super::review::{self, MAX_POINTER_BYTES, Role};
use crate::paths::resolve_with;

/// Git's own limit on nested includes, which also serves for folders among the hooks.
const MAX_DEPTH: usize = 10;

/// The user's own git settings, which apply to every repository.
#[derive(Default)]
pub(super) struct User {
    home: Option<PathBuf>,
    configs: Vec<PathBuf>,
}

impl User {
    pub fn new(home: Option<PathBuf>, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let named = ["GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"].into_iter().filter_map(&variable).map(PathBuf::from);
        let xdg = variable("XDG_CONFIG_HOME").map(|folder| Path::new(&folder).join("git/config"));
        let in_home = home.iter().flat_map(|home| [home.join(".gitconfig"), home.join(".config/git/config")]);
        let all = named.chain(xdg).chain(in_home).chain(["/etc/gitconfig".into()]);
        Self { configs: all.filter(|path| path.is_absolute()).collect(), home }
    }

    fn expand(&self, value: &[u8]) -> PathBuf {
        let path = Path::new(OsStr::from_bytes(value));
        self.home.as_ref().zip(path.strip_prefix("~").ok()).map_or(path.into(), |(home, rest)| home.join(rest))
    }
}

/// The paths that config files name.
#[derive(Clone, Default)]
struct Named {
    hooks: Vec<PathBuf>,
    remotes: Vec<PathBuf>,
    templates: Vec<PathBuf>,
}

pub(super) struct Inspection<'a, 'b> {
    ledger: &'a mut Ledger<'b>,
    user: &'a User,
    global: Named,
    /// The hooks that `git init` and `git clone` copy into a new repository.
    template_hooks: Vec<(OsString, Content)>,
    pending: BTreeSet<PathBuf>,
    visited: HashSet<PathBuf>,
}

impl<'a, 'b> Inspection<'a, 'b> {
    /// `folders` are the real paths that may be a work tree or a git directory.
    pub fn run(ledger: &'a mut Ledger<'b>, user: &'a User, folders: BTreeSet<PathBuf>) {
        let (global, template_hooks, visited) = Default::default();
        let mut this = Self { ledger, user, global, template_hooks, pending: folders, visited };
        let (root, mut global) = (Path::new("/"), Named::default());
        user.configs.iter().for_each(|path| this.config(root, path, None, true, 0, &mut global));
        for template in global.templates.iter().filter(|path| path.is_absolute()) {
            let hooks = this.named_hooks(root, &template.join("hooks"));
            this.template_hooks.extend(hooks);
        }
        this.global = global;
        while let Some(folder) = this.pending.pop_first() {
            if this.visited.insert(folder.clone()) {
                this.folder(&folder);
            }
        }
    }

    fn folder(&mut self, folder: &Path) {
        if let Some(git_dir) = self.git_dir_of(folder) {
            self.visited.insert(git_dir.clone());
            self.repository(&git_dir, Some(folder));
        }
        if disk::is_git_dir(folder) {
            self.repository(folder, None);
        }
    }

    fn git_dir_of(&mut self, work_tree: &Path) -> Option<PathBuf> {
        let dot_git = work_tree.join(".git");
        let may_name = match disk::read(&dot_git, MAX_POINTER_BYTES)? {
            Content::Folder => {
                self.ledger.remember(&dot_git, None);
                return Some(dot_git);
            }
            pointer => self.may_be_named(work_tree, &pointer),
        };
        let may_name = |git_dir: &Path| may_name.as_deref() == Some(git_dir);
        let (real, content) = self.file(work_tree, Path::new(".git"), Role::Pointer { may_name: &may_name }, false)?;
        let git_dir = match content {
            Content::Folder => real,
            pointer => self.resolve(work_tree, review::pointer_in(pointer.bytes()?)?, false)?,
        };
        disk::is_git_dir(&git_dir).then_some(git_dir)
    }

    /// The folder that a pointer names, if a command may give it to a work tree.
    fn may_be_named(&self, work_tree: &Path, pointer: &Content) -> Option<PathBuf> {
        let git_dir = review::target(work_tree, review::pointer_in(pointer.bytes()?))?;
        let Ledger { scope, baseline, .. } = &*self.ledger;
        let is_allowed = if !disk::is_git_dir(&git_dir) {
            true
        } else if scope.is_writable(&git_dir) {
            // A bare repository may have come with a clone, and then its programs are not the user's.
            let main = git_dir.parent().filter(|parent| parent.ends_with("worktrees")).and_then(Path::parent);
            let main = main.unwrap_or(&git_dir);
            let is_own = main.iter().any(|step| step == ".git") || scope.trees.iter().any(|tree| tree == main);
            is_own || !self.had_programs(main)
        } else {
            // The user's own worktree was moved.
            baseline.files.iter().any(|(path, known)| Path::new(path).ends_with(".git") && known == pointer)
        };
        is_allowed.then_some(git_dir)
    }

    fn had_programs(&self, git_dir: &Path) -> bool {
        let is_harmless = |config: Config| config.entries().all(|entry| entry.is_harmless(|_| true));
        self.ledger.files_in(git_dir).any(|(path, content)| {
            let is_config = path == Path::new("config");
            path.starts_with("hooks") || is_config && !content.bytes().and_then(Config::parse).is_some_and(is_harmless)
        })
    }

    fn repository(&mut self, git_dir: &Path, work_tree: Option<&Path>) {
        let mut restores = self.ledger.recognise(git_dir);
        let pointer = self.file(git_dir, Path::new("commondir"), Role::CommonDir, false);
        let named_dir = pointer.as_ref().and_then(|(_, content)| review::path_in(content.bytes()?));
        let common = named_dir.and_then(|path| self.resolve(git_dir, path, false)).unwrap_or(git_dir.into());
        if !common.ends_with(".git") && !disk::is_git_dir(&common) {
            return;
        }
        let mut named = self.global.clone();
        self.config(git_dir, Path::new("config.worktree"), Some(git_dir), restores, 0, &mut named);
        if common != git_dir {
            restores = self.ledger.recognise(&common);
        }
        self.config(&common, Path::new("config"), Some(&common), restores, 0, &mut named);

        match self.resolve(&common, Path::new("hooks"), restores) {
            Some(hooks) if hooks == common.join("hooks") => self.all_files(&hooks, Role::Hook, restores, 0),
            Some(linked) => _ = self.named_hooks(&linked, Path::new("")),
            None => {}
        }
        // Most hooks start in the work tree, and those of a push in the git directory.
        for base in work_tree.into_iter().chain([git_dir]) {
            for path in &named.hooks {
                self.named_hooks(base, path);
                // Husky's hooks are stubs in the folder `_`, which run the scripts beside that folder.
                if let Some(parent) = path.parent().filter(|_| path.ends_with("_")) {
                    self.named_hooks(base, parent);
                }
            }
        }
        for name in ["remotes", "branches"] {
            if let Some(folder) = self.resolve(&common, Path::new(name), false) {
                self.all_files(&folder, Role::Remote, false, MAX_DEPTH);
            }
        }
        self.operations(git_dir);
        self.follow_remotes(work_tree.unwrap_or(git_dir), &named.remotes);
    }

    /// Checks what a rebase or a cherry-pick would run when the user continues it.
    fn operations(&mut self, git_dir: &Path) {
        for (folder, files) in [
            ("rebase-merge", [("git-rebase-todo", Role::TodoList), ("strategy", Role::Strategy)]),
            ("sequencer", [("todo", Role::TodoList), ("opts", Role::Config { git_dir: None })]),
        ] {
            let Some(folder) = self.resolve(git_dir, Path::new(folder), false) else { continue };
            for (name, role) in files {
                self.file(&folder, Path::new(name), role, false);
            }
        }
    }

    /// A push to a folder runs the hooks of the repository there, which may lie outside the trees that are searched.
    fn follow_remotes(&mut self, base: &Path, remotes: &[PathBuf]) {
        let with_ending = |path: &PathBuf| OsString::from_iter([path.as_os_str(), ".git".as_ref()]).into();
        let paths = remotes.iter().cloned().chain(remotes.iter().map(with_ending));
        let folders = paths.filter_map(|path: PathBuf| review::target(base, Some(&path)));
        self.pending.extend(folders.filter(|folder| self.ledger.scope.is_writable(folder)));
    }

    fn config(
        &mut self,
        base: &Path,
        path: &Path,
        git_dir: Option<&Path>,
        restores: bool,
        depth: usize,
        named: &mut Named,
    ) {
        let Some((_, content)) = self.file(base, path, Role::Config { git_dir }, restores) else { return };
        for entry in content.bytes().and_then(Config::parse).unwrap_or_default().entries() {
            let Some(value) = entry.value.as_deref() else { continue };
            match (&*entry.section, &*entry.name) {
                ("core", "hookspath") => named.hooks.push(self.user.expand(value)),
                ("init", "templatedir") => named.templates.push(self.user.expand(value)),
                ("include" | "includeif", "path") if depth < MAX_DEPTH => {
                    let included = path.parent().unwrap_or(path).join(self.user.expand(value));
                    self.config(base, &included, git_dir, false, depth + 1, named);
                }
                _ if value.contains(&b'/') && entry.harmless_values() == Some(Values::Location) => {
                    let path = value.strip_prefix(b"file://").unwrap_or(value);
                    let is_url = path.split(|byte| *byte == b'/').next().is_some_and(|first| first.contains(&b':'));
                    named.remotes.extend((!is_url).then(|| self.user.expand(path)));
                }
                _ => {}
            }
        }
    }

    /// Checks the hooks in a folder that may also hold other files, and returns them.
    fn named_hooks(&mut self, base: &Path, path: &Path) -> Vec<(OsString, Content)> {
        let Some(folder) = self.resolve(base, path, false) else { return Vec::new() };
        let names = self.names_in(&folder).into_iter().filter(|name| name.to_str().is_some_and(harmless::is_hook_name));
        names
            .filter_map(|name| self.file(&folder, name.as_ref(), Role::Hook, false).map(|(_, hook)| (name, hook)))
            .collect()
    }

    /// Checks every file but the samples, since a hook often runs others beside it.
    fn all_files(&mut self, folder: &Path, role: Role<'_>, restores: bool, depth: usize) {
        for name in self.names_in(folder).iter().filter(|name| !name.as_bytes().ends_with(b".sample")) {
            let path = folder.join(name);
            if !self.template_hooks.is_empty() && !self.ledger.baseline.files.contains_key(path.as_os_str()) {
                let hook = disk::read(&path, role.max_bytes());
                let is_copy = |(known, original): &(OsString, Content)| {
                    known == name
                        && original.bytes().is_some()
                        && hook.as_ref().and_then(Content::bytes) == original.bytes()
                };
                self.ledger.remember(&path, hook.as_ref().filter(|_| self.template_hooks.iter().any(is_copy)));
            }
            let found = self.file(folder, name.as_ref(), role, restores);
            if found.is_none_or(|found| found == (path.clone(), Content::Folder)) && depth < MAX_DEPTH {
                self.all_files(&path, role, restores, depth + 1);
            }
        }
    }

    /// The names that a folder has, or had in the baseline.
    fn names_in(&self, folder: &Path) -> BTreeSet<OsString> {
        let known = self.ledger.files_in(folder).filter_map(|(path, _)| path.iter().next().map(Into::into));
        folder.is_dir().then(|| disk::list(folder).ok()).flatten().into_iter().flatten().chain(known).collect()
    }

    /// Checks the file at `path` from the real folder `base`, and each link on the way. Returns its real path and what
    /// it holds.
    fn file(&mut self, base: &Path, path: &Path, role: Role<'_>, restores: bool) -> Option<(PathBuf, Content)> {
        let (mut base, mut path) = (base.to_owned(), path.to_owned());
        for link in 0..MAX_DEPTH * 4 {
            let folder = self.resolve(&base, path.parent()?, false)?;
            let real = folder.join(path.file_name()?);
            // What a link leads to may be a tracked file, which a checkout removes.
            match self.ledger.check(&real, role, restores && link == 0)? {
                Content::Link(target) => (base, path) = (folder, target.into()),
                content => return Some((real, content)),
            }
        }
        None
    }

    /// Returns the real path of a folder, after checking each link on the way from the real folder `base`.
    fn resolve(&mut self, base: &Path, path: &Path, restores: bool) -> Option<PathBuf> {
        if path.as_os_str().is_empty() {
            return Some(base.into());
        }
        let link_at = |step: &Path| match step {
            _ if base.starts_with(step) => None,
            _ if !self.ledger.scope.is_writable(step) => step.read_link().ok(),
            _ => match self.ledger.check(step, Role::Folder, restores)? {
                Content::Link(target) => Some(target.into()),
                _ => None,
            },
        };
        Some(resolve_with(&base.join(path), link_at).ok()?.real)
    }
}
