//! A task's own folder. Git takes a snapshot of it before and after the task, in a repository that the agent can't
//! reach.

use crate::tasks::Task;
use dsh_sdk::host::{process, storage};
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::{Command, ExitStatus, Output, StderrTail};
use dsh_sdk::{Confinement, SandboxMode};

/// Runs git so that no setting of the user or the workspace can change a diff or run a program.
const GIT: &str = r#"set -eu
snap() { GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 git --git-dir="$0/base" --work-tree="$0/workspace" "$@"; }
"#;
/// A shared clone, unlike a worktree, writes nothing to its source.
const PREPARE: &str = r#"[ ! -e "$0" ] || { chmod -R u+w "$0"; rm -rf "$0"; }
mkdir -p "$0/workspace" "$0/base/objects" "$0/base/refs"
echo 'ref: refs/heads/base' >"$0/base/HEAD"
if [ -n "$2" ]; then
  commit=$(git -C "$1" rev-parse --verify --end-of-options "$2^{commit}")
  git clone --quiet --shared --no-checkout -- "$1" "$0/workspace"
  git -C "$0/workspace" checkout --quiet --detach "$commit"
elif [ -n "$1" ]; then
  cp -pRP "$1/." "$0/workspace"
fi
cd "$0/workspace"
snap add --all
snap write-tree >"$0/tree""#;
const DIFF: &str = r#"cd "$0/workspace"
snap add --all
read -r tree <"$0/tree"
snap diff --cached --binary "$tree" >"$0/diff""#;

pub struct Workspace {
    folder: String,
}

impl Workspace {
    /// Creates the workspace, after removing whatever an earlier attempt left.
    pub async fn prepare(cx: &Context, out: &str, task: &Task) -> Result<Self> {
        let this = Self { folder: format!("{out}/work/{}", task.id) };
        let given = [&task.workspace, &task.revision].map(|word| word.as_deref().unwrap_or_default());
        this.run(cx, SandboxMode::DangerFullAccess, PREPARE, &given).await.map(|()| this)
    }

    pub fn path(&self) -> String {
        format!("{}/workspace", self.folder)
    }

    /// Git runs in the sandbox here, since it looks into repositories that the agent may have planted.
    pub async fn save_diff(&self, cx: &Context, target: String) -> Result<()> {
        self.run(cx, SandboxMode::WorkspaceWrite, DIFF, &[]).await?;
        storage::rename(format!("{}/diff", self.folder), target, true).await
    }

    pub async fn remove(self) -> Result<()> {
        storage::remove(self.folder).await
    }

    async fn run(&self, cx: &Context, mode: SandboxMode, script: &str, arguments: &[&str]) -> Result<()> {
        let roots = vec![self.folder.clone()];
        let cx =
            &cx.confine(&Confinement { mode, roots, temp: None, network: false, readable: Vec::new(), extra: None })?;
        let script = [GIT, script].concat();
        let argv = ["sh", "-c", &script, &self.folder].into_iter().chain(arguments.iter().copied());
        let (child, mut stderr) = (process::spawn(cx, Command::new(argv, "/")).await?, StderrTail::default());
        loop {
            for output in child.next(cx).await? {
                match output {
                    Output::Stdout(_) => {}
                    Output::Stderr(bytes) => {
                        stderr.push(&bytes);
                    }
                    Output::Exit(ExitStatus::Code(0)) => return Ok(()),
                    Output::Exit(_) => return Err(Error::new("WORKSPACE_FAILED", stderr.text())),
                }
            }
        }
    }
}
