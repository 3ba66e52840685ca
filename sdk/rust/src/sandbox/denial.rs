//! Tells the model and the user what the sandbox denied, and the least that would allow it.

use super::policy;
use crate::shell::{SandboxReport, ShellResult};
use crate::subprocess::child;
use crate::{Callback, Context, SandboxMode, available, extra};
use serde_json::json;
use std::cell::RefCell;
use std::collections::BTreeSet;

/// A command can try any number of hosts.
const MAX_NAMED_HOSTS: usize = 8;
const MAX_WARNINGS: usize = 20;

/// What the sandbox denied.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Denial {
    File,
    /// Hosts that the sandbox refused, each as the entry that would allow it.
    Hosts(Vec<String>),
    /// The network, to a program that did not say which host it wanted.
    Network,
    /// A server outside the sandbox, with its port if that is known.
    Loopback(Option<u16>),
}

/// How the model can ask for more, which depends on the parameters of its tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// It can't.
    AskInWords,
    /// The tool has [`Escalate`](super::Escalate).
    Escalate,
    /// The tool has [`EscalateCommand`](super::EscalateCommand).
    EscalateCommand,
}

impl Denial {
    /// Reads the denials in a command's result.
    pub fn of(result: &ShellResult) -> Vec<Self> {
        let hosts = extra::get_as(&result.extra, "deniedHosts").map(Self::Hosts);
        let other = match result.sandbox.as_ref().and_then(|report| report.denied.as_deref()) {
            Some("file") => Some(Self::File),
            Some("network") if hosts.is_none() => Some(Self::Network),
            Some("loopback") => Some(Self::Loopback(extra::get_as(&result.extra, "refusedPort"))),
            _ => None,
        };
        hosts.into_iter().chain(other).collect()
    }

    /// Adds the denial to a command's result, for [`Denial::of`].
    pub fn record(&self, result: &mut ShellResult) {
        let kind = match self {
            Self::File => "file",
            Self::Network => "network",
            Self::Hosts(hosts) => {
                extra::set(&mut result.extra, "deniedHosts", hosts.as_slice());
                "network"
            }
            Self::Loopback(port) => {
                extra::set(&mut result.extra, "refusedPort", *port);
                "loopback"
            }
        };
        if let Some(SandboxReport { denied, .. }) = &mut result.sandbox {
            *denied = Some(kind.into());
        }
    }

    /// Two lines for the result of a tool that has [`Escalate`](super::Escalate): what was denied under `cx`, and how
    /// the model and the user can allow it.
    pub fn explain(&self, cx: &Context) -> String {
        self.notice(cx.sandbox_mode(), if available(policy::NAME) { Remedy::Escalate } else { Remedy::AskInWords })
    }

    /// Warns the user, once for each host and each other kind of denial. Otherwise only the model would learn why a task
    /// fell short.
    pub fn warn_user(&self, mode: SandboxMode) {
        thread_local!(static WARNED: RefCell<BTreeSet<Denial>> = RefCell::default());
        let (parts, opening) = match self {
            Self::Hosts(hosts) => (hosts.iter().map(|host| Self::Hosts(vec![host.clone()])).collect(), "a call met"),
            other => (vec![other.clone()], "a call seems to have met"),
        };
        for part in parts {
            if WARNED.with_borrow_mut(|warned| warned.len() < MAX_WARNINGS && warned.insert(part.clone())) {
                crate::warn!("{opening} the sandbox: {}; allow it with {}", part.summary(mode), part.flags(mode));
            }
        }
    }

    /// [`Denial::explain`] as a plain function.
    pub fn notice(&self, mode: SandboxMode, remedy: Remedy) -> String {
        const FULL_ACCESS: &str = "sandbox_permissions danger-full-access";
        let (what, flags) = (self.summary(mode), self.flags(mode));
        let request = match (self, remedy) {
            (_, Remedy::AskInWords) => return format!("[sandbox: {what}]\n[the user can allow it with {flags}]"),
            (Self::File, _) if mode == SandboxMode::ReadOnly => {
                "sandbox_permissions workspace-write (danger-full-access outside the workspace)".into()
            }
            (_, Remedy::Escalate) => FULL_ACCESS.into(),
            (Self::File, _) => format!("the folder to change added to sandbox_allow (if that can't do, {FULL_ACCESS})"),
            (Self::Network, _) => {
                format!("the host added to sandbox_allow (for a program that ignores HTTPS_PROXY, {FULL_ACCESS})")
            }
            _ => format!("{} added to sandbox_allow", json!(self.entries())),
        };
        format!(
            "[sandbox: {what}]\n[if the task needs it, repeat the call with {request} and a justification to ask the \
             user, who can also allow it with {flags}]"
        )
    }

