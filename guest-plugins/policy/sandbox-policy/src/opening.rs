//! One host or one path that the user can open, on top of what the config allows.

use dsh_sdk::approval::Permission;
use dsh_sdk::host::{files, hosts};
use dsh_sdk::prelude::*;
use dsh_sdk::{Confinement, SandboxMode, extra};

#[derive(Clone, PartialEq)]
pub enum Opening {
    Host(String),
    /// A real path.
    Path(String),
}

impl Opening {
    /// Reads an entry that the model wrote. `cx` has the confinement that the entry would widen.
    pub async fn parse(cx: &Context, entry: &str) -> Result<Self> {
        let invalid = |why: String| Error::new("INVALID_ARGS", format!("sandbox_allow can't hold {entry:?}: {why}"));
        if !entry.starts_with(['/', '~']) {
            let explain = |error| invalid(format!("{error}. A path must be absolute"));
            return hosts::normalize(entry).map(Self::Host).map_err(explain);
        }
        files::resolve(cx, entry.into()).await.map(Self::Path).map_err(|error| invalid(error.message))
    }

    pub fn from_permission(Permission { kind, subject }: Permission) -> Option<Self> {
        match kind.as_str() {
            "host" => hosts::normalize(&subject).ok().map(Self::Host),
            "path" => Some(Self::Path(subject)),
            _ => None,
        }
    }

    pub fn permission(&self) -> Permission {
        match self {
            Self::Host(host) => Permission { kind: "host".into(), subject: host.clone() },
            Self::Path(path) => Permission { kind: "path".into(), subject: path.clone() },
        }
    }

    pub fn is_part_of(&self, confinement: &Confinement) -> bool {
        match self {
            Self::Host(host) => confinement.hosts().contains(host),
            Self::Path(path) => {
                let holds = |root: &String| std::path::Path::new(path).starts_with(root);
                confinement.mode != SandboxMode::ReadOnly && confinement.roots.iter().any(holds)
            }
        }
    }

    pub fn add_to(self, confinement: &mut Confinement) {
        match self {
            _ if self.is_part_of(confinement) => {}
            Self::Host(host) => {
                let hosts = [confinement.hosts(), vec![host]].concat();
                extra::set(&mut confinement.extra, "hosts", hosts);
            }
            // The first root is the workspace.
            Self::Path(_) if confinement.roots.is_empty() => {}
            Self::Path(path) => confinement.roots.push(path),
        }
    }
}

/// Checks that `path` can become a root, and returns whether it exists. A root inside a hidden folder would show
/// through it, so the path is looked at without the exceptions that `confinement` makes. The workspace stays, since
/// paths to hide may be relative to it.
pub async fn check_path(cx: &Context, confinement: &Confinement, path: &str) -> Result<bool, String> {
    let (mode, roots) = (SandboxMode::ReadOnly, confinement.roots.iter().take(1).cloned().collect());
    let strictest =
        Confinement { mode, roots, temp: None, network: false, readable: Vec::new(), ..confinement.clone() };
    let inspect = async {
        let cx = &cx.confine(&strictest)?;
        Ok::<_, Error>((files::resolve(cx, path.into()).await?, files::stat(cx, path.into(), false).await?))
    };
    match inspect.await.map_err(|error| error.message)? {
        _ if path.contains(char::is_control) => Err("its name has a control character".into()),
        (real, _) if real != path => Err(format!("it now leads to {real}")),
        (_, found) => Ok(found.is_some()),
    }
}
