//! The low-level process operations that helpers need.

use std::os::fd::RawFd;
use std::{fs, io, mem, ptr};

use rustix::process::Pid;

/// The signals that a stray `pkill` or a closed pipe would send. A helper survives them.
const IGNORED_SIGNALS: [i32; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGPIPE, libc::SIGUSR1, libc::SIGUSR2];

const LAST_SIGNAL: i32 = 64;

/// Returns the child's id in the parent, and `None` in the child.
///
/// # Safety
///
/// The calling process must have only one thread.
pub(super) unsafe fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: with one thread, the child inherits no lock that is held.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Exits without running the exit handlers, which belong to a `main` that never ran.
pub(super) fn exit() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}

/// Resets the signal state inherited from the harness. The helper survives signals through an empty handler: unlike an
/// ignored or blocked signal, a handler does not outlast an exec, so programs start with the defaults.
pub(super) fn reset_signals() {
    extern "C" fn ignore(_: i32) {}
    for signal in 1..=LAST_SIGNAL {
        set_action(
            signal,
            if IGNORED_SIGNALS.contains(&signal) { ignore as *const () as usize } else { libc::SIG_DFL },
        );
    }
    // SAFETY: the set is plain data that `sigemptyset` initialises before it is read.
    unsafe {
        let mut none = mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, ptr::null_mut());
    }
}

/// Sets whether the kernel reaps this process's children for it.
pub(super) fn discard_exit_statuses(discard: bool) {
    set_action(libc::SIGCHLD, if discard { libc::SIG_IGN } else { libc::SIG_DFL });
}

fn set_action(signal: i32, action: libc::sighandler_t) {
    // SAFETY: the action is a libc constant or a handler that does nothing. An invalid signal only yields an error.
    unsafe { libc::signal(signal, action) };
}

/// Closes the descriptors that the harness had itself inherited without close-on-exec.
///
/// # Safety
///
/// Nothing in this process may own a descriptor above stderr.
pub(super) unsafe fn close_inherited() -> io::Result<()> {
    let names = fs::read_dir(if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" })?.flatten();
    let fds: Vec<RawFd> = names.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in fds.into_iter().filter(|&fd| fd > libc::STDERR_FILENO) {
        // SAFETY: the caller guarantees that `fd` has no owner. The listing's own descriptor is closed already, which
        // only yields an error.
        unsafe { libc::close(fd) };
    }
    Ok(())
}

/// Makes this process the parent of the orphans beneath it. macOS cannot do this.
pub(super) fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}
