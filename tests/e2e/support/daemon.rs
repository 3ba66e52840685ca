//! Real servers on loopback, which end with their test.

use super::wait_for;
use rustix::process::{Pid, Signal, kill_process_group};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Daemon(Child);

impl Daemon {
    /// Starts the server, and returns once it listens on `port`.
    pub fn start(command: &mut Command, port: u16) -> Self {
        Self::start_at(command, ([127, 0, 0, 1], port).into())
    }

    pub fn start_at(command: &mut Command, address: SocketAddr) -> Self {
        let quiet = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut daemon = Self(quiet.process_group(0).spawn().unwrap());
        wait_for("a server to listen", || {
            assert!(daemon.0.try_wait().unwrap().is_none(), "{command:?} has ended");
            TcpStream::connect(address).is_ok()
        });
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        _ = self.0.wait();
    }
}
