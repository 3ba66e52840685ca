//! The table of which access applies to which path. This module does no I/O.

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

/// A rule for one path and everything beneath it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum PathRule {
    Hide(Reason),
    /// Makes the path readable even beneath a hidden one. The reason is why it is not writable.
    Reveal(Reason),
    /// Makes the path writable even beneath a hidden one, but not beneath a `ReadOnly` one.
    Open,
    ReadOnly(Reason),
}

impl PathRule {
    /// Among rules for the same path, the one with the highest rank applies last.
    fn rank(self) -> u8 {
        match self {
            Self::Hide(Reason::HostRuntime) => 0,
            Self::Reveal(_) => 1,
            Self::Open => 2,
            Self::ReadOnly(_) => 3,
            Self::Hide(Reason::Sealed | Reason::Private) => 5,
            Self::Hide(_) => 4,
        }
    }

    fn apply(self, outer: Access) -> Access {
        match (self, outer) {
            (_, Access::Hidden(Reason::Sealed | Reason::Private)) => outer,
            (Self::Hide(reason), _) => Access::Hidden(reason),
            (Self::Reveal(reason), Access::Hidden(_)) => Access::Read(reason),
            (Self::Open, Access::Hidden(_) | Access::Read(Reason::OutsideRoots)) => Access::Write,
            (Self::ReadOnly(reason), Access::Read(_) | Access::Write) => Access::Read(reason),
            _ => outer,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Zone {
    #[serde(with = "crate::wire::path")]
    pub path: PathBuf,
    pub access: Access,
}

/// Zones with real, absolute paths, outer before inner. The first is `/`, and the innermost zone around a path applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Zones(Vec<Zone>);

impl Zones {
    pub fn new(default_access: Access, mut path_rules: Vec<(PathBuf, PathRule)>) -> Self {
        path_rules.sort_by(|(a, a_rule), (b, b_rule)| {
            a.as_os_str().cmp(b.as_os_str()).then(a_rule.rank().cmp(&b_rule.rank()))
        });
        let mut zones = Self(vec![Zone { path: "/".into(), access: default_access }]);
        for (path, rule) in path_rules {
            let outer = zones.at(&path).access;
            let access = rule.apply(outer);
            match zones.0.last_mut() {
                _ if access == outer => {}
                Some(last) if last.path == path => last.access = access,
                _ => zones.0.push(Zone { path, access }),
            }
        }
        zones
    }

    /// The innermost zone that contains `path`.
    pub fn at(&self, path: &Path) -> &Zone {
        self.0[1..].iter().rfind(|zone| contains(&zone.path, path)).unwrap_or(&self.0[0])
    }

    /// The access of the folder that contains `path`.
    pub fn parent_access(&self, path: &Path) -> Access {
        self.at(path.parent().unwrap_or(path)).access
    }

    /// Whether `path` or any folder around it is writable.
    pub fn is_beneath_writable(&self, path: &Path) -> bool {
        let mut around = self.0[1..].iter().filter(|zone| contains(&zone.path, path)).chain(&self.0[..1]);
        around.any(|zone| zone.access == Access::Write)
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
    use super::PathRule::{Hide, Open, ReadOnly, Reveal};
    use super::Reason::{Credentials, Git, HostRuntime, Loaded, OutsideRoots, Sealed};
    use super::*;

    const OUTSIDE: Access = Read(OutsideRoots);

    #[track_caller]
    fn check(path_rules: &[(&str, PathRule)], expected: &[(&str, Access)]) {
        let mut path_rules: Vec<_> = path_rules.iter().map(|&(path, rule)| (PathBuf::from(path), rule)).collect();
        for _ in ["as given", "reversed"] {
            let zones = Zones::new(OUTSIDE, path_rules.clone());
            for &(path, access) in expected {
                assert_eq!(zones.at(Path::new(path)).access, access, "{path}");
            }
            path_rules.reverse();
        }
    }

    #[test]
    fn a_zone_ends_at_a_component_boundary() {
        check(
            &[("/ws", Open), ("/ws-old", Hide(Credentials)), ("/ws/a", ReadOnly(Git))],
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
    fn the_innermost_rule_decides() {
        check(
            &[
                ("/tmp", Hide(HostRuntime)),
                ("/tmp/u", Open),
                ("/tmp/u/.dsh", Hide(Reason::Hidden)),
                ("/tmp/u/.dsh/log", Reveal(OutsideRoots)),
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
    fn nothing_opens_a_sealed_or_read_only_path() {
        check(
            &[
                ("/c", Hide(Sealed)),
                ("/c/a", Open),
                ("/c/b", Reveal(OutsideRoots)),
                ("/p", ReadOnly(Loaded)),
                ("/p/a", Open),
            ],
            &[("/c/a/x", Hidden(Sealed)), ("/c/b", Hidden(Sealed)), ("/p/a/x", Read(Loaded))],
        );
    }

    #[test]
    fn read_only_does_not_reveal_and_reveal_does_not_restrict() {
        check(
            &[
                ("/h", Hide(Reason::Hidden)),
                ("/h/patch", ReadOnly(Loaded)),
                ("/ws", Open),
                ("/ws/skills", Reveal(OutsideRoots)),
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
