//! Looks at the disk to turn a confinement into zones.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::private::PrivatePath;
use super::resolve::{Resolved, Resolver, resolve};
use super::zones::{Access, PathRule, Zones};
use super::{Reason, credentials, git};
use crate::caches::{SettingsFile, SettingsFiles, Store, Tooling};
use crate::{Confinement, Mode, Protected};

#[cfg(target_os = "linux")]
const HOST_RUNTIME: &[&str] = &["/run", "/var/run", "/tmp", "/dev"];
#[cfg(not(target_os = "linux"))]
const HOST_RUNTIME: &[&str] = &["/var/run", "/tmp"];

/// These paths are read-only even when `/` is a root.
const KERNEL: [&str; 2] = ["/proc", "/sys"];

/// A confinement, resolved against the current state of the disk.
pub(crate) struct Layout {
    pub zones: Zones,
    /// What the user hides. Zones stand for the matches of its globs only in a layout for a command.
    pub private: Arc<[PrivatePath]>,
    /// The real path of the temp folder.
    pub temp: Option<PathBuf>,
    /// Writable folders and symlinks on the way to a protected path. Renaming one would move that path out of reach of
    /// its rule.
    pub pins: BTreeSet<PathBuf>,
    /// Protected folders that have to exist before a command starts, or the command could create them itself.
    pub required: Vec<PathBuf>,
    pub tooling: Tooling,
}

pub(crate) struct LayoutBuilder {
    home: Option<PathBuf>,
    hidden: Vec<PathBuf>,
    sealed: Vec<PathBuf>,
    read_only: Mutex<BTreeSet<PathBuf>>,
    /// The secret paths are resolved once, so that replacing a symlink later exposes nothing.
    secrets: OnceLock<Vec<(Resolved, Reason)>>,
    settings: SettingsFiles,
    store: Option<Store>,
    private: Mutex<HashMap<PrivateKey, Arc<[PrivatePath]>>>,
}

/// A workspace, and the entries that its confinement hides.
type PrivateKey = (Option<PathBuf>, Vec<String>);

impl LayoutBuilder {
    pub fn new(protected: Protected, home: Option<PathBuf>) -> Self {
        let Protected { hidden, sealed, read_only } = protected;
        let read_only = Mutex::new(read_only.into_iter().collect());
        let settings = SettingsFiles::new(home.as_deref(), |name| env::var_os(name));
        Self {
            settings,
            store: None,
            home,
            hidden,
            sealed,
            read_only,
            secrets: OnceLock::new(),
            private: Mutex::default(),
        }
    }

    pub fn keep_caches_in(&mut self, folder: &Path) {
        self.store = Resolver::default().resolve_absolute(folder).map(|folder| Store(folder.real));
    }

    pub fn add_read_only(&self, path: PathBuf) {
        self.read_only.lock().insert(path);
    }

    /// `temp_parent` is the folder that holds every temp folder of the run.
    pub fn build(&self, confinement: &Confinement, temp_parent: Option<PathBuf>) -> Layout {
        self.build_hiding(confinement, temp_parent, Vec::new(), true)
    }

    /// Shows the same paths as [`LayoutBuilder::build`], and spares the search for those that must stay unchanged. So
    /// under a mode that confines, nothing in it is writable.
    pub fn build_for_reading(&self, confinement: &Confinement, temp_parent: Option<PathBuf>) -> Layout {
        self.build_hiding(confinement, temp_parent, Vec::new(), confinement.mode == Mode::DangerFullAccess)
    }

    /// The kernel knows no globs, so this also searches the disk for their matches.
    pub fn build_for_command(&self, confinement: &Confinement, temp_parent: Option<PathBuf>) -> Layout {
        let matches = self.private(confinement).iter().flat_map(PrivatePath::expand).collect();
        self.build_hiding(confinement, temp_parent, matches, true)
    }

    fn private(&self, confinement: &Confinement) -> Arc<[PrivatePath]> {
        if confinement.hidden.is_empty() {
            return Arc::default();
        }
        let workspace = confinement.roots.first();
        // An entry that is not understood hides everything.
        let parse = |entry: &str| PrivatePath::new(entry, workspace.map(AsRef::as_ref), self.home.as_deref());
        let paths = confinement.hidden.iter().filter_map(|entry| parse(entry).or_else(|_| parse("/")).ok().flatten());
        let key = (workspace.cloned(), confinement.hidden.clone());
        self.private.lock().entry(key).or_insert_with(|| paths.collect()).clone()
    }

