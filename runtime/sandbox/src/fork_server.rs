//! The harness's handle on one supervisor and its fork server.

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, process};

use parking_lot::Mutex;
use tokio::io::Interest;

use crate::Backend;
use crate::error::Context;
use crate::file_limit;
use crate::wire::{self, CallEnds, Ready};

/// How long to wait for a helper to do what normally takes a few milliseconds. A process in uninterruptible sleep
/// ignores SIGKILL, and must not hang the harness.
pub(crate) const HELPER_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct ForkServer {
    control: UnixStream,
    /// The supervisor kills everything when this socket closes, which happens however the harness dies.
    liveness: UnixStream,
    supervisor: Mutex<process::Child>,
    /// For IPv4 and for IPv6.
    spare_sockets: [tokio::sync::Mutex<Vec<OwnedFd>>; 2],
}

impl ForkServer {
    /// Starts the helper processes, which blocks for a few milliseconds. Without a backend, commands are unconfined.
    pub fn start(backend: Option<Backend>) -> io::Result<Self> {
        let (control, their_control) = UnixStream::pair()?;
        let (liveness, their_liveness) = UnixStream::pair()?;
        control.set_read_timeout(Some(HELPER_TIMEOUT))?;
        control.set_write_timeout(Some(HELPER_TIMEOUT))?;
        liveness.set_read_timeout(Some(HELPER_TIMEOUT))?;
        // No `pre_exec` here: it would turn posix_spawn into a fork of the whole harness.
        let supervisor = process::Command::new(own_binary()?)
            .arg0("dsh-sandbox")
            .env_clear()
            .envs(env::var_os("LD_LIBRARY_PATH").map(|value| ("LD_LIBRARY_PATH", value)))
            .envs(file_limit::original().map(|limit| (file_limit::VARIABLE, limit)))
            .env(wire::HELPER_VARIABLE, backend.map_or(wire::UNCONFINED, Backend::name))
            .stdin(OwnedFd::from(their_liveness))
            .stdout(OwnedFd::from(their_control))
            .stderr(process::Stdio::null())
            .spawn()
            .context("starting the helper process")?;
        let server = Self { control, liveness, supervisor: Mutex::new(supervisor), spare_sockets: Default::default() };
        wire::receive::<Ready>(&server.control).context("waiting for the helper process")?.map_err(io::Error::other)?;
        Ok(server)
    }

    pub fn supervisor_id(&self) -> i32 {
        self.supervisor.lock().id().cast_signed()
    }

    pub fn is_alive(&self) -> bool {
        matches!(self.supervisor.lock().try_wait(), Ok(None))
    }

    /// Asks the fork server to find a monitor for a call.
    pub fn assign_monitor(&self, call: &CallEnds) -> io::Result<()> {
        call.send(&self.control).context("reaching the helper process")
    }

    /// A new TCP socket in the fork server's private network. They come several at a time, to save round trips.
    pub async fn socket(&self, is_ipv6: bool) -> io::Result<OwnedFd> {
        // Calls that start together wait for one batch, instead of each asking for its own.
        let mut spare = self.spare_sockets[usize::from(is_ipv6)].lock().await;
        if let Some(socket) = spare.pop() {
            return Ok(socket);
        }
        let (reply, their_reply) = tokio::net::UnixStream::pair()?;
        let request = if is_ipv6 { wire::IPV6_SOCKETS } else { wire::IPV4_SOCKETS };
        wire::send_fds(&self.control, request, &[their_reply.as_fd()]).context("reaching the helper process")?;
        drop(their_reply);
        let received = reply.async_io(Interest::READABLE, || wire::receive_fds(&reply)).await;
        (_, *spare) = received.context("getting a socket from the helper process")?;
        spare.pop().ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    /// Tells the supervisor to kill every process beneath it, without waiting.
    pub fn request_stop(&self) {
        // This fails only if the supervisor is gone already.
        let _ = self.liveness.shutdown(Shutdown::Write);
    }

    /// Kills every process beneath the supervisor, and blocks until all are gone.
    pub fn stop(&self) {
        self.request_stop();
        let mut supervisor = self.supervisor.lock();
        if matches!(supervisor.try_wait(), Ok(None)) && (&self.liveness).read_to_end(&mut Vec::new()).is_err() {
            tracing::warn!("a command's process did not die of SIGKILL and is left behind");
            let _ = supervisor.kill();
        }
        let _ = supervisor.wait();
    }
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        self.stop();
    }
}

fn own_binary() -> io::Result<PathBuf> {
    // The link still works after an upgrade or a rebuild has replaced the file.
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}
