//! The `dsh batch` command.

use crate::support::*;
use rustix::process::Signal;
use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

fn write_tasks(user: &User, tasks: impl IntoIterator<Item = Value>) {
    user.file("tasks.jsonl", tasks.into_iter().map(|task| format!("{task}\n")).collect::<String>());
}

fn start(user: &User, flags: &[&str], model: Model) -> Running {
    let invariants = user.patch("- {id: session-invariants, disabled: false}");
    user.start(model, &[&["batch", "tasks.jsonl", "--out", "out", &invariants], flags].concat())
}

fn results(user: &User, file: &str) -> BTreeMap<String, Value> {
    let text = fs::read_to_string(user.ws.join("out").join(file)).unwrap();
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let by_id = BTreeMap::from_iter(lines.map(|line| (line["id"].as_str().unwrap().to_string(), line)));
    assert_eq!(by_id.len(), text.lines().count(), "a task has two results");
    by_id
}

/// A model that runs each prompt as a command, and then answers with the output.
fn run_prompt_as_command(_: usize, request: &Request) -> Reply {
    match (request.texts("user").pop().unwrap().as_str(), request.texts("tool").pop()) {
        ("refuse", _) => failure(400, "no"),
        ("stall", _) => Reply::raw("").then(Then::Stall),
        ("loop", _) => bash("true"),
        (_, Some(output)) => say(&output),
        (command, None) => bash(command),
    }
}

#[test]
fn each_task_has_its_own_workspace_confinement_and_limits() {
    let user = User::new();
    user.file("repo/a.txt", "committed\n");
    let commit = "git init -q && git add . && git -c user.name=n -c user.email=e@x commit -qm first";
    assert!(Command::new("sh").args(["-c", commit]).current_dir(user.ws.join("repo")).status().unwrap().success());
    let source = user.file("repo/a.txt", "edited\n");
    write_tasks(
        &user,
        [
            json!({"id": "copy", "prompt": "cat a.txt; echo new >b.txt", "workspace": "repo", "meta": [7]}),
            json!({"id": "clone", "prompt": "cat a.txt; rm a.txt", "workspace": "repo", "ref": "HEAD"}),
            json!({"id": "escape", "prompt": format!("echo x >{}; echo x >../tree", source.display())}),
            json!({"id": "looker", "prompt": "touch c", "permission": "read-only"}),
            json!({"id": "no-ref", "prompt": "true", "workspace": "repo", "ref": "nowhere"}),
            json!({"id": "refused", "prompt": "refuse"}),
            json!({"id": "slow", "prompt": "stall", "timeoutSeconds": 1}),
            json!({"id": "endless", "prompt": "loop"}),
        ],
    );
    let run = start(&user, &["--max-steps", "3"], Model::answering(run_prompt_as_command)).finish();
    assert_eq!((run.code, run.out.as_str()), (Some(3), ""), "{}", run.err);
    assert_has(&run.err, &["4 of 8 tasks completed"]);
    let results = results(&user, "results.jsonl");
    let reasons = ["no-ref", "refused", "slow", "endless"].map(|id| results[id]["reason"].as_str().unwrap());
    assert_eq!(reasons, ["error", "error", "time-limit", "step-limit"]);
    assert_eq!(json!([results["copy"]["meta"], results["endless"]["steps"]]), json!([[7], 3]));
    assert_eq!(["copy", "clone"].map(|id| results[id]["text"].as_str().unwrap().trim()), ["edited", "committed"]);
    let diff = |id: &str| fs::read_to_string(user.ws.join("out").join(results[id]["diff"].as_str().unwrap())).unwrap();
    assert_has(&(diff("copy") + &diff("clone")), &["+++ b/b.txt\n@@ -0,0 +1 @@\n+new\n", "-committed\n"]);
    assert_eq!([diff("escape"), diff("looker"), fs::read_to_string(source).unwrap()], ["", "", "edited\n"]);
    assert!(!user.ws.join("out/work/copy").exists());
}