    fn build_hiding(
        &self,
        confinement: &Confinement,
        temp_parent: Option<PathBuf>,
        matches: Vec<Resolved>,
        covers_writes: bool,
    ) -> Layout {
        let disk = Resolver::default();
        let loaded = if covers_writes { self.read_only.lock().clone() } else { BTreeSet::new() };
        let mut guarded: Vec<_> = loaded
            .iter()
            .filter_map(|path| disk.resolve_absolute(path))
            .map(|path| (path, PathRule::ReadOnly(Reason::Loaded)))
            .collect();
        let private = self.private(confinement);
        let hidden = private.iter().filter_map(PrivatePath::literal).chain(matches);
        let hidden = hidden.filter(|path| path.real != Path::new("/dev/null"));
        guarded.extend(hidden.map(|path| (path, PathRule::Hide(Reason::Private))));
        let granted = Granted::new(confinement, &disk);
        let mut path_rules = Vec::new();
        let mut required = Vec::new();
        let mut tooling = Tooling::default();

        let default_access = if confinement.mode == Mode::DangerFullAccess {
            let sealed = self.secrets().iter().filter(|(_, reason)| *reason == Reason::Sealed);
            guarded.extend(sealed.map(|(path, reason)| (path.clone(), PathRule::ReadOnly(*reason))));
            Access::Write
        } else {
            let writes = covers_writes && confinement.mode == Mode::WorkspaceWrite;
            let unwritable = if writes { Reason::OutsideRoots } else { Reason::ReadOnlyMode };
            let open = if writes { PathRule::Open } else { PathRule::Reveal(unwritable) };
            let enclosing = granted.roots.first().and_then(|root| self.enclosing_work_tree(root));
            path_rules.extend(enclosing.map(|top| (top.into(), PathRule::Reveal(unwritable))));
            for root in granted.roots.iter().map(PathBuf::as_path).chain(enclosing) {
                let repository = git::inspect(root, |path| granted.contains(path));
                let read_only = repository.read_only.iter().filter(|_| writes).filter_map(|path| disk.resolve(path));
                guarded.extend(read_only.map(|path| (path, PathRule::ReadOnly(Reason::Git))));
                path_rules.extend(repository.external_git_dir.map(|git_dir| (git_dir, open)));
                let hooks = repository.hooks.filter(|_| writes).and_then(|hooks| disk.resolve(&hooks));
                required.extend(hooks.map(|hooks| hooks.real));
            }
            for (path, reason) in self.secrets() {
                guarded.push((path.clone(), PathRule::Hide(*reason)));
                required.extend(matches!(reason, Reason::Hidden | Reason::Sealed).then(|| path.real.clone()));
            }
            tooling = Tooling::new(self.store.clone(), granted.roots.first(), confinement, self.settings.current());
            for (path, file) in tooling.settings.iter().filter_map(|file| with_secrets(file, &disk)) {
                // A copy must not show what is hidden for another reason, or what a command has linked to.
                let is_hidden = guarded.iter().any(|(hidden, rule)| {
                    matches!(rule, PathRule::Hide(reason) if *reason != Reason::HostRuntime)
                        && path.real.starts_with(&hidden.real)
                });
                if !is_hidden && granted.trusts(&path) && !private.iter().any(|private| private.matches(&path.real)) {
                    tooling.replaced.push((path.real.clone(), file));
                }
                guarded.push((path, PathRule::Hide(Reason::Credentials)));
            }
            path_rules.extend(tooling.own_caches().map(|folder| (folder, open)));
            path_rules.extend(tooling.copies().map(|folder| (folder, PathRule::Reveal(unwritable))));
            // Name resolution is often configured through a link into /run.
            let resolver = confinement.network.then(|| disk.resolve(Path::new("/etc/resolv.conf"))).flatten();
            let readable = confinement.readable.iter().filter_map(|path| disk.resolve(path)).chain(resolver);
            path_rules.extend(
                readable.filter(|path| granted.trusts(path)).map(|path| (path.real, PathRule::Reveal(unwritable))),
            );
            path_rules.extend(granted.roots.iter().chain(&granted.temp).map(|path| (path.clone(), open)));
            path_rules.extend(temp_parent.map(|path| (path, PathRule::Hide(Reason::HostRuntime))));
            path_rules.extend(KERNEL.map(|path| (path.into(), PathRule::ReadOnly(unwritable))));
            Access::Read(unwritable)
        };

        path_rules.extend(guarded.iter().map(|(path, rule)| (path.real.clone(), *rule)));
        let zones = Zones::new(default_access, path_rules);
        let replaceable = |path: &Path| path.parent().is_some() && zones.parent_access(path) == Access::Write;
        let parents =
            guarded.iter().flat_map(|(path, _)| path.links.iter().map(PathBuf::as_path).chain(path.real.parent()));
        let (mut pins, mut seen) = (BTreeSet::new(), HashSet::new());
        for parent in parents.filter(|parent| zones.is_beneath_writable(parent)) {
            let steps = parent.ancestors().take_while(|step| seen.insert(step.as_os_str()));
            pins.extend(steps.filter(|step| replaceable(step)).map(PathBuf::from));
        }
        required.retain(|path| replaceable(path));
        Layout { zones, private, tooling, temp: granted.temp, pins, required }
    }

