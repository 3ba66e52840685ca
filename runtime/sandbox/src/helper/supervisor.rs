//! The supervisor, which forks the fork server and outlasts it.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::isolation::{Isolation, Kind};
use super::{fork_server, process, tree};
use crate::error::Context;
use crate::wire::{self, Ready};

/// Runs the helper. Stdin is the liveness socket and stdout is the control socket.
pub(super) fn run(kind: &str) -> ! {
    let Ok((liveness, control)) = take_sockets() else { process::exit() };
    let report_failure = |error: io::Error| wire::send(&control, &Ready::Err(error.to_string()));
    match fork_into_roles(kind) {
        Ok(Role::Supervisor { server, server_alive }) => {
            drop(control);
            supervise(&liveness, server, &server_alive);
        }
        Ok(Role::ForkServer { kind, alive }) => {
            drop(liveness);
            match Isolation::build(kind) {
                Ok(isolation) => fork_server::serve(&isolation, control, alive),
                Err(error) => drop(report_failure(error)),
            }
        }
        Err(error) => drop(report_failure(error)),
    }
    process::exit()
}

enum Role {
    Supervisor { server: Pid, server_alive: PipeReader },
    ForkServer { kind: Kind, alive: PipeWriter },
}

fn take_sockets() -> io::Result<(UnixStream, UnixStream)> {
    // SAFETY: the process has only just started, and has opened nothing.
    unsafe { process::close_inherited()? };
    let liveness = io::stdin().as_fd().try_clone_to_owned()?;
    let control = io::stdout().as_fd().try_clone_to_owned()?;
    // Stderr is /dev/null.
    rustix::stdio::dup2_stdin(io::stderr())?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok((liveness.into(), control.into()))
}

fn fork_into_roles(kind: &str) -> io::Result<Role> {
    let kind = Kind::from_name(kind)?;
    process::reset_signals();
    #[cfg(target_os = "linux")]
    rustix::thread::set_name(c"dsh-sandbox")?;
    // A new session keeps the supervisor alive to clean up after Ctrl-C or a kill of the harness's process group.
    rustix::process::setsid().context("leaving the terminal's session")?;
    rustix::process::chdir("/")?;
    process::adopt_orphans().context("becoming a subreaper")?;
    Isolation::prepare(kind)?;
    let (server_alive, alive) = io::pipe()?;
    // SAFETY: the supervisor starts no thread.
    Ok(match unsafe { process::fork() }.context("forking the holder")? {
        Some(server) => Role::Supervisor { server, server_alive },
        None => Role::ForkServer { kind, alive },
    })
}

/// Waits for the harness or the fork server to exit, then kills all remaining processes.
fn supervise(liveness: &UnixStream, server: Pid, server_alive: &PipeReader) {
    let mut either = [PollFd::new(liveness, PollFlags::IN), PollFd::new(server_alive, PollFlags::IN)];
    let _ = retry_on_intr(|| poll(&mut either, None));
    // Where orphans cannot be adopted, they must be found while the fork server still links them to this process.
    if cfg!(not(target_os = "linux")) {
        for process in tree::descendants() {
            process.signal(Signal::KILL);
        }
    }
    // The PID 1 of a namespace can be reaped only when everything in the namespace is gone.
    let _ = kill_process(server, Signal::KILL);
    let _ = retry_on_intr(|| waitpid(Some(server), WaitOptions::empty()));
    tree::kill_and_reap_all();
}
