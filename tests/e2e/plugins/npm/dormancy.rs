//! A JavaScript plugin that a run does not use is not started, unless its start may have changed.

use super::*;
use crate::dormancy::was_instantiated;

/// A user with one script. Each test has an id of its own, and so a record.
struct Script {
    user: User,
    id: &'static str,
}

impl Script {
    /// The tool `answer` gives what `value` was at the start.
    fn new(id: &'static str, head: &str, value: &str, grants: Value) -> Self {
        let mut user = User::new();
        user.set("DSH_LOG", "debug");
        let text = tool("answer", &format!("{head}\nconst value = String({value});"), "return value");
        let text = text.replace("ctx.inject(", "ctx.logger.info('is ready'); ctx.inject(");
        user.mount_scripts(&[("script.mjs", &text)], json!([{"id": id, "name": "./script.mjs", "grants": grants}]));
        Self { user, id }
    }

    fn stays_dormant(&self, flags: &[&str]) -> bool {
        let run = self.user.task(flags, [say("ok")]).ok();
        assert!(run.last_request().tools().contains(&"answer".into()));
        assert_has(&run.err, &["is ready"]);
        !was_instantiated(&run, self.id)
    }

    /// The first start compiles the plugin, and the second is recorded.
    fn becomes_dormant(&self) -> bool {
        [(); 3].map(|()| self.stays_dormant(&[]))[2]
    }

    fn answer(&self, flags: &[&str]) -> String {
        self.user.task(flags, [call("answer", json!({})), say("ok")]).ok().results().remove(0)
    }
}

#[test]
fn an_unused_plugin_is_dormant_in_every_folder() {
    let head = "import { defineTool } from '@deepseek-ai/dsh-tools'; import process from 'node:process'; \
        import { readFile } from 'node:fs/promises'; import { resolve } from 'node:path'; \
        await readFile(new URL(import.meta.url));";
    let script = Script::new("unused-script", head, "resolve('/a', 'b')", json!({}));
    assert!(script.becomes_dormant());
    assert!(script.stays_dormant(&["--cwd", script.user.outside.to_str().unwrap()]));
    assert_eq!(script.answer(&[]), "/a/b");
}

#[test]
fn a_plugin_starts_at_once_if_a_file_that_it_read_has_changed() {
    let head = "import { readFileSync } from 'node:fs';";
    let grants = json!({"fs": [{"path": "word", "access": "read"}]});
    let script = Script::new("reading-script", head, "readFileSync('word', 'utf8')", grants);
    script.user.file("word", "one");
    assert!(script.becomes_dormant());
    script.user.file("word", "two");
    assert_eq!([script.stays_dormant(&[]), script.stays_dormant(&[])], [false, true]);

    // It wakes with the file as that was at the start.
    let run = script.user.task(&[], [bash("echo three >word"), call("answer", json!({})), say("ok")]).ok();
    assert_eq!(run.results()[1], "two");
}

#[test]
fn a_plugin_that_has_read_too_much_starts_at_once() {
    let (head, grants) = ("import fs from 'node:fs';", json!({"fs": [{"path": "big", "access": "read"}]}));
    for (id, megabytes, reads) in [("one-large-read", 5, 1), ("many-reads", 3, 6)] {
        let value = format!("Array.from({{length: {reads}}}, () => fs.readFileSync('big').length)[0] >> 20");
        let script = Script::new(id, head, &value, grants.clone());
        script.user.file("big", "x".repeat(megabytes << 20));
        assert!(!script.becomes_dormant(), "{id}");
        assert_eq!(script.answer(&[]), megabytes.to_string());
    }
}

#[test]
fn a_plugin_that_asked_for_the_folder_is_dormant_only_there() {
    let script = Script::new("placed-script", "", "process.cwd()", json!({}));
    assert!(script.becomes_dormant());
    let elsewhere = script.user.outside.to_str().unwrap();
    assert_eq!(script.answer(&["--cwd", elsewhere]), elsewhere);
}

#[test]
fn cosmokit_has_the_offset_that_the_time_zone_has_today() {
    let head = "import { Time } from '@deepseek-ai/cosmokit';";
    let mut script = Script::new("zoned-script", head, "Time.getTimezoneOffset()", json!({}));
    // In 1970 it was half an hour less.
    script.user.set("TZ", "Asia/Singapore");
    assert_eq!(script.answer(&[]), "-480");
}

#[test]
fn a_plugin_whose_start_no_record_can_stand_for_is_never_dormant() {
    for (id, value) in [
        ("dated-script", "Date.now()"),
        ("timed-script", "performance.now()"),
        ("pid-script", "process.pid"),
        ("writing-script", "fs.writeFileSync('file', '')"),
        ("listing-script", "fs.readdirSync('.')"),
    ] {
        let grants = json!({"fs": [{"path": ".", "access": "write"}]});
        assert!(!Script::new(id, "import fs from 'node:fs';", value, grants).becomes_dormant(), "{value}");
    }
}

#[test]
fn each_run_has_its_own_random_numbers() {
    let script = Script::new("random-script", "", "Math.random()", json!({}));
    assert!(!script.becomes_dormant());
    assert_ne!(script.answer(&[]), script.answer(&[]));
}
