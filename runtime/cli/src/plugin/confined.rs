//! Runs the steps of a plugin's build in the command sandbox.

use anyhow::{Result, anyhow};
use dsh_author::Job;
use dsh_host::Machine;
use dsh_sandbox::{Command, Confinement, Exit, Mode};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use tokio::io::AsyncReadExt;

/// Returns the job's stdout, unless it fails.
pub fn run(machine: &Machine, project: &Path, toolchains: &Path, job: Job) -> Result<Option<Vec<u8>>> {
    let Job { command, writable, network, .. } = job;
    let mut env = BTreeMap::from_iter(machine.command_variables());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => env.insert(name.into(), value.into()),
            None => env.remove(name),
        };
    }
    let command = Command {
        argv: [command.get_program()].into_iter().chain(command.get_args()).map(Into::into).collect(),
        cwd: command.get_current_dir().unwrap_or(project).into(),
        env: env.into_iter().collect(),
        ..Command::default()
    };
    let roots: io::Result<Vec<PathBuf>> = [project.into()].iter().chain(&writable).map(std::fs::canonicalize).collect();
    let temp = machine.sandbox.new_temp()?;
    let confinement = Confinement {
        mode: Mode::WorkspaceWrite,
        roots: roots?,
        temp: Some(temp.clone()),
        network,
        readable: vec![toolchains.into()],
        ..Confinement::default()
    };
    let work = async {
        let (mut child, mut output, mut shown) =
            (machine.sandbox.spawn(command, &confinement).await?, Vec::new(), tokio::io::stderr());
        let (Some(mut stdout), Some(mut stderr)) = child.stdout.take().zip(child.stderr.take()).unzip() else {
            unreachable!("both are pipes")
        };
        // Ending what the build left running also closes its pipes.
        let ending = async {
            let exit = child.wait().await;
            machine.sandbox.release_temp(&temp).await;
            Ok(exit)
        };
        let (exit, ..) =
            tokio::try_join!(ending, stdout.read_to_end(&mut output), tokio::io::copy(&mut stderr, &mut shown))?;
        Ok((exit == Exit::Code(0)).then_some(output))
    };
    // The caller may be on the launcher's runtime, which it blocks.
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
    std::thread::scope(|scope| scope.spawn(|| runtime()?.block_on(work)).join()).map_err(|_| anyhow!("it panicked"))?
}
