//! How a row's grants, a caller's confinement and the harness's own files combine.

use super::grants::{Access, FsGrant, FsGrants};
use crate::machine::for_sandbox;
use dsh_kernel::{Authority, Instance};
use dsh_sandbox::{Action, Baseline, Denial, Reason, Rules, Sandbox};
use std::path::Path;
use std::sync::Arc;

/// The access policy of one call. Its decisions do no I/O.
pub struct Policy {
    grants: Arc<FsGrants>,
    /// The rules of the caller's confinement, or for a row's own work the rules that hold in every mode.
    pub rules: Arc<Rules>,
    /// For a row's own work, the rules that say which paths are hidden unless one of its grants names them.
    hidden: Option<Arc<Rules>>,
    is_read_only: bool,
    /// The row's `storage` folders, which its own work may write whoever it serves.
    storage: Arc<FsGrants>,
}

#[derive(Debug)]
pub enum AccessError {
    NoGrant(Access),
    NeedsExplicitGrant(Denial),
    Pinned,
    Sandbox(Denial),
}

impl From<Denial> for AccessError {
    fn from(denial: Denial) -> Self {
        Self::Sandbox(denial)
    }
}

impl FsGrants {
    /// Resolves the grants' links once, so that changing a link later moves no grant.
    pub fn resolve(key: &str, mut grants: Vec<FsGrant>, sandbox: &Sandbox) -> Result<Arc<Self>, String> {
        for FsGrant { path, .. } in &mut grants {
            let real = sandbox.baseline().unconfined.resolve(path);
            *path = real.map_err(|error| format!("`grants.{key}`: {}: {error}", path.display()))?;
        }
        Ok(Arc::new(Self(grants)))
    }
}

impl Policy {
    /// The policy of a row's own work.
    pub fn own(grants: Arc<FsGrants>, sandbox: &Sandbox) -> Self {
        let Baseline { unconfined, strictest } = sandbox.baseline();
        Self { grants, rules: unconfined, hidden: Some(strictest), is_read_only: false, storage: Arc::default() }
    }

    /// The policy may refuse more than the `widest` access that the call needs.
    pub fn new(grants: Arc<FsGrants>, sandbox: &Sandbox, authority: Authority<'_>, widest: Access) -> Self {
        let Authority::Confined(confinement) = authority else { return Self::own(grants, sandbox) };
        let rules = match widest {
            Access::Read => sandbox.rules_for_reading(&for_sandbox(confinement)),
            Access::Write => sandbox.rules(&for_sandbox(confinement)),
        };
        Self { grants, rules: Arc::new(rules), hidden: None, is_read_only: false, storage: Arc::default() }
    }

    /// A row's own work may write nothing while `instance` serves a read-only caller.
    pub fn for_instance(self, instance: &Instance) -> Self {
        Self { is_read_only: self.hidden.is_some() && instance.serves_read_only(), ..self }
    }

    pub fn with_storage(self, storage: Arc<FsGrants>) -> Self {
        Self { storage, ..self }
    }

    pub fn decide(&self, real: &Path, access: Access) -> Result<(), AccessError> {
        let mut grants = self.grants.covering(real, access).peekable();
        grants.peek().ok_or(AccessError::NoGrant(access))?;
        match (access, self.rules.check_write(real)) {
            (Access::Write, Ok(_)) if self.is_read_only && self.storage.covering(real, access).next().is_none() => {
                return Err(Denial { action: Action::Write, path: real.into(), reason: Reason::ReadOnlyMode }.into());
            }
            (_, Ok(_)) => {}
            (Access::Write, Err(denial)) => return Err(denial.into()),
            // Sealed paths include the credentials, so no mode may read them.
            (Access::Read, Err(denial)) if denial.reason == Reason::Sealed => {
                return Err(Denial { action: Action::Read, ..denial }.into());
            }
            (Access::Read, Err(_)) => self.rules.check_read(real)?,
        }
        let Some((hidden, Err(denial))) = self.hidden.as_ref().map(|rules| (rules, rules.check_read(real))) else {
            return Ok(());
        };
        let is_explicit = |grant: &Path| hidden.check_read(grant).is_err_and(|own| own.reason == denial.reason);
        if grants.any(is_explicit) { Ok(()) } else { Err(AccessError::NeedsExplicitGrant(denial)) }
    }

