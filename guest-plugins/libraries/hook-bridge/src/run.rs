//! Runs the hooks of one point, one by one, in the agent's sandbox.

use crate::file::Hook;
use crate::verdict::{Decision, Verdict};
use crate::{Bridge, Dialect};
use dsh_sdk::agent::agents;
use dsh_sdk::fs::fs;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::session::{self, CancelCause, EventData, log, persistence};
use dsh_sdk::shell::{Captured, ShellRequest, shell};
use dsh_sdk::spill::removal;
use dsh_sdk::subprocess::ExitStatus;
use dsh_sdk::{available, monotonic, text, uuid, warn};
use serde_json::{Value, json};

const MAX_ANSWER_BYTES: u64 = 16 << 20;

impl Bridge {
    pub fn has_hooks_for(&self, points: &[&str]) -> bool {
        self.hooks.iter().any(|hook| points.contains(&hook.point))
    }

    /// Runs the hooks of a point that is not about a call. `subject` is the text that matchers are tested against, at
    /// the points that have one.
    pub async fn run(
        &self,
        cx: &Context,
        agent: &str,
        point: &str,
        subject: Option<&str>,
        fields: Value,
    ) -> Result<Verdict> {
        let applies =
            |hook: &&Hook| hook.point == point && subject.is_none_or(|name| hook.matcher.matches(&[name], name));
        self.run_all(cx, agent, point, Vec::from_iter(self.hooks.iter().filter(applies)), fields).await
    }

    /// `fields` are added to the hooks' input.
    pub async fn run_all(
        &self,
        cx: &Context,
        agent: &str,
        point: &str,
        hooks: Vec<&Hook>,
        fields: Value,
    ) -> Result<Verdict> {
        let mut verdict = Verdict::default();
        if hooks.is_empty() {
            return Ok(verdict);
        }
        let header = log::header_of(cx, agent.into()).await?;
        let turn = match log::latest(cx, agent.into(), "turn/start".into()).await?.map(|event| event.data) {
            Some(EventData::TurnStart(turn)) => turn,
            _ => 0,
        };
        let cwd = header.cwd.clone().unwrap_or("/".into());
        let transcript = if available(persistence::NAME) { persistence::locate(cx, header).await? } else { None };
        let mut input = json!({
            "session_id": agent, "transcript_path": transcript, "cwd": cwd, "hook_event_name": point, "permission_mode": "default",
        });
        if self.dialect == Dialect::Codex {
            (input["model"], input["turn_id"]) = (json!(self.config.model), json!(turn.to_string()));
        }
        input.as_object_mut().expect("it is an object").extend(fields.as_object().cloned().unwrap_or_default());

        let confined = policy::confine(cx, Some(agent.into())).await?;
        for hook in hooks {
            let env = self.variables(&cwd);
            let request = ShellRequest {
                dialect: hook.shell.into(),
                command: command_line(hook, &env)?,
                cwd: cwd.clone(),
                timeout_ms: Some(hook.timeout_ms.unwrap_or(self.config.default_timeout_ms)),
                env,
                stdin: Some(format!("{input}\n")),
                agent: Some(agent.into()),
                extra: None,
            };
            let own = self.run_one(&confined, agent, turn, hook, request).await?;
            // The next hook gets the result as this one left it, or it would undo a redaction.
            if let Some(output) = &own.updated_output {
                input["tool_response"] = output.clone();
            }
            verdict.merge(own);
        }
        if let Decision::Halt(why) = &verdict.decision {
            agents::cancel(cx, agent.into(), CancelCause::Hook(why.clone()), true).await?;
        }
        Ok(verdict)
    }

    /// The folders are passed as variables for the shell to expand, so that a folder's name never becomes code.
    fn variables(&self, cwd: &str) -> Vec<(String, String)> {
        let project = ("CLAUDE_PROJECT_DIR".into(), self.config.project_dir.as_deref().unwrap_or(cwd).into());
        let plugin = self.config.plugin_root.clone().map(|root| ("CLAUDE_PLUGIN_ROOT".into(), root));
        [project].into_iter().chain(plugin).collect()
    }

