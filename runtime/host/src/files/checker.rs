//! Turns a caller's path into a real one that it may touch, or into an error that says why not.

use super::Error;
use super::errors::WithPath;
use super::grants::Access;
use super::policy::{AccessError, Policy};
use crate::machine::expand_home;
use dsh_kernel::Instance;
use dsh_sandbox::Denial;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The longest path that Linux accepts.
const MAX_PATH_BYTES: usize = 4096;

/// A path that the [`PathChecker`] has allowed.
#[derive(Clone)]
pub struct CheckedPath {
    /// The path on the host, with no symlink on the way.
    pub real: PathBuf,
    /// The path as the caller spells it.
    pub display_path: String,
}

impl AsRef<Path> for CheckedPath {
    fn as_ref(&self) -> &Path {
        self.display_path.as_ref()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum LastLink {
    Follow,
    /// The last symlink is not followed, because the call is about the directory entry itself.
    Keep,
}

pub struct PathChecker {
    pub instance: Arc<Instance>,
    /// The name of the grant that the policy came from.
    key: &'static str,
    policy: Policy,
    /// The folder that `~` stands for, if paths may start with it.
    home: Option<PathBuf>,
}

impl PathChecker {
    pub fn new(instance: Arc<Instance>, key: &'static str, policy: Policy) -> Self {
        Self { instance, key, policy, home: None }
    }

    pub fn with_home(self, home: Option<&Path>) -> Self {
        Self { home: home.map(Into::into), ..self }
    }

    pub fn check(&self, path: &str, access: Access, last_link: LastLink) -> Result<CheckedPath, Error> {
        self.check_real(self.locate(path, last_link)?, access)
    }

    /// Checks a path that will be opened without following any link.
    pub fn check_real(&self, path: CheckedPath, access: Access) -> Result<CheckedPath, Error> {
        self.audited(&path, self.policy.decide(&path.real, access))?;
        Ok(path)
    }

    /// Checks the removal or renaming of an entry, which also affects everything beneath it.
    pub fn check_move(&self, path: &str) -> Result<CheckedPath, Error> {
        self.check_real_move(self.locate(path, LastLink::Keep)?)
    }

    /// Like `check_move`, for a path that will be opened without following any link.
    pub fn check_real_move(&self, path: CheckedPath) -> Result<CheckedPath, Error> {
        self.audited(&path, self.policy.decide_move(&path.real))?;
        Ok(path)
    }

    /// Resolves a path for the caller. A path that only the confinement hides is resolved too, so that the caller can
    /// name it when asking for a wider confinement.
    pub fn resolve(&self, path: &str) -> Result<String, Error> {
        let path = self.locate(path, LastLink::Follow)?;
        match self.policy.decide(&path.real, Access::Read) {
            Ok(()) | Err(AccessError::Sandbox(_)) => Ok(path.display_path),
            refused => self.audited(&path, refused).map(|()| path.display_path),
        }
    }

    /// Whether a listing or a search may include this real path.
    pub fn is_visible(&self, real: &Path) -> bool {
        self.policy.decide(real, Access::Read).is_ok()
    }

    /// Whether the link at this real path leads to a folder that may be listed.
    pub fn links_to_folder(&self, real: &Path) -> bool {
        let rules = &self.policy.rules;
        rules.resolve(&rules.to_visible(real)).is_ok_and(|target| self.is_visible(&target) && target.is_dir())
    }

    fn locate(&self, path: &str, last_link: LastLink) -> Result<CheckedPath, Error> {
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            return Err(Error::invalid(format!("a path has at most {MAX_PATH_BYTES} bytes, and no NUL")));
        }
        let (path, rules) = (&expand_home(self.home.as_deref(), path), &self.policy.rules);
        let real = match path.parent().zip(path.file_name()).filter(|_| last_link == LastLink::Keep) {
            Some((parent, name)) => rules.to_host(&rules.resolve(parent).at(path)?.join(name)).into_owned(),
            None => rules.resolve(path).at(path)?,
        };
        // A lossy spelling would name another file when the caller passed it back.
        let display_path = rules.to_visible(&real).to_str().map(String::from);
        let display_path =
            display_path.ok_or_else(|| io::Error::other("it leads to a name that is not UTF-8")).at(path)?;
        Ok(CheckedPath { real, display_path })
    }

    fn audited(&self, path: &CheckedPath, decision: Result<(), AccessError>) -> Result<(), Error> {
        self.instance.audit(self.key, &path.display_path, decision.is_ok());
        let (row, key, display_path) = (self.instance.id(), self.key, &path.display_path);
        decision.map_err(|refusal| match refusal {
            AccessError::Sandbox(denial) => {
                let code = if denial.reason.is_lifted_by_wider_mode() { "FS_SANDBOX_DENIED" } else { "DENIED" };
                Error::new(code, Denial { path: display_path.into(), ..denial }.to_string())
            }
            AccessError::NoGrant(access) => {
                let verb = if access == Access::Write { "write" } else { "read" };
                let path = serde_json::Value::from(display_path.as_str());
                let item = if key == "fs" { format!("{{path: {path}, access: {verb}}}") } else { path.to_string() };
                Error::denied(format!(
                    "the row {row} may not {verb} {display_path}; add `{item}` to its `grants.{key}`"
                ))
            }
            AccessError::Pinned => {
                Error::denied(format!("{display_path} leads to the harness's own files, and has to stay"))
            }
            AccessError::NeedsExplicitGrant(Denial { path, reason, .. }) => Error::denied(format!(
                "the row {row} may not reach {}: {reason}, unless its `grants.{key}` names a path there",
                path.display()
            )),
        })
    }
}