    /// Decides on removing or renaming an entry, which also affects everything beneath it.
    pub fn decide_move(&self, real: &Path) -> Result<(), AccessError> {
        self.decide(real, Access::Write)?;
        if self.rules.is_pinned(real) {
            return Err(AccessError::Pinned);
        }
        let hidden = self.hidden.as_ref().and_then(|rules| rules.hidden_beneath(real));
        hidden.map_or(Ok(()), |denial| Err(AccessError::NeedsExplicitGrant(denial)))
    }
}

#[cfg(test)]
mod tests {
    use super::Access::{Read, Write};
    use super::*;
    use dsh_kernel::SandboxMode;
    use dsh_sandbox::Protected;

    fn policy(grants: &[(&str, Access)], mode: Option<SandboxMode>) -> Policy {
        let protected = Protected {
            hidden: vec!["/u/home".into()],
            sealed: vec!["/u/home/.credentials.yaml".into(), "/u/cache/dsh".into()],
            read_only: vec!["/u/ws/conf/patch.yml".into()],
        };
        let confinement = mode.map(|mode| dsh_kernel::Confinement {
            mode,
            roots: vec!["/u/ws".into()],
            temp: None,
            network: false,
            readable: Vec::new(),
            extra: None,
        });
        let grants = grants.iter().map(|&(path, access)| FsGrant { path: path.into(), access }).collect();
        let authority = confinement.as_ref().map_or(Authority::Own, Authority::Confined);
        Policy::new(Arc::new(FsGrants(grants)), &Sandbox::new(protected, Some("/u".into())), authority, Write)
    }

    /// Asserts the widest access that is allowed at each path.
    #[track_caller]
    fn check(policy: &Policy, expected: &[(&str, Option<Access>)]) {
        for &(path, widest) in expected {
            let allowed = [Write, Read].into_iter().find(|access| policy.decide(Path::new(path), *access).is_ok());
            assert_eq!(allowed, widest, "{path}");
        }
    }

    #[test]
    fn a_call_needs_both_the_grant_and_the_confinement() {
        let policy =
            policy(&[("/u", Read), ("/u/ws/src", Write), ("/u/out", Write)], Some(SandboxMode::WorkspaceWrite));
        check(&policy, &[("/u/ws/src/a", Some(Write)), ("/u/ws/a", Some(Read)), ("/u/out/a", Some(Read))]);
        check(&policy, &[("/other/a", None), ("/u/home/a", None), ("/u/.ssh/id", None)]);
    }

    #[test]
    fn own_work_reaches_a_hidden_path_only_by_naming_it() {
        let policy = policy(&[("/u", Write), ("/u/home/skills", Read), ("/u/.aws", Read)], None);
        check(&policy, &[("/u/a", Some(Write)), ("/u/home/skills/a", Some(Read)), ("/u/.aws/config", Some(Read))]);
        check(&policy, &[("/u/home/sessions", None), ("/u/.ssh/id", None), ("/other", None)]);
    }

    #[test]
    fn no_grant_and_no_mode_opens_the_harnesss_own_files() {
        let grants = ["/", "/u/home", "/u/home/.credentials.yaml", "/u/cache/dsh/a"].map(|path| (path, Write));
        for mode in [None, Some(SandboxMode::WorkspaceWrite), Some(SandboxMode::DangerFullAccess)] {
            let closed = ["/u/home/.credentials.yaml", "/u/cache/dsh/a", "/proc/1/environ"].map(|path| (path, None));
            check(&policy(&grants, mode), &closed);
            check(&policy(&grants, mode), &[("/u/ws/conf/patch.yml", Some(Read)), ("/u/ws/conf/b", Some(Write))]);
        }
    }

    #[test]
    fn a_move_carries_nothing_guarded_along() {
        let policy = policy(&[("/u", Write), ("/u/home", Write)], None);
        for (path, allowed) in [
            ("/u/ws/src", true),
            ("/u/home/sessions", true),
            ("/u/ws/conf", false),
            ("/u/cache", false),
            ("/u/home", false),
            ("/u/.config", false),
        ] {
            assert_eq!(policy.decide_move(Path::new(path)).is_ok(), allowed, "{path}");
        }
    }
}
