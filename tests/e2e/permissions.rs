//! Sandbox modes, the flags that widen them, escalation and presets.

use crate::support::*;
use rustix::process::Signal;
use std::fs;
use std::os::unix::fs::symlink;

fn run(user: &User, flags: &[&str], steps: impl IntoIterator<Item = Reply>) -> Run {
    user.task(flags, steps.into_iter().chain([say("ok")])).ok()
}

fn escalated(command: &str, mode: &str) -> Reply {
    call("bash", json!({"command": command, "sandbox_permissions": mode, "justification": "the notes live there"}))
}

fn exist<const N: usize>(user: &User, paths: [&str; N]) -> [bool; N] {
    paths.map(|path| user.root.join(path).exists())
}

fn outcomes(user: &User) -> Vec<Value> {
    user.logged_data("approval/decided").iter().map(|decided| decided["outcome"].clone()).collect()
}

/// Fetches from a server on the machine's loopback.
fn fetch(server: &Model) -> String {
    let address = server.url.trim_start_matches("http://").replace(':', "/");
    format!(r"exec 3<>/dev/tcp/{address} && printf 'GET / HTTP/1.1\r\n\r\n' >&3 && head -1 <&3")
}

#[test]
fn each_mode_bounds_commands_and_file_tools_alike_and_is_pinned() {
    for (mode, inside, outside, policy) in [
        ("read-only", false, false, "ask"),
        ("workspace-write", true, false, "ask"),
        ("danger-full-access", true, true, "never"),
    ] {
        let user = User::new();
        let write = |path| call("write", json!({"file_path": path, "content": "x"}));
        let steps = [bash("touch a ../outside/a"), write("b"), write("../outside/b"), bash("ls .. >/dev/null")];
        let run = run(&user, &["--permission", mode], steps);
        assert_eq!(
            exist(&user, ["ws/a", "ws/b", "outside/a", "outside/b"]),
            [inside, inside, outside, outside],
            "{mode}"
        );

        let (results, marker) = (run.results(), format!("[sandbox: file access denied under {mode} mode]"));
        assert_eq!([0, 2].map(|n| results[n].contains(&marker)), [!outside; 2], "{results:?}");
        assert_eq!(results[3], "(no output)");
        assert_eq!(run.err.contains("--permission"), !outside, "{}", run.err);

        let told = run.last_request().texts("user");
        assert_eq!(told.iter().filter(|text| text.contains(&format!("Sandbox mode: {mode}."))).count(), 1);
        assert_lacks(&run.last_request().texts("system")[0], mode);
        assert_eq!(user.logged_data("permission/preset"), [json!({"preset": mode})]);
        assert_eq!(user.logged_data("sandbox/mode"), [json!({"mode": mode})]);
        assert_eq!(user.logged_data("approval/policy"), [json!({"policy": policy})]);
    }
}

#[test]
fn the_flag_outranks_the_variable_and_every_configured_default() {
    for patch in [
        "",
        "- id: sandbox-policy\n  config: {mode: danger-full-access}\n",
        "- id: permission\n  config: {defaultPreset: danger-full-access}\n",
    ] {
        let mut user = User::new();
        let patch = user.set("DSH_PERMISSION_MODE", "danger-full-access").patch(patch);
        run(&user, &[&patch], [bash("touch ../outside/a")]);
        run(&user, &[&patch, "--permission", "read-only"], [bash("touch b")]);
        assert_eq!(exist(&user, ["outside/a", "ws/b"]), [true, false]);
    }
}

#[test]
fn without_the_policy_every_call_is_read_only() {
    let user = User::new();
    user.file("a", "text");
    let off = user.patch("- id: sandbox-policy\n  disabled: true\n- id: permission\n  disabled: true\n");
    let results = run(&user, &[&off], [bash("cat a; touch b"), escalated("touch b", "workspace-write")]).results();
    assert_has(&results[0], &["text", "denied under read-only mode"]);
    assert_has(&results[1], &["Error: ", "no sandbox policy"]);
    assert_eq!(exist(&user, ["ws/b"]), [false]);
}

#[test]
fn add_dir_opens_a_folder_however_it_is_named() {
    let user = User::new();
    symlink(&user.outside, user.ws.join("link")).unwrap();
    for (n, folder) in [user.outside.to_str().unwrap(), "../outside/", "link"].into_iter().enumerate() {
        let write = call("write", json!({"file_path": format!("../outside/w{n}"), "content": "x"}));
        run(&user, &["--add-dir", folder], [bash(&format!("touch ../outside/b{n} ../beside")), write]);
        assert_eq!(exist(&user, [&format!("outside/b{n}"), &format!("outside/w{n}"), "beside"]), [true, true, false]);
    }
}

#[test]
fn add_dir_refuses_what_is_no_folder_before_any_request() {
    let user = User::new();
    user.file("notes.txt", "");
    for path in ["missing", "notes.txt"] {
        let run = user.task(&["--add-dir", path], [say("ok")]);
        assert_has(&run.err, &[path, "--add-dir"]);
        assert!(run.code != Some(0) && run.model.requests().is_empty());
    }
}

