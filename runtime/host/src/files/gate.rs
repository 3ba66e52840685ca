//! Turns a caller's path into a real one that it may touch, or into an error that says why not.

use super::Error;
use super::errors::At;
use super::grants::Access;
use super::policy::{Policy, Refusal};
use dsh_kernel::Instance;
use dsh_sandbox::Denial;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Where Linux gives up.
const MAX_PATH_BYTES: usize = 4096;

/// A path that has passed the gate.
#[derive(Clone)]
pub struct Checked {
    /// On the host, with no symlink on the way.
    pub real: PathBuf,
    /// As the caller spells it.
    pub shown: String,
}

impl AsRef<Path> for Checked {
    fn as_ref(&self) -> &Path {
        self.shown.as_ref()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum LastLink {
    Follow,
    /// The call is about the directory entry itself.
    Keep,
}

pub struct Gate {
    pub instance: Arc<Instance>,
    /// The name of the grant that the policy came from.
    key: &'static str,
    policy: Policy,
}

impl Gate {
    pub fn new(instance: Arc<Instance>, key: &'static str, policy: Policy) -> Self {
        Self { instance, key, policy }
    }

    pub fn check(&self, path: &str, access: Access, last_link: LastLink) -> Result<Checked, Error> {
        self.check_real(self.locate(path, last_link)?, access)
    }

    /// For a path that will be opened without following any link.
    pub fn check_real(&self, path: Checked, access: Access) -> Result<Checked, Error> {
        self.audited(&path, self.policy.decide(&path.real, access))?;
        Ok(path)
    }

    /// For removing or renaming an entry, which takes along all that is beneath it.
    pub fn check_move(&self, path: &str) -> Result<Checked, Error> {
        let path = self.locate(path, LastLink::Keep)?;
        self.audited(&path, self.policy.decide_move(&path.real))?;
        Ok(path)
    }

    /// A path that only the confinement hides still has a name, by which the caller can ask for a wider one.
    pub fn name(&self, path: &str) -> Result<String, Error> {
        let path = self.locate(path, LastLink::Follow)?;
        match self.policy.decide(&path.real, Access::Read) {
            Ok(()) | Err(Refusal::Sandbox(_)) => Ok(path.shown),
            refused => self.audited(&path, refused).map(|()| path.shown),
        }
    }

    /// Whether a listing or a search may include this real path.
    pub fn shows(&self, real: &Path) -> bool {
        self.policy.decide(real, Access::Read).is_ok()
    }

    fn locate(&self, path: &str, last_link: LastLink) -> Result<Checked, Error> {
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            return Err(Error::invalid(format!("a path has at most {MAX_PATH_BYTES} bytes, and no NUL")));
        }
        let (path, rules) = (Path::new(path), &self.policy.rules);
        let real = match path.parent().zip(path.file_name()).filter(|_| last_link == LastLink::Keep) {
            Some((parent, name)) => rules.to_host(&rules.resolve(parent).at(path)?.join(name)).into_owned(),
            None => rules.resolve(path).at(path)?,
        };
        // A lossy spelling would name another file when it came back.
        let shown = rules.to_visible(&real).to_str().map(String::from);
        let shown = shown.ok_or_else(|| io::Error::other("it leads to a name that is not UTF-8")).at(path)?;
        Ok(Checked { real, shown })
    }

    fn audited(&self, path: &Checked, decision: Result<(), Refusal>) -> Result<(), Error> {
        self.instance.audit(self.key, &path.shown, decision.is_ok());
        let (row, key, shown) = (self.instance.id(), self.key, &path.shown);
        decision.map_err(|refusal| match refusal {
            Refusal::Sandbox(denial) => {
                let code = if denial.reason.yields_to_a_wider_mode() { "FS_SANDBOX_DENIED" } else { "DENIED" };
                Error::new(code, Denial { path: shown.into(), ..denial }.to_string())
            }
            Refusal::NoGrant(access) => {
                let verb = if access == Access::Write { "write" } else { "read" };
                Error::denied(format!("the row {row} may not {verb} {shown}; add the path to its `grants.{key}`"))
            }
            Refusal::Pinned => Error::denied(format!("{shown} leads to the harness's own files, and has to stay")),
            Refusal::NeedsItsOwnGrant(Denial { path, reason, .. }) => Error::denied(format!(
                "the row {row} may not reach {}: {reason}, unless its `grants.{key}` names a path there",
                path.display()
            )),
        })
    }
}
