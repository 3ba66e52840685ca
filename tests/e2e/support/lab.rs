//! A profile with no bundles, and a kernel that runs it inside the test, to be driven through its own API.

use super::{User, insert, row};
use dsh::tree::{ProfileSpec, Tree};
use dsh_config::Environment;
use dsh_kernel::{FiberState, Row, Settings, Source, Status};
use serde_json::{Value, json};

pub const EVENTS: [&str; 5] =
    ["acme:lab/notice", "acme:lab/gather", "acme:lab/vote", "acme:lab/veto", "acme:lab/shape"];
pub const CONTROL: &str = "acme:lab/control";

/// Makes the profile `lab`, with these rows alone.
pub fn lab_profile(user: &User, rows: &[Value]) {
    let folder = user.home.join("profiles/lab");
    user.file(folder.join("package.json"), json!({"dsh": {"profile": {"bundles": []}}}).to_string());
    user.file(folder.join("cordis.patch.yml"), insert(rows));
}

pub fn journal() -> Value {
    row("lab/journal", json!({"grants": {"provide": ["acme:lab/journal"]}}))
}

pub fn listener(id: &str, mut config: Value) -> Value {
    config.as_object_mut().unwrap().entry("mark").or_insert(id.into());
    let events = [&EVENTS[..], &["internal/update"]].concat();
    row("lab/listener", json!({"id": id, "config": config, "grants": {"listen": events}}))
}

pub fn dispatcher(steps: &[&str]) -> Value {
    let grants = json!({"app": true, "console": true, "provide": [CONTROL], "dispatch": EVENTS, "listen": EVENTS});
    row("lab/dispatcher", json!({"config": {"steps": steps}, "grants": grants}))
}

/// The tool registry, the system prompt, and a guest that reports on them.
pub fn registries() -> Vec<Value> {
    let high_limits = json!({"handles": 10_000});
    let tool_events = ["pre-execute", "rewrite", "guard", "execute", "post-execute", "result", "change"];
    let tool_events = tool_events.map(|event| format!("tools/{event}"));
    let tool_services = ["tools/registry", "tools/scoping", "tools/catalog", "tools/presentation", "tools/executor"];
    let prompt = json!({"provide": ["system-prompt", "system-prompt/registry"], "dispatch": ["system-prompt/assemble", "system-prompt/change"]});
    vec![
        json!({"id": "tools", "name": "tools", "limits": high_limits, "grants": {"provide": tool_services, "dispatch": tool_events}}),
        json!({"id": "system-prompt", "name": "system-prompt", "config": {"includeHarnessIdentity": false}, "grants": prompt}),
        row("lab/inspector", json!({"grants": {"provide": [CONTROL], "call": ["system-prompt", "tools/executor"]}})),
    ]
}

/// A row for the guest `holder`. `marker` is the only argument of the guest's process, so a test can find that process.
pub fn holder(id: &str, marker: &str) -> Value {
    let grants = json!({"provide": [CONTROL], "listen": ["tools/execute"], "process": [{"program": "sleep"}]});
    let config = json!({"name": id, "argv": ["sleep", marker]});
    row(
        "lab/holder",
        json!({"id": id, "optional": true, "isolate": {CONTROL: true}, "config": config, "grants": grants}),
    )
}

/// How many `sleep MARKER` processes there are.
pub fn sleepers(marker: &str) -> usize {
    let command_lines =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    command_lines.filter(|line| *line == format!("sleep\0{marker}\0").as_bytes()).count()
}

/// Asserts the number of `sleep MARKER` processes. It waits for missing ones, since a new process shows its arguments
/// only after a moment, but not for extra ones, since a killed process is gone at once.
#[track_caller]
pub fn assert_sleepers(marker: &str, count: usize) {
    assert!(sleepers(marker) <= count, "there are {} programs, not {count}", sleepers(marker));
    super::wait_for("the programs to show", || sleepers(marker) == count);
}

pub struct Lab {
    pub tree: Tree,
    pub user: User,
}

impl Lab {
    pub async fn boot(rows: &[Value]) -> Self {
        let user = User::new();
        lab_profile(&user, rows);
        let variables = user.env.clone();
        let environment = Environment::load(variables, user.ws.clone(), super::DSH).unwrap();
        let mut tree =
            Tree::new(environment, ProfileSpec { profile: "lab".into(), ..ProfileSpec::default() }, Vec::new())
                .unwrap();
        tree.boot().await.unwrap();
        Self { tree, user }
    }

    /// The kernel's form of a row that names a test guest.
    pub fn row(&self, spec: &Value) -> Row {
        let plugin =
            self.tree.kernel.load(&Source::read(spec["name"].as_str().unwrap().as_ref()).unwrap(), || {}).unwrap();
        Row {
            optional: spec["optional"] == true,
            inject: serde_json::from_value(spec["inject"].clone()).unwrap_or_default(),
            isolate: spec["isolate"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, _)| (key.clone(), spec["id"].to_string()))
                .collect(),
            ..Row::new(spec["id"].as_str().unwrap(), plugin, settings(spec))
        }
    }

    pub async fn mount(&self, spec: &Value) {
        self.tree.kernel.mount(self.row(spec));
        self.tree.kernel.settled().await;
    }

    pub async fn unmount(&self, id: &str) {
        self.tree.kernel.unmount(id).await;
        self.tree.kernel.settled().await;
    }

    pub async fn read(&self, id: &str, field: &str) -> Vec<String> {
        serde_json::from_value(self.tree.kernel.read(id, field).await.unwrap()).unwrap()
    }

    pub async fn crash(&self, id: &str) {
        assert!(self.tree.kernel.read(id, "crash").await.unwrap_err().contains("as asked"));
    }

    pub fn status(&self, id: &str) -> Option<Status> {
        self.tree.kernel.statuses().into_iter().find(|status| status.id == id)
    }

    pub fn is_active(&self, id: &str) -> bool {
        self.status(id).is_some_and(|status| status.state == FiberState::Active)
    }
}

pub fn settings(spec: &Value) -> Settings {
    let object = |key| spec[key].as_object().cloned().unwrap_or_default();
    Settings { config: object("config"), grants: object("grants") }
}
