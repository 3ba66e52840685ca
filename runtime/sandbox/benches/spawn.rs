//! Measures the cost of the sandbox in a process that is as expensive to fork as the harness.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, ptr};

use dsh_sandbox::{Command, Confinement, Exit, Mode, Protected, Sandbox};
use tokio::io::AsyncReadExt;

const STORES: usize = 60;
const CALLS: usize = 300;
/// The numbers of files in the two workspaces.
const SMALL: usize = 500;
const LARGE: usize = 50_000;

/// Maps memory as a wasmtime store does: a large reservation, with some parts in use.
fn map_like_a_store() {
    const PART: usize = 64 << 10;
    // SAFETY: the mapping is new and never unmapped, and only parts that were made writable are written.
    unsafe {
        let base = libc::mmap(ptr::null_mut(), 4 << 30, libc::PROT_NONE, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0);
        assert_ne!(base, libc::MAP_FAILED);
        for part in (0..16).map(|index| base.byte_add(index * 2 * PART)) {
            assert_eq!(libc::mprotect(part, PART, libc::PROT_READ | libc::PROT_WRITE), 0);
            part.write_bytes(1, PART);
        }
    }
}

async fn time(work: impl Future<Output = ()>) -> Duration {
    let start = Instant::now();
    work.await;
    start.elapsed()
}

async fn echo(sandbox: &Sandbox, confinement: &Confinement) {
    let argv = ["bash", "-c", "echo x"].map(Into::into).into();
    let command =
        Command { argv, cwd: confinement.roots[0].clone(), env: env::vars_os().collect(), ..Command::default() };
    let mut child = sandbox.spawn(command, confinement).await.unwrap();
    let mut text = String::new();
    child.stdout.take().unwrap().read_to_string(&mut text).await.unwrap();
    assert_eq!((child.wait().await, &*text), (Exit::Code(0), "x\n"));
    sandbox.check_repositories(&confinement.roots[0]).await;
}

async fn plain_echo() {
    let output = tokio::process::Command::new("bash").args(["-c", "echo x"]).output().await.unwrap();
    assert_eq!(output.stdout, b"x\n");
}

/// A repository with ten files in each folder.
fn make_workspace(root: &Path, files: usize) {
    for folder in [".git/hooks", ".git/objects", ".git/refs"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    fs::write(root.join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
    fs::write(root.join(".git/config"), "[core]\n\trepositoryformatversion = 0\n").unwrap();
    for file in 0..files {
        let folder = root.join(format!("{}/{}", file / 1000, file / 10));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(file.to_string()), "").unwrap();
    }
}

#[tokio::main]
async fn main() {
    (0..STORES).for_each(|_| map_like_a_store());
    let scratch = tempfile::tempdir_in("/var/tmp").unwrap();
    let home = scratch.path();
    for folder in [".dsh/sessions/own", ".cache/dsh", ".ssh"] {
        fs::create_dir_all(home.join(folder)).unwrap();
    }
    for files in [SMALL, LARGE] {
        make_workspace(&home.join(files.to_string()), files);
    }
    let protected =
        Protected { hidden: vec![home.join(".dsh")], sealed: vec![home.join(".cache/dsh")], ..Protected::default() };

    println!("setting       files first call  median call  without sandbox  shutdown  build rules  check a path");
    for (fallback, mode, files) in [
        (false, Mode::WorkspaceWrite, SMALL),
        (false, Mode::WorkspaceWrite, LARGE),
        (true, Mode::WorkspaceWrite, SMALL),
        (true, Mode::WorkspaceWrite, LARGE),
        (false, Mode::DangerFullAccess, SMALL),
    ] {
        let sandbox = Sandbox::new(protected.clone(), Some(home.into()));
        let sandbox = if fallback { sandbox.without_namespaces() } else { sandbox };
        sandbox.store_git_records_in(&home.join(".dsh/git"));
        let (roots, readable) = (vec![home.join(files.to_string())], vec![home.join(".dsh/sessions/own")]);
        let confinement =
            Confinement { mode, roots, readable, temp: sandbox.new_temp().ok(), ..Confinement::default() };

        let first = time(echo(&sandbox, &confinement)).await;
        // The two kinds of call alternate, so that a busy machine slows both alike.
        let (mut calls, mut plain) = (Vec::new(), Vec::new());
        for _ in 0..CALLS {
            calls.push(time(echo(&sandbox, &confinement)).await);
            plain.push(time(plain_echo()).await);
        }
        let [call, plain] = [calls, plain].map(|mut times| *times.select_nth_unstable(CALLS / 2).1);
        let build = time(async { (0..1000).for_each(|_| drop(sandbox.rules(&confinement))) }).await / 1000;
        let (rules, path) = (sandbox.rules(&confinement), confinement.roots[0].join("src/deep/file.rs"));
        let check =
            time(async { (0..50_000).for_each(|_| rules.check_read(black_box(&path)).unwrap()) }).await / 50_000;
        let backend = sandbox.report().backend.as_ref().filter(|_| mode != Mode::DangerFullAccess);
        let name = backend.map_or("unconfined", |(backend, _)| backend.name());
        let shutdown = time(sandbox.shutdown()).await;
        println!(
            "{name:<12} {files:>6} {first:>10.1?} {call:>12.2?} {plain:>16.2?} {shutdown:>9.1?} {build:>12.0?} {check:>13.0?}"
        );
    }
}
