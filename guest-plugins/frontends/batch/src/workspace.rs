//! A task's own folder. Git takes a snapshot of it before and after the task, in a repository that the agent can't
//! reach.

use crate::tasks::Task;
use dsh_sdk::host::{process, storage};
use dsh_sdk::prelude::*;
use dsh_sdk::subprocess::{Command, ExitStatus, Output, StderrTail};
use dsh_sdk::{Confinement, SandboxMode};

const FUNCTIONS: &str = include_str!("snapshot.sh");
/// Adds the workspace and each repository in it. Before the task that includes ignored ones. Afterwards it leaves out
/// those that are ignored and new, such as the sources that a build has fetched.
const SNAPSHOT: &str = r#"
cd "$0/workspace"
snap add --update
add_files
find . -name .git -prune ! -path ./.git -exec sh -c "$FUNCTIONS"'
  for git; do
    if [ ! -e "$0/tree" ] || ! snap check-ignore --quiet -- "${git%/.git}"; then (cd "${git%/.git}" && add_files); fi
  done' "$0" {} +
"#;
/// A shared clone, unlike a worktree, writes nothing to its source. The empty `.git` keeps the sandbox from opening a
/// repository that the output folder lies in.
const PREPARE: &str = r#"[ ! -e "$0" ] || { chmod -R u+w "$0"; rm -rf "$0"; }
mkdir -p "$0/workspace" "$0/.git" "$0/base/objects" "$0/base/refs"
echo 'ref: refs/heads/base' >"$0/base/HEAD"
if [ -n "$2" ]; then
  commit=$(git -C "$1" rev-parse --verify --end-of-options "$2^{commit}")
  git clone --quiet --shared --no-checkout -- "$1" "$0/workspace"
  git -C "$0/workspace" checkout --quiet --detach "$commit"
elif [ -n "$1" ]; then
  cp -pRP "$1/." "$0/workspace"
fi"#;
const SAVE_TREE: &str = r#"snap write-tree >"$0/tree""#;
const DIFF: &str = r#"read -r tree <"$0/tree"
snap diff --cached --binary "$tree" >"$0/diff""#;

pub struct Workspace {
    folder: String,
}

impl Workspace {
    /// Creates the workspace, after removing whatever an earlier attempt left.
    pub async fn prepare(cx: &Context, out: &str, task: &Task) -> Result<Self> {
        let this = Self { folder: format!("{out}/work/{}", task.id) };
        let given = [&task.workspace, &task.revision].map(|word| word.as_deref().unwrap_or_default());
        this.run(cx, SandboxMode::DangerFullAccess, &[PREPARE, SNAPSHOT, SAVE_TREE], &given).await.map(|()| this)
    }

    pub fn path(&self) -> String {
        format!("{}/workspace", self.folder)
    }

    /// Git runs in the sandbox here, since it looks into repositories that the agent may have planted.
    pub async fn save_diff(&self, cx: &Context, target: String) -> Result<()> {
        self.run(cx, SandboxMode::WorkspaceWrite, &[SNAPSHOT, DIFF], &[]).await?;
        storage::rename(format!("{}/diff", self.folder), target, true).await
    }

    pub async fn remove(self) -> Result<()> {
        storage::remove(self.folder).await
    }

    async fn run(&self, cx: &Context, mode: SandboxMode, parts: &[&str], arguments: &[&str]) -> Result<()> {
        let roots = vec![self.folder.clone()];
        let cx =
            &cx.confine(&Confinement { mode, roots, temp: None, network: false, readable: Vec::new(), extra: None })?;
        let script = FUNCTIONS.to_string() + &parts.concat();
        let argv = ["sh", "-c", &script, &self.folder].into_iter().chain(arguments.iter().copied());
        let mut command = Command::new(argv, "/");
        command.env.push(("FUNCTIONS".into(), FUNCTIONS.into()));
        let (child, mut stderr) = (process::spawn(cx, command).await?, StderrTail::default());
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
