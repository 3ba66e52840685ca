//! What a program is given, and what comes back.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;

use dsh_sandbox::{Command, Confinement, Enforcement, Error, Exit, Mode, Stdin};
use tokio::io::AsyncWriteExt;

use crate::lab::{Lab, finish};

scenarios!(
    reports_output_and_exit,
    feeds_stdin,
    starts_clean,
    passes_any_bytes,
    the_default_confinement_works,
    tells_failures_apart,
    says_what_is_enforced,
);

async fn reports_output_and_exit(mut lab: Lab) {
    for mode in [Mode::ReadOnly, Mode::WorkspaceWrite, Mode::DangerFullAccess] {
        lab.confinement.mode = mode;
        let run = lab.run("cat; cat file; echo -n err >/dev/stderr; echo gone >/dev/null; exit 3").await;
        assert_eq!((run.exit, &*run.stdout, &*run.stderr), (Exit::Code(3), "plain", "err"), "{mode}");
        assert_eq!(lab.run("kill -USR1 $$").await.exit, Exit::Signal(libc::SIGUSR1), "{mode}");
    }
}

async fn feeds_stdin(lab: Lab) {
    let command = Command { stdin: Stdin::Pipe, ..lab.command("wc -c") };
    let mut child = lab.sandbox.spawn(command, &lab.confinement).await.unwrap();
    child.stdin.take().unwrap().write_all(&[0; 300_000]).await.unwrap();
    assert_eq!(finish(child).await.stdout, "300000\n");
}

async fn starts_clean(mut lab: Lab) {
    let _inheritable = rustix::io::dup(std::io::stdin()).unwrap();
    for mode in [Mode::WorkspaceWrite, Mode::DangerFullAccess] {
        lab.confinement.mode = mode;
        assert_eq!(lab.ok("ls /proc/$$/fd; :").await, "0\n1\n2");
        assert_eq!(lab.ok("trap -p; grep SigBlk /proc/self/status").await, "SigBlk:\t0000000000000000");
        let own_group_no_terminal = "read -r id _ _ _ group _ tty _ </proc/$$/stat; echo $((id == group)) $tty";
        assert_eq!(lab.ok(own_group_no_terminal).await, "1 0");
    }
    let env = Command {
        argv: vec!["env".into()],
        cwd: "/".into(),
        env: vec![("A".into(), "b".into())],
        ..Command::default()
    };
    assert_eq!(finish(lab.sandbox.spawn(env, &Confinement::default()).await.unwrap()).await.stdout, "A=b\n");
}

async fn passes_any_bytes(mut lab: Lab) {
    let workspace = lab.home.join(OsStr::from_bytes(b"odd \xff\n"));
    std::fs::create_dir(&workspace).unwrap();
    lab.confinement.roots = vec![workspace.clone()];
    let mut command = lab.command("printf %s \"$0\" \"$@\" >out");
    command.argv.extend(std::iter::repeat_n(OsStr::from_bytes(&[0xfe; 100_000]).into(), 5));
    assert_eq!(lab.sandbox.spawn(command, &lab.confinement).await.unwrap().wait().await, Exit::Code(0));
    assert!(std::fs::read(workspace.join("out")).unwrap() == [0xfe; 500_000]);
}

async fn the_default_confinement_works(mut lab: Lab) {
    lab.confinement = Confinement::default();
    assert_eq!(lab.ok("cat ~/ws/file").await, "plain");
    for script in ["touch ~/ws/new", "mktemp", "cat ~/harness/key"] {
        lab.denied(script).await;
    }
}

async fn tells_failures_apart(lab: Lab) {
    let spawn = async |argv: &[&str], cwd: &str| {
        let command = Command { argv: argv.iter().map(Into::into).collect(), cwd: lab.path(cwd), ..lab.command("") };
        lab.sandbox.spawn(command, &lab.confinement).await.unwrap_err()
    };
    let missing = spawn(&["no-such-program"], "ws").await;
    assert_eq!(missing.to_string(), "cannot run `no-such-program`: No such file or directory (os error 2)");
    let plain_file = spawn(&["./file"], "ws").await;
    assert!(matches!(plain_file, Error::Program { cause, .. } if cause.kind() == ErrorKind::PermissionDenied));
    assert!(matches!(spawn(&["true"], "nowhere").await, Error::Cwd { path, .. } if path == lab.path("nowhere")));
    assert!(matches!(spawn(&[], "ws").await, Error::Invalid(_)));
    assert!(matches!(spawn(&["echo", "a\0b"], "ws").await, Error::Invalid(_)));
    assert_eq!(lab.run("no-such-program").await.exit, Exit::Code(127));
}

async fn says_what_is_enforced(mut lab: Lab) {
    let (_, reported) = lab.sandbox.report().backend.clone().unwrap();
    assert_eq!(lab.start(":").await.enforcement(), &reported);
    assert!(lab.has_namespaces() || matches!(reported, Enforcement::Partial(gaps) if gaps.contains("file modes")));
    assert_eq!(lab.ok("grep -E 'Cap(Prm|Eff|Amb)' /proc/self/status | cut -f2 | sort -u").await, "0000000000000000");
    lab.confinement.mode = Mode::DangerFullAccess;
    assert_eq!(lab.start(":").await.enforcement(), &Enforcement::Unconfined);
}
