//! The session log on disk, and the checkpoints that put it there.

use crate::support::*;
use rustix::process::Signal;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

/// A delay so long that only a flush writes anything.
const NO_TIMER: &str = "writeBatchMaxDelayMs: 3600000";
const NO_CHECKPOINTS: &str = "- {id: session-checkpoint-policy, disabled: true}";

fn stored_with(user: &User, config: &str) -> String {
    let root = user.home.join("sessions");
    user.patch(&format!("- {{id: session-persistence-jsonl, config: {{root: {root:?}, {config}}}}}"))
}

fn streamed(parts: &[&str]) -> Reply {
    Reply::raw(parts.iter().map(|part| delta(json!({"content": part}))).collect::<String>() + &ending("stop"))
}

fn plain_log(user: &User) -> String {
    user.session_logs().first().map(|log| fs::read_to_string(log).unwrap()).unwrap_or_default()
}

fn frames(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut frames = Vec::new();
    while !bytes.is_empty() {
        frames.push(bytes.split_off(..zstd::zstd_safe::find_frame_compressed_size(bytes).unwrap()).unwrap());
    }
    frames
}

#[test]
fn the_log_is_private_and_lies_in_the_folders_of_its_project_and_id() {
    let mut user = User::new();
    user.ws = user.file("my project/file", "").parent().unwrap().into();
    user.task(&[], [bash("true"), say("done")]).ok();

    let [log] = &user.session_logs()[..] else { panic!("there is not exactly one log") };
    let [name, id, project] = [0, 1, 2].map(|up| log.iter().nth_back(up).unwrap().to_str().unwrap());
    assert_eq!(name, "session.jsonl.zstd");
    assert!(project.starts_with("--") && project.ends_with("-ws-my~0020project--"), "{project}");
    let modes = log.ancestors().take(4).map(|path| fs::metadata(path).unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600, 0o700, 0o700, 0o700]);
    assert_eq!(fs::read_dir(log.parent().unwrap()).unwrap().count(), 1, "a temporary file was left");

    let bytes = fs::read(log).unwrap();
    let frames = frames(&bytes);
    let header: Value = serde_json::from_slice(&zstd::decode_all(frames[0]).unwrap()).unwrap();
    let created = header["createdAt"].as_u64().unwrap();
    assert_eq!(
        header,
        json!({"type": "session", "version": 0, "id": id, "createdAt": created, "cwd": user.ws, "delegationDepth": 0})
    );
    assert!(frames.len() >= 5, "the header, two requests, a tool and the end each make a frame");
    for frame in frames {
        assert_ne!(frame[4] & 0b100, 0, "a frame has no checksum");
        assert!(zstd::decode_all(frame).unwrap().ends_with(b"\n"));
    }
}

#[test]
fn events_are_numbered_in_order_and_cite_their_sources() {
    let user = User::new();
    user.task(&[&stored_with(&user, "packChunks: false")], [bash("true"), streamed(&["a", "b", "c", "d"])]).ok();

    let events = user.logged();
    assert!(events.iter().enumerate().all(|(index, event)| event["seq"] == index), "{events:#?}");
    let types = events.iter().map(|event| event["type"].as_str().unwrap());
    let families = ["turn", "step", "user", "request", "assistant", "tool"];
    let mut outline: Vec<_> = types.filter(|name| families.contains(&name.split('/').next().unwrap())).collect();
    outline.dedup();
    assert_eq!(
        outline.join(" "),
        "turn/start step/start user/message request/header request/context assistant/chunk assistant/message \
         tool/call tool/result step/end step/start assistant/chunk assistant/message step/end turn/end"
    );
    let seqs_of = |name: &str, step: u32| -> Value {
        let of_step = events.iter().filter(|event| event["type"] == name && event["data"]["step"] == step);
        of_step.map(|event| event["seq"].clone()).collect()
    };
    let cited = |name: &str| &events.iter().rfind(|event| event["type"] == name).unwrap()["sourceEventSeqs"];
    assert_eq!(cited("tool/result"), &seqs_of("tool/call", 1));
    assert_eq!(cited("assistant/message"), &seqs_of("assistant/chunk", 2));
}

