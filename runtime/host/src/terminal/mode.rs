//! Raw mode, and leaving it however the process ends. A process has one terminal, so this state is global.

use super::signals;
use crate::stdio;
use rustix::stdio::{stdin, stdout};
use rustix::termios::{OptionalActions, OutputModes, Termios, tcgetattr, tcsetattr};
use std::io;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

/// What gives the terminal back. It is present while the terminal is raw.
struct Undo {
    settings: Termios,
    text: String,
}

static UNDO: Mutex<Option<Undo>> = Mutex::new(None);

fn lock() -> MutexGuard<'static, Option<Undo>> {
    UNDO.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes the terminal raw, even if it should be so already: a shell resets it when its job stops.
pub fn enter() -> io::Result<()> {
    static HOOKS: Once = Once::new();
    HOOKS.call_once(|| {
        signals::before_fatal(restore);
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
    });
    // This stops a job in the background until it has the terminal, and with it the settings that are meant for it.
    rustix::termios::tcdrain(stdin())?;
    let mut raw = tcgetattr(stdin())?;
    lock().get_or_insert_with(|| Undo { settings: raw.clone(), text: String::new() });
    raw.make_raw();
    // Whatever else writes a line to this terminal should still start it at the left.
    raw.output_modes |= OutputModes::OPOST;
    Ok(tcsetattr(stdin(), OptionalActions::Now, &raw)?)
}

pub fn leave() {
    let undo = lock().take();
    undo.iter().for_each(Undo::apply);
}

/// Returns false, and writes nothing, unless the terminal is raw.
pub fn write(text: &str, restore: String) -> io::Result<bool> {
    if lock().as_mut().map(|undo| undo.text = restore).is_none() {
        return Ok(false);
    }
    stdio::print(text).map(|()| true)
}

/// Gives the terminal back in a process that is about to die. It is safe in a signal handler, since it neither waits for
/// a lock nor allocates.
pub fn restore() {
    if let Ok(mut undo) = UNDO.try_lock()
        && let Some(undo) = &mut *undo
    {
        undo.apply();
        undo.text.clear();
    }
}

impl Undo {
    fn apply(&self) {
        _ = tcsetattr(stdin(), OptionalActions::Now, &self.settings);
        _ = stdio::write_all(stdout(), self.text.as_bytes());
    }
}