    /// The top of the work tree that the workspace is a subfolder of. A repository of the whole home holds the user's
    /// dotfiles, and one in a hidden folder holds that folder's secrets.
    fn enclosing_work_tree<'a>(&self, workspace: &'a Path) -> Option<&'a Path> {
        let top = git::enclosing_work_tree(workspace, &env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default())?;
        let holds_home = self.home.as_deref().and_then(resolve).is_some_and(|home| home.real.starts_with(top));
        let is_hidden = self.secrets().iter().any(|(path, reason)| match reason {
            Reason::HostRuntime => path.real.starts_with(top),
            _ => top.starts_with(&path.real),
        });
        (!holds_home && !is_hidden).then_some(top)
    }

    fn secrets(&self) -> &[(Resolved, Reason)] {
        self.secrets.get_or_init(|| {
            let stores = credentials::stores(self.home.as_deref(), |name| env::var_os(name));
            let runtime = HOST_RUNTIME.iter().map(PathBuf::from);
            let runtime: Vec<_> = runtime.chain(env::var_os("XDG_RUNTIME_DIR").map(Into::into)).collect();
            let lists = [
                (&self.hidden, Reason::Hidden),
                (&self.sealed, Reason::Sealed),
                (&stores, Reason::Credentials),
                (&runtime, Reason::HostRuntime),
            ];
            let disk = Resolver::default();
            let all = lists.into_iter().flat_map(|(paths, reason)| paths.iter().map(move |path| (path, reason)));
            // A dotfile linked to /dev/null holds no secret, and hiding its target would break every command.
            all.filter_map(|(path, reason)| Some((disk.resolve_absolute(path)?, reason)))
                .filter(|(path, _)| path.real != Path::new("/dev/null"))
                .collect()
        })
    }
}

fn with_secrets(file: &Arc<SettingsFile>, disk: &Resolver) -> Option<(Resolved, Arc<SettingsFile>)> {
    Some((file.scrubbed.as_ref().and_then(|_| disk.resolve(&file.path))?, file.clone()))
}

/// The real paths of the folders that a confinement's commands may have written to.
struct Granted {
    roots: Vec<PathBuf>,
    temp: Option<PathBuf>,
}

impl Granted {
    fn new(confinement: &Confinement, disk: &Resolver) -> Self {
        let temp = confinement.temp.as_deref().and_then(|temp| disk.resolve(temp)).map(|path| path.real);
        let roots: Vec<_> = confinement.roots.iter().filter_map(|path| disk.resolve(path)).collect();
        let claimed = Self { roots: roots.iter().map(|root| root.real.clone()).collect(), temp };
        let roots = roots.into_iter().filter(|root| claimed.trusts(root)).map(|root| root.real).collect();
        Self { roots, temp: claimed.temp }
    }

    fn contains(&self, path: &Path) -> bool {
        self.roots.iter().chain(&self.temp).any(|folder| path.starts_with(folder))
    }

    fn trusts(&self, path: &Resolved) -> bool {
        !path.links.iter().any(|link| self.contains(link))
    }
}
