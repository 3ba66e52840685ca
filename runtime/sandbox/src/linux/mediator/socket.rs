//! Which sockets a command may make when it shares the machine's network.

use std::os::fd::{AsRawFd, OwnedFd};

use rustix::io::{Errno, Result};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

use super::Policy;
use super::notification::{Verdict, check};

impl Policy {
    pub(super) fn socket(&self, family: i32, kind_and_flags: i32, protocol: i32) -> Result<Verdict> {
        let flags = kind_and_flags & (libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
        match (family, kind_and_flags - flags, protocol) {
            (libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_SEQPACKET, _) => Ok(Verdict::Proceed),
            // A datagram can be sent to any path without `connect`.
            (libc::AF_UNIX, ..) if self.guards_unix_sockets() => Err(Errno::ACCESS),
            // Programs list the machine's addresses through netlink.
            (libc::AF_UNIX, ..) | (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => Ok(Verdict::Proceed),
            _ if !self.guards_network() => Ok(Verdict::Proceed),
            (libc::AF_INET | libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => {
                let file = self.new_socket(family, SocketType::STREAM, flags & libc::SOCK_NONBLOCK != 0)?;
                Ok(Verdict::Open { file, close_on_exec: flags & libc::SOCK_CLOEXEC != 0 })
            }
            _ => Err(Errno::ACCESS),
        }
    }

    /// With the network closed, the socket is tied to the loopback device, which only a privileged process can undo. A
    /// server on `0.0.0.0` is then closed to other machines.
    pub(super) fn new_socket(&self, family: i32, kind: SocketType, is_nonblocking: bool) -> Result<OwnedFd> {
        let flags = SocketFlags::CLOEXEC | if is_nonblocking { SocketFlags::NONBLOCK } else { SocketFlags::empty() };
        let socket = socket_with(AddressFamily::from_raw(family as u16), kind, flags, None)?;
        if self.guards_network() && family != libc::AF_UNIX {
            let (level, option) = (libc::SOL_SOCKET, libc::SO_BINDTODEVICE);
            // SAFETY: the socket is open, and the name has the length that is given.
            check(unsafe { libc::setsockopt(socket.as_raw_fd(), level, option, c"lo".as_ptr().cast(), 3) })?;
        }
        Ok(socket)
    }
}
