//! A row that has started once is instantiated only when it is needed, and nothing else about a run changes.

use crate::support::*;
use regex_lite::Regex;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A user with the guest `greeter` as a row that has never started. Each test has an id of its own, and so a record.
struct Greeter {
    user: User,
    id: &'static str,
    patch: String,
}

impl Greeter {
    fn new(id: &'static str) -> Self {
        let mut user = User::new();
        user.set("DSH_LOG", "debug");
        let this = Self { patch: user.patch(&insert(&[Self::row(id, "Hello")])), user, id };
        std::iter::from_fn(|| this.record()).for_each(|record| fs::remove_file(record).unwrap());
        this
    }

    fn row(id: &str, greeting: &str) -> Value {
        let grants = json!({"listen": ["tools/pre-execute"]});
        row("agent/greeter", json!({"id": id, "config": {"greeting": greeting}, "grants": grants}))
    }

    fn record(&self) -> Option<PathBuf> {
        record_of(&self.user, "agent/greeter", self.id)
    }

    fn run(&self, script: impl IntoIterator<Item = Reply>) -> Run {
        self.user.task(&[&self.patch], script).ok()
    }

    /// Runs a task that needs no tool.
    fn stays_dormant(&self) -> bool {
        let run = self.run([say("ok")]);
        assert!(run.last_request().tools().contains(&"greet".into()));
        assert_has(&run.last_request().texts("system")[0], &["Be polite."]);
        !was_instantiated(&run, self.id)
    }

    /// Changes the record and keeps it valid, as if the plugin had done something else when it was made.
    fn falsify(&self, from: &str, to: &str) {
        let (path, dsh) = (self.record().unwrap(), fs::metadata(DSH).unwrap());
        let record = replaced(&fs::read(&path).unwrap()[blake3::OUT_LEN..], from, to);
        let stamp = format!("{}-{}-{}-{}.{}", dsh.dev(), dsh.ino(), dsh.len(), dsh.ctime(), dsh.ctime_nsec());
        let heading = format!("{stamp} {}\n", path.file_name().unwrap().display());
        let checksum = blake3::hash(&[heading.as_bytes(), &record].concat());
        fs::write(&path, [checksum.as_bytes(), &record[..]].concat()).unwrap();
    }
}

/// A record stores the length of each text, so `to` must be as long as `from`.
fn replaced(record: &[u8], from: &str, to: &str) -> Vec<u8> {
    let at = record.windows(from.len()).rposition(|bytes| bytes == from.as_bytes()).expect("the record has the text");
    let mut record = record.to_vec();
    record[at..at + from.len()].copy_from_slice(to.as_bytes());
    record
}

fn record_of(user: &User, name: &str, id: &str) -> Option<PathBuf> {
    let digest = blake3::hash(&fs::read(guest(name)).unwrap());
    let name = format!("start-{}", blake3::hash(format!("{digest} {id}").as_bytes()));
    let engines = fs::read_dir(Path::new(&user.env["XDG_CACHE_HOME"]).join("dsh")).unwrap();
    engines.map(|engine| engine.unwrap().path().join(&name)).find(|path| path.exists())
}

pub fn was_instantiated(run: &Run, id: &str) -> bool {
    run.err.contains(&format!(" {id}: Instantiating"))
}

fn greet(name: &str) -> Reply {
    call("greet", json!({"name": name}))
}

