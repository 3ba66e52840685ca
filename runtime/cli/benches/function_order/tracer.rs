//! Runs a program with breakpoints that each stop it once.

use libc::{PTRACE_O_TRACECLONE, PTRACE_O_TRACEEXEC, PTRACE_O_TRACEFORK, PTRACE_O_TRACEVFORK, SIGSTOP, SIGTRAP};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

const BREAKPOINT: u8 = 0xCC;
const INSTRUCTION_POINTER: u64 = libc::RIP as u64 * 8;

fn ptrace(request: libc::c_uint, thread: i32, address: u64, data: u64) -> u64 {
    // SAFETY: none of the requests that are made here takes a pointer into this process.
    unsafe { libc::ptrace(request, thread, address, data) as u64 }
}

/// The thread or child process that has stopped or ended next, and its status.
fn wait() -> (i32, i32) {
    let mut status = 0;
    // SAFETY: the pointer is valid for the call.
    (unsafe { libc::waitpid(-1, &mut status, libc::__WALL) }, status)
}

fn memory(thread: i32) -> File {
    File::options().read(true).write(true).open(format!("/proc/{thread}/mem")).unwrap()
}

/// Those of `addresses`, which count from the start of the program's file in memory, that it runs.
pub fn reached(mut program: Command, addresses: Vec<u64>) -> BTreeSet<u64> {
    // SAFETY: the closure makes one system call.
    unsafe {
        program.pre_exec(|| {
            ptrace(libc::PTRACE_TRACEME, 0, 0, 0);
            Ok(())
        })
    };
    #[expect(clippy::zombie_processes, reason = "`wait` reaps it")]
    let child = program.spawn().unwrap();
    let (process, _) = wait();
    assert_eq!(process as u32, child.id());
    let follow = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
    ptrace(libc::PTRACE_SETOPTIONS, process, 0, follow as u64);
    let maps = fs::read_to_string(format!("/proc/{process}/maps")).unwrap();
    let (base, code) = (u64::from_str_radix(maps.split('-').next().unwrap(), 16).unwrap(), memory(process));
    let originals = BTreeMap::from_iter(addresses.into_iter().map(|address| {
        let mut original = [0];
        code.read_exact_at(&mut original, base + address).unwrap();
        code.write_all_at(&[BREAKPOINT], base + address).unwrap();
        (address, original)
    }));

    let (mut reached, mut next) = (BTreeSet::new(), Some((process, 0)));
    loop {
        if let Some((thread, signal)) = next {
            ptrace(libc::PTRACE_CONT, thread, 0, signal);
        }
        let (thread, status) = wait();
        next = match (libc::WSTOPSIG(status), status >> 16) {
            _ if thread == process && !libc::WIFSTOPPED(status) => {
                assert_eq!(status, 0, "the traced run failed");
                return reached;
            }
            _ if !libc::WIFSTOPPED(status) => None,
            // A new program has no breakpoints.
            (SIGTRAP, libc::PTRACE_EVENT_EXEC) => {
                ptrace(libc::PTRACE_DETACH, thread, 0, 0);
                None
            }
            (SIGTRAP, 0) => {
                let at = ptrace(libc::PTRACE_PEEKUSER, thread, INSTRUCTION_POINTER, 0) - 1;
                memory(thread).write_all_at(&originals[&(at - base)], at).unwrap();
                ptrace(libc::PTRACE_POKEUSER, thread, INSTRUCTION_POINTER, at);
                reached.insert(at - base);
                Some((thread, 0))
            }
            (SIGTRAP | SIGSTOP, _) => Some((thread, 0)),
            (signal, _) => Some((thread, signal as u64)),
        };
    }
}
