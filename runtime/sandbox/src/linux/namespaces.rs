//! The namespaces that a session's calls share.

use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::{io, mem, thread};

use landlock::{ABI, AccessFs, BitFlags, Scope};
use parking_lot::Mutex;
use rustix::mount::{MountFlags, MountPropagationFlags, mount_change};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::{Signal, getegid, geteuid, set_parent_process_death_signal};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space};

use super::kept_view::KeptView;
use super::mediator::Mediator;
use super::ruleset::{NAME_SERVICE, Ruleset, unix_socket_right};
use super::{devices, privileges, seccomp, view};
use crate::Backend;
use crate::backend::landlock_abi;
use crate::error::Context;
use crate::paths::Access;
use crate::wire::Plan;

pub(crate) struct Namespaces {
    /// The network namespace that calls without network access join. The fork server itself stays on the host's
    /// network, because it could not return there after leaving.
    loopback_only: File,
    host_dev: OwnedFd,
    /// Only a monitor has one.
    last_view: Mutex<Option<KeptView>>,
}

impl Namespaces {
    /// Makes the next child the PID 1 of new user and PID namespaces, in which the user keeps their ids.
    pub fn prepare() -> io::Result<()> {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWPID).context("creating a user namespace")?;
        fs::write("/proc/self/setgroups", "deny")
            .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {user} 1")))
            .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {group} 1")))
            .context("mapping the user into its namespace")
    }

    pub fn build() -> io::Result<Self> {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        unshare(UnshareFlags::NEWNS | UnshareFlags::NEWIPC).context("creating a mount namespace")?;
        mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
            .context("detaching the mounts")?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        rustix::mount::mount("proc", "/proc", "proc", flags, None).context("mounting /proc")?;
        // A network namespace belongs to a thread, so a short-lived thread can create it.
        let network = thread::Builder::new().spawn(loopback_only)?;
        let host_dev = devices::replace().context("mounting /dev");
        let loopback_only = network.join().unwrap_or(Err(io::ErrorKind::Other.into()));
        privileges::lock()?;
        seccomp::deny_side_channels()?;
        let loopback_only = loopback_only.context("creating a network namespace")?;
        Ok(Self { loopback_only, host_dev: host_dev?, last_view: Mutex::default() })
    }

    /// Makes TCP sockets in the session's network. A socket stays in the network that it was made in, whoever holds it.
    pub fn sockets(&self, is_ipv6: bool, count: usize) -> io::Result<Vec<OwnedFd>> {
        let family = if is_ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
        let make = || -> io::Result<_> {
            move_into_link_name_space(self.loopback_only.as_fd(), Some(LinkNameSpaceType::Network))?;
            (0..count).map(|_| Ok(socket_with(family, SocketType::STREAM, SocketFlags::NONBLOCK, None)?)).collect()
        };
        thread::scope(|scope| thread::Builder::new().spawn_scoped(scope, make)?.join().unwrap_or(Ok(Vec::new())))
    }

    pub fn enter(&self, plan: &Plan) -> io::Result<()> {
        if !plan.network {
            move_into_link_name_space(self.loopback_only.as_fd(), Some(LinkNameSpaceType::Network))
                .context("leaving the network")?;
        }
        // This fails if the user hides `/proc`, and then each call builds its own view.
        let view = KeptView::of_this_thread(plan, view::assemble(plan, &self.host_dev)?).ok();
        if plan.landlock_abi >= landlock_abi::REFER {
            restrict_writes(plan)?;
        }
        privileges::drop_capabilities()?;
        if plan.landlock_abi < landlock_abi::UNIX_SOCKETS {
            Mediator::start(plan, Backend::Namespaces)?.attach()?;
        }
        *self.last_view.lock() = view;
        Ok(())
    }

    /// Whether the thread that entered last is confined as a new one would be. The caller must not be confined.
    pub fn last_entry_suits(&self, plan: &Plan) -> bool {
        let mut last = self.last_view.lock();
        *last = last.take().and_then(|view| view.if_current(plan, &self.host_dev));
        last.is_some()
    }

    pub fn drop_last_view(&self) {
        self.last_view.lock().take();
    }
}

/// Applies Landlock on top of the mounts, which already stop writes to files. Landlock also stops writes to named
/// pipes and connections to the user's sockets, forbids further mounts and keeps calls from tracing each other. Signals
/// stay unscoped, so that a call can stop an earlier call's server.
fn restrict_writes(plan: &Plan) -> io::Result<()> {
    let write = AccessFs::from_write(ABI::V3) | unix_socket_right(plan);
    // The host's network comes with its abstract sockets, such as X11's.
    let scopes = if plan.network { Scope::AbstractUnixSocket.into() } else { BitFlags::EMPTY };
    let mut ruleset = Ruleset::new(write, scopes)?;
    let tmp = plan.tmp.as_ref().filter(|_| plan.writes).map(|_| Path::new(view::TMP));
    let roots = plan.zones.iter().filter(|zone| zone.access == Access::Write).map(|zone| zone.path.as_path());
    for path in roots.chain(tmp).chain([Path::new(devices::DEV)]) {
        ruleset.allow(path, write)?;
    }
    ruleset.allow(Path::new(NAME_SERVICE), unix_socket_right(plan))?;
    ruleset.enforce()
}

pub(super) fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: only unsharing the descriptor table is unsafe, and that flag is taken out.
    unsafe { rustix::thread::unshare_unsafe(flags - UnshareFlags::FILES) }
}

fn loopback_only() -> io::Result<File> {
    unshare(UnshareFlags::NEWNET)?;
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: the request is plain data, for which zeroes are valid.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: the socket is open, and SIOCSIFFLAGS reads one `ifreq`.
    if unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) } != 0 {
        return Err(io::Error::last_os_error());
    }
    File::open("/proc/thread-self/ns/net")
}
