//! The warden, and the holder that it forks.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::jail::{Jail, Kind};
use super::{keeper, process, tree};
use crate::error::During;
use crate::wire::{self, Failure, Greeting, Started};

/// Stdin is the lifeline and stdout the control socket.
pub(super) fn run(kind: &str) -> ! {
    let Ok((lifeline, control)) = take_sockets() else { process::exit() };
    let refuse = |error: io::Error| wire::send(&control, &Greeting::Err(error.to_string()));
    match split(kind) {
        Ok(Role::Warden { holder, holder_alive }) => {
            drop(control);
            watch(&lifeline, holder, &holder_alive);
        }
        Ok(Role::Holder { kind, alive }) => {
            drop(lifeline);
            match Jail::build(kind) {
                Ok(jail) => hold(jail, control, alive),
                Err(error) => drop(refuse(error)),
            }
        }
        Err(error) => drop(refuse(error)),
    }
    process::exit()
}

enum Role {
    Warden { holder: Pid, holder_alive: PipeReader },
    Holder { kind: Kind, alive: PipeWriter },
}

fn take_sockets() -> io::Result<(UnixStream, UnixStream)> {
    // SAFETY: the process has only just started, and has opened nothing.
    unsafe { process::close_inherited()? };
    let lifeline = io::stdin().as_fd().try_clone_to_owned()?;
    let control = io::stdout().as_fd().try_clone_to_owned()?;
    // Stderr is /dev/null.
    rustix::stdio::dup2_stdin(io::stderr())?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok((lifeline.into(), control.into()))
}

fn split(kind: &str) -> io::Result<Role> {
    let kind = Kind::from_name(kind)?;
    process::reset_signals();
    #[cfg(target_os = "linux")]
    rustix::thread::set_name(c"dsh-sandbox")?;
    // Ctrl-C, or a kill of the harness's process group, must leave the warden to clean up.
    rustix::process::setsid().during("leaving the terminal's session")?;
    rustix::process::chdir("/")?;
    process::adopt_orphans().during("becoming a subreaper")?;
    Jail::prepare(kind)?;
    let (holder_alive, alive) = io::pipe()?;
    // SAFETY: the warden starts no thread.
    Ok(match unsafe { process::fork() }.during("forking the holder")? {
        Some(holder) => Role::Warden { holder, holder_alive },
        None => Role::Holder { kind, alive },
    })
}

/// Waits for the harness or the holder to go, then ends all the rest.
fn watch(lifeline: &UnixStream, holder: Pid, holder_alive: &PipeReader) {
    let mut either = [PollFd::new(lifeline, PollFlags::IN), PollFd::new(holder_alive, PollFlags::IN)];
    let _ = retry_on_intr(|| poll(&mut either, None));
    // Where orphans cannot be adopted, they have to be found while the holder still links them to us.
    if cfg!(not(target_os = "linux")) {
        for process in tree::descendants() {
            process.signal(Signal::KILL);
        }
    }
    // The PID 1 of a namespace can be reaped only when everything in the namespace is gone.
    let _ = kill_process(holder, Signal::KILL);
    let _ = retry_on_intr(|| waitpid(Some(holder), WaitOptions::empty()));
    tree::kill_and_reap_all();
}

/// Forks a keeper for each call. It reads no call's launch, so one program's secrets never reach another's keeper.
fn hold(jail: Jail, control: UnixStream, alive: PipeWriter) {
    process::discard_exit_statuses(true);
    if wire::send(&control, &Greeting::Ok(())).is_err() {
        return;
    }
    while let Some([socket, stdio @ ..]) = wire::receive_fds(&control) {
        let socket = UnixStream::from(socket);
        // SAFETY: the holder has no other thread by now.
        match unsafe { process::fork() } {
            Ok(Some(_)) => {}
            Ok(None) => {
                drop((control, alive));
                keeper::run(jail, socket, stdio);
            }
            Err(error) => drop(wire::send(&socket, &Started::Err(Failure::Sandbox(format!("forking: {error}"))))),
        }
    }
}
