//! A confinement, applied to file access by this process.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::direct::is_direct;
use super::private::PrivatePath;
use super::resolve::resolve_with;
use super::{Access, Action, Denial, Layout, Reason, Zones};

const TMP: &str = "/tmp";

/// What commands under one confinement may read and write, as the disk stood when the rules were built.
///
/// Build the rules once for each operation, however many files it touches. Checks do no I/O.
#[derive(Clone)]
pub struct Rules {
    zones: Zones,
    private: Arc<[PrivatePath]>,
    temp: Option<PathBuf>,
    pins: BTreeSet<PathBuf>,
    /// This is called only for paths where the answer matters, because the first call runs a probe.
    has_namespaces: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Rules {
    pub(crate) fn new(layout: &Layout, has_namespaces: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        let (zones, temp, pins) = (layout.zones.clone(), layout.temp.clone(), layout.pins.clone());
        Self { zones, private: layout.private.clone(), temp, pins, has_namespaces: Arc::new(has_namespaces) }
    }

    /// The real host path of what a command would reach at the absolute `path`, which need not exist.
    ///
    /// Symlinks are followed as a command would follow them, so a link to `/tmp/x` leads into the temp folder.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        // Commands may have a `/tmp` of their own.
        let is_direct = !path.starts_with(TMP) && is_direct(path);
        let link_at = |step: &Path| match is_direct || self.leads_to_a_zone(step) {
            true => None,
            false => self.to_host(step).read_link().ok(),
        };
        Ok(self.to_host(&resolve_with(path, link_at)?.real).into_owned())
    }

    /// Returns the host path for a normalised path as commands see it. It follows no symlink.
    pub fn to_host<'a>(&self, path: &'a Path) -> Cow<'a, Path> {
        let shadowed = path.strip_prefix(TMP).ok().filter(|_| self.zones.hides(path));
        match shadowed.and_then(|rest| Some((self.temp_at_tmp()?, rest))) {
            Some((temp, rest)) => Cow::Owned(temp.iter().chain(rest).collect()),
            None => Cow::Borrowed(path),
        }
    }

    /// The name under which commands see a real host path.
    pub fn to_visible<'a>(&self, host: &'a Path) -> Cow<'a, Path> {
        match self.temp.as_ref().and_then(|temp| host.strip_prefix(temp).ok()) {
            Some(rest) if self.temp_at_tmp().is_some() => Cow::Owned(Path::new(TMP).iter().chain(rest).collect()),
            _ => Cow::Borrowed(host),
        }
    }

    /// Checks that a real host path, as [`Rules::resolve`] returns, may be read or listed.
    pub fn check_read(&self, real: &Path) -> Result<(), Denial> {
        match self.access(real).0 {
            Access::Hidden(reason) => Err(Denial { action: Action::Read, path: real.into(), reason }),
            Access::Read(_) | Access::Write => Ok(()),
        }
    }

    /// Checks that a real host path may be created, changed or removed, and returns the writable folder that contains
    /// it. Open the path relative to that folder, so that a symlink swapped in meanwhile cannot lead out.
    pub fn check_write(&self, real: &Path) -> Result<&Path, Denial> {
        match self.access(real) {
            (Access::Write, root) => Ok(root),
            (Access::Hidden(reason) | Access::Read(reason), _) => {
                Err(Denial { action: Action::Write, path: real.into(), reason })
            }
        }
    }

    /// Whether a real host path is a folder or a symlink on the way to a protected path. Renaming or removing it would
    /// move the protected path out of reach of its rule.
    pub fn is_pinned(&self, real: &Path) -> bool {
        self.pins.contains(real)
    }

    /// Returns the denial for some unreadable path strictly beneath a real host path, if there is one.
    pub fn hidden_beneath(&self, real: &Path) -> Option<Denial> {
        let mut beneath = self.zones.iter().filter(|zone| zone.path != real && zone.path.starts_with(real));
        beneath.find_map(|zone| self.check_read(&zone.path).err())
    }

    pub(crate) fn has_namespaces(&self) -> bool {
        (self.has_namespaces)()
    }

    /// The host path of the temp folder, if commands see it at `/tmp`.
    pub(crate) fn temp_at_tmp(&self) -> Option<&Path> {
        self.temp.as_deref().filter(|_| self.zones.hides(Path::new(TMP)) && (self.has_namespaces)())
    }

    fn access(&self, real: &Path) -> (Access, &Path) {
        let zone = self.zones.at(real);
        if self.private.iter().any(|private| private.matches(real)) {
            return (Access::Hidden(Reason::Private), &zone.path);
        }
        (if is_process_state(real) { Access::Hidden(Reason::ProcessState) } else { zone.access }, &zone.path)
    }

    /// Whether `step` is in `/tmp` and on the way to a visible zone. Such a path has no symlinks on the host, and is
    /// rebuilt the same for commands.
    fn leads_to_a_zone(&self, step: &Path) -> bool {
        step.starts_with(TMP)
            && self.zones.iter().any(|zone| !matches!(zone.access, Access::Hidden(_)) && zone.path.starts_with(step))
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rules").field("zones", &self.zones).field("temp", &self.temp).finish_non_exhaustive()
    }
}

