//! The `bash` tool: its results, its limits, its environment, and how its processes end.

use crate::support::*;
use rustix::fs::{FlockOperation, flock};
use rustix::process::Signal;
use std::fs::{self, File};

/// A command that holds a lock on the file `held` for as long as it runs. The lock is visible from outside any
/// namespace.
const LOCK_HOLDER: &str = r#"perl -e 'open F, ">held"; flock F, 2; open B, ">began"; sleep 1000'"#;
const UNTIL_BEGUN: &str = "until [ -e began ]; do sleep 0.01; done";

fn holder_is_gone(user: &User) -> bool {
    flock(File::open(user.ws.join("held")).unwrap(), FlockOperation::NonBlockingLockExclusive).is_ok()
}

fn results(user: &User, flags: &[&str], steps: impl IntoIterator<Item = Reply>) -> Vec<String> {
    user.task(flags, steps.into_iter().chain([say("ok")])).ok().results()
}

fn bash_with_timeout(command: &str, timeout_ms: u64) -> Reply {
    call("bash", json!({"command": command, "timeoutMs": timeout_ms}))
}

fn streams_and_exits_are_ordinary_results() {
    let cases = [
        ("echo é中🙂", "é中🙂\n"),
        ("cat", "(no output)"),
        ("printf out; echo err >&2; exit 3", "out\n[stderr]\nerr\n[exit code: 3]"),
        ("kill -KILL $$", "(no output)\n[killed by signal: SIGKILL]"),
        (r"printf 'a\377b'", "a\u{fffd}b"),
        ("cd /; X=1", "(no output)"),
        ("echo ${PWD##*/} ${X-unset}", "ws unset\n"),
        ("yes | head -1", "y\n"),
        ("-x 2>/dev/null; echo ran", "ran\n"),
    ];
    assert_eq!(results(&User::new(), &[], cases.map(|(command, _)| bash(command))), cases.map(|(_, result)| result));
}

fn workdir_starts_at_the_workspace() {
    let user = User::new();
    user.file("my dir/here", "");
    let steps = ["my dir", "", "missing"].map(|workdir| call("bash", json!({"command": "ls", "workdir": workdir})));
    let results = results(&user, &[], steps);
    assert_eq!(results[..2], ["here\n", "my dir\n"]);
    assert_has(&results[2], &["Error: ", "ws/missing", "working directory"]);
}

fn bad_calls_name_their_cause_and_run_nothing() {
    let user = User::new();
    let cases = [
        (json!({"command": " "}), "blank"),
        (json!({"command": "touch ran", "timeoutMs": 0}), "timeoutMs"),
        (json!({"command": "touch ran\0"}), "NUL"),
        (json!({"command": format!("touch ran #{}", "x".repeat(131_072))}), "put it in a file"),
    ];
    let results = results(&user, &[], cases.clone().map(|(arguments, _)| call("bash", arguments)));
    for (n, (_, cause)) in cases.iter().enumerate() {
        assert_has(&results[n], &["Error: ", cause]);
    }
    assert!(!user.ws.join("ran").exists());
}

fn a_timeout_is_independent_of_the_exit_status() {
    let user = User::new();
    let patch = user.patch("- id: bash-sandbox\n  config: {maxTimeoutMs: 2000, graceMs: 2000}\n");
    let steps = [
        bash_with_timeout("exec sleep 1000", 100),
        bash_with_timeout("trap 'echo bye; exit 0' TERM; echo hi; sleep 1000 & wait", 999_999),
        bash_with_timeout(&format!("trap '' TERM; {LOCK_HOLDER} & wait"), 2000),
        bash("flock -n held echo gone"),
    ];
    let results = results(&user, &[&patch], steps);
    assert_eq!(results[0], "(no output)\n[timed out after 100ms]\n[killed by signal: SIGTERM]");
    assert_eq!(results[1], "hi\nbye\n[timed out after 2000ms]");
    assert_eq!(results[2], "(no output)\n[timed out after 2000ms]\n[killed by signal: SIGKILL]");
    assert_eq!(results[3], "gone\n");
}

fn long_output_keeps_its_end_and_all_of_it_can_be_read_back() {
    let model = Model::answering(|count, request| match count {
        0 => bash("seq 3000000; seq 100000 >&2"),
        1 => {
            let result = &request.texts("tool")[0];
            let paths = result.lines().filter_map(|line| line.strip_prefix("[output truncated; full output: "));
            let [out, err] = paths.map(|rest| rest.trim_end_matches(']')).collect::<Vec<_>>()[..] else {
                return say(result);
            };
            bash(&format!("seq 3000000 | cmp - '{out}' && seq 100000 | cmp - '{err}' && echo same"))
        }
        _ => say("ok"),
    });
    let user = User::new();
    let run = user.start_task(&[&user.patch("- id: spill-policy\n  disabled: true\n")], model).finish().ok();
    let results = run.results();
    assert_has(&results[0], &["2999999\n3000000\n[output truncated", "99999\n100000\n[output truncated"]);
    assert!((48_000..49_000).contains(&results[0].len()), "{}", results[0].len());
    assert_eq!(results[1], "same\n");
}

