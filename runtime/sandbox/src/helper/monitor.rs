//! A monitor, which watches over one call at a time: it reports the exit, relays signals and enforces the limits.
//!
//! Linux keeps namespaces, Landlock rules, capabilities and seccomp filters for each thread. So each call gets a thread
//! that confines itself and starts the program, and the monitor itself stays as it was.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions, chdir, kill_process_group, setsid, wait};

use super::isolation::Isolation;
use super::limits::{Bounds, PAUSE_BETWEEN_CHECKS};
use super::{process, program, tree};
use crate::Exit;
use crate::wire::{self, CallEnds, Failure, Started, WHOLE_TREE};

/// How long an idle monitor keeps its last call's mounts, which keep their disks from being ejected.
const KEEP_MOUNTS: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };

/// Takes calls from the fork server until that hangs up.
pub(super) fn run(isolation: &Isolation, bounds: Option<Bounds>, mut control: &UnixStream) -> ! {
    // The fork server keeps the raised limit, which also bounds the descriptors that it may send.
    crate::file_limit::restore();
    bounds.inspect(|bounds| bounds.restrict_forking());
    process::discard_exit_statuses(false);
    let mut is_ready = process::adopt_orphans().and_then(|()| Ok(setsid().map(drop)?));
    while let Ok((_, fds)) = wire::receive_fds(control)
        && let Some(CallEnds { socket, stdio }) = CallEnds::from_fds(fds)
    {
        let call = Call { socket, bounds, exited: AtomicBool::new(false), exceeded: OnceLock::new() };
        is_ready = is_ready.and_then(|()| call.run(isolation, stdio));
        if let Err(error) = &is_ready {
            let _ = wire::send(&call.socket, &Started::Err(Failure::Sandbox(error.to_string())));
            break;
        }
        // An idle monitor must not keep the call's folder in use.
        if chdir("/").is_err() || control.write_all(&[wire::IDLE]).is_err() {
            break;
        }
        if retry_on_intr(|| poll(&mut [PollFd::new(control, PollFlags::IN)], Some(&KEEP_MOUNTS))) == Ok(0) {
            isolation.release();
        }
    }
    process::exit()
}

struct Call {
    socket: UnixStream,
    bounds: Option<Bounds>,
    exited: AtomicBool,
    /// Why the call was killed, if that was for a limit.
    exceeded: OnceLock<String>,
}

impl Call {
    /// Returns when no process of the call is left. After an error, the program has not started.
    fn run(&self, isolation: &Isolation, stdio: [OwnedFd; 3]) -> io::Result<()> {
        let stderr = stdio[2].try_clone().ok().map(File::from);
        let (started, progress) = mpsc::channel();
        let start_and_reap = move || {
            let Some(program) = program::start(isolation, &self.socket, stdio) else { return };
            let _ = started.send(program);
            self.reap(program, stderr);
            // These end the relay's two kinds of waiting.
            drop(started);
            let _ = self.socket.shutdown(Shutdown::Read);
        };
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, start_and_reap)?;
            if let Ok(program) = progress.recv() {
                Relay { call: self, program, progress }.run();
            }
            Ok(())
        })
    }

    /// Reaps children and reports the program's exit. Returns when no descendant is left.
    fn reap(&self, program: Pid, mut stderr: Option<File>) {
        while let Ok(Some((pid, status))) = retry_on_intr(|| wait(WaitOptions::empty())) {
            if pid == program && !self.exited.swap(true, Ordering::SeqCst) {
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
}

/// Signals a call's processes, when the harness asks for that or a limit is passed.
struct Relay<'a> {
    call: &'a Call,
    /// The program's id, which is also the id of its process group.
    program: Pid,
    /// This channel closes when the last process is gone.
    progress: mpsc::Receiver<Pid>,
}

impl Relay<'_> {
    fn run(&self) {
        let (mut socket, mut byte) = (&self.call.socket, [0]);
        let _ = socket.set_read_timeout(self.call.bounds.map(|_| PAUSE_BETWEEN_CHECKS));
        loop {
            match socket.read_exact(&mut byte) {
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
        if !self.call.exited.load(Ordering::SeqCst) {
            self.kill_tree();
        }
        while self.call.bounds.is_some() && !self.ends_within(PAUSE_BETWEEN_CHECKS) {
            self.enforce_limits();
        }
    }

    fn ends_within(&self, time: Duration) -> bool {
        self.progress.recv_timeout(time) == Err(mpsc::RecvTimeoutError::Disconnected)
    }

    fn enforce_limits(&self) {
        if let Some(why) = self.call.bounds.and_then(Bounds::exceeded) {
            self.call.exceeded.get_or_init(|| why);
            self.kill_tree();
        }
    }

    /// Kills the tree again and again until it is gone, to catch processes that fork meanwhile.
    fn kill_tree(&self) {
        let mut pause = Duration::from_millis(1);
        self.signal_tree(Signal::KILL);
        while !self.ends_within(pause) {
            self.signal_tree(Signal::KILL);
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
        if ours || !self.call.exited.load(Ordering::SeqCst) {
            let _ = kill_process_group(self.program, signal);
        }
    }
}
