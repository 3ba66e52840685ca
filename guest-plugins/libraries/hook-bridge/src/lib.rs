//! Runs command hooks that were written for Claude Code or Codex. The plugin must export `agent::pre_step`,
//! `agent::turn_stopping`, `agent::disposed`, `approval::request`, `tools::pre_execute`, `tools::rewrite` and
//! `tools::post_execute`.

mod calls;
mod file;
mod matcher;
mod paths;
mod points;
mod rule;
mod run;
mod tools;
mod verdict;

use dsh_sdk::fs::fs;
use dsh_sdk::host::files;
use dsh_sdk::prelude::*;
use dsh_sdk::session::persistence;
use dsh_sdk::spill::removal;
use dsh_sdk::tools::{post_execute, pre_execute, rewrite};
use dsh_sdk::{PerAgent, agent, approval, warn};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    ClaudeCode,
    Codex,
}

impl Dialect {
    fn name(self) -> &'static str {
        if self == Self::Codex { "codex" } else { "claude-code" }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(extend("x-dsh-trusted" = true, "required" = ["configPath"]))]
pub struct Config {
    /// A JSON file with `hooks`, read once.
    #[schemars(extend("format" = "path"))]
    config_path: String,
    /// `CLAUDE_PLUGIN_ROOT`.
    plugin_root: Option<String>,
    /// `CLAUDE_PROJECT_DIR`; the session's folder by default.
    project_dir: Option<String>,
    /// What `~` stands for in the paths that hooks are given.
    #[schemars(extend("format" = "path"))]
    home_dir: String,
    /// What Codex's hooks are told that the model is.
    model: String,
    default_timeout_ms: u64,
    stderr_summary_max_chars: usize,
    /// How often Stop hooks may keep one turn going.
    max_stop_blocks: u32,
}

impl Default for Config {
    fn default() -> Self {
        let (config_path, plugin_root, project_dir, model) = Default::default();
        Self {
            config_path,
            plugin_root,
            project_dir,
            home_dir: "~".into(),
            model,
            default_timeout_ms: 600_000,
            stderr_summary_max_chars: 500,
            max_stop_blocks: 8,
        }
    }
}

struct Bridge {
    dialect: Dialect,
    config: Config,
    hooks: Vec<file::Hook>,
    /// For each agent that has begun a turn, how often Stop hooks have kept its current turn going.
    stops: PerAgent<u32>,
    /// For each agent, its calls by id.
    open_calls: PerAgent<BTreeMap<String, calls::OpenCall>>,
    /// The commands whose failure has been reported to the user.
    warned: RefCell<BTreeSet<String>>,
}
impl State for Bridge {}

pub async fn install(cx: &Context, dialect: Dialect, config: Config) -> Result<()> {
    let path = &config.config_path;
    let text = files::read(cx, path.clone(), 0, MAX_FILE_BYTES)
        .await
        .map(|part| String::from_utf8_lossy(&part.bytes.to_vec()).into_owned());
    let (hooks, skipped) =
        text.map_err(|error| error.message).and_then(|text| file::read(&text, dialect)).map_err(|why| {
            Error::config(format!("can't use the hooks in {path}: {why}. To run without them, disable this row"))
        })?;
    skipped.iter().for_each(|why| warn!("skipping part of {path}: {why}"));
    let (stops, open_calls, warned) = Default::default();
    let this = Bridge { dialect, config, hooks, stops, open_calls, warned }.install();
    if this.has_hooks_for(&["PreToolUse", "PermissionRequest"]) {
        pre_execute::listen(cx, async move |cx, call, next| this.before_tool(cx, call, next).await)?;
        rewrite::listen(cx, async move |_, call| Ok(this.take_rewrite(&call)))?;
    }
    if this.has_hooks_for(&["PermissionRequest"]) {
        approval::request::listen(cx, async move |cx, question, next| this.before_question(cx, question, next).await)?;
    }
    if this.has_hooks_for(&["PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure"]) {
        post_execute::listen(cx, async move |cx, finished, next| this.after_tool(cx, finished, next).await)?;
    }
    agent::pre_step::listen(cx, async move |cx, step, next| this.before_step(cx, step, next).await)?;
    agent::turn_stopping::listen(cx, async move |cx, turn| this.before_stop(cx, turn).await)?;
    this.open_calls.forget_disposed_agents(cx)?;
    this.stops.forget_disposed_agents(cx)
}

pub fn describe(manifest: &mut Manifest) {
    manifest.optional(persistence::NAME).optional(removal::NAME).optional(fs::NAME);
}