    async fn run_one(
        &self,
        cx: &Context,
        agent: &str,
        turn: u32,
        hook: &Hook,
        request: ShellRequest,
    ) -> Result<Verdict> {
        let (point, id, began) = (hook.point, uuid(), monotonic());
        let record = async |event_type, mut data: Value| {
            data.as_object_mut().expect("it is an object").retain(|_, value| !value.is_null());
            session::append(cx, agent, EventData::other(event_type, &data)?).await
        };
        let dialect = self.dialect.name();
        record(
            "hook/invoked",
            json!({"turn": turn, "point": point, "dialect": dialect, "matcher": hook.matcher.text, "handlerId": id}),
        )
        .await?;
        let (code, stdout, stderr) = match shell::run(cx, request).await {
            Ok(result) if result.timed_out => {
                (None, String::new(), format!("it timed out after {} ms", result.timeout_ms))
            }
            Ok(result) => {
                let code = if let ExitStatus::Code(code) = result.status { Some(code) } else { None };
                match whole_answer(cx, agent, result.stdout).await {
                    Some(stdout) => (code, stdout, result.stderr.text),
                    // What could not be read may be a denial or a redaction, so it counts as the exit code that blocks.
                    None => (Some(2), String::new(), format!("the answer of a {point} hook is too long to be read")),
                }
            }
            Err(error) => (None, String::new(), error.message),
        };
        let mut verdict = Verdict::of(point, code, &stdout, &stderr);
        let summary = Some(text::first_chars(stderr.trim(), self.config.stderr_summary_max_chars))
            .filter(|text| !text.is_empty());
        let failure = format!("the {point} hook `{}` failed", text::head(&hook.command, 80));
        let cause = summary.unwrap_or("it gave no decision that can be read");
        if hook.is_async {
            verdict = Verdict { contexts: verdict.contexts, user_message: verdict.user_message, ..Verdict::default() };
        } else if verdict.has_failed && hook.blocks_on_failure {
            verdict.decision = Decision::Block(format!("{failure}, and it is set to block then: {cause}"));
        }
        let result = json!({
            "turn": turn, "point": point, "handlerId": id, "decision": verdict.decision.name(), "exitCode": code,
            "stderrSummary": summary, "durationMs": (monotonic() - began).as_millis() as u64,
        });
        record("hook/result", result).await?;
        cx.check()?;
        if verdict.has_failed && !hook.blocks_on_failure && self.warned.borrow_mut().insert(hook.command.clone()) {
            warn!("{failure}, which blocks nothing: {cause}");
        }
        verdict
            .user_message
            .iter()
            .for_each(|user_message| warn!("a {point} hook says: {}", text::head(user_message, 500)));
        Ok(verdict)
    }
}

/// The shell keeps only the ends of long output, but JSON is of use only whole. The rest is in a spill file.
async fn whole_answer(cx: &Context, agent: &str, stdout: Captured) -> Option<String> {
    if !stdout.truncated || !stdout.text.trim_start_matches('\u{feff}').trim_start().starts_with('{') {
        return Some(stdout.text);
    }
    let path = stdout.spill_path?;
    let part = fs::read(cx, path.clone(), 0, MAX_ANSWER_BYTES).await;
    _ = removal::remove_named_in(cx, agent.into(), path).await;
    let part = part.ok().filter(|part| part.info.size <= MAX_ANSWER_BYTES)?;
    Some(String::from_utf8_lossy(&part.bytes.to_vec()).into_owned())
}

/// A hook that has `args` is quoted word by word, so that the shell only starts it.
fn command_line(hook: &Hook, folders: &[(String, String)]) -> Result<String> {
    let Some(args) = &hook.args else { return Ok(hook.command.clone()) };
    let fill = |word: &String| {
        folders.iter().fold(word.clone(), |word, (name, path)| word.replace(&format!("${{{name}}}"), path))
    };
    let words = Vec::from_iter([&hook.command].into_iter().chain(args).map(fill));
    let quoted = shlex::try_join(words.iter().map(String::as_str));
    quoted
        .map(|line| format!("exec -- {line}"))
        .map_err(|why| Error::config(format!("a hook's `args` are not valid: {why}")))
}
