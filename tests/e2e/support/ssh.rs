//! A real `sshd` on loopback, which stands for another machine.

use super::{DSH, Daemon, User, free_port};
use serde_json::{Value, json};
use std::cell::Cell;
use std::process::Command;

thread_local! {
    /// While this is set, each new user works over SSH.
    pub static OVER_SSH: Cell<bool> = const { Cell::new(false) };
}

/// Makes two tests of each function: one on this machine, and one over SSH.
macro_rules! here_and_over_ssh {
    ($($test:ident),* $(,)?) => {
        mod here {
            $(#[test] fn $test() { super::$test() })*
        }
        mod over_ssh {
            $(#[test] fn $test() {
                $crate::support::OVER_SSH.set(true);
                super::$test()
            })*
        }
    };
}
pub(crate) use here_and_over_ssh;

/// Starts a server for this user alone, and gives the config of the row `world-ssh` that reaches it.
pub fn serve(user: &User) -> (Daemon, Value) {
    let (key, port) = (user.root.join("ssh-key").display().to_string(), free_port());
    assert!(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", &key]).status().unwrap().success());
    let public = std::fs::read_to_string(format!("{key}.pub")).unwrap();
    let known = user.file("../known-hosts", format!("[127.0.0.1]:{port} {public}"));

    let mut sshd = unprivileged_sshd(user);
    sshd.args(["-D", "-f", "/dev/null", "-h", &key, &format!("-oAuthorizedKeysFile={key}.pub")]);
    sshd.args([&format!("-oListenAddress=127.0.0.1:{port}"), "-oStrictModes=no", "-oPidFile=none"]);
    sshd.arg("-oAuthenticationMethods=publickey");

    let kept = ["PATH", "LANG", "HOME", "XDG_CACHE_HOME"].map(|name| format!("{name}='{}'", user.env[name])).join(" ");
    let remote = format!("env {kept} DSH_HOME='{}/far-home' '{DSH}'", user.root.display());
    let arguments =
        json!(["-F", "none", "-p", port.to_string(), "-i", key, format!("-oUserKnownHostsFile={}", known.display())]);
    (Daemon::start(&mut sshd, port), json!({"host": "127.0.0.1", "sshArgs": arguments, "remoteCommand": remote}))
}

/// An `sshd` that runs as root needs a system account and folder. So root runs it in namespaces of its own, in which
/// the name `root` belongs to an ordinary user who owns the same files.
fn unprivileged_sshd(user: &User) -> Command {
    // sshd insists on being started by its absolute path.
    let mut programs = std::env::split_paths(&user.env["PATH"]).map(|folder| folder.join("sshd"));
    let sshd = programs.find(|path| path.exists()).expect("./x test gets sshd");
    if !rustix::process::geteuid().is_root() {
        return Command::new(sshd);
    }
    let accounts = user.file("../passwd", format!("root:x:1000:1000::{}:/bin/sh\n", user.root.display()));
    let script = r#"mount --bind "$0" /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$@""#;
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", script]).args([accounts, sshd]);
    command
}

/// The patch that moves files and commands to the other machine.
pub fn patch(config: Value) -> String {
    let rows = json!([
        {"id": "fs-sandbox", "disabled": true},
        {"id": "subprocess", "disabled": true},
        {"id": "world-ssh", "disabled": false, "config": config},
    ]);
    rows.to_string()
}