fn output_at_the_limit_is_whole_and_endless_output_leaves_no_file() {
    let user = User::new();
    let config = "- id: bash-sandbox\n  config: {maxOutputBytes: 4, maxSpillBytes: 100000}\n";
    let steps = [bash("printf abcd"), bash("yes | head -c 100002"), bash_with_timeout("yes", 2000), bash("sleep 0.1")];
    let results = results(&user, &[&user.patch(config)], steps);
    assert_eq!(results[..2], ["abcd", "y\n[99999 bytes omitted]\ny\n[output truncated; the rest was not saved]"]);
    assert_has(&results[2], &["the rest was not saved", "[timed out after 2000ms]"]);
    let folders = fs::read_dir(user.home.join("spill")).into_iter().flatten();
    assert_eq!(folders.flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap()).count(), 0);
}

fn the_tool_works_without_its_optional_rows() {
    let user = User::new();
    let rows = ["spill-local", "spill-policy", "tool-fs-search", "shell-env"];
    let off = user.patch(&rows.map(|id| format!("- id: {id}\n  disabled: true\n")).concat());
    let results = results(&user, &[&off], [bash("seq 100000; echo ${DSH_SHELL-unset}")]);
    assert!(results[0].ends_with("100000\nunset\n[output truncated; the rest was not saved]"));
}

#[test]
fn commands_get_the_session_variables_and_no_secret() {
    let mut user = User::new();
    user.set("db_Password", "hush").set("DSH_STALE", "hush").set("ACME_AUTH", "hush").set("STORED", "hush");
    user.set("PLAIN", "kept").file(".env", "FROM_FILE=hush\nFILE_TOKEN=hush\n");
    let store = user.file(user.home.join(".credentials.yaml"), "version: 1\nrefs: {STORED: hush}\n");
    fs::set_permissions(store, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let patch = user.patch("- id: llm-deepseek\n  config: {apiKeyEnv: ACME_AUTH}\n");
    let results = results(&user, &[&patch], [bash("env"), bash("test -s \"$DSH_SESSION_JSONL\" && echo readable")]);

    let log = &user.session_logs()[0];
    let session = log.parent().unwrap().file_name().unwrap().display();
    let (home, log) = (user.home.display(), log.display());
    let own =
        [format!("DSH_HOME={home}\n"), format!("DSH_SESSION_ID={session}\n"), format!("DSH_SESSION_JSONL={log}\n")];
    assert_has(&results[0], &own.each_ref().map(String::as_str));
    assert_has(&results[0], &["PLAIN=kept", "DSH_SHELL=1", "NO_COLOR=1", "TERM=dumb", "GIT_PAGER=cat"]);
    assert_lacks(&results[0], "hush");
    assert_lacks(&results[0], KEY);
    assert_eq!(results[1], "readable\n");
}

#[test]
fn a_command_gets_the_login_shell_unless_another_is_set() {
    let mut user = User::new();
    let login = "env -u SHELL bash -c 'echo $SHELL' | grep -v -e nologin -e false";
    let same = bash(&format!("[ \"$(printenv SHELL)\" = \"$({login})\" ] && echo same"));
    assert_eq!(results(&user, &[], [same]), ["same\n"]);
    user.set("SHELL", "/opt/fish");
    assert_eq!(results(&user, &[], [bash("printenv SHELL")]), ["/opt/fish\n"]);
}

fn a_background_child_does_not_block_the_call_and_can_still_write_afterwards() {
    let child = "(until [ -e go ]; do sleep 0.01; done; seq 200000 && touch survived) & echo back";
    let steps = [bash(child), bash("touch go; until [ -e survived ]; do sleep 0.01; done; echo survived")];
    assert_eq!(results(&User::new(), &[], steps), ["back\n", "survived\n"]);
}

#[test]
fn detached_processes_and_the_temp_folder_end_with_the_run() {
    for (mode, backend) in [("workspace-write", ""), ("workspace-write", "landlock"), ("danger-full-access", "")] {
        let mut user = User::new();
        let temps = user.outside.display().to_string();
        user.set("DSH_SANDBOX", backend).set("TMPDIR", temps);
        let detach = format!("(setsid nohup {LOCK_HOLDER} >/dev/null 2>&1 &); {UNTIL_BEGUN}; touch $TMPDIR/x");
        let results =
            results(&user, &["--permission", mode], [bash(&detach), bash("flock -n held true || echo alive")]);
        assert_eq!(results[1], "alive\n", "{mode} {backend}");
        assert!(holder_is_gone(&user), "{mode} {backend}");
        assert_eq!(fs::read_dir(&user.outside).unwrap().count(), 0, "{mode} {backend}");
    }
}

fn a_signal_ends_the_command_gracefully_and_its_call_gets_a_result() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let user = User::new();
        let command = format!("trap 'touch tidied; exit' TERM; {LOCK_HOLDER} & wait");
        let running = user.start_task(&[], Model::new([bash(&command)]));
        wait_for("the command to begin", || user.ws.join("began").exists());
        running.signal(signal);
        running.finish().exits(code);
        assert!(holder_is_gone(&user) && user.ws.join("tidied").exists());
        assert_eq!(user.logged_data("tool/result")[0]["error"]["code"], "ABORTED");
        assert_eq!(user.logged_data("turn/end")[0]["reason"]["kind"], "aborted");
    }
}

