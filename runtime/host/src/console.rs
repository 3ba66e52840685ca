//! The process's standard streams.

use crate::view::{clamp_to_message_limit, context, wait_untimed};
use crate::{HasView, View, stdio, view};
use bindings::dsh::host::console::{self, Channel, Host, HostWithStore};
use dsh_kernel::{Context, Error, State};
use rustix::termios::{QueueSelector, tcflush, tcgetwinsize};
use std::fs::File;
use std::io::{self, IsTerminal, Read, stderr, stdin, stdout};
use std::os::unix::fs::OpenOptionsExt;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncReadExt, Interest};
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/console@1.1.0;");

const INPUT_PIECE_BYTES: usize = 64 << 10;

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    console::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {
    fn is_terminal(&mut self, which: Channel) -> Result<bool> {
        Ok(match which {
            Channel::Stdin => stdin().is_terminal(),
            Channel::Stdout => stdout().is_terminal(),
            Channel::Stderr => stderr().is_terminal(),
        })
    }

    fn columns(&mut self) -> Result<Option<u32>> {
        Ok(tcgetwinsize(stderr()).ok().map(|size| size.ws_col.into()).filter(|columns| *columns > 0))
    }

    fn print(&mut self, text: String) -> Result<Result<(), Error>> {
        Ok(print(&text))
    }

    fn print_error(&mut self, text: String) -> Result<()> {
        stdio::print_error(&text);
        Ok(())
    }

    fn has_unread_input(&mut self) -> Result<bool> {
        Ok(!stdin().is_terminal() && rustix::io::ioctl_fionread(stdin()).is_ok_and(|bytes| bytes > 0))
    }
}

impl<T> HostWithStore<T> for HasView {
    async fn write(accessor: &Accessor<T, Self>, cx: Resource<Context>, text: String) -> Result<Result<(), Error>> {
        let charge = accessor.with(|mut access| access.get().instance.charge(text.len()))?;
        let written = tokio::task::spawn_blocking(move || (print(&text), charge).0);
        wait_untimed(accessor, &cx, async { written.await.unwrap_or_else(|_| Err(Error::aborted())) }).await
    }

    async fn read_stdin(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        limit: u64,
    ) -> Result<Result<String, Error>> {
        let cx = context(accessor, &cx)?;
        let limit = clamp_to_message_limit(accessor, limit) as u64;
        let _waiting = cx.waiting();
        let read = async {
            let mut bytes = Vec::new();
            tokio::io::stdin().take(limit + 1).read_to_end(&mut bytes).await.map_err(|e| io_error("read stdin", e))?;
            if bytes.len() as u64 > limit {
                return Err(Error::new("TOO_LARGE", format!("stdin holds over {limit} bytes")));
            }
            Ok(String::from_utf8_lossy(&bytes).into())
        };
        Ok(cx.until_cancelled(read).await)
    }

    async fn read_input(accessor: &Accessor<T, Self>, cx: Resource<Context>) -> Result<Result<Vec<u8>, Error>> {
        let cx = context(accessor, &cx)?;
        let _waiting = cx.waiting();
        let read = async {
            let mut bytes = Vec::with_capacity(INPUT_PIECE_BYTES);
            tokio::io::stdin().read_buf(&mut bytes).await.map(|_| bytes).map_err(|error| io_error("read stdin", error))
        };
        Ok(cx.until_cancelled(read).await)
    }

    async fn ask(
        accessor: &Accessor<T, Self>,
        cx: Resource<Context>,
        prompt: String,
    ) -> Result<Result<Option<String>, Error>> {
        let cx = context(accessor, &cx)?;
        let _waiting = cx.waiting();
        let unavailable = |error| Error::new("UNAVAILABLE", format!("there is no terminal to ask at: {error}"));
        Ok(cx.until_cancelled(async { read_answer(&prompt).await.map_err(unavailable) }).await)
    }
}

fn print(text: &str) -> Result<(), Error> {
    stdio::print(text).map_err(|error| io_error("write to stdout", error))
}

/// Reads an answer from the terminal itself, since stdin may have held the task. The terminal is opened anew so that
/// making it non-blocking affects no other reader.
async fn read_answer(prompt: &str) -> io::Result<Option<String>> {
    if !stderr().is_terminal() {
        return Err(io::Error::other("stderr is redirected"));
    }
    let flags = rustix::fs::OFlags::NONBLOCK.bits() as i32;
    let terminal = File::options().read(true).custom_flags(flags).open("/dev/tty")?;
    tcflush(&terminal, QueueSelector::IFlush)?;
    stdio::print_error(prompt);
    // A terminal returns one line per read.
    let mut line = [0; 4096];
    // SAFETY: the `AsyncFd` owns the file, so the descriptor stays open and unchanged.
    let terminal = unsafe { AsyncFd::register_with_interest(terminal, Interest::READABLE) }?;
    let length = terminal.async_io(Interest::READABLE, |mut terminal| terminal.read(&mut line)).await?;
    Ok((length > 0).then(|| String::from_utf8_lossy(&line[..length]).trim_end_matches(['\r', '\n']).into()))
}

fn io_error(action: &str, error: io::Error) -> Error {
    Error::new("IO_ERROR", format!("can't {action}: {error}"))
}