#[test]
fn a_long_stream_is_logged_whole_in_few_lines() {
    let user = User::new();
    let parts: Vec<String> = (0..20_000).map(|n| format!("é{n} ")).collect();
    user.task(&[], [streamed(&parts.iter().map(String::as_str).collect::<Vec<_>>())]).ok();

    let (mut texts, lines) = (Vec::new(), user.logged());
    for line in &lines {
        texts.extend(line["data"]["texts"].as_array().into_iter().flatten());
        texts.extend(line["data"]["chunk"].get("text"));
    }
    assert!(texts.iter().map(|text| text.as_str().unwrap()).eq(&parts));
    assert!(lines.len() < 1000, "{} lines", lines.len());
}

#[test]
fn the_log_is_written_and_locked_before_each_request() {
    for has_checkpoints in [true, false] {
        let (user, seen) = (Arc::new(User::new()), Arc::new(Mutex::new(Vec::new())));
        let (reader, noted) = (user.clone(), seen.clone());
        let model = Model::answering(move |count, _| {
            let is_locked = reader.session_logs().iter().any(|log| File::open(log).unwrap().try_lock().is_err());
            let log = plain_log(&reader);
            noted.lock().unwrap().push([is_locked, log.contains("do the task"), log.contains("its content")]);
            if count == 0 { call("read", json!({"file_path": "file"})) } else { say("done") }
        });
        user.file("file", "its content");
        let storage = stored_with(&user, &format!("compression: none, {NO_TIMER}"));
        let policy = user.patch(if has_checkpoints { "" } else { NO_CHECKPOINTS });
        user.start_task(&[&storage, &policy], model).finish().ok();

        let seen = seen.lock().unwrap();
        if has_checkpoints {
            assert_eq!(*seen, [[true, true, false], [true; 3]]);
        } else {
            // The file is made in the background, so it may or may not hold the task by then.
            assert_eq!(Vec::from_iter(seen.iter().map(|[.., has_result]| *has_result)), [false; 2]);
        }
        assert_has(&plain_log(&user), &["turn/end"]);
    }
}

