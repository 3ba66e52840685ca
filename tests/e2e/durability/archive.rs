//! Listing, finding and removing stored sessions.

use super::*;
use crate::support::logs::Log;
use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

#[test]
fn a_listing_is_newest_first_and_bad_logs_do_not_break_it() {
    let user = User::new();
    assert_eq!(run_script(&user, json!([{"list": null}]))[0], json!({"sessions": [], "unreadable": {}}));
    let edited = |id: &str, key: &str, value: Value| {
        let mut log = Log::of_turns(&user, id, 1);
        log.header[key] = value;
        log
    };
    let plain = Log::of_turns(&user, "plain", 1);
    let noise: String = (0..2000u32).map(|n| n.wrapping_mul(2_654_435_761).to_string()).collect();
    let good = [
        Log::of_turns(&user, "old", 1).store(&user),
        edited("elsewhere", "cwd", json!("/some/where")).store(&user),
        plain.store_bytes(&user, false, &plain.parts(false).concat()),
        edited("long-header", "note", noise.into()).store(&user),
    ];
    for (second, path) in (0..).zip(&good) {
        File::open(path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(second)).unwrap();
    }
    let project = good[0].ancestors().nth(2).unwrap();
    edited("newer", "version", json!(1)).store(&user);
    edited("no-depth", "delegationDepth", json!(null)).store(&user);
    Log::new(&user, "empty").store_bytes(&user, true, b"");
    Log::new(&user, "junk").store_bytes(&user, true, b"not a frame");
    Log::new(&user, "copied").store_bytes(&user, true, &fs::read(&good[0]).unwrap());
    fs::create_dir_all(project.join("folder/session.jsonl.zstd")).unwrap();
    fs::create_dir(project.join("never-written")).unwrap();
    for stray in ["flat.jsonl", ".DS_Store", "../.DS_Store"] {
        user.file(project.join(stray), "");
    }

    let answers =
        run_script(&user, json!([{"list": null}, {"list": user.ws}, {"list": "/some-where"}, {"remove": "junk"}]));
    assert_eq!(answers[0]["sessions"], json!(["long-header", "plain", "elsewhere", "old"]));
    let unreadable = json!({
        "newer": "UNSUPPORTED_LOG", "flat": "UNSUPPORTED_LOG", "folder": "FS_NOT_REGULAR_FILE",
        "no-depth": "CORRUPT_LOG", "empty": "CORRUPT_LOG", "junk": "CORRUPT_LOG", "copied": "CORRUPT_LOG",
    });
    assert_eq!(answers[0]["unreadable"], unreadable);
    assert_eq!(answers[1]["sessions"], json!(["long-header", "plain", "old"]));
    assert_eq!(answers[2]["sessions"], json!([]));
    assert!(!project.join("junk").exists());
}

#[test]
fn an_id_is_found_by_a_unique_prefix_and_an_unknown_one_lists_the_nearest() {
    let user = User::new();
    for id in ["session-ab", "session-abc1", "session-abc2", "session-f00d", "twice"] {
        Log::new(&user, id).store(&user);
    }
    let mut twin = Log::new(&user, "twice");
    twin.header["cwd"] = "/other".into();
    twin.store(&user);

    let wanted = ["session-ab", "session-f", "F0", "abc", "f01d", "", "..", "twice"].map(|id| json!({"resolve": id}));
    let answers = run_script(&user, json!([&wanted[..], &[json!({"remove": "f00d"})]].concat()));
    assert_eq!(answers[..3], ["session-ab", "session-f00d", "session-f00d"]);
    let none = "SESSION_NOT_FOUND";
    assert_summaries(&answers[3..], &format!("AMBIGUOUS_SESSION {none} {none} {none} DUPLICATE_SESSION {none}"));
    assert_has(message(&answers[3]), &["session-abc1, session-abc2"]);
    assert_has(message(&answers[4]), &["nearest: session-f00d"]);
}

#[test]
fn a_session_can_be_removed_once_it_has_closed_whatever_its_id() {
    let (user, id) = (User::new(), "../é ~");
    let script = json!([{"create": id}, {"say": [id, "hi"]}, {"resolve": "../é"}, {"remove": id}, {"close": id}, {"remove": id}]);
    let answers = run_script(&user, script);
    assert_summaries(&answers, "ok ok ok SESSION_LOCKED ok ok");
    assert!(answers[2] == id && user.session_logs().is_empty());
}
