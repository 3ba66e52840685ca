//! A real pseudo-terminal to run `dsh` on.

use super::{Captured, Model, Run, Running, User, wait_for};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// A run whose stdin and stderr are a terminal. Stdout is either the terminal too, or a pipe.
pub struct Terminal {
    pub running: Running,
    keyboard: File,
    screen: Captured,
}

/// A new pseudo-terminal: the side that a person would be at, and the side for a program.
pub fn open_pty() -> (File, File) {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let no_control = rustix::fs::OFlags::NOCTTY.bits() as i32;
    (master.into(), File::options().read(true).write(true).custom_flags(no_control).open(name).unwrap())
}

/// Makes `device` the command's stdin, its stderr and its controlling terminal.
pub fn attach(command: &mut Command, device: &File) {
    let take_control = || {
        // Tests that run under `nohup` would otherwise pass on its ignoring of a hang-up.
        // SAFETY: the call takes no pointer.
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    command.stdin(device.try_clone().unwrap()).stderr(device.try_clone().unwrap());
    // SAFETY: between fork and exec, the closure only makes three system calls.
    unsafe { command.pre_exec(take_control) };
}

impl Terminal {
    pub fn start(user: &User, model: Model, arguments: &[&str], stdout_too: bool) -> Self {
        let ((keyboard, device), mut command) = (open_pty(), user.command(&model, arguments));
        attach(command.env("TERM", "xterm"), &device);
        if stdout_too {
            command.stdout(device);
        }
        Self { running: Running::new(&mut command, model), screen: Captured::new(keyboard.try_clone().ok()), keyboard }
    }

    pub fn wait_for(&self, text: &str) {
        wait_for(text, || self.screen.so_far().contains(text));
    }

    pub fn wait_until(&self, shows: impl Fn(&str) -> bool) {
        wait_for("the screen", || shows(&self.screen.so_far()));
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the exit. The run's `err` is everything that the terminal showed.
    pub fn finish(mut self) -> Run {
        let run = self.running.finish();
        Run { err: self.screen.whole().replace("\r\n", "\n"), ..run }
    }
}