#[test]
fn the_log_and_the_requests_are_the_same_with_dormancy_on_and_off() {
    let mut greeter = Greeter::new("same");
    greeter.user.file("notes.txt", "some notes\n");
    let varying = r#"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|call_\d+|"(time0?|dt)":(\d+|\[[^]]*])"#;
    let varying = Regex::new(varying).unwrap();
    let outcomes = ["1", "0", "1"].map(|is_on| {
        _ = fs::remove_dir_all(greeter.user.home.join("sessions"));
        greeter.user.set("DSH_DORMANT_ROWS", is_on);
        let run = greeter.run([
            call("read", json!({"file_path": "notes.txt"})),
            greet("Ada"),
            bash("echo rude"),
            bash("echo kind"),
            call("todo_write", json!({"todos": [{"content": "rest", "status": "pending"}]})),
            say("done"),
        ]);
        assert_eq!(run.results()[1..3], ["Hello, Ada!", "Error: that is rude"]);
        let seen = run.model.requests().into_iter().map(|request| request.json()).chain(greeter.user.logged());
        let seen = Vec::from_iter(seen.map(|it| varying.replace_all(&it.to_string(), "").to_string()));
        (was_instantiated(&run, "tool-ralph"), seen)
    });
    let [_, (started_when_off, off), (started_when_on, on)] = outcomes;
    assert_eq!((started_when_off, started_when_on), (true, false));
    assert_eq!(off, on);
}

#[test]
fn a_torn_or_missing_record_means_an_ordinary_start() {
    let greeter = Greeter::new("torn");
    assert_eq!([greeter.stays_dormant(), greeter.stays_dormant()], [false, true]);
    let whole = fs::read(greeter.record().unwrap()).unwrap();
    let edited = replaced(&whole, "polite", "brutal");
    for damaged in [&whole[..0], &whole[..whole.len() / 2], &edited] {
        fs::write(greeter.record().unwrap(), damaged).unwrap();
        assert!(!greeter.stays_dormant());
    }
    assert!(greeter.stays_dormant());
}

#[test]
fn a_record_holds_for_one_config_and_hides_no_error() {
    let greeter = Greeter::new("changed");
    assert!(!greeter.stays_dormant());
    let patch = |rows: &[Value]| greeter.user.patch(&insert(rows));
    let refused = greeter.user.task(&[&patch(&[Greeter::row("changed", "")])], []).exits(1);
    assert_has(&refused.err, &["the greeting is empty"]);

    let mut second = Greeter::row("changed", "Hello");
    second["optional"] = true.into();
    greeter.user.task(&[&patch(&[second.clone()])], [say("ok")]).ok();
    let clash = greeter.user.task(&[&patch(&[Greeter::row("first", "Hi"), second])], [greet("Ada"), say("ok")]).ok();
    assert_eq!(clash.results(), ["Hi, Ada!"]);
    assert_has(&clash.err, &["skipping", "row \"changed\"", "greet"]);
}

#[test]
fn a_start_has_the_rows_of_its_profile_and_not_those_of_the_last_start() {
    let greeter = Greeter::new("removed");
    assert_eq!([greeter.stays_dormant(), greeter.stays_dormant()], [false, true]);
    let without = greeter.user.task(&[], [say("ok")]).ok();
    assert!(!without.last_request().tools().contains(&"greet".into()));
    assert!(greeter.stays_dormant());
}

#[test]
fn a_record_holds_for_one_value_of_a_variable_and_does_not_keep_that() {
    let mut user = User::new();
    user.set("DSH_LOG", "debug");
    let fields = json!({"id": "variable", "grants": {"env": ["WHY_CURT"]}});
    let patch = user.patch(&insert(&[row("agent/variable-section", fields)]));
    let starts = |user: &User, manner: &str| {
        let run = user.task(&[&patch], [say("ok")]).ok();
        assert_has(&run.last_request().texts("system")[0], &[manner]);
        was_instantiated(&run, "variable")
    };
    starts(&user, "Be polite.");
    assert!(!starts(&user, "Be polite."));
    user.set("WHY_CURT", "a private reason");
    assert_eq!([starts(&user, "Be curt."), starts(&user, "Be curt.")], [true, false]);
    let record = fs::read(record_of(&user, "agent/variable-section", "variable").unwrap()).unwrap();
    assert_lacks(&String::from_utf8_lossy(&record), "private reason");
    assert_eq!(user.task(&[&patch], [call("manner", json!({})), say("ok")]).ok().results(), ["Be curt."]);
}

