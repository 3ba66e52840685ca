//! A started program.

use std::io;
use std::time::Duration;

use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::fork_server::{ForkServer, HELPER_TIMEOUT};
use crate::git::Lease;
use crate::streams::Streams;
use crate::wire::{self, CallEnds, Exited, Failure, Launch, Started, WHOLE_TREE};
use crate::{Enforcement, Error, Limits, Output, Stdin};

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

/// A program and its descendants. Once the pipes are taken, it can be shared freely, since no method needs `&mut`.
///
/// Dropping it while the program runs kills the program and its descendants. Dropping it afterwards leaves the
/// descendants running until their temp folder is released or the sandbox shuts down.
#[derive(Debug)]
pub struct Child {
    pub stdin: Option<pipe::Sender>,
    pub stdout: Option<Output>,
    pub stderr: Option<Output>,
    monitor: OwnedWriteHalf,
    /// This channel closes when the last descendant is gone.
    exit: watch::Receiver<Option<Exit>>,
    enforcement: Enforcement,
}

/// A call whose program has not started. Its monitor works while the harness does its own part, and gives up if this
/// is dropped.
pub(crate) struct PendingChild {
    child: Child,
    replies: OwnedReadHalf,
    exit: watch::Sender<Option<Exit>>,
    supervisor_id: i32,
}

impl PendingChild {
    /// Has the server find a monitor, and does not wait for that.
    pub fn new(server: &ForkServer, stdin: Stdin, limits: Limits, enforcement: Enforcement) -> io::Result<Self> {
        let (socket, their_socket) = std::os::unix::net::UnixStream::pair()?;
        let (Streams { stdin, stdout, stderr }, stdio) = Streams::open(stdin)?;
        wire::send(&socket, &limits)?;
        server.assign_monitor(&CallEnds { socket: their_socket, stdio })?;
        socket.set_nonblocking(true)?;
        let (replies, monitor) = UnixStream::from_std(socket)?.into_split();
        let (exit_sender, exit) = watch::channel(None);
        let child = Child { stdin, stdout, stderr, monitor, exit, enforcement };
        Ok(Self { child, replies, exit: exit_sender, supervisor_id: server.supervisor_id() })
    }

    /// Has the monitor set up the confinement, and does not wait for that.
    pub async fn confine(mut self, launch: &Launch) -> Result<Self, Error> {
        let frame = wire::encode(launch).map_err(Error::broken)?;
        // If the monitor is gone, `start` finds that out, with the reason if there is one.
        let _ = self.child.monitor.write_all(&frame).await;
        Ok(self)
    }

    pub async fn start(self, launch: Launch, mut lease: Lease) -> Result<Child, Error> {
        let Self { mut child, mut replies, exit, supervisor_id } = self;
        lease.set_may_have_processes(true);
        let _ = child.monitor.write_u8(wire::START).await;
        let started = wire::receive_async::<Started>(&mut replies).await;
        let started = started.map_err(|_| Error::broken("its helper process ended before the command started"))?;
        lease.set_may_have_processes(started.is_ok());
        match started {
            Ok(()) => {
                lease.started(supervisor_id);
                tokio::spawn(watch_exit(replies, exit, lease));
                Ok(child)
            }
            Err(Failure::Program { errno }) => Err(Error::Program {
                program: launch.argv[0].to_string_lossy().into(),
                cause: io::Error::from_raw_os_error(errno),
            }),
            Err(Failure::Cwd { errno }) => {
                Err(Error::Cwd { path: launch.cwd.into(), cause: io::Error::from_raw_os_error(errno) })
            }
            Err(Failure::Sandbox(why)) => Err(Error::Broken(why)),
        }
    }
}

impl Child {
    pub fn enforcement(&self) -> &Enforcement {
        &self.enforcement
    }

    /// Waits for the program itself, not for its descendants or its pipes. Cancel-safe and repeatable.
    ///
    /// A program that ends with its sandbox or its temp folder, or that kills its own monitor, counts as killed by
    /// SIGKILL.
    pub async fn wait(&self) -> Exit {
        let exit = self.exit.clone().wait_for(Option::is_some).await.ok().and_then(|exit| *exit);
        exit.unwrap_or(Exit::Signal(Signal::KILL.as_raw()))
    }

    /// Signals the program's process group, or what is left of it.
    pub fn signal(&self, signal: Signal) {
        self.send_signal_byte(signal.as_raw() as u8);
    }

    /// Sends SIGTERM to the program and every descendant, in its process group or not, and SIGKILL to those that
    /// outlast `grace`. Returns as soon as all are gone.
    pub async fn terminate(&self, grace: Duration) -> Exit {
        self.send_signal_byte(WHOLE_TREE | Signal::TERM.as_raw() as u8);
        // A stopped process would not see the SIGTERM.
        self.send_signal_byte(WHOLE_TREE | Signal::CONT.as_raw() as u8);
        if timeout(grace, self.all_gone()).await.is_err() {
            self.send_signal_byte(WHOLE_TREE | Signal::KILL.as_raw() as u8);
            if timeout(HELPER_TIMEOUT, self.all_gone()).await.is_err() {
                tracing::warn!("a command's process did not die of SIGKILL");
            }
        }
        self.exit.borrow().unwrap_or(Exit::Signal(Signal::KILL.as_raw()))
    }

    /// Waits until the program and all of its descendants have ended. The future may outlive the `Child`.
    pub fn all_gone(&self) -> impl Future<Output = ()> + use<> {
        let mut exit = self.exit.clone();
        async move { drop(exit.wait_for(|_| false).await) }
    }

    fn send_signal_byte(&self, byte: u8) {
        // The write fails only if the monitor has hung up, and then no process is left to signal.
        let _ = rustix::io::write(self.monitor.as_ref(), &[byte]);
    }
}

async fn watch_exit(mut replies: OwnedReadHalf, exit: watch::Sender<Option<Exit>>, mut lease: Lease) {
    let exited = wire::receive_async::<Exited>(&mut replies).await.ok();
    lease.exited().await;
    exit.send_replace(exited.as_ref().map(|exited| exited.status));
    let are_all_gone =
        exited.is_some_and(|exited| exited.was_last) || wire::receive_async::<()>(&mut replies).await.is_ok();
    lease.set_may_have_processes(!are_all_gone);
}
