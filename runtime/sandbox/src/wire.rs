//! The messages between the harness and its helpers. Both ends are the same binary.
//!
//! On the control socket the fork server sends one [`Ready`], and from then on receives a byte with descriptors for each
//! request: [`CALL`], or one for sockets.
//! The fork server passes each call on to a monitor in the same way, which answers [`IDLE`] when the call is over.
//! On a call's own socket the harness sends [`Limits`](crate::Limits) for the fork server, and then a [`Launch`],
//! [`START`] and bare signal bytes for the monitor. That answers with a [`Started`] and an [`Exited`]. If processes
//! were left then, an empty message follows once they are gone.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use crate::Exit;
use crate::paths::Zones;

/// A process with this variable set becomes a helper. The value is a [`Backend`](crate::Backend)'s name, or
/// [`UNCONFINED`].
pub(crate) const HELPER_VARIABLE: &str = "DSH_SANDBOX_HELPER";
pub(crate) const UNCONFINED: &str = "unconfined";

/// Lets a monitor start its program.
pub(crate) const START: u8 = 0;

/// Says that a monitor can take another call.
pub(crate) const IDLE: u8 = 0;

/// This bit in a signal byte sends the signal to every descendant instead of the process group.
pub(crate) const WHOLE_TREE: u8 = 0x80;

/// Comes with the descriptors of [`CallEnds`].
pub(crate) const CALL: u8 = 0;
/// These come with one descriptor, on which new TCP sockets of the session's network are sent back.
pub(crate) const IPV4_SOCKETS: u8 = 4;
pub(crate) const IPV6_SOCKETS: u8 = 6;
pub(crate) const MAX_FDS: usize = 8;

pub(crate) type Ready = Result<(), String>;

/// A monitor's ends of a call's socket and streams.
pub(crate) struct CallEnds {
    pub socket: UnixStream,
    pub stdio: [OwnedFd; 3],
}

impl CallEnds {
    pub fn send(&self, control: &UnixStream) -> io::Result<()> {
        let [stdin, stdout, stderr] = self.stdio.each_ref().map(AsFd::as_fd);
        send_fds(control, CALL, &[self.socket.as_fd(), stdin, stdout, stderr])
    }

    pub fn from_fds(fds: Vec<OwnedFd>) -> Option<Self> {
        let [socket, stdio @ ..] = <[OwnedFd; 4]>::try_from(fds).ok()?;
        Some(Self { socket: socket.into(), stdio })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub argv: Vec<OsString>,
    pub cwd: OsString,
    pub env: Vec<(OsString, OsString)>,
    /// An unconfined helper ignores the plan.
    pub plan: Plan,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub zones: Zones,
    pub pins: Vec<OsString>,
    /// Hidden files, each with the file to show in its place.
    pub stand_ins: Vec<(OsString, OsString)>,
    /// The folder to mount at `/tmp`.
    pub tmp: Option<OsString>,
    /// Whether shared memory may be written.
    pub writes: bool,
    pub network: bool,
    pub open_ports: Vec<u16>,
    /// The version of Landlock to rely on.
    pub landlock_abi: u32,
}

#[cfg(any(target_os = "macos", test))]
impl Plan {
    /// A plan with nothing but these zones.
    pub fn of(zones: Zones) -> Self {
        let (pins, tmp, open_ports) = Default::default();
        Self { zones, pins, stand_ins: Vec::new(), tmp, writes: false, network: false, open_ports, landlock_abi: 0 }
    }
}

pub(crate) type Started = Result<(), Failure>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Exited {
    pub status: Exit,
    /// Whether no other process of the call is left.
    pub was_last: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Failure {
    Program { errno: i32 },
    Cwd { errno: i32 },
    Sandbox(String),
}

pub(crate) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    Ok(frame)
}

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all(&encode(message)?)
}

pub(crate) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_be_bytes(length) as usize];
    socket.read_exact(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

pub(crate) async fn receive_async<T: DeserializeOwned>(socket: &mut (impl AsyncReadExt + Unpin)) -> io::Result<T> {
    let mut body = vec![0; socket.read_u32().await? as usize];
    socket.read_exact(&mut body).await?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

pub(crate) fn send_fds(socket: &UnixStream, byte: u8, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(fds));
    retry_on_intr(|| rustix::net::sendmsg(socket, &[IoSlice::new(&[byte])], &mut control, SendFlags::empty()))?;
    Ok(())
}

/// Fails once the other end has hung up.
pub(crate) fn receive_fds(socket: impl AsFd) -> io::Result<(u8, Vec<OwnedFd>)> {
    let (mut space, mut byte) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))], [0]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| {
        rustix::net::recvmsg(&socket, &mut [IoSliceMut::new(&mut byte)], &mut control, RecvFlags::empty())
    })?;
    let Some(RecvAncillaryMessage::ScmRights(fds)) = control.drain().next() else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let fds = fds.map(|fd| fcntl_setfd(&fd, FdFlags::CLOEXEC).map(|()| fd));
    Ok((byte[0], fds.collect::<Result<_, _>>()?))
}

/// Encodes a path as an `OsString`, because serde's own encoding refuses a path that is not UTF-8.
pub(crate) mod path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(Into::into)
    }
}
