//! Makes a command's connection from a copy of its address, once that address is allowed.

use std::ffi::OsStr;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, StatVfsMountFlags, fstatvfs, getxattr};
use rustix::io::{Errno, Result};
use rustix::net::SocketType;
use rustix::net::sockopt::socket_error;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::Policy;
use super::notification::{Notification, Verdict, check};
use crate::backend::landlock_abi;
use crate::linux::ruleset::NAME_SERVICE;
use crate::paths::Access;

const MAX_ADDRESS_BYTES: usize = size_of::<libc::sockaddr_storage>();
const UNIX: [u8; 2] = (libc::AF_UNIX as u16).to_ne_bytes();

#[derive(Debug, PartialEq)]
enum Address<'a> {
    Internet(SocketAddr),
    Path(&'a Path),
    Abstract,
    /// This one ends a connection.
    Unspecified,
    Other,
}

/// A copy of the address that a command wants to connect to.
pub(super) struct Destination {
    address: Vec<u8>,
    /// The file that was checked. The address names it, whatever its path leads to by now.
    _socket_file: Option<OwnedFd>,
}

impl Policy {
    /// Refuses a path that is missing or out of reach. Most programs try one as they look up a user's name.
    pub(super) fn destination(&self, call: &Notification) -> Result<Destination> {
        let [_, pointer, length, ..] = call.arguments;
        let address = call.read(pointer, (length as u32 as usize).min(MAX_ADDRESS_BYTES))?;
        let Address::Path(path) = parse(&address) else { return Ok(Destination { address, _socket_file: None }) };
        let file = self.open_socket_file(call, path)?;
        let address = [&UNIX, format!("/proc/self/fd/{}", file.as_raw_fd()).as_bytes()].concat();
        Ok(Destination { address, _socket_file: Some(file) })
    }

    pub(super) fn connect(&self, call: &Notification, Destination { address, .. }: &Destination) -> Result<Verdict> {
        let [number, ..] = call.arguments;
        match parse(address) {
            Address::Abstract if !self.has_namespaces && self.plan.landlock_abi < landlock_abi::SCOPES => {
                return Err(Errno::ACCESS);
            }
            Address::Internet(address) if self.guards_network() => self.check_internet(address)?,
            Address::Other if self.guards_network() => return Err(Errno::ACCESS),
            _ => {}
        }
        let connect = |socket: &OwnedFd| {
            call.check_alive()?;
            // SAFETY: the socket is open, and the address has the length that is given.
            check(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) })
        };
        match take_socket(call, number as i32) {
            Err(Errno::PERM | Errno::NOSYS) => {
                let socket = self.replace_socket(call, number as i32)?;
                match connect(&socket) {
                    Err(Errno::INPROGRESS) => await_connection(&socket),
                    done => done,
                }
            }
            socket => connect(&socket?),
        }
        .map(|()| Verdict::Done)
    }

    /// The errors are those that a private network would give.
    fn check_internet(&self, address: SocketAddr) -> Result<()> {
        let (host, port) = (address.ip().to_canonical(), address.port());
        if !host.is_loopback() && !host.is_unspecified() {
            return Err(Errno::NETUNREACH);
        }
        (self.plan.open_ports.contains(&port) || self.session.serves(port)).then_some(()).ok_or(Errno::CONNREFUSED)
    }

    /// A command may reach the sockets in the folders that it may write.
    fn open_socket_file(&self, call: &Notification, path: &Path) -> Result<OwnedFd> {
        let path = Path::new(&format!("/proc/{}/cwd", call.thread)).join(path);
        let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let real = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).map_err(|_| Errno::ACCESS)?;
        let is_writable = match self.has_namespaces {
            true => !fstatvfs(&file)?.f_flag.contains(StatVfsMountFlags::RDONLY),
            false => self.plan.zones.at(&real).access == Access::Write,
        };
        (is_writable || real == Path::new(NAME_SERVICE)).then_some(file).ok_or(Errno::ACCESS)
    }

    /// Docker forbids taking the caller's socket. There it gets a new one, without the options that it set on the old.
    fn replace_socket(&self, call: &Notification, number: i32) -> Result<OwnedFd> {
        let (flags, mut name) = (proc_field(call, &format!("fdinfo/{number}"), "flags:", 8)?, [0; 32]);
        let length = getxattr(format!("/proc/{}/fd/{number}", call.thread), "system.sockprotoname", &mut name[..]);
        let (family, kind) = match &name[..length.map_err(|_| Errno::NOTSOCK)?] {
            b"TCP\0" => (libc::AF_INET, SocketType::STREAM),
            b"TCPv6\0" => (libc::AF_INET6, SocketType::STREAM),
            b"UDP\0" => (libc::AF_INET, SocketType::DGRAM),
            b"UDPv6\0" => (libc::AF_INET6, SocketType::DGRAM),
            b"UNIX-STREAM\0" => (libc::AF_UNIX, SocketType::STREAM),
            b"UNIX\0" => (libc::AF_UNIX, SocketType::SEQPACKET),
            _ => return Err(Errno::ACCESS),
        };
        let socket = self.new_socket(family, kind, flags & libc::O_NONBLOCK != 0)?;
        call.replace(number, &socket, flags & libc::O_CLOEXEC != 0).map(|()| socket)
    }
}

