//! Logs whose writer stopped at any moment.

use super::*;
use crate::support::logs::{self, Log};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::Signal;
use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

#[test]
fn a_call_that_was_running_is_answered_as_unknown_and_a_waiting_one_as_not_started() {
    let user = User::new();
    let step = calls(&[("bash", json!({"command": "touch began; sleep 600"})), ("bash", json!({"command": "true"}))]);
    let running = start(&user, Model::new([step]), json!([[{"create": "s"}, {"say": ["s", "first"]}]]));
    wait_for("the command to begin", || user.ws.join("began").exists());

    let others = json!([{"resume": "s"}, {"remove": "s"}, {"inspect": "s"}, {"fork": ["s", "a", null]}, {"fork": ["s", "b", 0]}]);
    let meanwhile = run_script(&user, others);
    assert_summaries(&meanwhile, "SESSION_LOCKED SESSION_LOCKED IN_USE OPEN_TURN IN_USE");
    assert_has(message(&meanwhile[0]), &["in use by another writer"]);
    running.signal(Signal::KILL);
    running.finish();

    let before = fs::read(log_of(&user, "s")).unwrap();
    let inspected = run_script(&user, json!([{"inspect": "s"}])).remove(0);
    assert_eq!(fs::read(log_of(&user, "s")).unwrap(), before);
    let (answers, run) = run_script_with(&user, stub_model(), json!([{"resume": "s"}, {"say": ["s", "second"]}]));
    assert_summaries(&answers, "INTERRUPTED_TURN ok");
    run.last_request().assert_paired();
    assert_has(&run.results()[0], &["may or may not have taken effect"]);
    assert_has(&run.results()[1], &["before this call began"]);

    let after = fs::read(log_of(&user, "s")).unwrap();
    let added = String::from_utf8(zstd::decode_all(after.strip_prefix(&before[..]).unwrap()).unwrap()).unwrap();
    assert!(added.starts_with(inspected["closers"].as_str().unwrap()));
    let lines = logs::read(&log_of(&user, "s"));
    let codes: Vec<_> = data_of(&lines, "tool/result").map(|result| &result["error"]["code"]).collect();
    assert_eq!(codes, ["TOOL_OUTCOME_UNKNOWN", "TOOL_NOT_STARTED"]);
    let ends: Vec<_> = data_of(&lines, "turn/end").map(|end| json!([end["turn"], end["reason"]["kind"]])).collect();
    assert_eq!(ends, [json!([1, "interrupted"]), json!([2, "completed"])]);
}

