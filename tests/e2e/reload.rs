//! Changes to patch files and components take effect in the running process.

use crate::support::*;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

const GREETER: &str = "- insert: [{id: plugin, name: ./plugin.wasm, grants: {listen: [tools/pre-execute]}}]\n";

/// A run whose model waits for the test before each reply.
struct PausedRun {
    running: Running,
    replies: Sender<Reply>,
    patch: PathBuf,
    component: PathBuf,
}

impl PausedRun {
    fn start(user: &User, folder: &str, flags: &[&str]) -> Self {
        let component =
            user.file(user.root.join(folder).join("plugin.wasm"), std::fs::read(guest("agent/greeter")).unwrap());
        let patch = user.file(user.root.join(folder).join("patch.yml"), GREETER);
        let (replies, next) = channel();
        let next = Mutex::new(next);
        let model = Model::answering(move |_, _| next.lock().unwrap().recv().unwrap_or_else(|_| say("over")));
        let running = user.start_task(&[&["-v", "--patch", patch.to_str().unwrap()], flags].concat(), model);
        running.wait_for_requests(1);
        Self { running, replies, patch, component }
    }

    /// Makes a change, and gives what dsh logged while it handled the change.
    fn apply_change(&self, change: impl FnOnce()) -> String {
        let before = self.running.err.so_far().len();
        change();
        let output = || self.running.err.so_far()[before..].to_string();
        wait_for("a reload", || output().contains("INFO reloaded") || output().contains("keeping the plugins"));
        output()
    }

    /// Saves the patch by renaming a new file over it, as editors do.
    fn save(&self, text: &str) -> String {
        let staged = self.patch.with_extension("new");
        self.apply_change(|| {
            std::fs::write(&staged, text).and_then(|()| std::fs::rename(&staged, &self.patch)).unwrap()
        })
    }

    fn result_of(&self, reply: Reply) -> String {
        let asked = self.running.model.requests().len();
        self.replies.send(reply).unwrap();
        self.running.wait_for_requests(asked + 1);
        self.running.model.last().texts("tool").pop().unwrap()
    }

    fn greeting(&self) -> String {
        self.result_of(call("greet", json!({"name": "Ada"})))
    }

    fn finish(self) {
        drop(self.replies);
        assert_eq!(self.running.finish().ok().out, "over\n");
    }
}

#[test]
fn an_edit_takes_effect_and_deleting_it_reverts() {
    let user = User::new();
    let run = PausedRun::start(&user, "outside", &["--watch"]);
    let output = run.save(&format!("{GREETER}- {{id: plugin, config: {{greeting: Hi}}}}"));
    assert_lacks(&output, "tool-bash");
    assert_eq!(run.greeting(), "Hi, Ada!");
    run.save(GREETER);
    assert_eq!(run.greeting(), "Hello, Ada!");

    let home_patch = user.home.join("cordis.patch.yml");
    run.apply_change(|| std::fs::write(&home_patch, "- {id: tool-bash, disabled: true}").unwrap());
    assert_has(&run.result_of(bash("echo back")), &["there is no tool `bash`"]);
    run.apply_change(|| std::fs::remove_file(&home_patch).unwrap());
    assert_eq!(run.result_of(bash("echo back")), "back\n");
    run.finish();
}

#[test]
fn a_new_component_replaces_the_old_one_and_its_registrations() {
    let user = User::new();
    let run = PausedRun::start(&user, "outside", &[&user.patch("- {id: hmr, disabled: false}")]);
    let granted = GREETER.replace("{listen", "{provide: [shell], listen");
    run.save(&format!(
        "{granted}- {{id: bash-sandbox, isolate: {{shell: true}}}}\n- {{id: tool-bash, optional: true}}"
    ));
    assert_has(&run.result_of(bash("true")), &["there is no tool `bash`"]);

    run.apply_change(|| _ = std::fs::copy(guest("agent/fake-shell"), &run.component).unwrap());
    assert_has(&run.result_of(bash("rude")), &["asked for `rude`"]);
    assert_has(&run.greeting(), &["there is no tool `greet`"]);
    assert_lacks(&run.running.model.last().texts("system")[0], "Be polite.");
    run.finish();
}

#[test]
fn a_bad_edit_or_a_broken_build_keeps_the_last_good_tree_and_says_why() {
    let user = User::new();
    let run = PausedRun::start(&user, "outside", &["--watch"]);
    for (edit, why) in [
        ("- id: [", "patch.yml:"),
        ("- {id: plugin, config: {greeting: 7}}", "greeting"),
        ("- {id: plugin, config: {greeting: ''}}", "the greeting is empty"),
        ("- {id: llm, disabled: true}", "would restart agent-loop, which holds live state"),
    ] {
        assert_has(&run.save(&format!("{GREETER}{edit}")), &["keeping the plugins as they were", why]);
        assert_eq!(run.greeting(), "Hello, Ada!");
    }
    run.save(GREETER);
    assert_has(
        &run.apply_change(|| std::fs::write(&run.component, "junk").unwrap()),
        &["row \"plugin\"", "is not WebAssembly"],
    );
    assert_eq!(run.greeting(), "Hello, Ada!");
    run.finish();
}

#[test]
fn a_call_in_flight_gets_a_clear_error() {
    let user = User::new();
    let run = PausedRun::start(&user, "outside", &["--watch"]);
    run.replies.send(bash("touch began; sleep 600")).unwrap();
    wait_for("the command", || user.ws.join("began").exists());
    run.save(&format!("{GREETER}- {{id: tool-bash, disabled: true}}"));
    run.running.wait_for_requests(2);
    assert_eq!(run.running.model.last().texts("tool"), ["Error: the plugin tool-bash was unloaded"]);
    run.finish();
}

#[test]
fn the_agent_cannot_use_a_reload_to_grant_itself_anything() {
    for sandbox in ["namespaces", "landlock"] {
        let mut user = User::new();
        let run = PausedRun::start(user.set("DSH_SANDBOX", sandbox), "ws", &["--watch"]);
        let edit = || run.result_of(bash("echo '- {id: plugin, config: {greeting: Mine}}' >> patch.yml"));
        match sandbox {
            "landlock" => assert_has(&run.apply_change(|| drop(edit())), &["commands have been able to change"]),
            _ => assert_has(&edit(), &["Read-only file system"]),
        }
        assert_eq!(run.greeting(), "Hello, Ada!");
        run.finish();
    }
}

#[test]
fn a_request_outlives_the_reload_of_its_adapter() {
    let user = User::new();
    let adapter = |tokens: u32| format!("- {{id: llm-deepseek, config: {{maxTokens: {tokens}}}}}");
    let patch = user.file(user.outside.join("patch.yml"), adapter(1));
    let model = Model::new([Reply::raw(delta(json!({"content": "half"}))).then(Then::Stall), say("whole")]);
    let running = user.start_task(&["--watch", "--patch", patch.to_str().unwrap()], model);
    running.wait_for_requests(1);
    std::fs::rename(user.file(patch.with_extension("new"), adapter(2)), &patch).unwrap();
    let run = running.finish().ok();
    assert_eq!((run.out.as_str(), &run.last_request().json()["max_tokens"]), ("whole\n", &json!(2)));
}
