//! Commands in the background.

use crate::support::lab::sleepers;
use crate::support::*;

fn background(command: &str) -> Reply {
    call("bash", json!({"command": command, "run_in_background": true}))
}

fn output(id: &str, wait: bool) -> Reply {
    call("job_output", json!({"job_id": id, "wait": wait}))
}

#[test]
fn each_read_gives_what_is_new_and_the_last_gives_the_exit() {
    let user = User::new();
    let job =
        background("echo one; touch began; until [ -e go ]; do sleep 0.01; done; echo two; echo oops >&2; exit 3");
    let brief_wait = call("job_output", json!({"job_id": "bash-1", "wait": true, "timeout_ms": 50}));
    let script =
        [job, bash("until [ -e began ]; do sleep 0.01; done"), brief_wait, bash("touch go"), output("bash-1", true)];
    let results = user.task(&[], script.into_iter().chain([output("bash-9", false), say("ok")])).ok().results();
    assert_has(&results[0], &["bash-1"]);
    assert_eq!(results[2], "one\n[status: running]");
    assert_eq!(results[4], "two\n[stderr]\noops\n[status: completed, exit code: 3]");
    assert_has(&results[5], &["no job `bash-9`", "bash-1"]);
}

#[test]
fn the_end_of_a_job_is_noticed_once() {
    let user = User::new();
    let model = Model::answering(|count, request| match count {
        0 => background("echo done"),
        _ if request.body.contains("bash-1 has ended") => say("noticed"),
        _ => bash("sleep 0.02"),
    });
    let run = user.start_task(&[], model).finish().ok();
    assert_eq!((&*run.out, run.last_request().body.matches("has ended").count()), ("noticed\n", 1));
}

#[test]
fn a_job_is_killed_on_request_or_else_with_the_run() {
    let user = User::new();
    let kill = call("job_kill", json!({"job_id": "bash-1"}));
    let script =
        [background("sleep 7301"), background("sleep 7302"), kill, output("bash-1", true), call("job_list", json!({}))];
    let run = user.task(&[], script.into_iter().chain([say("ok")])).ok();
    assert_has(&run.results()[4], &["bash-1 [bash] killed", "bash-2 [bash] running"]);
    assert_has(&run.err, &["ending the background job bash-2 (sleep 7302)"]);
    assert_lacks(&run.err, "bash-1");
    assert_eq!(sleepers("7301") + sleepers("7302"), 0);
}

#[test]
fn a_job_is_confined_and_counted() {
    let user = User::new();
    let patch = user.patch("- {id: jobs, config: {maxConcurrentJobsPerOwner: 1}}");
    let script =
        [background("touch ../outside/made"), output("bash-1", true), background("sleep 7303"), background("true")];
    let results = user.task(&[&patch], script.into_iter().chain([say("ok")])).ok().results();
    assert_has(&results[1], &["[sandbox: "]);
    assert_has(&results[3], &["limit of 1 running jobs"]);
    assert!(!user.outside.join("made").exists());
}

#[test]
fn a_slow_command_without_a_limit_goes_on_as_a_job() {
    let user = User::new();
    user.file(user.home.join("settings.yaml"), "shell: {timeoutMs: 300}");
    let slow = bash("echo first; until [ -e go ]; do sleep 0.01; done; echo last; exit 3");
    let limited = call("bash", json!({"command": "sleep 7304", "timeoutMs": 20}));
    let results = user
        .task(
            &[],
            [
                slow,
                limited,
                call("write", json!({"file_path": "go", "content": ""})),
                output("bash-1", true),
                say("ok"),
            ],
        )
        .ok()
        .results();
    assert_has(&results[0], &["now as background job bash-1"]);
    assert_has(&results[1], &["[timed out after 20ms]"]);
    assert_has(&results[3], &["last\n[status: completed, exit code: 3]"]);
    assert_eq!([&*results[0], &results[3]].concat().matches("first").count(), 1);

    let full = user.patch("- {id: jobs, config: {maxConcurrentJobsPerOwner: 1}}");
    let results = user.task(&[&full], [background("sleep 7305"), bash("sleep 7306"), say("ok")]).ok().results();
    assert_has(&results[1], &["[timed out after 300ms]"]);
    assert_eq!(["7304", "7305", "7306"].map(sleepers), [0; 3]);
}

#[test]
fn a_resumed_session_is_told_once_which_jobs_are_gone_and_gets_new_ids() {
    let user = User::new();
    user.task(&[], [background("true"), output("bash-1", true), background("sleep 7307"), say("ok")]).ok();
    let script = [background("true"), output("bash-3", true), say("ok")];
    assert_eq!(user.task(&["--continue"], script).ok().results()[3], "started background job bash-3");
    let told = user.task(&["--continue"], [say("ok")]).ok().last_request().texts("user");
    let [note] = &Vec::from_iter(told.iter().filter(|text| text.contains("were ended with the run")))[..] else {
        panic!("{told:?}")
    };
    assert!(note.ends_with("need.\n- bash-2 (sleep 7307)"), "{note}");
}
