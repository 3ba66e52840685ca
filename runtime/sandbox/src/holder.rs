//! The harness's handle on one warden and its holder.

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, process};

use parking_lot::Mutex;

use crate::Backend;
use crate::error::During;
use crate::wire::{self, Greeting};

/// How long a helper may take over what needs a few milliseconds. A process in uninterruptible sleep ignores SIGKILL,
/// and must not hang the harness.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Holder {
    control: UnixStream,
    /// The warden kills everything when this closes, as it does however the harness dies.
    lifeline: UnixStream,
    warden: Mutex<process::Child>,
}

impl Holder {
    /// Blocks for a few milliseconds. Without a backend, the holder's commands are unconfined.
    pub fn start(backend: Option<Backend>) -> io::Result<Self> {
        let (control, their_control) = UnixStream::pair()?;
        let (lifeline, their_lifeline) = UnixStream::pair()?;
        control.set_read_timeout(Some(PATIENCE))?;
        control.set_write_timeout(Some(PATIENCE))?;
        lifeline.set_read_timeout(Some(PATIENCE))?;
        // No `pre_exec` here: it would turn posix_spawn into a fork of the whole harness.
        let warden = process::Command::new(own_binary()?)
            .arg0("dsh-sandbox")
            .env_clear()
            .envs(env::var_os("LD_LIBRARY_PATH").map(|value| ("LD_LIBRARY_PATH", value)))
            .env(wire::HELPER_VARIABLE, backend.map_or(wire::UNCONFINED, Backend::name))
            .stdin(OwnedFd::from(their_lifeline))
            .stdout(OwnedFd::from(their_control))
            .stderr(process::Stdio::null())
            .spawn()
            .during("starting the helper process")?;
        let holder = Self { control, lifeline, warden: Mutex::new(warden) };
        wire::receive::<Greeting>(&holder.control)
            .during("waiting for the helper process")?
            .map_err(io::Error::other)?;
        Ok(holder)
    }

    pub fn is_alive(&self) -> bool {
        matches!(self.warden.lock().try_wait(), Ok(None))
    }

    /// Has a keeper forked for the call with this socket, stdin, stdout and stderr.
    pub fn hand_over(&self, fds: &[BorrowedFd<'_>; 4]) -> io::Result<()> {
        wire::send_fds(&self.control, fds).during("reaching the helper process")
    }

    /// Starts the end of every process beneath the holder.
    pub fn cut_lifeline(&self) {
        // Fails only if the warden is gone already.
        let _ = self.lifeline.shutdown(Shutdown::Write);
    }

    /// Blocks until every process beneath the holder is gone.
    pub fn stop(&self) {
        self.cut_lifeline();
        let mut warden = self.warden.lock();
        if matches!(warden.try_wait(), Ok(None)) && (&self.lifeline).read_to_end(&mut Vec::new()).is_err() {
            tracing::warn!("a command's process did not die of SIGKILL and is left behind");
            let _ = warden.kill();
        }
        let _ = warden.wait();
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.stop();
    }
}

fn own_binary() -> io::Result<PathBuf> {
    // The link still works after an upgrade or a rebuild has replaced the file.
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}
