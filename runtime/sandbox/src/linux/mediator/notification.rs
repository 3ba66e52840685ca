//! Seccomp's user notifications: a system call that waits for this process to answer it.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, mem};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, Result, retry_on_intr};
use seccompiler::SeccompAction;

use crate::linux::seccomp::{self, Call};

/// The caller waits for the answer, so both sides can use its processor instead of waking another.
const SYNC_WAKE_UP: libc::c_ulong = 1;

pub(super) enum Verdict {
    /// The kernel makes the call.
    Proceed,
    /// The call returns 0.
    Done,
    /// The call returns a copy of this descriptor.
    Open { file: OwnedFd, close_on_exec: bool },
}

/// A call that is dropped unanswered fails.
pub(super) struct Notification {
    listener: Arc<OwnedFd>,
    id: u64,
    is_answered: AtomicBool,
    /// The id of the calling thread.
    pub thread: u32,
    pub number: i64,
    pub arguments: [u64; 6],
}

/// Makes these calls wait for an answer on the descriptor that is returned.
pub(super) fn listen(calls: Vec<Call>) -> io::Result<OwnedFd> {
    // The compiler has no action for a notification, so another stands in for it.
    let mut program = seccomp::compile(calls, SeccompAction::Trace(0))?;
    let returns = program.iter_mut().filter(|step| u32::from(step.code) == libc::BPF_RET | libc::BPF_K);
    returns.filter(|step| step.k == libc::SECCOMP_RET_TRACE).for_each(|step| step.k = libc::SECCOMP_RET_USER_NOTIF);
    let filter = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr().cast() };
    let install = |flags: libc::c_ulong| {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: the filter points at a live program with the kernel's layout.
        match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const filter) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the call returned a new descriptor, which nothing else owns.
            listener => Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) }),
        }
    };
    // The flag keeps a signal from restarting a call that has been made. Linux has it from 5.19.
    let listener = install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?;
    // SAFETY: the listener is open, and this request takes its flags by value. Before Linux 6.6 it only fails.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    Ok(listener)
}

impl Notification {
    /// Returns `None` once no process has the filter any more.
    pub fn receive(listener: &Arc<OwnedFd>) -> Option<Self> {
        loop {
            let mut waiting = [PollFd::new(listener, PollFlags::IN)];
            retry_on_intr(|| poll(&mut waiting, None)).ok()?;
            if waiting[0].revents().contains(PollFlags::HUP) {
                return None;
            }
            // SAFETY: the struct is plain data, and the kernel wants it zeroed.
            let mut received: libc::seccomp_notif = unsafe { mem::zeroed() };
            match control(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut received) {
                Ok(()) => {
                    let libc::seccomp_notif { id, pid: thread, data, .. } = received;
                    let (listener, is_answered) = (listener.clone(), AtomicBool::new(false));
                    return Some(Self {
                        listener,
                        id,
                        is_answered,
                        thread,
                        number: data.nr.into(),
                        arguments: data.args,
                    });
                }
                // The caller was interrupted or killed.
                Err(Errno::INTR | Errno::NOENT) => {}
                Err(_) => return None,
            }
        }
    }

    /// Fails if the caller is gone. What was read through its id may then be another process's.
    pub fn check_alive(&self) -> Result<()> {
        control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.id })
    }

    /// Reads at most `length` bytes of the caller's memory.
    pub fn read(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let (memory, mut bytes) = (File::open(format!("/proc/{}/mem", self.thread)), vec![0; length]);
        let length = memory.map_err(|_| Errno::ACCESS)?.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Puts `file` in the place of the caller's descriptor `number`.
    pub fn replace(&self, number: i32, file: &OwnedFd, close_on_exec: bool) -> Result<()> {
        self.add(file, libc::SECCOMP_ADDFD_FLAG_SETFD as u32, number as u32, close_on_exec)
    }

    pub fn answer(&self, verdict: Result<Verdict>) {
        let (error, flags) = match verdict {
            Ok(Verdict::Proceed) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Verdict::Done) => (0, 0),
            Ok(Verdict::Open { file, close_on_exec }) => {
                match self.add(&file, libc::SECCOMP_ADDFD_FLAG_SEND as u32, 0, close_on_exec) {
                    Ok(()) => return self.is_answered.store(true, Ordering::Relaxed),
                    Err(errno) => (-errno.raw_os_error(), 0),
                }
            }
            Err(errno) => (-errno.raw_os_error(), 0),
        };
        self.is_answered.store(true, Ordering::Relaxed);
        let mut response = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags };
        // This fails only if the caller is gone.
        let _ = control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    fn add(&self, file: &OwnedFd, flags: u32, newfd: u32, close_on_exec: bool) -> Result<()> {
        let (srcfd, newfd_flags) = (file.as_raw_fd() as u32, if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 });
        let mut request = libc::seccomp_notif_addfd { id: self.id, flags, srcfd, newfd, newfd_flags };
        control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request)
    }
}

impl Drop for Notification {
    fn drop(&mut self) {
        if !*self.is_answered.get_mut() {
            self.answer(Err(Errno::AGAIN));
        }
    }
}

fn control<T>(listener: &OwnedFd, request: libc::Ioctl, argument: &mut T) -> Result<()> {
    // SAFETY: each caller passes the struct that its request reads or writes.
    check(unsafe { libc::ioctl(listener.as_raw_fd(), request, &raw mut *argument) })
}

/// Turns the result of a C function into that of a call.
pub(super) fn check(result: i32) -> Result<()> {
    if result < 0 { Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)) } else { Ok(()) }
}
