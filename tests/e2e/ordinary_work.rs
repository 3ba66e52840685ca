//! What people do every day works inside the sandbox, for root and for an ordinary user.

use crate::support::*;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Once;

const NOBODY: u32 = 65534;

/// Runs `steps` and expects the last one to print `expected`: as the user who runs the tests and, if that is root,
/// as another. `needs` is a command that succeeds if a user has the tools.
fn works(needs: &str, files: &[(&str, &str)], steps: &[&str], expected: &str) {
    let others = rustix::process::geteuid().is_root().then_some(Some(NOBODY));
    for id in [None].into_iter().chain(others) {
        let mut user = User::new();
        let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
        user.set("PATH", format!("{toolchain}:/usr/local/bin:/usr/bin:/bin"));
        files.iter().for_each(|(name, content)| _ = user.file(name, content));
        if let Some(id) = id {
            hand_over(&mut user, id);
        }
        let mut check = Command::new("bash");
        check.args(["-c", &format!("test -x '{DSH}' && {needs}")]).env_clear().envs(&user.env);
        if !run_as(&mut check, id).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success() {
            eprintln!("skipped for user {id:?}, who can't run dsh or `{needs}`");
            continue;
        }
        let steps = steps.iter().map(|command| call("bash", json!({"command": command, "timeoutMs": 170_000})));
        let model = Model::new(steps.chain([say("ok")]));
        let mut command = user.command(&model, &[&HEADLESS[..], &["do the task"]].concat());
        let results = Running::new(run_as(&mut command, id), model).finish().ok().results();
        assert_eq!(results.last().unwrap(), expected, "as user {id:?}: {results:?}");
    }
}

/// Gives the scratch folders to another user, with a copy of the compile cache.
fn hand_over(user: &mut User, id: u32) {
    static COPIED: Once = Once::new();
    let run = |program, arguments: &[&str]| assert!(Command::new(program).args(arguments).status().unwrap().success());
    let (warm, owner) = (&user.env["XDG_CACHE_HOME"], format!("{id}:{id}"));
    let cache = format!("{warm}-{id}");
    COPIED.call_once(|| {
        run("cp", &["-Ru", &format!("{warm}/."), &cache]);
        run("chown", &["-R", &owner, &cache]);
    });
    run("chown", &["-R", &owner, user.root.to_str().unwrap()]);
    user.set("XDG_CACHE_HOME", cache);
}

fn run_as(command: &mut Command, id: Option<u32>) -> &mut Command {
    match id {
        Some(id) => command.uid(id).gid(id),
        None => command,
    }
}

#[test]
fn git_commits_but_hooks_stay_as_they_are() {
    let commit = "git add a && git -c user.name=t -c user.email=t@example.com commit -qm first";
    let steps = ["git init -q", commit, "(echo x > .git/hooks/pre-push) 2>/dev/null || git log --format=%s"];
    works("git --version", &[("a", "text")], &steps, "first\n");
}

#[test]
fn cargo_builds() {
    let manifest = "[package]\nname = 'a'\nedition = '2021'\n[workspace]\n";
    let files = [("Cargo.toml", manifest), ("src/main.rs", "fn main() { println!(\"built\") }")];
    works("cargo -V && rustc -V", &files, &["cargo build --offline --target-dir target", "target/debug/a"], "built\n");
}

#[test]
fn npm_tests() {
    let files = [("package.json", r#"{"scripts": {"test": "node -p '`pass` + `ed`'"}}"#)];
    works("type npm node", &files, &["npm test -s --offline --no-update-notifier"], "passed\n");
}

#[test]
fn python_makes_a_venv() {
    let steps = ["python3 -m venv v", "v/bin/python -c 'import pip, sys; print(sys.prefix[-4:])'"];
    works("python3 -c 'import ensurepip'", &[], &steps, "ws/v\n");
}

#[test]
fn a_server_is_started_in_one_call_and_used_and_stopped_in_the_next() {
    // It logs each request to a pipe whose call has ended.
    let server = r#"use IO::Socket::INET;
        my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 5) or die $!;
        open my $port, ">", "port"; print $port $server->sockport; close $port;
        while (my $client = $server->accept) { warn "served"; print $client "hello\n" }"#;
    let steps = [
        "perl server.pl & echo $! > pid; until [ -s port ]; do sleep 0.01; done",
        "cat </dev/tcp/127.0.0.1/$(cat port); kill $(cat pid)
         while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done; echo stopped",
    ];
    works("perl -MIO::Socket::INET -e 1", &[("server.pl", server)], &steps, "hello\nstopped\n");
}