/// Whether a path exposes a process or the kernel's memory. The harness can read its own environment and memory, and as
/// root anyone's. Threads have folders of their own, so every numbered folder is refused.
fn is_process_state(real: &Path) -> bool {
    let Some(rest) = real.as_os_str().as_encoded_bytes().strip_prefix(b"/proc/") else { return false };
    let name = rest.split(|&byte| byte == b'/').next().unwrap_or(rest);
    matches!(name, [b'0'..=b'9', ..] | b"self" | b"thread-self" | b"kcore" | b"kmsg")
}

#[cfg(test)]
mod tests {
    use super::super::PathRule;
    use super::*;

    const TEMP: &str = "/tmp/run/1";

    fn layout(default_access: Access, path_rules: &[(&str, PathRule)]) -> Layout {
        let zones = Zones::new(default_access, path_rules.iter().map(|&(path, rule)| (path.into(), rule)).collect());
        Layout {
            zones,
            private: Arc::default(),
            tooling: Default::default(),
            temp: Some(TEMP.into()),
            pins: Default::default(),
            required: Vec::new(),
        }
    }

    fn confined(workspace: &str) -> Layout {
        let path_rules =
            [(TMP, PathRule::Hide(Reason::HostRuntime)), (TEMP, PathRule::Open), (workspace, PathRule::Open)];
        layout(Access::Read(Reason::OutsideRoots), &path_rules)
    }

    #[test]
    fn tmp_is_the_temp_folder_except_where_a_root_shows_through() {
        let rules = Rules::new(&confined("/tmp/a/ws"), || true);
        for (visible, host) in [
            ("/tmp", TEMP),
            ("/tmp/x", "/tmp/run/1/x"),
            ("/tmp/a/other", "/tmp/run/1/a/other"),
            ("/tmp/a/ws/x", "/tmp/a/ws/x"),
            ("/tmpfile", "/tmpfile"),
        ] {
            assert_eq!(rules.to_host(Path::new(visible)).as_os_str(), host);
            assert_eq!(rules.to_host(Path::new(host)).as_os_str(), host);
            assert_eq!(rules.to_visible(Path::new(host)).as_os_str(), visible);
        }
    }

    #[test]
    fn nothing_is_mapped_where_commands_see_the_hosts_tmp() {
        for rules in [
            Rules::new(&confined("/ws"), || false),
            Rules::new(&confined(TMP), || true),
            Rules::new(&layout(Access::Write, &[]), || true),
        ] {
            assert_eq!(rules.to_host(Path::new("/tmp/x")), Path::new("/tmp/x"));
            assert_eq!(rules.to_visible(Path::new(TEMP)), Path::new(TEMP));
        }
    }

    #[test]
    fn workspace_paths_need_no_probe() {
        let rules = Rules::new(&confined("/tmp/a/ws"), || panic!("probed"));
        let real = rules.resolve(Path::new("/tmp/a/ws/src/../x")).unwrap();
        assert_eq!(rules.to_visible(&real), Path::new("/tmp/a/ws/x"));
    }

    #[test]
    fn a_write_names_its_root_or_its_reason() {
        let rules = Rules::new(&confined("/ws"), || true);
        assert_eq!(rules.check_write(Path::new("/ws/a/b")), Ok(Path::new("/ws")));
        assert_eq!(rules.check_write(Path::new("/tmp/run/1/a")), Ok(Path::new(TEMP)));
        assert_eq!(
            rules.check_write(Path::new("/etc/a")).unwrap_err().to_string(),
            "the sandbox denies writing /etc/a: it is outside the workspace and the other writable folders"
        );
    }

    #[test]
    fn process_state_is_hidden_in_every_mode() {
        let rules = Rules::new(&layout(Access::Write, &[]), || true);
        for path in ["/proc/1/environ", "/proc/42/task/43/mem", "/proc/42", "/proc/self/environ", "/proc/kcore"] {
            assert_eq!(rules.check_read(Path::new(path)).unwrap_err().reason, Reason::ProcessState, "{path}");
        }
        for path in ["/proc", "/proc/cpuinfo", "/ws/proc/1/environ"] {
            assert_eq!(rules.check_read(Path::new(path)), Ok(()), "{path}");
        }
    }
}
