//! The monitor of one call. It confines itself, starts the program, reports the exit and relays signals.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use rustix::fs::{Access, access};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};

use super::isolation::Isolation;
use super::limits::PAUSE_BETWEEN_CHECKS;
use super::{process, tree};
use crate::wire::{self, Failure, Launch, Started, WHOLE_TREE};
use crate::{Exit, Limits};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub(super) fn run(isolation: Isolation, socket: UnixStream, stdio: [OwnedFd; 3]) -> ! {
    let Ok(launch) = wire::receive::<Launch>(&socket) else { process::exit() };
    let limits = isolation.is_confined().then_some(launch.plan.limits);
    let stderr = stdio[2].try_clone().ok().map(File::from);
    limits.inspect(|limits| limits.restrict_forking());
    let command = prepare(isolation, launch, stdio);
    if (&socket).read_exact(&mut [0]).is_err() {
        process::exit();
    }
    let program = match command.and_then(|mut command| command.spawn().map_err(program_failure)) {
        Ok(program) => Pid::from_child(&program),
        Err(failure) => {
            let _ = wire::send(&socket, &Started::Err(failure));
            process::exit();
        }
    };
    let _ = wire::send(&socket, &Started::Ok(()));
    let call = Call { socket, program, exited: AtomicBool::new(false), limits, exceeded: OnceLock::new() };
    thread::scope(|scope| {
        if thread::Builder::new().spawn_scoped(scope, || call.relay_signals()).is_err() {
            // A program that could not be stopped later must not run.
            call.signal_tree(Signal::KILL);
        }
        call.reap(stderr);
        process::exit()
    })
}

fn program_failure(error: io::Error) -> Failure {
    Failure::Program { errno: error.raw_os_error().unwrap_or(libc::EINVAL) }
}

/// Confines this process, and returns the command that starts the program.
fn prepare(isolation: Isolation, launch: Launch, [stdin, stdout, stderr]: [OwnedFd; 3]) -> Result<Command, Failure> {
    let sandbox_failure = |error: io::Error| Failure::Sandbox(error.to_string());
    // The fork server keeps the raised limit, which also bounds the descriptors that it may send.
    crate::file_limit::restore();
    process::discard_exit_statuses(false);
    process::adopt_orphans().map_err(sandbox_failure)?;
    rustix::process::setsid().map_err(|errno| sandbox_failure(errno.into()))?;
    let wrapper = isolation.enter(&launch.plan).map_err(sandbox_failure)?;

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

struct Call {
    socket: UnixStream,
    /// The program's id, which is also the id of its process group.
    program: Pid,
    exited: AtomicBool,
    limits: Option<Limits>,
    /// Why the call was killed, if that was for a limit.
    exceeded: OnceLock<String>,
}

impl Call {
    /// Reaps children and reports the program's exit. Returns when no descendant is left.
    fn reap(&self, mut stderr: Option<File>) {
        while let Ok(Some((pid, status))) = retry_on_intr(|| wait(WaitOptions::empty())) {
            if pid == self.program && !self.exited.swap(true, Ordering::SeqCst) {
                if let Some((mut stderr, why)) = stderr.take().zip(self.exceeded.get()) {
                    let _ = writeln!(stderr, "\n[sandbox: the command was killed because {why}]");
                }
                let exit = status.terminating_signal().map(Exit::Signal).or(status.exit_status().map(Exit::Code));
                let _ = wire::send(&self.socket, &exit.unwrap_or(Exit::Code(1)));
            }
        }
        // Orphans that were not adopted can be traced only through this process's session.
        while cfg!(not(target_os = "linux")) && !tree::descendants().is_empty() {
            thread::sleep(Duration::from_millis(500));
        }
        // A hang-up alone could also mean that a descendant has killed this process.
        let _ = wire::send(&self.socket, &());
    }

    fn relay_signals(&self) {
        let mut byte = [0];
        let _ = self.socket.set_read_timeout(self.limits.map(|_| PAUSE_BETWEEN_CHECKS));
        loop {
            match (&self.socket).read_exact(&mut byte) {
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.enforce_limits();
                    continue;
                }
                Err(_) => break,
            }
            match (Signal::from_named_raw((byte[0] & !WHOLE_TREE).into()), byte[0] & WHOLE_TREE != 0) {
                (Some(Signal::KILL), true) => self.kill_tree(),
                (Some(signal), true) => self.signal_tree(signal),
                (Some(signal), false) => self.signal_group(signal, &tree::descendants()),
                (None, _) => {}
            }
        }
        if !self.exited.load(Ordering::SeqCst) {
            self.kill_tree();
        }
        while self.limits.is_some() {
            thread::sleep(PAUSE_BETWEEN_CHECKS);
            self.enforce_limits();
        }
    }

    fn enforce_limits(&self) {
        if let Some(why) = self.limits.and_then(Limits::exceeded) {
            self.exceeded.get_or_init(|| why);
            self.kill_tree();
        }
    }

    /// Kills the tree again and again, to catch processes that fork meanwhile, until `reap` runs out of children and
    /// ends this process.
    fn kill_tree(&self) -> ! {
        let mut pause = Duration::from_millis(1);
        loop {
            self.signal_tree(Signal::KILL);
            thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }

    fn signal_tree(&self, signal: Signal) {
        let descendants = tree::descendants();
        self.signal_group(signal, &descendants);
        for stray in descendants.iter().filter(|process| process.group != self.program.as_raw_pid()) {
            stray.signal(signal);
        }
    }

    fn signal_group(&self, signal: Signal, descendants: &[tree::Process]) {
        // The id of an empty group may have been reused by an unrelated process.
        let ours = descendants.iter().any(|process| process.group == self.program.as_raw_pid());
        if ours || !self.exited.load(Ordering::SeqCst) {
            let _ = kill_process_group(self.program, signal);
        }
    }
}
