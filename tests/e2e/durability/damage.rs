//! Logs that something other than a crash has harmed, and logs past the limits.

use super::*;
use crate::support::logs::{self, Log};
use std::fs;

#[test]
fn damage_in_the_middle_is_reported_and_the_turns_before_it_can_be_forked() {
    let user = User::new();
    type Corrupt = fn(&mut Vec<u8>);
    let corruptions: [(&str, bool, Corrupt); 6] = [
        ("flipped", true, |frame| *frame.get_mut(40).unwrap() ^= 1),
        ("no-magic", true, |frame| frame[0] = 0),
        // A frame of one raw block, which claims more bytes than the file has left.
        ("too-long", true, |frame| *frame = vec![0x28, 0xB5, 0x2F, 0xFD, 0, 0x58, 0x01, 0, 0x08, b'{']),
        ("frame-gone", true, Vec::clear),
        ("bad-line", false, |lines| lines[0] = b'x'),
        ("not-text", false, |lines| lines[10] = 0xFF),
    ];
    for (id, is_compressed, corrupt) in corruptions {
        let log = Log::of_turns(&user, id, 3);
        let mut parts = log.parts(is_compressed);
        corrupt(&mut parts[2]);
        let path = log.store_bytes(&user, is_compressed, &parts.concat());

        let child = format!("child-{id}");
        let fork = |turn: Value| json!({"fork": [id, child, turn]});
        let script = json!([{"resume": id}, {"inspect": id}, fork(json!(null)), fork(json!(3)), fork(json!(1))]);
        let answers = run_script(&user, script);
        assert_summaries(&answers, "CORRUPT_LOG DAMAGED CORRUPT_LOG CORRUPT_LOG ok");
        assert_has(message(&answers[0]), &[path.to_str().unwrap(), "damaged at event 11", &format!("{id}@1")]);
        assert_eq!(fs::read(&path).unwrap(), parts.concat());
    }
}

#[test]
fn zeros_that_a_power_cut_left_are_a_torn_tail() {
    let user = User::new();
    let log = Log::of_turns(&user, "s", 1);
    let path = log.store_bytes(&user, true, &[log.parts(true).concat(), vec![0; 4096]].concat());
    assert_summaries(
        &run_script(&user, json!([{"inspect": "s"}, {"resume": "s"}, {"say": ["s", "more"]}])),
        "TORN_TAIL TORN_TAIL ok",
    );
    assert_eq!(data_of(&logs::read(&path), "turn/end").count(), 2);
}

#[test]
fn a_large_log_opens_whole_wherever_its_frames_end() {
    let user = User::new();
    // Hashes don't compress, so the file is as far past one read as its content is.
    let noise =
        |step: usize| String::from_iter((0..5000).map(|n| blake3::hash(format!("{step} {n}").as_bytes()).to_string()));
    let results = Vec::from_iter((0..8).map(noise));
    for (id, frame_bytes) in [("small-frames", 100_003), ("large-frames", 1_500_007)] {
        let mut log = Log::new(&user, id);
        log.start_turn("read everything");
        for (step, result) in results.iter().enumerate() {
            let call = format!("call_{step}");
            log.reply("Next.", &[&call]).call(&call).result(&call, result).end_step();
        }
        let (header, lines) = (log.parts(true).remove(0), log.answer("All read.").parts(false)[1..].concat());
        let frames = lines.chunks(frame_bytes).map(|part| logs::frame(str::from_utf8(part).unwrap()));
        log.store_bytes(&user, true, &[header, frames.flatten().collect()].concat());
        let whole = user.patch("- {id: compaction-basic, disabled: true}\n- {id: command-compact, disabled: true}");
        assert!(user.task(&[&whole, "--resume", id], [say("ok")]).ok().results() == results, "{id}");
    }
}

#[test]
fn a_long_log_resumes_from_its_summary_and_damage_before_that_is_still_found() {
    let mut user = User::new();
    // Those checks read every event.
    user.checks_invariants = false;
    let mut log = Log::new(&user, "s");
    log.start_turn("read everything");
    for call in (0..30).map(|step| format!("call_{step}")) {
        log.reply("Next is a file.", &[&call]).call(&call).result(&call, &"old ".repeat(25_000)).end_step().end_batch();
    }
    log.answer("All read.").summarise("Everything was read.");
    log.start_turn("go on").reply("One more.", &["last"]).call("last");

    let mut parts = log.parts(true);
    parts[3][40] ^= 1;
    log.store_bytes(&user, true, &parts.concat());
    assert_has(&user.task(&["--resume", "s"], []).exits(1).err, &["is damaged at event"]);

    // No request needs this line, so nothing parses it.
    log.batches[2] = log.batches[2].replace(r#""role":"user""#, r#""role":7"#);
    log.store(&user);
    let run = user.task(&["--resume", "s"], [say("ok")]).ok();
    assert_has(&run.last_request().body, &["Everything was read.", "One more.", "may or may not have taken effect"]);
    assert_lacks(&run.last_request().body, "old old");
}

#[test]
fn a_bad_seed_names_its_event_and_lets_go_of_the_lock() {
    let user = User::new();
    let mut log = Log::of_turns(&user, "s", 1);
    log.batches[0] = log.batches[0].replace(r#""role":"user""#, r#""role":"system""#);
    log.store(&user);
    let answers = run_script(&user, json!([{"resume": "s"}, {"resume": "s"}, {"remove": "s"}]));
    assert_summaries(&answers, "INVALID_SEED INVALID_SEED ok");
    assert_has(message(&answers[0]), &["at event 1", "wrong role"]);
}

#[test]
fn a_log_or_a_line_past_its_limit_is_refused() {
    let user = User::new();
    let sparse = Log::new(&user, "file").store(&user);
    fs::File::options().write(true).open(sparse).unwrap().set_len(1 << 40).unwrap();
    let megabytes = |id: &str, count: usize| {
        let log = Log::new(&user, id);
        log.store_bytes(
            &user,
            true,
            &[log.parts(true).concat(), logs::frame(&"x".repeat(1 << 20)).repeat(count)].concat(),
        );
    };
    megabytes("unpacked", 10_000);
    megabytes("line", 33);

    let answers = run_script(&user, json!([{"resume": "file"}, {"inspect": "unpacked"}, {"resume": "line"}]));
    assert_summaries(&answers, "LOG_TOO_LARGE LOG_TOO_LARGE LOG_TOO_LARGE");
    for (answer, limit) in answers.iter().zip(["1024 MiB", "1024 MiB", "32 MiB"]) {
        assert_has(message(answer), &[limit]);
    }
}