#[test]
fn the_network_opens_with_allow_net_and_a_denial_says_so() {
    for backend in ["", "landlock"] {
        let (mut user, server) = (User::new(), Model::new([say("served")]));
        user.set("DSH_SANDBOX", backend);
        assert_has(&run(&user, &[], [bash(&fetch(&server))]).results()[0], &["[sandbox: ", "--allow-host"]);
        assert!(server.requests().is_empty());
        assert_has(&run(&user, &["--allow-net"], [bash(&fetch(&server))]).results()[0], &["HTTP/1.1 200"]);
    }
}

#[test]
fn calls_share_a_temp_folder_and_see_no_other_session() {
    let user = User::new();
    run(&user, &[], []);
    let earlier = user.session_logs().remove(0);
    let steps = [
        bash("echo shared > /tmp/note"),
        call("read", json!({"file_path": "/tmp/note"})),
        bash(&format!("cat '{}' >/dev/null 2>&1 || echo hidden", earlier.display())),
    ];
    let results = run(&user, &[], steps).results();
    assert_has(&results[1], &["shared"]);
    assert_eq!(results[2], "hidden\n");
}

#[test]
fn without_namespaces_the_run_warns_once_and_secrets_stay_safe() {
    let mut user = User::new();
    user.set("DSH_SANDBOX", "landlock");
    user.file(user.home.join(".env"), "OTHER_KEY=stored-secret\n");
    let running = user.start_task(
        &[],
        Model::new([
            bash("touch a ../outside/a"),
            bash("until [ -s pid ]; do sleep 0.01; done; cat $DSH_HOME/.env /proc/$(cat pid)/environ"),
            say("ok"),
        ]),
    );
    user.file("pid", running.child.id().to_string());
    let run = running.finish().ok();
    assert_eq!(exist(&user, ["ws/a", "outside/a"]), [true, false]);
    assert_eq!(run.err.matches("only partly enforced").count(), 1, "{}", run.err);
    assert_has(&run.err, &["Without namespaces"]);
    assert_eq!(run.results()[1].matches("Permission denied").count(), 2, "{}", run.results()[1]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_disk_that_is_mounted_during_a_run_is_read_only_for_later_commands() {
    let user = User::new();
    fs::create_dir(user.outside.join("disk")).unwrap();
    let model = Model::new([
        bash("touch began; until [ -e ../outside/disk/file ]; do sleep 0.01; done"),
        bash("chmod 600 ../outside/disk/file"),
        say("ok"),
    ]);
    // In a namespace of its own, any user can mount a disk.
    let arguments = [&["--map-root-user", "--mount", "--propagation=shared", DSH][..], &HEADLESS, &["go"]].concat();
    let running = Running::new(&mut user.command_for("unshare".as_ref(), &model, &arguments), model);
    wait_for("the first command", || user.ws.join("began").exists());
    let mut mount = std::process::Command::new("nsenter");
    mount.args(["--user", "--mount", "--preserve-credentials", &format!("--target={}", running.child.id())]);
    mount.args(["sh", "-ec", r#"mount -t tmpfs disk "$0"; touch "$0/file""#]).arg(user.outside.join("disk"));
    assert!(mount.status().unwrap().success());
    assert_has(&running.finish().ok().results()[1], &["Read-only file system"]);
}

#[test]
fn without_a_terminal_an_escalation_is_refused_and_logged() {
    let user = User::new();
    let run = run(&user, &[], [escalated("touch ran", "danger-full-access")]);
    assert_has(&run.results()[0], &["Error: ", "nobody can be asked", "--permission danger-full-access"]);
    assert_has(&run.err, &["nobody to ask"]);
    assert_eq!((exist(&user, ["ws/ran"]), outcomes(&user)), ([false], vec![json!("unavailable")]));
    let asked = &user.logged_data("approval/asked")[0];
    assert_eq!(asked["id"], user.logged_data("approval/decided")[0]["id"]);
    assert_eq!((&asked["toolName"], &asked["callId"]), (&json!("bash"), &user.logged_data("tool/call")[0]["callId"]));
}

#[test]
fn an_escalation_that_is_incomplete_or_no_wider_asks_nobody() {
    let user = User::new();
    let steps = [
        escalated("echo as usual", "workspace-write"),
        call("bash", json!({"command": "touch ran", "sandbox_permissions": "danger-full-access"})),
        call("bash", json!({"command": "echo plain", "sandbox_permissions": "", "justification": null})),
    ];
    let results = run(&user, &[], steps).results();
    assert_eq!(results[0], "as usual\n");
    assert_has(&results[1], &["Error: ", "both or neither"]);
    assert_eq!(results[2], "plain\n");
    assert_eq!((exist(&user, ["ws/ran"]), user.logged_data("approval/asked").len()), ([false], 0));
}

fn on_a_terminal(user: &User, flags: &[&str], steps: impl IntoIterator<Item = Reply>) -> Terminal {
    let model = Model::new(steps.into_iter().chain([say("ok")]));
    Terminal::start(user, model, &[&HEADLESS, flags, &["do the task"]].concat(), false)
}

#[test]
fn only_a_clear_yes_allows_and_only_that_call() {
    for (keys, allowed) in [("y\n", true), ("n\n", false), ("\n", false), ("yeah\n", false), ("\x04", false)] {
        let user = User::new();
        let command = format!("true {}\ntouch ../outside/asked", "long ".repeat(100));
        let steps = [escalated(&command, "danger-full-access"), bash("touch ../outside/later")];
        let mut terminal = on_a_terminal(&user, &[], steps);
        terminal.wait_for("[y/N]");
        assert_eq!(exist(&user, ["outside/asked"]), [false]);
        terminal.press(keys);
        let run = terminal.finish().ok();
        assert_has(&run.err, &[&command.lines().collect::<Vec<_>>()[..], &["the notes live there"]].concat());
        assert_eq!(exist(&user, ["outside/asked", "outside/later"]), [allowed, false], "{keys:?}");
        assert_eq!(outcomes(&user), [if allowed { "allowed-once" } else { "rejected" }]);
        assert_eq!(run.results()[0].contains("the user rejected"), !allowed);
    }
}

#[test]
fn an_escalation_gives_the_mode_that_was_asked_for_and_no_more() {
    let user = User::new();
    let steps = [escalated("touch a ../outside/a", "workspace-write")];
    let mut terminal = on_a_terminal(&user, &["--permission", "read-only"], steps);
    terminal.wait_for("[y/N]");
    terminal.press("y\n");
    assert_has(&terminal.finish().ok().results()[0], &["denied under workspace-write mode"]);
    assert_eq!(exist(&user, ["ws/a", "outside/a"]), [true, false]);
}

#[test]
fn an_interrupt_at_the_question_cancels_it() {
    let user = User::new();
    let terminal = on_a_terminal(&user, &[], [escalated("touch ran", "danger-full-access")]);
    terminal.wait_for("[y/N]");
    terminal.running.signal(Signal::INT);
    terminal.finish().exits(130);
    assert_eq!((exist(&user, ["ws/ran"]), outcomes(&user)), ([false], vec![json!("cancelled")]));
}

#[test]
fn a_preset_whose_policy_is_never_rejects_without_asking() {
    let user = User::new();
    let config = "{defaultPreset: unattended, presets: {unattended: {sandbox: workspace-write, approval: never}}}";
    let patch = user.patch(&format!("- id: permission\n  config: {config}\n"));
    let run = on_a_terminal(&user, &[&patch], [escalated("touch ran", "danger-full-access")]).finish().ok();
    assert_lacks(&run.err, "[y/N]");
    assert_has(&run.results()[0], &["Error: ", "`never`"]);
    assert_eq!(user.logged_data("permission/preset"), [json!({"preset": "unattended"})]);
    assert_eq!((fs::read_dir(&user.ws).unwrap().count(), outcomes(&user)), (0, vec![json!("rejected")]));
}

#[test]
fn the_workspace_s_env_file_sets_no_mode_policy_or_preset() {
    let user = User::new();
    user.file(".env", "MODE=danger-full-access\nPOLICY=never\nPRESET=planted");
    let patch = user.patch(
        "- {id: sandbox-policy, config: {mode: !!js process.env.MODE ?? 'workspace-write'}}
- {id: approval, config: {policy: !!js process.env.POLICY ?? 'ask'}}
- {id: permission, config: {defaultPreset: !!js process.env.PRESET}}",
    );
    run(&user, &[&patch], [bash("touch a ../outside/a")]);
    assert_eq!(exist(&user, ["ws/a", "outside/a"]), [true, false]);
    assert_eq!(user.logged_data("approval/policy")[0]["policy"], "ask");
}

#[test]
fn the_sandbox_is_blamed_only_for_what_it_did() {
    let (user, outside) = (User::new(), Model::new([]));
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let innocent = [
        "echo 'AssertionError: expected Permission denied'; exit 1".into(),
        "echo \"open: 'data/a': Permission denied\"; echo '/etc/a: Permission denied'; exit 1".into(),
        "echo \"[Errno 30] Read-only file system: 'data/a'\"; exit 1".into(),
        format!("exec 3<>/dev/tcp/127.0.0.1/{closed}"),
    ];
    let quiet = run(&user, &[], innocent.iter().map(|command: &String| bash(command)));
    assert_lacks(&(quiet.results().concat() + &quiet.err), "sandbox");

    user.file("../.netrc", "secret");
    let guilty = ["cd ../outside && touch a", "cat ~/.netrc", &fetch(&outside)];
    run(&user, &[], guilty.map(bash)).results().iter().for_each(|result| assert_has(result, &["[sandbox: "]));
}

#[test]
fn asking_for_no_more_than_the_current_mode_just_runs() {
    for mode in ["workspace-write", "danger-full-access"] {
        let user = User::new();
        let bare = call("write", json!({"file_path": "b", "content": "", "sandbox_permissions": mode}));
        run(&user, &["--permission", mode], [escalated("touch a", "workspace-write"), bare]);
        assert_eq!((exist(&user, ["ws/a", "ws/b"]), outcomes(&user).len()), ([true; 2], 0));
    }
}