#[test]
fn the_log_is_made_without_waiting_for_a_checkpoint_or_the_timer() {
    let user = User::new();
    let patches = [stored_with(&user, &format!("compression: none, {NO_TIMER}")), user.patch(NO_CHECKPOINTS)];
    let running = user.start_task(&[&patches[0], &patches[1]], Model::new([Reply::raw(": \n\n").then(Then::Stall)]));
    wait_for("the log to be made", || plain_log(&user).contains(r#""seq":0"#));
    running.signal(Signal::INT);
    running.finish().exits(130);
}

#[test]
fn a_call_is_in_the_log_before_its_tool_runs() {
    let user = Arc::new(User::new());
    let reader = user.clone();
    let model = Model::answering(move |count, _| match (count, &reader.session_logs()[0]) {
        (0, log) => call("read", json!({"file_path": log})),
        (1, log) => bash(&format!("tail -n 1 {log:?}")),
        _ => say("done"),
    });
    let storage = stored_with(&user, &format!("compression: none, {NO_TIMER}"));
    let results = user.start_task(&[&storage], model).finish().ok().results();

    assert_has(&results[0], &["request/header"]);
    assert_lacks(&results[0], "tool/call");
    assert_has(&results[1], &[r#"{"type":"tool/call""#, "tail -n 1"]);
}

#[test]
fn events_are_written_without_a_checkpoint_and_survive_a_kill() {
    let user = User::new();
    let model = Model::new([Reply::raw(delta(json!({"content": "half a reply"}))).then(Then::Stall)]);
    let running = user.start_task(&[&stored_with(&user, "compression: none")], model);
    wait_for("the delta to be written", || plain_log(&user).contains("half a reply"));
    running.signal(Signal::KILL);
    running.finish();

    assert!(plain_log(&user).ends_with('\n'));
    File::open(&user.session_logs()[0]).unwrap().try_lock().unwrap();
}

#[test]
fn an_interrupted_run_logs_how_it_ended() {
    let user = User::new();
    let running =
        user.start_task(&[&stored_with(&user, NO_TIMER)], Model::new([Reply::raw(": \n\n").then(Then::Stall)]));
    running.wait_for_requests(1);
    running.signal(Signal::INT);
    running.finish().exits(130);
    assert_eq!(user.logged_data("turn/end")[0]["reason"]["kind"], "aborted");
}

#[test]
fn no_request_is_sent_if_the_log_can_not_be_made() {
    let user = User::new();
    user.task(&[], [say("first")]).ok();
    let project = user.session_logs()[0].ancestors().nth(2).unwrap().to_owned();
    fs::remove_dir_all(&project).and_then(|()| fs::write(&project, "")).unwrap();

    let run = user.task(&[], [say("second")]).exits(1);
    assert_has(&run.err, &["can't save the session", project.to_str().unwrap(), "`root`"]);
    assert!(run.model.requests().is_empty());
}

/// A limit on the size of files stands in for a full disk.
#[cfg(target_os = "linux")]
#[test]
fn a_failed_write_stops_the_tool_and_leaves_whole_frames() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    use std::os::unix::process::CommandExt;

    let user = User::new();
    let (limited, wait_until_limited) = std::sync::mpsc::channel::<()>();
    let wait_until_limited = Mutex::new(wait_until_limited);
    let model = Model::answering(move |_, _| {
        _ = wait_until_limited.lock().unwrap().recv();
        call("write", json!({"file_path": "effect", "content": "x"}))
    });
    let mut command = user.command(&model, &[&HEADLESS[..], &["do the task"]].concat());
    let survive_the_limit = || {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        Ok(())
    };
    // SAFETY: between fork and exec it only makes one system call.
    unsafe { command.pre_exec(survive_the_limit) };
    let running = Running::new(&mut command, model);

    running.wait_for_requests(1);
    let before = fs::read(&user.session_logs()[0]).unwrap();
    let room = Some(before.len() as u64 + 10);
    prlimit(Some(Pid::from_child(&running.child)), Resource::Fsize, Rlimit { current: room, maximum: room }).unwrap();
    drop(limited);

    let run = running.finish().exits(1);
    assert_has(&run.err, &["can't save the session", "File too large"]);
    assert!(!user.ws.join("effect").exists());
    assert_eq!(run.model.requests().len(), 1);
    assert_eq!(fs::read(&user.session_logs()[0]).unwrap(), before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_failed_sync_stops_the_tool_and_the_session_can_go_on_later() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, apply_filter};
    use std::os::unix::process::CommandExt;

    let user = User::new();
    user.task(&[], [say("first")]).ok();
    let write = || call("write", json!({"file_path": "effect", "content": "x"}));
    let model = Model::new([write(), say("second")]);
    let mut command = user.command(&model, &[&HEADLESS[..], &["--continue", "write it"]].concat());
    let (calls, failure) = ([(libc::SYS_fdatasync, Vec::new())].into(), SeccompAction::Errno(libc::EIO as u32));
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, failure, std::env::consts::ARCH.try_into().unwrap());
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    // SAFETY: between fork and exec it only makes two system calls.
    unsafe { command.pre_exec(move || apply_filter(&filter).map_err(|_| std::io::Error::last_os_error())) };
    let run = Running::new(&mut command, model).finish().exits(1);
    assert_has(&run.err, &["can't save the session", "Input/output error"]);
    assert!(!run.model.requests().is_empty() && !user.ws.join("effect").exists());

    let run = user.task(&["--continue"], [write(), say("third")]).ok();
    assert_eq!(run.model.requests()[0].texts("assistant")[0], "first");
    assert!(user.ws.join("effect").exists());
}

#[test]
fn a_relative_root_starts_at_the_working_directory() {
    let user = User::new();
    user.task(&[&user.patch("- {id: session-persistence-jsonl, config: {root: ./.sessions}}")], [say("ok")]).ok();
    assert_eq!(fs::read_dir(user.ws.join(".sessions")).unwrap().count(), 1);
    assert!(!user.home.join("sessions").exists());
}
