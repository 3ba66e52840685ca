//! The table of who may do what where. Pure.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Reason;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Access {
    Hidden(Reason),
    /// Readable; the reason is why it is not writable.
    Read(Reason),
    Write,
}

/// One wish about a path and all beneath it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mark {
    Hide(Reason),
    /// Readable even beneath a hidden path. The reason is why it is not writable.
    Show(Reason),
    /// Writable even beneath a hidden path, but not beneath a frozen one.
    Open,
    Freeze(Reason),
}

impl Mark {
    /// Among marks on the same path, the higher rank applies last.
    fn rank(self) -> u8 {
        match self {
            Self::Hide(Reason::HostRuntime) => 0,
            Self::Show(_) => 1,
            Self::Open => 2,
            Self::Freeze(_) => 3,
            Self::Hide(Reason::Sealed) => 5,
            Self::Hide(_) => 4,
        }
    }

    fn apply(self, around: Access) -> Access {
        match (self, around) {
            (_, Access::Hidden(Reason::Sealed)) => around,
            (Self::Hide(reason), _) => Access::Hidden(reason),
            (Self::Show(reason), Access::Hidden(_)) => Access::Read(reason),
            (Self::Open, Access::Hidden(_) | Access::Read(Reason::OutsideRoots)) => Access::Write,
            (Self::Freeze(reason), Access::Read(_) | Access::Write) => Access::Read(reason),
            _ => around,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Zone {
    #[serde(with = "crate::wire::path")]
    pub path: PathBuf,
    pub access: Access,
}

/// Zones with real, absolute paths, outer before inner. The first is `/`, and the innermost decides.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Zones(Vec<Zone>);

impl Zones {
    pub fn new(everywhere: Access, mut marks: Vec<(PathBuf, Mark)>) -> Self {
        marks.sort_by(|(a, a_mark), (b, b_mark)| {
            a.as_os_str().cmp(b.as_os_str()).then(a_mark.rank().cmp(&b_mark.rank()))
        });
        let mut zones = Self(vec![Zone { path: "/".into(), access: everywhere }]);
        for (path, mark) in marks {
            let around = zones.at(&path).access;
            let access = mark.apply(around);
            match zones.0.last_mut() {
                _ if access == around => {}
                Some(last) if last.path == path => last.access = access,
                _ => zones.0.push(Zone { path, access }),
            }
        }
        zones
    }

    /// The zone that decides for `path`.
    pub fn at(&self, path: &Path) -> &Zone {
        self.0[1..].iter().rfind(|zone| contains(&zone.path, path)).unwrap_or(&self.0[0])
    }

    /// The access just outside `path`.
    pub fn around(&self, path: &Path) -> Access {
        self.at(path.parent().unwrap_or(path)).access
    }

    pub fn iter(&self) -> impl Iterator<Item = &Zone> {
        self.0.iter()
    }

    pub fn hides(&self, path: &Path) -> bool {
        matches!(self.at(path).access, Access::Hidden(_))
    }
}

/// `Path::starts_with` for normalised paths, without the cost of parsing components.
fn contains(folder: &Path, path: &Path) -> bool {
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(folder.as_os_str().as_encoded_bytes());
    matches!(rest, Some([] | [b'/', ..]))
}

#[cfg(test)]
mod tests {
    use super::Access::{Hidden, Read, Write};
    use super::Mark::{Freeze, Hide, Open, Show};
    use super::Reason::{Credentials, Git, HostRuntime, Loaded, OutsideRoots, Sealed};
    use super::*;

    const OUTSIDE: Access = Read(OutsideRoots);

    #[track_caller]
    fn check(marks: &[(&str, Mark)], expected: &[(&str, Access)]) {
        let mut marks: Vec<_> = marks.iter().map(|&(path, mark)| (PathBuf::from(path), mark)).collect();
        for _ in ["as given", "reversed"] {
            let zones = Zones::new(OUTSIDE, marks.clone());
            for &(path, access) in expected {
                assert_eq!(zones.at(Path::new(path)).access, access, "{path}");
            }
            marks.reverse();
        }
    }

    #[test]
    fn a_zone_ends_at_a_component_boundary() {
        check(
            &[("/ws", Open), ("/ws-old", Hide(Credentials)), ("/ws/a", Freeze(Git))],
            &[
                ("/ws", Write),
                ("/ws/ab", Write),
                ("/ws/a/b", Read(Git)),
                ("/wsx", OUTSIDE),
                ("/ws-old/a", Hidden(Credentials)),
                ("/", OUTSIDE),
            ],
        );
    }

    #[test]
    fn the_innermost_mark_decides() {
        check(
            &[
                ("/tmp", Hide(HostRuntime)),
                ("/tmp/u", Open),
                ("/tmp/u/.dsh", Hide(Reason::Hidden)),
                ("/tmp/u/.dsh/log", Show(OutsideRoots)),
            ],
            &[
                ("/tmp/other", Hidden(HostRuntime)),
                ("/tmp/u/a", Write),
                ("/tmp/u/.dsh/key", Hidden(Reason::Hidden)),
                ("/tmp/u/.dsh/log/1", OUTSIDE),
            ],
        );
    }

    #[test]
    fn nothing_opens_a_sealed_or_frozen_path() {
        check(
            &[
                ("/c", Hide(Sealed)),
                ("/c/a", Open),
                ("/c/b", Show(OutsideRoots)),
                ("/p", Freeze(Loaded)),
                ("/p/a", Open),
            ],
            &[("/c/a/x", Hidden(Sealed)), ("/c/b", Hidden(Sealed)), ("/p/a/x", Read(Loaded))],
        );
    }

    #[test]
    fn freezing_reveals_nothing_and_showing_freezes_nothing() {
        check(
            &[
                ("/h", Hide(Reason::Hidden)),
                ("/h/patch", Freeze(Loaded)),
                ("/ws", Open),
                ("/ws/skills", Show(OutsideRoots)),
            ],
            &[("/h/patch", Hidden(Reason::Hidden)), ("/ws/skills/a", Write)],
        );
    }

    #[test]
    fn a_root_may_be_the_hosts_tmp_but_not_a_secret_folder() {
        check(
            &[("/tmp", Hide(HostRuntime)), ("/tmp", Open), ("/u/.ssh", Hide(Credentials)), ("/u/.ssh", Open)],
            &[("/tmp/a", Write), ("/u/.ssh/id", Hidden(Credentials))],
        );
    }

    #[test]
    fn the_file_system_root_can_be_a_root() {
        check(&[("/", Open), ("/run", Hide(HostRuntime))], &[("/etc/a", Write), ("/run/a", Hidden(HostRuntime))]);
    }
}
