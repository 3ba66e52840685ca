//! Everyday development work succeeds inside the sandbox, for root and for an ordinary user.

use crate::support::*;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

const NOBODY: u32 = 65534;

/// Runs `steps` and expects the last one to print `expected`. They run as the user who runs the tests and, if that is
/// root, again as an ordinary user. `needs` is a command that succeeds if a user has the tools.
fn assert_works(needs: &str, files: &[(&str, &str)], steps: &[&str], expected: &str) {
    let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap();
    let run_as = |user: &User, dsh: &Path, id: u32| {
        let steps = steps.iter().map(|command| call("bash", json!({"command": command, "timeoutMs": 170_000})));
        let model = Model::new(steps.chain([say("ok")]));
        let mut command = user.command_for(dsh, &model, &[&HEADLESS[..], &["do the task"]].concat());
        let results = Running::new(command.uid(id), model).finish().ok().results();
        assert_eq!(results.last().unwrap(), expected, "as user {id}: {results:?}");
    };
    let mut user = User::new();
    user.set("PATH", format!("{}/bin:{}", toolchain.display(), std::env::var("PATH").unwrap()));
    files.iter().for_each(|(name, content)| _ = user.file(name, content));
    run_as(&user, DSH.as_ref(), rustix::process::geteuid().as_raw());
    if !rustix::process::geteuid().is_root() {
        return;
    }

    // The build and the toolchain may lie in root's private home, so the other user gets copies.
    let mut other = User::in_folder("/var/tmp".as_ref());
    let root = other.root.display().to_string();
    files.iter().for_each(|(name, content)| _ = other.file(name, content));
    other
        .set("XDG_CACHE_HOME", format!("{root}/cache"))
        .set("PATH", format!("{root}/bin:/usr/local/bin:/usr/bin:/bin"));
    // Other tests are writing to the cache, and a new link to dsh would make their records stale.
    let copy_script = r#"share() { cp -RLl "$@" . 2>/dev/null || cp -RLf "$@" .; }
        mkdir cache && (cd "$1" && tar -cf - dsh/*/*.cwasm) | tar -xf - -C cache && cp "$2" . &&
        chown -R 65534 . && if [ -n "$3" ]; then share "$3/bin" "$3/lib"; fi"#;
    let toolchain = toolchain.to_str().filter(|_| needs.starts_with("cargo")).unwrap_or_default();
    let arguments = ["-c", copy_script, "sh", &user.env["XDG_CACHE_HOME"], DSH, toolchain];
    assert!(Command::new("sh").args(arguments).current_dir(&root).status().unwrap().success());
    let has_tools = Command::new("bash").args(["-c", needs]).env_clear().envs(&other.env).uid(NOBODY).output().unwrap();
    if !has_tools.status.success() && ["type npm", "python3"].iter().any(|optional| needs.starts_with(optional)) {
        return eprintln!("`{needs}` fails for an ordinary user: this machine has it for root alone");
    }
    run_as(&other, &other.root.join("dsh"), NOBODY);
}

#[test]
fn git_commits_but_hooks_stay_as_they_are() {
    let commit = "git add a && git -c user.name=t -c user.email=t@example.com commit -qm first";
    let steps = ["git init -q", commit, "(echo x > .git/hooks/pre-push) 2>/dev/null || git log --format=%s"];
    assert_works("git --version", &[("a", "text")], &steps, "first\n");
}

#[test]
fn cargo_builds() {
    let manifest = "[package]\nname = 'a'\nedition = '2021'\n[workspace]\n";
    let files = [("Cargo.toml", manifest), ("src/main.rs", "fn main() { println!(\"built\") }")];
    assert_works(
        "cargo -V && rustc -V",
        &files,
        &["cargo build --offline --target-dir target", "target/debug/a"],
        "built\n",
    );
}

#[test]
fn npm_tests() {
    let files = [("package.json", r#"{"scripts": {"test": "node -p '`pass` + `ed`'"}}"#)];
    assert_works("type npm node", &files, &["npm test -s --offline --no-update-notifier"], "passed\n");
}

#[test]
fn python_makes_a_venv() {
    let steps = ["python3 -m venv v", "v/bin/python -c 'import pip, sys; print(sys.prefix[-4:])'"];
    assert_works("python3 -c 'import ensurepip'", &[], &steps, "ws/v\n");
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
    assert_works("perl -MIO::Socket::INET -e 1", &[("server.pl", server)], &steps, "hello\nstopped\n");
}
