//! Which mechanism confines commands on this machine, and what it leaves out.

use std::fmt;
use std::sync::OnceLock;

use crate::fork_server::ForkServer;
use crate::{Error, remedy};

/// The Landlock versions that introduced the features that the sandbox relies on.
pub(crate) mod landlock_abi {
    /// Before this version, Landlock lets no file be moved to another folder.
    pub const REFER: u32 = 2;
    #[cfg(target_os = "linux")]
    pub const TRUNCATE: u32 = 3;
    pub const SCOPES: u32 = 6;
    #[cfg(target_os = "linux")]
    pub const UNIX_SOCKETS: u32 = 9;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// Linux user, mount, PID, IPC and network namespaces, with Landlock.
    Namespaces,
    /// Landlock and seccomp, for Linux without namespaces.
    Landlock,
    /// macOS's `sandbox-exec`.
    Seatbelt,
}

impl Backend {
    /// The backends of this operating system, best first.
    pub(crate) const CANDIDATES: &[Self] =
        if cfg!(target_os = "linux") { &[Self::Namespaces, Self::Landlock] } else { &[Self::Seatbelt] };

    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
        }
    }

    fn enforcement(self, abi: Option<u32>) -> Enforcement {
        let abi = abi.unwrap_or(0);
        let mut gaps = match self {
            Self::Namespaces if abi >= landlock_abi::REFER => return Enforcement::Full,
            Self::Namespaces => vec!["Without Landlock 2, commands can inspect each other and write to named pipes"],
            Self::Landlock => vec![
                "Without namespaces, loaded patches inside a root are writable by commands",
                "names in hidden folders and the list of processes are visible",
                "file modes and times can be changed anywhere",
            ],
            Self::Seatbelt => vec!["Under Seatbelt, loopback is the host's", "detached processes can outlive the run"],
        };
        if self == Self::Landlock {
            gaps.extend((abi < landlock_abi::SCOPES).then_some("the user's other processes can be signalled"));
        }
        Enforcement::Partial(gaps.join("; ") + ".")
    }
}

/// How much of a confinement is enforced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Enforcement {
    Full,
    /// The text is a sentence that says what is not enforced.
    Partial(String),
    /// The mode asked for no confinement.
    Unconfined,
}

/// What this machine enforces. Its `Display` is a few lines for a person.
#[derive(Clone, Debug)]
pub struct Report {
    /// `None` if nothing works, in which case confined commands are refused.
    pub backend: Option<(Backend, Enforcement)>,
    /// The better backends, each with the reason why it is not in use.
    pub skipped: Vec<(Backend, String)>,
    pub landlock_abi: Option<u32>,
    /// How to get namespaces, if they failed.
    pub remedy: Option<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.backend {
            Some((backend, Enforcement::Partial(gaps))) => write!(f, "{}, partly enforced. {gaps}", backend.name())?,
            Some((backend, _)) => write!(f, "{}, fully enforced.", backend.name())?,
            None => f.write_str("none: commands are refused, except under danger-full-access.")?,
        }
        if let Some(abi) = self.landlock_abi {
            write!(f, "\nLandlock version: {abi}")?;
        }
        self.skipped.iter().try_for_each(|(backend, why)| write!(f, "\nNot using {}: {why}", backend.name()))?;
        self.remedy.iter().try_for_each(|remedy| write!(f, "\n{remedy}"))
    }
}

/// Finds the backend by trying each candidate, once per run.
#[derive(Default)]
pub(crate) struct Probe {
    skip_namespaces: bool,
    report: OnceLock<Report>,
}

impl Probe {
    pub fn without_namespaces() -> Self {
        Self { skip_namespaces: true, report: OnceLock::new() }
    }

    pub fn report(&self) -> &Report {
        self.report.get_or_init(|| self.try_each().0)
    }

    /// This is 0 until a confined command needs a backend.
    pub fn landlock_abi(&self) -> u32 {
        self.report.get().and_then(|report| report.landlock_abi).unwrap_or(0)
    }

    pub fn has_namespaces(&self) -> bool {
        !self.skip_namespaces && matches!(self.report().backend, Some((Backend::Namespaces, _)))
    }

    /// Once a backend is chosen, its failure is an error and never a reason to settle for a weaker one.
    pub fn start_server(&self) -> Result<ForkServer, Error> {
        let mut first = None;
        let report = self.report.get_or_init(|| {
            let (report, server) = self.try_each();
            first = server;
            report
        });
        match (first, &report.backend) {
            (Some(server), _) => Ok(server),
            (None, Some((backend, _))) => ForkServer::start(Some(*backend)).map_err(Error::broken),
            (None, None) => {
                let reasons = report.skipped.iter().map(|(backend, why)| format!("{}: {why}", backend.name()));
                Err(Error::Unavailable(reasons.collect::<Vec<_>>().join("; ")))
            }
        }
    }

    fn try_each(&self) -> (Report, Option<ForkServer>) {
        #[cfg(target_os = "linux")]
        let landlock_abi = crate::linux::landlock_version();
        #[cfg(not(target_os = "linux"))]
        let landlock_abi = None;
        let mut report = Report { backend: None, skipped: Vec::new(), landlock_abi, remedy: None };
        for &backend in Backend::CANDIDATES {
            if backend == Backend::Namespaces && self.skip_namespaces {
                report.skipped.push((backend, "switched off (DSH_SANDBOX=landlock)".into()));
                continue;
            }
            match ForkServer::start(Some(backend)) {
                Ok(server) => {
                    report.backend = Some((backend, backend.enforcement(landlock_abi)));
                    return (report, Some(server));
                }
                Err(why) => {
                    report.skipped.push((backend, why.to_string()));
                    report.remedy = report.remedy.or((backend == Backend::Namespaces).then(remedy::for_this_machine));
                }
            }
        }
        (report, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_kernel_reports_more_gaps() {
        let reports = |backend: Backend, abi, word| match backend.enforcement(abi) {
            Enforcement::Partial(gaps) => gaps.contains(word),
            _ => false,
        };
        assert_eq!(Backend::Namespaces.enforcement(Some(2)), Enforcement::Full);
        assert!(reports(Backend::Namespaces, None, "Landlock"));
        assert!(reports(Backend::Landlock, Some(5), "signalled") && !reports(Backend::Landlock, Some(6), "signalled"));
    }
}