#[test]
fn after_a_kill_only_the_unfinished_tasks_run() {
    let user = User::new();
    write_tasks(&user, (1..=6).map(|number| json!({"prompt": format!("echo {number} >>log; cat log")})));
    let stalling = Model::answering(|count, request| {
        if count < 7 { run_prompt_as_command(count, request) } else { Reply::raw("").then(Then::Stall) }
    });
    let first = start(&user, &["--jobs", "1"], stalling);
    first.wait_for_requests(8);
    assert_has(&start(&user, &[], Model::new([])).finish().err, &["another dsh batch is writing"]);
    first.signal(Signal::KILL);
    first.finish();
    let path = user.ws.join("out/results.jsonl");
    fs::write(&path, fs::read_to_string(&path).unwrap() + r#"{"id": "task-4", "rea"#).unwrap();

    let second = start(&user, &[], Model::answering(run_prompt_as_command)).finish();
    assert_eq!((second.code, second.model.requests().len()), (Some(0), 6), "{}", second.err);
    let texts =
        results(&user, "results.jsonl").into_values().map(|result| result["text"].as_str().unwrap().trim().to_string());
    assert_eq!(texts.collect::<String>(), "123456");
}

#[test]
fn shards_split_the_tasks() {
    let user = User::new();
    write_tasks(&user, (0..5).map(|id| json!({"id": id, "prompt": "go"})));
    for (shard, ids) in [(0, "024"), (1, "13")] {
        start(&user, &["--shard", &format!("{shard}/2")], Model::answering(|_, _| say("ok"))).finish().ok();
        assert_eq!(results(&user, &format!("results-{shard}-of-2.jsonl")).into_keys().collect::<String>(), ids);
    }
    assert_has(&start(&user, &[], Model::new([])).finish().ok().err, &["5 of 5"]);
}

#[test]
fn bad_lines_and_a_bad_key_leave_no_results() {
    let user = User::new();
    write_tasks(
        &user,
        [
            json!({"prompt": "a"}),
            json!({}),
            json!({"prompt": "a", "workspace": "gone"}),
            json!({"prompt": "a", "workspace": "."}),
        ],
    );
    let run = start(&user, &[], Model::new([])).finish();
    assert_eq!((run.code, run.model.requests().len(), user.ws.join("out").exists()), (Some(2), 0, false));
    assert_has(&run.err, &["line 2: missing field `prompt`", "line 3: its workspace", "line 4: --out lies inside"]);

    write_tasks(&user, (0..9).map(|_| json!({"prompt": "a"})));
    let run = start(&user, &["--jobs", "1"], Model::answering(|_, _| failure(401, "wrong key"))).finish();
    assert_eq!((run.code, run.model.requests().len(), results(&user, "results.jsonl").len()), (Some(1), 1, 0));
    assert_has(&run.err, &["wrong key", "9 have yet to run"]);
}

#[test]
fn a_rate_limit_delays_the_next_task_too() {
    static ASKED: Mutex<Vec<Instant>> = Mutex::new(Vec::new());
    let user = User::new();
    write_tasks(&user, [json!({"prompt": "a"}), json!({"prompt": "b"})]);
    let model = Model::answering(|count, _| {
        ASKED.lock().unwrap().push(Instant::now());
        if count == 0 { failure(429, "slow down").header("retry-after", "2") } else { say("ok") }
    });
    start(&user, &["--jobs", "1", &user.patch("- {id: llm-retry, disabled: true}")], model).finish();
    let [refused, next, _] = ASKED.lock().unwrap()[..] else { panic!("the refused task asks again, the other once") };
    assert!(next - refused >= Duration::from_secs(2));
}

#[test]
fn a_diff_has_the_changes_in_every_repository_and_every_tracked_file() {
    let user = User::new();
    let setup = "export GIT_CONFIG_PARAMETERS=\"'user.name=n' 'user.email=e@x' 'protocol.file.allow=always'\"
        repo() { git init -q $1 && (cd $1 && echo old >a && echo old >kept.log && echo '*.log' >.gitignore && git add -f . && git commit -qm m); }
        repo lib && repo main && repo main/side.log && cd main && git submodule -q add ../lib sub";
    assert!(Command::new("sh").args(["-c", setup]).current_dir(&user.ws).status().unwrap().success());
    let prompt = "for file in sub/a sub/kept.log sub/new side.log/a kept.log noise.log; do echo new >$file; done; rm a
        git init -q 'new app' && echo new >'new app/a' && git init -q fetched.log && echo new >fetched.log/a";
    write_tasks(&user, [json!({"id": "t", "prompt": prompt, "workspace": "main"})]);
    start(&user, &[], Model::answering(run_prompt_as_command)).finish().ok();

    let diff = fs::read_to_string(user.ws.join("out/diffs/t.diff")).unwrap();
    let changed =
        Vec::from_iter(diff.lines().filter_map(|line| Some(line.strip_prefix("diff --git ")?.split_once(" b/")?.1)));
    assert_eq!(changed, ["a", "kept.log", "new app/a", "side.log/a", "sub/a", "sub/kept.log", "sub/new"]);
}

#[test]
fn an_outage_uses_up_no_task_and_a_failure_of_one_task_is_its_result() {
    let user = User::new();
    write_tasks(&user, (0..12).map(|number| json!({"id": format!("t{number}"), "prompt": format!("task-{number}.")})));
    let flags = ["--jobs", "2", &user.patch("- {id: llm-deepseek, config: {retryPolicy: {maxRetries: 0}}}")];
    let down = start(&user, &flags, Model::answering(|_, _| failure(503, "unavailable"))).finish().exits(1);
    assert_has(&down.err, &["seems to be down: unavailable", "12 have yet to run"]);
    assert!(down.model.requests().len() <= 5);

    let mended =
        Model::answering(|_, request| if request.body.contains("task-0.") { failure(500, "bug") } else { say("ok") });
    start(&user, &["--jobs", "1", flags[2]], mended).finish().exits(3);
    let results = results(&user, "results.jsonl");
    assert_eq!(
        (results.len(), &results["t0"]["error"]["code"], &results["t1"]["reason"]),
        (12, &json!("SERVER"), &json!("completed"))
    );
}

#[test]
fn a_tasks_model_can_name_its_provider() {
    let (user, other) = (User::new(), Model::new([say("from the other")]));
    let providers = json!({"other": {"baseURL": other.url, "apiKeyEnv": ""}});
    user.file(user.home.join("settings.yaml"), json!({"llm-pi-ai": {"providers": providers}}).to_string());
    write_tasks(&user, [json!({"id": "a", "prompt": "hello", "model": "other/small"})]);
    start(&user, &[], Model::new([])).finish().ok();
    assert_eq!(other.last().json()["model"], "small");
}
