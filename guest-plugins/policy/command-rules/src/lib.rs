//! Applies the user's rules to every tool that runs a command line. It only ever refuses or asks, so no rule can widen
//! the sandbox.

mod typing;

use dsh_sdk::approval::{Answer, Permission, Policy, Question, approval, permissions};
use dsh_sdk::prelude::*;
use dsh_sdk::shell::matcher::{self, Rules, Verdict};
use dsh_sdk::tools::{self, Call, CommandArgument, Traits};
use dsh_sdk::workers::OnDemand;
use serde_json::{Value, json};

/// Each rule is the start of a command, such as `git push`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(extend("x-dsh-trusted" = true))]
struct Config {
    /// Exceptions to wider rules in `ask`.
    allow: Vec<String>,
    /// Commands that run only if the user agrees.
    ask: Vec<String>,
    /// Commands that never run.
    deny: Vec<String>,
}

struct CommandRules {
    rules: Rules,
    matcher: OnDemand,
}
impl State for CommandRules {}
export!(CommandRules: tools::guard);

impl Plugin for CommandRules {
    type Config = Config;

    async fn apply(cx: Context, Config { allow, ask, deny }: Config) -> Result<()> {
        let is_restricted = !ask.is_empty() || !deny.is_empty();
        if !is_restricted && allow.is_empty() {
            return Ok(());
        }
        // A line can be made to keep a parser busy for ever.
        let matcher = OnDemand::new(cx.clone(), "command-matcher", "shell/matcher", json!({"busyMs": 5000}));
        let this = Self { rules: Rules { allow, ask, deny, extra: None }, matcher }.install();
        this.judge_line(&cx, "").await.map_err(|error| Error::config(error.message))?;
        // A guard sees a call after every rewrite, and no other policy can overrule it.
        if is_restricted {
            tools::guard::listen(&cx, async |cx, call| this.refusal(cx, call).await)?;
        }
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(matcher::NAME).optional(approval::NAME).optional(permissions::NAME);
    }
}

impl CommandRules {
    async fn judge_line(&self, cx: &Context, line: &str) -> Result<Verdict> {
        self.matcher.run(matcher::judge(cx, self.rules.clone(), line.into())).await
    }

    async fn judge(&self, cx: &Context, place: &CommandArgument, arguments: &Value, line: &str) -> Verdict {
        let unclear = |why: &str| Verdict::Unclear(format!("the rules can't be checked, since {why}"));
        if place.dialect != "bash" {
            return unclear("they know only bash");
        }
        let doubt = place.submit.as_ref().and_then(|submit| typing::doubt(line, arguments[submit] != false));
        match (self.judge_line(cx, line).await, doubt) {
            (Ok(denial @ Verdict::Deny(_)), _) => denial,
            (_, Some(why)) => unclear(why),
            (Ok(verdict), None) => verdict,
            (Err(error), None) => unclear(&format!("the parser failed: {error}")),
        }
    }

    /// Returns why the call may not run, if it may not.
    async fn refusal(&self, cx: &Context, call: Call) -> Result<Option<String>> {
        let Some(place) = call.traits.as_ref().and_then(Traits::command_argument) else { return Ok(None) };
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        let Some(line) = arguments[&place.argument].as_str() else {
            return Ok(Some(format!("the arguments must be a JSON object with a string `{}`", place.argument)));
        };
        let (why, permission, advice) = match self.judge(cx, &place, &arguments, line).await {
            Verdict::Run => return Ok(None),
            Verdict::Deny(why) => return Ok(Some(format!("{why}, so nothing ran; don't work around the user's rule"))),
            Verdict::Ask(why) => (why, Some(Permission { kind: "command".into(), subject: line.into() }), ""),
            // The same text may run something else next time, so a yes is not remembered.
            Verdict::Unclear(why) => (why, None, "; if the rules allow what you mean, write it as plain commands"),
        };
        let outcome = ask(cx, &call, &why, line, permission).await?;
        Ok(outcome.map(|outcome| format!("this call needs approval ({why}), and {outcome}{advice}")))
    }
}

/// Returns what happened instead, unless the user agrees.
async fn ask(
    cx: &Context,
    call: &Call,
    why: &str,
    line: &str,
    permission: Option<Permission>,
) -> Result<Option<&'static str>> {
    let Some(agent) = call.agent.clone() else { return Ok(Some("nobody could be asked")) };
    let (tool_name, call_id) = (call.name.clone(), Some(call.id.clone()));
    let (reason, detail) = (Some(why.into()), Some(line.into()));
    let question = Question { agent: agent.clone(), tool_name, call_id, reason, detail, extra: None };
    Ok(Some(match question.ask(cx, permission).await.unwrap_or(Answer::Unavailable) {
        Answer::AllowedOnce => return Ok(None),
        Answer::Rejected if approval::policy_of(cx, agent).await? == Policy::Never => {
            "this session's approval policy is `never`"
        }
        Answer::Rejected => "it was rejected",
        Answer::Cancelled => "the question was cancelled",
        Answer::Unavailable => "nobody could be asked",
    }))
}
