//! The fork server, which finds a monitor for each call. It never reads a call's `Launch`, so a monitor is born with no
//! program's secrets.

use std::io::{self, PipeWriter};
use std::os::unix::net::UnixStream;

use rustix::net::{RecvFlags, recv};
use rustix::process::{Pid, Signal, kill_process};

use super::isolation::Isolation;
use super::limits::Bounds;
use super::{monitor, process};
use crate::wire::{self, CallEnds, Failure, Ready, Started};

/// The monitor that was forked last. It takes the next call too if its own is over, since forking a new one and filling
/// its page tables takes longer than confining a call. It exits after its call once this is dropped.
struct Monitor {
    id: Pid,
    control: UnixStream,
    bounds: Option<Bounds>,
}

impl Monitor {
    fn has_become_idle(&self) -> bool {
        matches!(recv(&self.control, &mut [0], RecvFlags::DONTWAIT), Ok((_, 1)))
    }

    fn hand_over(&self, call: &CallEnds) -> io::Result<()> {
        call.send(&self.control)?;
        // A process that an earlier call left running may have stopped it.
        let _ = kill_process(self.id, Signal::CONT);
        Ok(())
    }
}

pub(super) fn serve(isolation: &Isolation, control: UnixStream, alive: PipeWriter) {
    process::discard_exit_statuses(true);
    if wire::send(&control, &Ready::Ok(())).is_err() {
        return;
    }
    let mut latest: Option<Monitor> = None;
    while let Some(call) = next_call(isolation, &control) {
        let Ok(limits) = wire::receive(&call.socket) else { continue };
        let bounds = isolation.is_confined().then(|| Bounds::new(limits));
        latest = latest.filter(|it| it.bounds == bounds && it.has_become_idle() && it.hand_over(&call).is_ok());
        if latest.is_some() {
            continue;
        }
        // SAFETY: the fork server has no other thread by now.
        let forked = UnixStream::pair().and_then(|pair| Ok((unsafe { process::fork() }?, pair)));
        let handed_over = match forked {
            Ok((Some(id), (control, _))) => latest.insert(Monitor { id, control, bounds }).hand_over(&call),
            Ok((None, (servers_end, own_end))) => {
                drop((control, alive, call, servers_end));
                monitor::run(isolation, bounds, &own_end);
            }
            Err(error) => Err(error),
        };
        if let Err(error) = handed_over {
            let _ = wire::send(&call.socket, &Started::Err(Failure::Sandbox(format!("forking: {error}"))));
        }
    }
}

/// Answers requests for sockets until a call comes. Returns `None` once the harness has hung up.
fn next_call(isolation: &Isolation, control: &UnixStream) -> Option<CallEnds> {
    loop {
        let (request, mut fds) = wire::receive_fds(control).ok()?;
        if request != wire::CALL {
            // A failure shows at the other end, as a socket that closes without an answer.
            let _ = fds.pop().map(|reply| isolation.send_sockets(&reply.into(), request == wire::IPV6_SOCKETS));
        } else if let Some(call) = CallEnds::from_fds(fds) {
            return Some(call);
        }
    }
}
