//! The user's terminal in raw mode. What is drawn on it, and what keys mean, is up to the plugin.

mod editor;
mod mode;
mod signals;

pub use mode::restore;

use crate::view::{HostResult, wait_untimed, with_resource};
use crate::{HasView, View, stdio, view};
use bindings::dsh::host::terminal::{self, Host, HostRawTerminal, HostRawTerminalWithStore};
use bindings::dsh::host::terminal::{TerminalEvent, TerminalSize};
use dsh_kernel::{Context, Error, State};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::tcgetwinsize;
use std::io::{self, IsTerminal, stdin, stdout};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::signal::unix::{self, SignalKind, signal};
use tokio::sync::{Mutex, watch};
use wasmtime::Result;
use wasmtime::component::{Accessor, Linker, Resource};

bindings!("import dsh:host/terminal@1.1.0;", "dsh:host/terminal.raw-terminal" => super::RawTerminal);

const INPUT_PIECE_BYTES: usize = 64 << 10;
/// For a terminal that does not know its size, such as a serial line.
const USUAL_SIZE: TerminalSize = TerminalSize { columns: 80, rows: 24 };

static IS_HELD: AtomicBool = AtomicBool::new(false);

/// Whether a plugin has the terminal, so that nothing else should draw on it.
pub fn is_held() -> bool {
    IS_HELD.load(Relaxed)
}

/// Gives the terminal back, with what was kept from stderr. Call it if the plugin that has it won't be unloaded.
pub fn release() {
    mode::leave();
    stdio::release_errors();
    IS_HELD.store(false, Relaxed);
}

pub struct RawTerminal(Arc<Events>);

struct Events {
    input: AsyncFd<OwnedFd>,
    /// The signals of a resize and of a job that goes on.
    signals: Mutex<[unix::Signal; 2]>,
    is_lent: watch::Sender<bool>,
}

impl RawTerminal {
    fn open() -> Result<Self, Error> {
        let unavailable = |why: String| Error::new("UNAVAILABLE", why);
        if !stdin().is_terminal() || !stdout().is_terminal() {
            let stream = if stdin().is_terminal() { "stdout" } else { "stdin" };
            return Err(unavailable(format!("{stream} is not a terminal")));
        }
        if is_held() {
            return Err(Error::new("IN_USE", "another plugin has the terminal"));
        }
        let open = || {
            let input = stdin().as_fd().try_clone_to_owned()?;
            // SAFETY: the `AsyncFd` owns the descriptor, so it stays open and unchanged.
            let input = unsafe { AsyncFd::register_with_interest(input, Interest::READABLE) }?;
            let signals = [signal(SignalKind::window_change())?, signal(SignalKind::from_raw(libc::SIGCONT))?];
            mode::enter().map(|()| Events { input, signals: signals.into(), is_lent: watch::Sender::new(false) })
        };
        let events = open().map_err(|error: io::Error| unavailable(format!("can't use the terminal: {error}")))?;
        IS_HELD.store(true, Relaxed);
        stdio::divert_errors();
        Ok(Self(events.into()))
    }
}

impl Drop for RawTerminal {
    fn drop(&mut self) {
        release();
    }
}

impl Events {
    async fn next(&self) -> io::Result<TerminalEvent> {
        let ([resized, resumed], mut is_lent) = (&mut *self.signals.lock().await, self.is_lent.subscribe());
        loop {
            _ = is_lent.wait_for(|is_lent| !is_lent).await;
            return Ok(tokio::select! {
                biased;
                _ = is_lent.changed() => continue,
                _ = resumed.recv() => mode::enter().map(|()| TerminalEvent::Resumed)?,
                _ = resized.recv() => TerminalEvent::Resized,
                bytes = self.input.async_io(Interest::READABLE, read_ready) => TerminalEvent::Input(bytes?),
                text = stdio::next_diverted_error() => TerminalEvent::Message(text),
            });
        }
    }
}

/// The descriptor stays blocking, since the shell shares its flags.
fn read_ready(input: &OwnedFd) -> io::Result<Vec<u8>> {
    let mut wanted = [PollFd::new(input, PollFlags::IN)];
    if rustix::io::retry_on_intr(|| poll(&mut wanted, Some(&Timespec::default())))? == 0 {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    let mut bytes = Vec::with_capacity(INPUT_PIECE_BYTES);
    match rustix::io::read(input, rustix::buffer::spare_capacity(&mut bytes))? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(bytes),
    }
}

fn closed(error: io::Error) -> Error {
    Error::new("CLOSED", format!("the terminal is gone: {error}"))
}

fn lent() -> Error {
    Error::new("IN_USE", "the editor has the terminal")
}

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    terminal::add_to_linker::<_, HasView>(linker, view)
}

impl Host for View<'_> {}

impl HostRawTerminal for View<'_> {
    fn open(&mut self) -> HostResult<Resource<RawTerminal>> {
        Ok(match RawTerminal::open() {
            Ok(terminal) => Ok(self.table.push(terminal)?),
            Err(error) => Err(error),
        })
    }

    fn size(&mut self, _: Resource<RawTerminal>) -> Result<TerminalSize> {
        let size = tcgetwinsize(stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
        Ok(size.map_or(USUAL_SIZE, |size| TerminalSize { columns: size.ws_col, rows: size.ws_row }))
    }

    fn write(&mut self, _: Resource<RawTerminal>, text: String, restore: String) -> HostResult<()> {
        Ok(mode::write(&text, restore).map_err(closed).and_then(|is_written| is_written.then_some(()).ok_or_else(lent)))
    }

    fn suspend(&mut self, terminal: Resource<RawTerminal>) -> HostResult<()> {
        if *self.table.get(&terminal)?.0.is_lent.borrow() {
            return Ok(Err(lent()));
        }
        mode::leave();
        // The whole job stops, so that a script around dsh gives the terminal to the shell too.
        _ = kill_current_process_group(Signal::TSTP);
        Ok(mode::enter().map_err(closed))
    }

    fn drop(&mut self, terminal: Resource<RawTerminal>) -> Result<()> {
        Ok(self.table.delete(terminal).map(drop)?)
    }
}

impl<T> HostRawTerminalWithStore<T> for HasView {
    async fn next(
        accessor: &Accessor<T, Self>,
        terminal: Resource<RawTerminal>,
        cx: Resource<Context>,
    ) -> HostResult<TerminalEvent> {
        let events = with_resource(accessor, &terminal, |terminal| terminal.0.clone())?;
        wait_untimed(accessor, &cx, async { events.next().await.map_err(closed) }).await
    }

    async fn edit(accessor: &Accessor<T, Self>, terminal: Resource<RawTerminal>, text: String) -> HostResult<String> {
        let events = with_resource(accessor, &terminal, |terminal| terminal.0.clone())?;
        if events.is_lent.send_replace(true) {
            return Ok(Err(lent()));
        }
        let machine = accessor.with(|mut access| {
            let view = access.get();
            view.instance.audit("terminal", "run the editor", true);
            view.machine().clone()
        });
        mode::leave();
        let edited = editor::run(&machine, &text).await;
        let entered = mode::enter().map_err(closed);
        events.is_lent.send_replace(false);
        Ok(entered.and(edited.map_err(|error| Error::new("EDITOR_FAILED", format!("{error:#}")))))
    }
}
