//! A program's stdout or stderr.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use rustix::io::Errno;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::unix::pipe;
use tokio::runtime::Handle;

/// The reading end of an output pipe. It ends only when every descendant has closed the other end.
///
/// After this is dropped, further output is read and discarded, so that a server left in the background does not die of
/// SIGPIPE when it logs.
#[derive(Debug)]
pub struct Output {
    /// Only `drop` takes the pipe.
    pipe: Option<pipe::Receiver>,
    runtime: Handle,
}

impl Output {
    pub(crate) fn new(pipe: pipe::Receiver) -> Self {
        Self { pipe: Some(pipe), runtime: Handle::current() }
    }

    /// Appends what the pipe holds now, without waiting. After [`Child::wait`](crate::Child::wait) that is the rest of
    /// what the program itself wrote, so a caller need not wait for descendants that keep the pipe open.
    pub fn read_buffered(&mut self, into: &mut Vec<u8>) -> io::Result<()> {
        let Some(pipe) = &self.pipe else { return Ok(()) };
        let start = into.len();
        into.resize(start + rustix::io::ioctl_fionread(pipe)? as usize, 0);
        let read = rustix::io::read(pipe, &mut into[start..]);
        into.truncate(start + read.unwrap_or(0));
        match read {
            Ok(_) | Err(Errno::AGAIN | Errno::IO) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }
}

impl AsyncRead for Output {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        match self.pipe.as_mut().map_or(Poll::Ready(Ok(())), |pipe| Pin::new(pipe).poll_read(cx, buf)) {
            // A terminal reports the end of its output as EIO.
            Poll::Ready(Err(error)) if Errno::from_io_error(&error) == Some(Errno::IO) => Poll::Ready(Ok(())),
            read => read,
        }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.pipe.take() {
            self.runtime.spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
    }
}