fn an_interrupt_also_ends_a_command_that_ignores_sigterm() {
    let user = User::new();
    let running = user.start_task(&[], Model::new([bash(&format!("trap '' TERM; {LOCK_HOLDER}"))]));
    wait_for("the command to begin", || user.ws.join("began").exists());
    running.signal(Signal::INT);
    running.finish().exits(130);
    assert!(holder_is_gone(&user));
    assert_eq!(user.logged_data("tool/result")[0]["error"]["code"], "ABORTED");
}

#[test]
fn a_program_outside_the_process_grant_is_refused_with_the_line_that_grants_it() {
    let user = User::new();
    let run_with_grant = |program| {
        let grants = format!("{{provide: [subprocess], process: [{{program: {program}}}]}}");
        results(&user, &[&user.patch(&format!("- id: subprocess\n  grants: {grants}\n"))], [bash("echo ran")])
    };
    assert_has(&run_with_grant("git")[0], &["Error: ", "{program: \"bash\"}"]);
    assert_eq!(run_with_grant("bash"), ["ran\n"]);
}

fn an_archive_with_other_owners_unpacks() {
    let user = User::new();
    user.file("a", "packed");
    let command = "tar cf a.tar --owner=4321 --group=4321 a && rm a && tar xf a.tar && cat a";
    assert_eq!(results(&user, &[], [bash(command)]), ["packed"]);
}

fn progress_frames_are_dropped() {
    let command = r"echo warning; for n in $(seq 9000); do printf '\rfetching %d' $n; done; echo";
    assert_eq!(
        results(&User::new(), &[], [bash(command)]),
        ["warning\n[8999 progress frames omitted]\nfetching 9000\n"]
    );
}

#[test]
fn commands_get_settings_but_neither_secrets_nor_the_projects_variables() {
    let mut user = User::new();
    user.file(".env", "DATABASE=dev");
    user.file(user.home.join(".env"), "MINE=yes");
    user.set("MAX_TOKENS", "512").set("SMTP_PASS", "hunter22");
    user.set("GIT_CONFIG_COUNT", "1").set("GIT_CONFIG_KEY_0", "a.b").set("GIT_CONFIG_VALUE_0", "c");
    let run = user
        .task(&[], [bash("echo ${DATABASE-none} ${SMTP_PASS-none} $MINE $MAX_TOKENS $(git config a.b)"), say("ok")])
        .ok();
    assert_eq!(run.results(), ["none none yes 512 c\n"]);
    assert_eq!(run.last_request().body.matches("look secret: DEEPSEEK_API_KEY, SMTP_PASS.").count(), 1);
}

#[test]
fn a_cancelled_command_is_remembered_with_its_output() {
    for flags in [&[][..], &["--preset", "minimal"]] {
        let user = User::new();
        let running = user.start_task(flags, Model::new([bash(&format!("echo half-$((6*7)); seq 99; {LOCK_HOLDER}"))]));
        wait_for("the command", || user.ws.join("began").exists());
        running.signal(Signal::INT);
        running.finish().exits(130);
        assert_has(&results(&user, &["--continue"], [])[0], &["Error: the command began", "half-42"]);
    }
}

here_and_over_ssh!(
    progress_frames_are_dropped,
    streams_and_exits_are_ordinary_results,
    workdir_starts_at_the_workspace,
    bad_calls_name_their_cause_and_run_nothing,
    a_timeout_is_independent_of_the_exit_status,
    long_output_keeps_its_end_and_all_of_it_can_be_read_back,
    output_at_the_limit_is_whole_and_endless_output_leaves_no_file,
    the_tool_works_without_its_optional_rows,
    a_background_child_does_not_block_the_call_and_can_still_write_afterwards,
    a_signal_ends_the_command_gracefully_and_its_call_gets_a_result,
    an_interrupt_also_ends_a_command_that_ignores_sigterm,
    an_archive_with_other_owners_unpacks,
);
