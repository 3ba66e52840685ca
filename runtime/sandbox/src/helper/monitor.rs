//! A monitor, which watches over one call at a time: it reports the exit, relays signals and enforces the limits.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;
use std::{iter, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitOptions, chdir, kill_process_group, setsid, wait};

use super::isolation::Isolation;
use super::launcher::Launcher;
use super::limits::{Bounds, PAUSE_BETWEEN_CHECKS};
use super::{process, program, tree};
use crate::Exit;
use crate::wire::{self, CallEnds, Exited, Failure, Started, WHOLE_TREE};

/// How long an idle monitor keeps its last call's mounts, which keep their disks from being ejected.
const KEEP_MOUNTS: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };

/// Takes calls from the fork server until that hangs up.
pub(super) fn run(isolation: &Isolation, bounds: Option<Bounds>, mut control: &UnixStream) -> ! {
    // The fork server keeps the raised limit, which also bounds the descriptors that it may send.
    crate::file_limit::restore();
    bounds.inspect(|bounds| bounds.restrict_forking());
    process::discard_exit_statuses(false);
    let mut is_ready = process::adopt_orphans().and_then(|()| Ok(setsid().map(drop)?));
    thread::scope(|scope| {
        let mut launcher = Launcher::new(scope, isolation);
        while let Ok((_, fds)) = wire::receive_fds(control)
            && let Some(CallEnds { socket, stdio }) = CallEnds::from_fds(fds)
        {
            let call = Arc::new(Call { socket, bounds, exited: AtomicBool::new(false), exceeded: OnceLock::new() });
            is_ready = is_ready.and_then(|()| call.run(&mut launcher, stdio));
            if let Err(error) = &is_ready {
                let _ = wire::send(&call.socket, &Started::Err(Failure::Sandbox(error.to_string())));
                break;
            }
            drop(call);
            if control.write_all(&[wire::IDLE]).is_err() {
                break;
            }
            if retry_on_intr(|| poll(&mut [PollFd::new(control, PollFlags::IN)], Some(&KEEP_MOUNTS))) == Ok(0) {
                launcher.release();
            }
        }
        process::exit()
    })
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
    fn run(self: &Arc<Self>, launcher: &mut Launcher, stdio: [OwnedFd; 3]) -> io::Result<()> {
        let Ok(launch) = wire::receive(&self.socket) else { return Ok(()) };
        let stderr = stdio[2].try_clone().ok().map(File::from);
        let ((started, progress), call) = (mpsc::channel(), self.clone());
        launcher.run_confined(launch, move |launch, wrapper| {
            let command = wrapper.and_then(|wrapper| program::prepare(launch, wrapper, stdio));
            let program = program::start(command, &call.socket);
            // An idle monitor must not keep the call's folder in use.
            let _ = chdir("/");
            let Some(program) = program else { return };
            let _ = started.send(program);
            call.reap(program, stderr);
            // These end the relay's two kinds of waiting.
            drop(started);
            let _ = call.socket.shutdown(Shutdown::Read);
        })?;
        if let Ok(program) = progress.recv() {
            Relay { call: self, program, progress }.run();
        }
        Ok(())
    }

    /// Reaps children and reports the program's exit. Returns when no descendant is left.
    fn reap(&self, program: Pid, stderr: Option<File>) {
        let mut reaped = iter::from_fn(|| retry_on_intr(|| wait(WaitOptions::empty())).ok()?);
        let Some((_, status)) = reaped.find(|(pid, _)| *pid == program) else { return };
        self.exited.store(true, Ordering::SeqCst);
        if let Some((mut stderr, why)) = stderr.zip(self.exceeded.get()) {
            let _ = writeln!(stderr, "\n[sandbox: the command was killed because {why}]");
        }
        let exit = status.terminating_signal().map(Exit::Signal).or(status.exit_status().map(Exit::Code));
        let was_last = cfg!(target_os = "linux") && matches!(wait(WaitOptions::NOHANG), Err(Errno::CHILD));
        let _ = wire::send(&self.socket, &Exited { status: exit.unwrap_or(Exit::Code(1)), was_last });
        if was_last {
            return;
        }
        reaped.for_each(drop);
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
    /// Returns when the last process is gone.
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
        let _ = self.progress.recv();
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
