//! A temporary copy of the workspace, which is deleted when it is dropped.

use dsh_sdk::host::process;
use dsh_sdk::host::process_types::{Command, ExitStatus, Output};
use dsh_sdk::host::temp::Folder;
use dsh_sdk::prelude::*;
use dsh_sdk::{Confinement, SandboxMode, text};

const MAX_STDERR_BYTES: usize = 500;

pub struct Scratch {
    pub workspace: String,
    /// The folder that contains the workspace.
    _parent: Folder,
    temp: Folder,
}

impl Scratch {
    pub async fn copy_of(cx: &Context, source: &str) -> Result<Self> {
        let (parent_folder, temp) = (Folder::create()?, Folder::create()?);
        let (parent, workspace) = (parent_folder.path(), parent_folder.path() + "/workspace");
        let scratch = Self { workspace: workspace.clone(), _parent: parent_folder, temp };
        let cx =
            cx.confine(&Confinement { roots: vec![parent.clone()], ..scratch.confinement(vec![source.into()]) })?;
        let argv = ["cp", "-RPp", &format!("{source}/."), &workspace];
        let child = process::spawn(&cx, Command::new(argv, parent)).await?;
        let mut stderr = String::new();
        loop {
            for output in child.next(&cx).await? {
                match output {
                    Output::Exit(ExitStatus::Code(0)) => return Ok(scratch),
                    Output::Exit(_) => {
                        let why = text::head(&stderr, MAX_STDERR_BYTES).trim_end();
                        let message = format!("can't copy {source}: {why}\nName another folder with --from DIR.");
                        return Err(Error::new("IO_ERROR", message));
                    }
                    Output::Stderr(bytes) => stderr += &String::from_utf8_lossy(&bytes.to_vec()),
                    Output::Stdout(_) => {}
                }
            }
        }
    }

    /// The most that a replay may do, whatever the recorded session was allowed.
    pub fn confinement(&self, readable: Vec<String>) -> Confinement {
        let (roots, temp) = (vec![self.workspace.clone()], Some(self.temp.path()));
        Confinement { mode: SandboxMode::WorkspaceWrite, roots, temp, network: false, readable, extra: None }
    }
}