#[test]
fn a_task_does_not_call_the_features_that_it_does_not_use() {
    let rows = "agent-loop compaction-basic git-guard goal jobs llm-pi-ai plan-mode repeat-tool-reminder subagent \
        token-meter tool-code tool-jobs";
    assert_eq!(called_rows(rows, [say("ok")]), ["agent-loop"]);
    assert_eq!(called_rows("spill-policy tool-bash", [bash("echo short"), say("ok")]), ["tool-bash"]);
}

/// Those of `rows`, which spaces separate, that a task calls.
fn called_rows(rows: &str, script: impl IntoIterator<Item = Reply>) -> Vec<&str> {
    let user = User::new();
    let path = user.outside.join("trace.json");
    user.task(&["--trace", path.to_str().unwrap()], script).ok();
    let events = read_trace(&path);
    let is_called = |row: &&str| {
        let process = &events.iter().find(|event| event["ph"] == "M" && event["args"]["name"] == *row).unwrap()["pid"];
        let mut calls = events.iter().filter(|event| event["ph"] == "b" && event["pid"] == *process);
        calls.any(|call| !call["name"].as_str().unwrap().starts_with("kernel/"))
    };
    rows.split(' ').filter(is_called).collect()
}

#[test]
fn a_plugin_that_departs_from_its_record_is_named_and_its_policy_fails_closed() {
    let greeter = Greeter::new("departed");
    assert!(!greeter.stays_dormant());
    greeter.falsify("Greets", "Spurns");
    let run = greeter.run([bash("touch rude"), say("ok")]);
    assert_has(&run.err, &["departed: it did not register what it had at its earlier starts"]);
    assert_has(&run.results()[0], &["Error: ", "the plugin departed failed"]);
    assert!(!greeter.user.ws.join("rude").exists());

    let run = greeter.run([greet("Ada"), say("ok")]);
    assert_eq!(run.results(), ["Hello, Ada!"]);
    assert_lacks(&run.last_request().json().to_string(), "Spurns");
    assert!(!greeter.stays_dormant());
}

#[test]
fn no_command_or_tool_changes_a_record_even_in_a_writable_folder() {
    let greeter = Greeter::new("guarded");
    assert!(!greeter.stays_dormant());
    let record = greeter.record().unwrap();
    let before = fs::read(&record).unwrap();
    let write = call("write", json!({"file_path": record.with_extension("planted"), "content": "x"}));
    let remove = bash(&format!("echo x >> {0}; rm {0}", record.display()));
    let caches = format!("--add-dir={}", greeter.user.env["XDG_CACHE_HOME"]);
    greeter.user.task(&[&greeter.patch, &caches], [write, remove, say("ok")]).ok();
    assert_eq!((fs::read(&record).unwrap(), record.with_extension("planted").exists()), (before, false));
}

#[test]
fn a_dormant_row_wakes_after_the_cache_was_emptied() {
    let mut user = User::new();
    let cache = user.root.join("cache");
    let shared = Path::new(&user.env["XDG_CACHE_HOME"]).join("dsh");
    // Links to the compiled code spare this cache a minute of compiling.
    for engine in fs::read_dir(shared).unwrap().map(Result::unwrap) {
        let own = cache.join("dsh").join(engine.file_name());
        fs::create_dir_all(&own).unwrap();
        for entry in fs::read_dir(engine.path()).unwrap().map(Result::unwrap) {
            if entry.path().extension().is_some_and(|it| it == "cwasm") {
                std::os::unix::fs::symlink(entry.path(), own.join(entry.file_name())).unwrap();
            }
        }
    }
    user.set("XDG_CACHE_HOME", cache.to_str().unwrap()).set("DSH_LOG", "debug");
    user.task(&[], [say("ok")]).ok();
    let model = Model::answering(move |step, _| match step {
        0 => {
            fs::remove_dir_all(&cache).unwrap();
            call("todo_write", json!({"todos": [{"content": "rest", "status": "pending"}]}))
        }
        _ => say("ok"),
    });
    let run = user.start_task(&[], model).finish().ok();
    assert_has(&run.err, &["compiling the component"]);
    assert_lacks(&run.results()[0], "Error");
}
