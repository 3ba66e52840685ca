//! Tests of the harness's own process: its secrets, its death, and machines that lack some sandbox features.

use std::io::{BufRead, BufReader};
use std::process::{self, Stdio};
use std::{env, fs, thread};

use dsh_sandbox::{Backend, Command, Error, Mode, Reason};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::lab::{Lab, SECRET, block_on, this_test_binary};

scenarios!(other_processes_keep_their_secrets, commands_cannot_signal_outsiders, losing_a_monitor_loses_one_call);

async fn other_processes_keep_their_secrets(lab: Lab) {
    let mut command = lab.command("echo $$ >pid; exec cat");
    command.env.push(("KEY".into(), SECRET.into()));
    command.stdin = dsh_sandbox::Stdin::Pipe;
    let _server = lab.sandbox.spawn(command, &lab.confinement).await.unwrap();
    lab.ok("until [ -s pid ]; do sleep 0.01; done; cat /proc/self/environ").await;

    let harness = process::id().to_string();
    for process in [&*harness, "$(cat pid)", "$PPID"] {
        for file in ["environ", "mem", "cwd/."] {
            lab.denied(&format!("exec 3</proc/{process}/{file}")).await;
        }
    }
    let rules = lab.sandbox.rules(&lab.confinement);
    for path in ["/proc/self/environ", "/proc/thread-self/mem", "/dev/fd/../environ"] {
        let real = rules.resolve(path.as_ref()).unwrap();
        assert_eq!(rules.check_read(&real).unwrap_err().reason, Reason::ProcessState, "{path}");
    }
}

async fn commands_cannot_signal_outsiders(lab: Lab) {
    lab.ok("kill -0 $$").await;
    if lab.has_namespaces() || lab.sandbox.report().landlock_abi >= Some(6) {
        lab.denied(&format!("kill -0 {}", process::id())).await;
    }
}

async fn losing_a_monitor_loses_one_call(lab: Lab) {
    assert_eq!(lab.ok("kill $PPID; echo unharmed").await, "unharmed");
    let script = format!("echo ready; read; kill -KILL $PPID; {}", lab.sleeper());
    let command = Command { stdin: dsh_sandbox::Stdin::Pipe, ..lab.command(&script) };
    let mut child = lab.sandbox.spawn(command, &lab.confinement).await.unwrap();
    child.stdin = None;
    child.wait().await;
    assert_eq!(lab.ok("echo next").await, "next");
    lab.sandbox.shutdown().await;
    assert_eq!(lab.sleepers(), 0);
}

/// A second copy of the test binary acts as the harness.
#[test]
fn commands_die_with_a_killed_harness() {
    const SCRIPT: &str = "DSH_TEST_SCRIPT";
    if let Ok(script) = env::var(SCRIPT) {
        return block_on(async {
            let mut lab = Lab::new(false);
            for mode in [Mode::WorkspaceWrite, Mode::DangerFullAccess] {
                lab.confinement.mode = mode;
                lab.start(&script).await.wait().await;
            }
            let run_folder = lab.temp().parent().unwrap().display();
            println!("\nleft {} {} {run_folder}", lab.has_namespaces(), lab.home.display());
            std::future::pending::<()>().await;
        });
    }
    let lab = Lab::new(false);
    for (setting, namespaces) in [("", lab.has_namespaces()), ("landlock", false), ("none", lab.has_namespaces())] {
        let mut harness = this_test_binary()
            .args(["--exact", "harness::commands_die_with_a_killed_harness", "--nocapture"])
            .envs([(SCRIPT, &*format!("setsid {} &", lab.sleeper())), ("DSH_SANDBOX", setting)])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(harness.stdout.take().unwrap()).lines().map(Result::unwrap);
        let line = lines.find(|line| line.starts_with("left ")).unwrap();
        block_on(lab.wait_for_sleepers(2));
        harness.kill().unwrap();
        harness.wait().unwrap();
        block_on(lab.wait_for_sleepers(0));
        let mut words = line.split(' ').skip(1);
        assert_eq!(words.next().unwrap(), namespaces.to_string(), "DSH_SANDBOX={setting}");
        words.for_each(|folder| fs::remove_dir_all(folder).unwrap());
    }
}

/// Runs a scenario on a thread for which, as in a container, some system calls are missing.
fn without(calls: &[i64], scenario: impl AsyncFnOnce(Lab) + Send + 'static) {
    let rules = calls.iter().map(|&call| (call, Vec::new())).collect();
    let (missing, arch) = (SeccompAction::Errno(libc::ENOSYS as u32), env::consts::ARCH.try_into().unwrap());
    let filter = BpfProgram::try_from(SeccompFilter::new(rules, SeccompAction::Allow, missing, arch).unwrap()).unwrap();
    let restricted = thread::spawn(move || {
        seccompiler::apply_filter(&filter).unwrap();
        block_on(scenario(Lab::new(false)));
    });
    restricted.join().unwrap();
}

#[test]
fn falls_back_where_namespaces_or_mounts_fail() {
    for call in [libc::SYS_unshare, libc::SYS_mount, libc::SYS_mount_setattr] {
        without(&[call], async |lab| {
            lab.denied("cat ~/harness/key").await;
            assert!(matches!(lab.sandbox.report().backend, Some((Backend::Landlock, _))));
            assert!(lab.sandbox.report().to_string().contains("Not using namespaces: "));
        });
    }
}

#[test]
fn mounts_confine_without_landlock() {
    if Lab::new(false).has_namespaces() {
        without(&[libc::SYS_landlock_create_ruleset], async |lab| {
            lab.ok("touch new").await;
            lab.denied("cat ~/harness/key || touch ~/outside/new").await;
            assert!(lab.sandbox.report().to_string().starts_with("namespaces, partly enforced"));
        });
    }
}

#[test]
fn refuses_where_nothing_confines() {
    without(&[libc::SYS_unshare, libc::SYS_landlock_create_ruleset], async |mut lab| {
        let refusal = lab.sandbox.spawn(lab.command("touch ran"), &lab.confinement).await.unwrap_err();
        assert!(matches!(&refusal, Error::Unavailable(why) if why.contains("Landlock")), "{refusal}");
        assert!(!lab.path("ws/ran").exists() && lab.sandbox.report().backend.is_none());
        lab.confinement.mode = Mode::DangerFullAccess;
        lab.ok("touch ran").await;
    });
}