fn take_socket(call: &Notification, number: i32) -> Result<OwnedFd> {
    let process = Pid::from_raw(proc_field(call, "status", "Tgid:", 10)?).ok_or(Errno::SRCH)?;
    pidfd_getfd(pidfd_open(process, PidfdFlags::empty())?, number, PidfdGetfdFlags::empty())
}

/// Some clients learn how a connection went by connecting again, which would replace their socket again.
fn await_connection(socket: &OwnedFd) -> Result<()> {
    match poll(&mut [PollFd::new(socket, PollFlags::OUT)], Some(&Timespec { tv_sec: 1, tv_nsec: 0 })) {
        Ok(1) => socket_error(socket)?,
        _ => Err(Errno::INPROGRESS),
    }
}

fn proc_field(call: &Notification, file: &str, name: &str, radix: u32) -> Result<i32> {
    let text = fs::read_to_string(format!("/proc/{}/{file}", call.thread)).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    value.and_then(|value| i32::from_str_radix(value.trim(), radix).ok()).ok_or(Errno::BADF)
}

fn parse(bytes: &[u8]) -> Address<'_> {
    let Some((family, rest)) = bytes.split_first_chunk() else { return Address::Other };
    let internet = |host: Option<IpAddr>| {
        let address = host.zip(rest.first_chunk()).map(|(host, port)| (host, u16::from_be_bytes(*port)).into());
        address.map_or(Address::Other, Address::Internet)
    };
    match (i32::from(u16::from_ne_bytes(*family)), rest) {
        (libc::AF_UNSPEC, _) => Address::Unspecified,
        (libc::AF_UNIX, [0, ..]) => Address::Abstract,
        (libc::AF_UNIX, _) => {
            Address::Path(OsStr::from_bytes(rest.split(|byte| *byte == 0).next().unwrap_or(rest)).as_ref())
        }
        (libc::AF_INET, _) => internet(rest.get(2..).and_then(<[u8]>::first_chunk::<4>).map(|host| (*host).into())),
        (libc::AF_INET6, _) => internet(rest.get(6..).and_then(<[u8]>::first_chunk::<16>).map(|host| (*host).into())),
        _ => Address::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_the_kernel_reads_it() {
        let mapped = [&[0, 80, 0, 0, 0, 0][..], &[0; 10], &[255, 255, 10, 0, 0, 1]].concat();
        for (family, rest, expected) in [
            (libc::AF_INET, &[1, 0, 127, 0, 0, 1, 0, 0][..], Address::Internet("127.0.0.1:256".parse().unwrap())),
            (libc::AF_INET, &[1, 0, 127], Address::Other),
            (libc::AF_INET6, &mapped, Address::Internet("[::ffff:10.0.0.1]:80".parse().unwrap())),
            (libc::AF_UNIX, b"a/b\0c", Address::Path(Path::new("a/b"))),
            (libc::AF_UNIX, b"\0a", Address::Abstract),
            (libc::AF_PACKET, b"", Address::Other),
        ] {
            assert_eq!(parse(&[&(family as u16).to_ne_bytes(), rest].concat()), expected);
        }
    }
}
