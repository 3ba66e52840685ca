//! A row's `fs` grants. This module does no I/O.

use serde::Deserialize;
use std::path::{Path, PathBuf};

/// Write access includes read access.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

/// A file, or a folder with all that is beneath it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FsGrant {
    pub path: PathBuf,
    pub access: Access,
}

/// Grants add up: a narrow grant never restricts a wider one. All paths are real.
#[derive(Debug, Default)]
pub struct FsGrants(pub Vec<FsGrant>);

impl FsGrants {
    /// The paths of the grants that allow `access` to `real`.
    pub fn covering(&self, real: &Path, access: Access) -> impl Iterator<Item = &Path> {
        let covers = move |grant: &&FsGrant| grant.access >= access && real.starts_with(&grant.path);
        self.0.iter().filter(covers).map(|grant| grant.path.as_path())
    }
}

#[cfg(test)]
mod tests {
    use super::Access::{Read, Write};
    use super::*;

    #[test]
    fn a_grant_covers_its_path_and_what_is_beneath() {
        let grants = [("/ws", Read), ("/ws/out", Write), ("/ws/out/log", Read), ("/etc/hosts", Read)];
        let grants = FsGrants(grants.map(|(path, access)| FsGrant { path: path.into(), access }).into());
        for (path, access, allowed) in [
            ("/ws", Read, true),
            ("/ws/a/b", Read, true),
            ("/ws/a", Write, false),
            ("/ws2", Read, false),
            ("/", Read, false),
            ("/ws/out/a", Write, true),
            ("/ws/outer", Write, false),
            ("/ws/out/log/a", Write, true),
            ("/etc/hosts", Read, true),
            ("/etc/hosts.allow", Read, false),
        ] {
            assert_eq!(grants.covering(Path::new(path), access).next().is_some(), allowed, "{access:?} {path}");
        }
        assert_eq!(FsGrants::default().covering(Path::new("/"), Read).next(), None);
    }
}