    fn entries(&self) -> Vec<String> {
        match self {
            Self::Hosts(hosts) => hosts.iter().take(MAX_NAMED_HOSTS).cloned().collect(),
            Self::Loopback(Some(port)) => vec![format!("localhost:{port}")],
            Self::Loopback(None) => vec!["localhost:PORT".into()],
            Self::File | Self::Network => Vec::new(),
        }
    }

    fn summary(&self, mode: SandboxMode) -> String {
        let (mode, entries) = (mode.name(), self.entries().join(", "));
        match self {
            Self::File => format!("file access denied under {mode} mode"),
            Self::Network => format!("network access denied under {mode} mode"),
            Self::Hosts(hosts) if hosts.len() > MAX_NAMED_HOSTS => {
                format!("network access to {entries} and more denied")
            }
            Self::Hosts(_) => format!("network access to {entries} denied"),
            Self::Loopback(_) => format!("{entries}, a server outside the sandbox, is out of reach"),
        }
    }

    /// The command-line flags that allow this access for a whole run.
    fn flags(&self, mode: SandboxMode) -> String {
        match self {
            Self::File if mode == SandboxMode::ReadOnly => "--permission workspace-write".into(),
            Self::File => "--add-dir DIR or --permission danger-full-access".into(),
            Self::Network => "--allow-host HOST or --allow-net".into(),
            _ => Vec::from_iter(self.entries().iter().map(|entry| format!("--allow-host {entry}"))).join(" "),
        }
    }
}

/// Follows the hosts that the sandbox refuses one process, so that each is reported once.
#[derive(Default)]
pub struct DeniedHosts(RefCell<BTreeSet<String>>);

impl DeniedHosts {
    /// Whether none has been reported yet.
    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Returns those that are new since the last call, and warns the user of them. `cx` is the one that `child` was
    /// spawned under.
    pub async fn take(&self, cx: &Context, child: &Callback) -> Option<Denial> {
        let mode = cx.sandbox_mode();
        if mode == SandboxMode::DangerFullAccess {
            return None;
        }
        // A provider may be too old to know, and the command's own result matters more than this note.
        let mut hosts = child::denied_hosts(child, cx).await.ok()?;
        hosts.retain(|host| self.0.borrow_mut().insert(host.clone()));
        (!hosts.is_empty()).then_some(Denial::Hosts(hosts)).inspect(|denial| denial.warn_user(mode))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_offers_escalation_only_where_it_exists() {
        let notice = |remedy| Denial::File.notice(SandboxMode::WorkspaceWrite, remedy);
        let notices = [Remedy::AskInWords, Remedy::Escalate, Remedy::EscalateCommand].map(notice);
        let has = |part| notices.each_ref().map(|notice| notice.contains(part));
        assert_eq!(has("[sandbox: file access denied under workspace-write mode]\n"), [true; 3]);
        assert_eq!(has("--add-dir"), [true; 3]);
        assert_eq!((has("sandbox_permissions"), has("sandbox_allow")), ([false, true, true], [false, false, true]));
    }

    #[test]
    fn a_known_host_is_all_that_a_notice_points_at() {
        for (denial, entry) in
            [(Denial::Hosts(vec!["a.test".into()]), "a.test"), (Denial::Loopback(Some(5)), "localhost:5")]
        {
            let notice = denial.notice(SandboxMode::WorkspaceWrite, Remedy::EscalateCommand);
            assert!(
                notice.contains(&format!("[\"{entry}\"] added")) && notice.ends_with(&format!("--allow-host {entry}]"))
            );
            assert!(!notice.contains("--allow-net") && !notice.contains("full-access"), "{notice}");
        }
    }
}
