//! Points package managers at the temp folder, since their own caches are read-only.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::Rules;

pub(crate) type Env = BTreeMap<OsString, OsString>;

/// The entries of a temp folder that hold caches.
pub(crate) const FOLDERS: [&str; 2] = [".cache", CARGO_HOME];

const CACHES: [(&str, &str); 7] = [
    ("npm_config_cache", ".cache/npm"),
    ("YARN_CACHE_FOLDER", ".cache/yarn"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("GOCACHE", ".cache/go-build"),
    ("CCACHE_DIR", ".cache/ccache"),
    ("CLANG_MODULE_CACHE_PATH", ".cache/clang"),
];

/// The private cargo home lies directly in the temp folder, so that a command cannot plant a symlink on the way to it.
const CARGO_HOME: &str = ".cargo-home";

/// The entries that a private cargo home links from the user's. Unpacked sources are left out, since cargo unpacks what
/// it needs.
const CARGO_LINKS: [&str; 4] = ["config", "config.toml", "registry/index", "registry/cache"];

/// A cargo home to fill before the command starts.
pub(crate) struct CargoSeed {
    from: PathBuf,
    to: PathBuf,
}

/// Redirects each cache that is not in a writable place already. `temp` is a host path.
pub(crate) fn redirect(env: &mut Env, rules: &Rules, temp: &Path, network: bool) -> Option<CargoSeed> {
    let visible = rules.to_visible(temp);
    let real = |path: &OsStr| rules.resolve(Path::new(path)).ok();
    let writable = |path: &PathBuf| rules.check_write(path).is_ok();
    for (name, folder) in CACHES {
        if !env.get(OsStr::new(name)).and_then(|path| real(path)).is_some_and(|path| writable(&path)) {
            env.insert(name.into(), visible.join(folder).into());
        }
    }

    let default = || env.get(OsStr::new("HOME")).map(|home| Path::new(home).join(".cargo").into_os_string());
    let home = env.get(OsStr::new("CARGO_HOME")).cloned().or_else(default).and_then(|path| real(&path));
    let installed = home.as_ref().filter(|home| rules.check_read(home).is_ok() && home.is_dir());
    let to = temp.join(CARGO_HOME);
    let moved = to.symlink_metadata().is_ok();
    // Cargo can build from a read-only home, and would rebuild every dependency if the home's path changed. So the home
    // moves only when the user has none, or when cargo could download. It then stays moved, so that later calls find
    // the downloads.
    if home.as_ref().is_some_and(writable) || (installed.is_some() && !network && !moved) {
        return None;
    }
    env.insert("CARGO_HOME".into(), visible.join(CARGO_HOME).into());
    installed.filter(|_| !moved).map(|from| CargoSeed { from: from.clone(), to })
}

/// Redirects the XDG folders, since PowerShell won't start unless its own exist or can be made. Only PowerShell gets
/// this, as other programs would lose sight of the user's data.
pub(crate) fn redirect_powershell(env: &mut Env, visible_temp: &Path) {
    for (name, usual) in [("XDG_CACHE_HOME", ".cache"), ("XDG_DATA_HOME", ".local/share")] {
        let in_home = || env.get(OsStr::new("HOME")).map(|home| Path::new(home).join(usual));
        let base = env.get(OsStr::new(name)).map(PathBuf::from).or_else(in_home);
        if !base.is_some_and(|base| base.join("powershell").is_dir()) {
            env.insert(name.into(), visible_temp.join(usual).into());
        }
    }
}

impl CargoSeed {
    /// Builds the home beside the temp folder, where commands cannot reach it, and moves it into place.
    pub fn install(&self) -> io::Result<()> {
        let staging = self.to.ancestors().nth(2).ok_or(io::ErrorKind::NotFound)?;
        let home = tempfile::tempdir_in(staging)?;
        for name in CARGO_LINKS {
            let from = self.from.join(name);
            if let Ok(metadata) = from.metadata() {
                mirror(&from, &home.path().join(name), metadata.is_dir())?;
            }
        }
        fs::rename(home.path(), &self.to)
    }
}

/// Recreates a tree as real folders full of symlinks, so that every file is reachable and more can be added.
fn mirror(from: &Path, to: &Path, is_dir: bool) -> io::Result<()> {
    if !is_dir {
        return symlink(from, to);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        mirror(&entry.path(), &to.join(entry.file_name()), entry.file_type()?.is_dir())
    })
}
