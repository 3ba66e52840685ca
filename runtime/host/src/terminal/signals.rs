//! The signals that matter while the terminal is raw or lent.

use libc::{SIGABRT, SIGQUIT, SIGUSR1, SIGUSR2, c_int};

/// Has `action`, which must be safe in a signal handler, run before a signal that dsh doesn't catch kills it.
pub fn before_fatal(action: fn()) {
    for number in [SIGABRT, SIGQUIT, SIGUSR1, SIGUSR2] {
        let die = move || {
            action();
            // SAFETY: neither call takes a pointer, and both are safe in a signal handler.
            unsafe {
                libc::signal(number, libc::SIG_DFL);
                libc::raise(number);
            }
        };
        // SAFETY: the action makes only calls that are safe in a signal handler.
        _ = unsafe { signal_hook_registry::register(number, die) };
    }
}

/// Keeps a signal from this process, but not from the programs that it starts, until this is dropped.
pub struct Muted(c_int, libc::sigaction);

impl Muted {
    pub fn new(number: c_int) -> Self {
        // A new program would inherit `SIG_IGN`, but gets the default in place of a handler.
        extern "C" fn do_nothing(_: c_int) {}
        // SAFETY: all zeros is a valid `sigaction`, and the handler does nothing.
        unsafe {
            let (mut muted, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            muted.sa_sigaction = do_nothing as extern "C" fn(c_int) as usize;
            muted.sa_flags = libc::SA_RESTART;
            libc::sigaction(number, &muted, &mut previous);
            Self(number, previous)
        }
    }
}

impl Drop for Muted {
    fn drop(&mut self) {
        // SAFETY: this is the action that the system gave us.
        unsafe { libc::sigaction(self.0, &self.1, std::ptr::null_mut()) };
    }
}
