//! Decides the system calls that depend on more than a filter can see, and makes them in the command's place.
//!
//! Without namespaces, this is how a command reaches its own servers and terminals but not the machine's. With them, it
//! only keeps the user's Unix sockets closed where Landlock is too old to.
//!
//! A command can change its memory and its descriptors while it waits. So a call goes on unchanged only if its plain
//! arguments make it safe, or if Landlock still checks it.

mod connect;
mod notification;
mod session;
mod socket;
mod terminal;

use std::os::fd::OwnedFd;
use std::sync::{Arc, mpsc};
use std::{io, thread};

use rustix::io::Errno;
use seccompiler::SeccompCmpOp::{Eq, MaskedEq};

use super::seccomp::Call;
use crate::Backend;
use crate::backend::landlock_abi;
use crate::wire::Plan;
use notification::{Notification, Verdict};
use session::Session;

pub(super) struct Mediator {
    policy: Arc<Policy>,
    listener: mpsc::Sender<OwnedFd>,
}

struct Policy {
    plan: Plan,
    has_namespaces: bool,
    session: Session,
}

impl Mediator {
    /// Starts the thread that answers. Restrictions that the calling thread takes on afterwards don't bind it.
    pub fn start(plan: &Plan, backend: Backend) -> io::Result<Self> {
        let has_namespaces = backend == Backend::Namespaces;
        let policy = Arc::new(Policy { plan: plan.clone(), has_namespaces, session: Session::of_this_monitor() });
        let ((listener, attached), shared) = (mpsc::channel(), policy.clone());
        thread::Builder::new().spawn(move || attached.recv().map(|listener| shared.serve(Arc::new(listener))))?;
        Ok(Self { policy, listener })
    }

    /// Filters the calling thread and all that it starts. Returns false if this process is itself mediated already, which
    /// Linux allows only once.
    pub fn attach(self) -> io::Result<bool> {
        match notification::listen(self.policy.calls()) {
            Err(error) if error.raw_os_error() == Some(libc::EBUSY) => Ok(false),
            listener => Ok(self.listener.send(listener?).is_ok()),
        }
    }
}

impl Policy {
    /// Whether the machine's network is within reach but must not be used.
    fn guards_network(&self) -> bool {
        !self.has_namespaces && !self.plan.network
    }

    fn guards_unix_sockets(&self) -> bool {
        self.plan.landlock_abi < landlock_abi::UNIX_SOCKETS
    }

    fn calls(&self) -> Vec<Call> {
        let mut calls = Vec::new();
        if self.guards_network() || self.guards_unix_sockets() {
            calls.push((libc::SYS_connect, None));
        }
        if self.guards_network() {
            // This flag makes a send connect the socket.
            let fast_open = |index| Some((index, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN));
            calls.extend(
                [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
                    .map(|(call, index)| (call, fast_open(index))),
            );
        }
        if !self.has_namespaces {
            let flags = |index| Some((index, MaskedEq(terminal::FLAG_MASK as u64), terminal::FLAGS));
            calls.extend([(libc::SYS_socket, None), (libc::SYS_openat, flags(2))]);
            #[cfg(target_arch = "x86_64")]
            calls.push((libc::SYS_open, flags(1)));
            calls.push((libc::SYS_ioctl, Some((1, Eq, libc::TIOCGPTPEER as i32))));
        }
        calls
    }

    fn serve(self: Arc<Self>, listener: Arc<OwnedFd>) {
        while let Some(call) = Notification::receive(&listener) {
            let [first, second, third, ..] = call.arguments;
            let verdict = match call.number {
                libc::SYS_connect => match self.destination(&call) {
                    Ok(destination) => {
                        // A connection may take long. If no thread can be made, dropping the call fails it.
                        let this = self.clone();
                        let _ = thread::Builder::new().spawn(move || call.answer(this.connect(&call, &destination)));
                        continue;
                    }
                    Err(refusal) => Err(refusal),
                },
                libc::SYS_socket => self.socket(first as i32, second as i32, third as i32),
                libc::SYS_openat => Ok(self.open_terminal(&call, second, third as i32)),
                #[cfg(target_arch = "x86_64")]
                libc::SYS_open => Ok(self.open_terminal(&call, first, second as i32)),
                // With this error, libraries open the terminal by its name instead.
                libc::SYS_ioctl => Err(Errno::PERM),
                _ => Err::<Verdict, _>(Errno::OPNOTSUPP),
            };
            call.answer(verdict);
        }
    }
}
