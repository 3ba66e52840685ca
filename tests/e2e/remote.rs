//! Behaviour that is specific to working over SSH. The tests named `over_ssh` in other files run the tools over SSH
//! too.

use crate::files::expect;
use crate::support::*;

const UNCONFINED: &str = "--permission=danger-full-access";

#[test]
fn tools_run_on_the_remote_machine_and_only_with_full_access() {
    let user = User::new();
    let (_sshd, mut config) = ssh::serve(&user);
    config["workspace"] = json!(user.outside);
    let patch = user.patch(&ssh::patch(config));
    let write = || call("write", json!({"file_path": "made", "content": "needle"}));
    expect(&user, &[&patch], [(bash("true"), "Error: danger-full-access"), (write(), "Error: danger-full-access")]);

    let steps = [
        (write(), "Created"),
        (bash("cat made; echo \" $SSH_CONNECTION\""), "needle 127.0.0.1 "),
        (call("grep", json!({"pattern": "needle"})), "Found 1 match"),
        (call("edit", json!({"file_path": "made", "old_string": "needle", "new_string": "pin"})), "Edited"),
    ];
    expect(&user, &[&patch, UNCONFINED], steps);
    assert!(user.outside.join("made").exists() && !user.ws.join("made").exists());
}

#[test]
fn a_lost_connection_fails_one_call_and_is_made_again() {
    let user = User::new();
    let (_sshd, mut config) = ssh::serve(&user);
    let record = format!("echo $$ > '{}/server.pid'; exec", user.ws.display());
    config["remoteCommand"] = format!("{record} {}", config["remoteCommand"].as_str().unwrap()).into();
    let steps = [(bash("kill -KILL $(cat server.pid); sleep 30"), "Error: 127.0.0.1"), (bash("echo back"), "back")];
    expect(&user, &[&user.patch(&ssh::patch(config)), UNCONFINED], steps);
}

#[test]
fn a_machine_without_dsh_is_named_and_the_run_goes_on() {
    let user = User::new();
    let (_sshd, mut config) = ssh::serve(&user);
    config["remoteCommand"] = "no-such-dsh".into();
    let steps = [(bash("true"), "Error: Check that `ssh 127.0.0.1 no-such-dsh --version` works")];
    expect(&user, &[&user.patch(&ssh::patch(config)), UNCONFINED], steps);
}
