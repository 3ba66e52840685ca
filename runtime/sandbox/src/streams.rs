//! A program's standard streams: pipes, or one pseudo-terminal.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::net::unix::pipe;

use crate::{Output, Stdin};

/// The harness's ends of the streams.
pub(crate) struct Streams {
    pub stdin: Option<pipe::Sender>,
    pub stdout: Option<Output>,
    pub stderr: Option<Output>,
}

impl Streams {
    /// Opens the streams, and returns the harness's ends and the program's.
    pub fn open(stdin: Stdin) -> io::Result<(Self, [OwnedFd; 3])> {
        let (stdin, their_stdin) = match stdin {
            Stdin::Terminal { columns, rows } => return Self::terminal(columns, rows),
            Stdin::Null => (None, OwnedFd::from(File::open("/dev/null")?)),
            Stdin::Pipe => {
                let (reader, writer) = io::pipe()?;
                (Some(pipe::Sender::from_owned_fd(writer.into())?), reader.into())
            }
        };
        let ((stdout, their_stdout), (stderr, their_stderr)) = (io::pipe()?, io::pipe()?);
        let output = |reader: io::PipeReader| pipe::Receiver::from_owned_fd(reader.into()).map(Output::new).map(Some);
        let ours = Self { stdin, stdout: output(stdout)?, stderr: output(stderr)? };
        Ok((ours, [their_stdin, their_stdout.into(), their_stderr.into()]))
    }

    fn terminal(columns: u16, rows: u16) -> io::Result<(Self, [OwnedFd; 3])> {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        grantpt(&master).and_then(|()| unlockpt(&master))?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device = rustix::fs::open(ptsname(&master, Vec::new())?, flags, Mode::empty())?;
        tcsetwinsize(&master, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })?;
        // Tokio's reactor can treat a non-blocking master as a pipe.
        ioctl_fionbio(&master, true)?;
        let stdin = Some(pipe::Sender::from_owned_fd_unchecked(master.try_clone()?)?);
        let stdout = Some(Output::new(pipe::Receiver::from_owned_fd_unchecked(master)?));
        Ok((Self { stdin, stdout, stderr: None }, [device.try_clone()?, device.try_clone()?, device]))
    }
}
