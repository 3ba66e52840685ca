//! Starts the program of a call.

use std::env;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::Pid;

use crate::wire::{self, Failure, Launch, Started};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Starts the program when the harness says so, and tells it the outcome.
pub(super) fn start(command: Result<Command, Failure>, mut socket: &UnixStream) -> Option<Pid> {
    socket.read_exact(&mut [0]).ok()?;
    let program = command.and_then(|mut command| command.spawn().map_err(program_failure));
    let id = program.as_ref().ok().map(Pid::from_child);
    let started: Started = program.map(drop);
    let _ = wire::send(socket, &started);
    id
}

fn program_failure(error: io::Error) -> Failure {
    Failure::Program { errno: error.raw_os_error().unwrap_or(libc::EINVAL) }
}

/// Returns the command that starts the program. The calling thread must be confined, unless `wrapper` confines.
pub(super) fn prepare(
    launch: Launch,
    wrapper: Option<Command>,
    [stdin, stdout, stderr]: [OwnedFd; 3],
) -> Result<Command, Failure> {
    rustix::process::chdir(&launch.cwd).map_err(|errno| Failure::Cwd { errno: errno.raw_os_error() })?;
    let search_path =
        launch.env.iter().find(|(name, _)| name == "PATH").map_or(DEFAULT_PATH.as_ref(), |(_, path)| &**path);
    let program = find_program(&launch.argv[0], search_path).map_err(program_failure)?;
    let mut command = match wrapper {
        Some(mut wrapper) => {
            wrapper.arg(program);
            wrapper
        }
        None => {
            let mut command = Command::new(program);
            command.arg0(&launch.argv[0]);
            command
        }
    };
    command.args(&launch.argv[1..]).env_clear().envs(launch.env);
    if rustix::termios::isatty(&stdin) {
        let take_terminal = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        };
        // SAFETY: between fork and exec, the closure only makes two system calls.
        unsafe { command.pre_exec(take_terminal) };
    } else {
        command.process_group(0);
    }
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    Ok(command)
}

/// Looks a program up on the search path. The standard library can do that too, but then forks instead of using
/// posix_spawn.
fn find_program(name: &OsStr, search_path: &OsStr) -> io::Result<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        access(name, Access::EXEC_OK)?;
        return Ok(name.into());
    }
    env::split_paths(search_path)
        .map(|folder| Path::new(".").join(folder).join(name))
        .find(|path| access(path, Access::EXEC_OK).is_ok() && path.is_file())
        .ok_or(Errno::NOENT.into())
}