fn cut_at_every_byte(is_compressed: bool) {
    let user = User::new();
    let mut log = Log::new(&user, "whole");
    log.start_turn("question").reply("two calls", &["a", "b"]).end_batch();
    log.call("a").result("a", "é").call("b").end_batch();
    log.result("b", "中")
        .end_step()
        .push(json!({"type": "turn/end", "data": {"turn": 1, "reason": {"kind": "blocked"}}}));
    let parts = log.parts(is_compressed);
    let (kept, tail) = (&parts[1], parts[2..].concat());
    let mut cuts = Vec::new();
    for length in 0..=tail.len() {
        let id = format!("cut-{length}");
        log.header["id"] = id.as_str().into();
        let bytes = [&log.parts(is_compressed)[0], kept, &tail[..length]].concat();
        cuts.push((id, log.store_bytes(&user, is_compressed, &bytes), bytes));
    }

    // A turn costs far more than a repair, and most neighbouring cuts leave the same events.
    let script = |(length, (id, ..)): (usize, &(String, _, _))| match length % 40 {
        0 => json!([{"resume": id}, {"say": [id, "go on"]}, {"close": id}, {"resume": id}, {"close": id}]),
        _ => json!([{"resume": id}, {"close": id}, {"resume": id}, {"close": id}]),
    };
    let run = start(&user, stub_model(), cuts.iter().enumerate().map(script).collect()).finish().ok();
    assert_eq!(run.model.requests().len(), cuts.len().div_ceil(40));
    run.model.requests().iter().for_each(Request::assert_paired);

    let (answers, mut outcomes) = (answers(&run), BTreeSet::new());
    assert_eq!(answers.len(), cuts.len());
    for ((id, path, bytes), answers) in cuts.iter().zip(answers) {
        assert!(
            answers[0].get("notices").is_some() && answers[1..].iter().all(|a| summary(a) == "ok"),
            "{id}: {answers:?}"
        );
        outcomes.insert(summary(&answers[0]));
        assert_closed(&logs::read(path));
        let mut beside = fs::read_dir(path.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
        let aside = beside.find(|other| other != path).map(|aside| fs::read(aside).unwrap()).unwrap_or_default();
        assert_eq!(!aside.is_empty(), summary(&answers[0]).contains("TORN_TAIL"), "{id}");
        assert!(fs::read(path).unwrap().starts_with(bytes.strip_suffix(&aside[..]).unwrap()), "{id} lost bytes");
    }
    assert!(outcomes.len() >= 3 && outcomes.contains("ok") && outcomes.contains("INTERRUPTED_TURN"), "{outcomes:?}");
}

#[test]
fn a_compressed_log_cut_at_any_byte_of_its_last_two_batches_resumes_and_reopens() {
    cut_at_every_byte(true);
}

#[test]
fn a_plain_log_cut_at_any_byte_of_its_last_two_batches_resumes_and_reopens() {
    cut_at_every_byte(false);
}

/// Each run resumes what the kill before it left, and writes new files until it is killed in turn.
fn kill_repeatedly(seed: u8, kills: usize) -> usize {
    let (user, mut random) = (User::new(), TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
    let path = Log::new(&user, "s").store(&user);
    for kill in 0..kills {
        let write =
            move |count, n| ("write", json!({"file_path": format!("effect-{kill}-{count}-{n}."), "content": "x"}));
        let model = Model::answering(move |count, _| calls(&[write(count, 0), write(count, 1)]));
        let mut running = start(&user, model, json!([[{"resume": "s"}, {"say": ["s", "write"]}]]));
        // One run gets as far as its second request, so that there are effects to check however slow the machine is.
        let count = if kill == kills / 2 { 2 } else { 1 };
        wait_for("a request", || {
            running.model.requests().len() >= count || running.child.try_wait().unwrap().is_some()
        });
        std::thread::sleep(Duration::from_micros((random.next_u32() % 100_000).into()));
        _ = running.child.kill();
        let run = running.finish();
        assert_eq!(run.code, None, "seed {seed}, run {kill} did not resume:\n{}{}", run.out, run.err);
        run.model.requests().iter().for_each(Request::assert_paired);
    }
    assert_has(&summary(&run_script(&user, json!([{"resume": "s"}]))[0]), &["INTERRUPTED_TURN"]);

    let lines = logs::read(&path);
    assert_closed(&lines);
    let pairs = lines.windows(2).filter(|pair| pair[0]["type"] == "tool/call");
    let begun = pairs.filter(|pair| pair[1]["data"]["error"]["code"] != "TOOL_NOT_STARTED");
    let called: String = begun.map(|pair| pair[0]["data"]["arguments"].as_str().unwrap()).collect();
    let files = fs::read_dir(&user.ws).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    files.filter(|name| name.starts_with("effect")).inspect(|name| assert_has(&called, &[name])).count()
}

#[test]
fn two_hundred_killed_runs_all_resume_with_every_side_effect_logged() {
    let half = |seeds: std::ops::Range<u8>| seeds.map(|seed| kill_repeatedly(seed, 10)).sum::<usize>();
    let effects = std::thread::scope(|scope| {
        let other = scope.spawn(|| half(10..20));
        half(0..10) + other.join().unwrap()
    });
    assert!(effects > 0, "every run was killed before it did anything");
}
