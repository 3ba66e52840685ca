//! Where a confinement's commands can write, and where repositories are searched for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk;
use crate::paths::{Access, Zones};
use crate::{Confinement, Reason};

/// Paths are real, and are stored as `OsString`s because serde refuses a path that is not UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Scope {
    /// The first root, as the confinement spells it.
    pub(super) workspace: OsString,
    /// The roots, and the git directories that were opened for them.
    pub(super) trees: Vec<OsString>,
    pub(super) temp: Option<OsString>,
    /// Folders with whether they are writable. The innermost one around a path applies.
    areas: Vec<(OsString, bool)>,
}

impl Scope {
    /// `is_exact` says that the zones are enforced as they stand. Landlock alone can't keep a path inside a root
    /// read-only, and shares the host's `/dev/shm`.
    pub fn new(confinement: &Confinement, zones: &Zones, is_exact: bool) -> Self {
        let mut scope = Self::default();
        scope.areas.extend((!is_exact).then(|| ("/dev/shm".into(), true)));
        for zone in zones.iter() {
            let is_writable = match zone.access {
                Access::Write => true,
                // A path that does not exist yet can't be made read-only.
                Access::Read(Reason::Git) if !(is_exact && zone.path.is_dir()) => continue,
                Access::Read(_) | Access::Hidden(_) => false,
            };
            if is_writable != scope.is_writable(&zone.path) {
                scope.areas.push((zone.path.clone().into(), is_writable));
            }
            if is_writable && disk::is_git_dir(&zone.path) {
                scope.trees.push(zone.path.clone().into());
            }
        }
        let real = |path: &PathBuf| path.canonicalize().ok().filter(|real| scope.is_writable(real));
        let roots: Vec<_> = confinement.roots.iter().filter_map(real).map(OsString::from).collect();
        scope.temp = confinement.temp.as_ref().and_then(real).map(Into::into);
        scope.trees.extend(roots);
        scope.workspace = confinement.roots.first().cloned().unwrap_or_default().into();
        scope
    }

    pub(super) fn is_writable(&self, real: &Path) -> bool {
        let around = self.areas.iter().filter(|(folder, _)| real.starts_with(folder));
        around.max_by_key(|(folder, _)| folder.len()).is_some_and(|(_, is_writable)| *is_writable)
    }

    /// Whether a writable path lies where repositories are searched for. The baseline may know nothing of the others.
    pub(super) fn is_searched(&self, real: &Path) -> bool {
        self.trees.iter().chain(&self.temp).any(|tree| real.starts_with(tree)) && self.is_writable(real)
    }

    /// Whether a path lies in the temp folder and in no root.
    pub(super) fn is_temporary(&self, real: &Path) -> bool {
        self.temp.iter().any(|temp| real.starts_with(temp)) && !self.trees.iter().any(|tree| real.starts_with(tree))
    }

    pub(super) fn overlaps(&self, real: &Path) -> bool {
        self.trees.iter().any(|tree| real.starts_with(tree) || Path::new(tree).starts_with(real))
    }

    /// The folders inside a tree that commands can't write.
    pub(super) fn holes_in(&self, tree: &Path) -> Vec<PathBuf> {
        let holes = self.areas.iter().filter(|(_, is_writable)| !is_writable).map(|(folder, _)| PathBuf::from(folder));
        holes.filter(|hole| hole.starts_with(tree)).collect()
    }
}
