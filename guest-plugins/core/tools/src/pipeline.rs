//! The stages that every call passes. Whatever goes wrong in one becomes the call's outcome.

use crate::arguments;
use crate::catalog::{Catalog, Tool};
use crate::presentation::Presentation;
use dsh_sdk::approval::{Answer, Question, approval};
use dsh_sdk::event::has_listeners;
use dsh_sdk::llm::{Block, Content, Message, PluginSource, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{
    self, Call, Concurrency, FinishedCall, Outcome, Permission, RUN_CODE, Review, Traits, Verdict, hooks,
};
use dsh_sdk::{Entry, extra, schema};
use std::rc::Rc;

/// Notes are never spilled, and stay in every later request.
const MAX_NOTES: usize = 64;
const MAX_NOTES_BYTES: usize = 512 << 10;

/// Two policies could otherwise rewrite a call back and forth for ever.
const MAX_REWRITES: usize = 8;

pub struct Execution {
    call: Call,
    /// The tool as it was when the call was admitted, so that the policies and the body see the same tool.
    tool: Option<Rc<Entry<Tool>>>,
    stage: Stage,
}

enum Stage {
    Allowed,
    /// The call was denied or has run, and its outcome has yet to be reviewed.
    Unreviewed(Outcome),
    /// A listener failed, or the mode does not offer the tool. The call skips the review.
    Failed(Error),
}

impl Execution {
    pub async fn admit(cx: &Context, mut call: Call) -> Self {
        if call.parent_id.is_none() && !Presentation::get().is_direct(&cx.scopes(), &call.name) {
            let why = format!("there is no tool `{}` to call directly; call tools from {RUN_CODE}", call.name);
            return Self { call, tool: None, stage: Stage::Failed(Error::new("UNKNOWN_TOOL", why)) };
        }
        let tool = Catalog::get().find(cx, &call.name);
        call.traits = tool.as_ref().map(|tool| tool.value.definition.traits.clone());
        // Strings are converted first, so that the policies judge the values that the body will get.
        call.arguments = tool.as_ref().and_then(|tool| tool.value.converted(&call.arguments)).unwrap_or(call.arguments);
        let stage = match denial_reason(cx, &mut call, tool.as_deref()).await {
            Ok(None) => Stage::Allowed,
            Ok(Some(reason)) => Stage::Unreviewed(Error::new("TOOL_DENIED", reason).into()),
            Err(error) => Stage::Failed(error),
        };
        Self { call, tool, stage }
    }

    pub async fn run(mut self, cx: &Context) -> Self {
        if !matches!(self.stage, Stage::Allowed) {
            return self;
        }
        let (call, tool) = (self.call.clone(), self.tool.clone());
        let body = async move |cx: &Context, _| Ok(run_body(cx, call, tool).await.unwrap_or_else(Outcome::from));
        self.stage = match tools::execute::dispatch(cx, Some(&tagged_topic(&self.call)), self.call.clone(), body).await
        {
            Ok(outcome) if outcome.error.is_none() && cx.is_cancelled() => Stage::Unreviewed(finished_late(outcome)),
            Ok(outcome) => Stage::Unreviewed(outcome),
            Err(error) => Stage::Failed(error),
        };
        self
    }

    pub async fn finish(self, cx: &Context) -> Outcome {
        let Self { call, tool, stage } = self;
        let tool = tool.as_deref().map(|tool| &tool.value);
        let mut outcome = match stage {
            Stage::Allowed => Error::new("ABORTED_BEFORE_DISPATCH", "the call never ran").into(),
            Stage::Unreviewed(outcome) => review(cx, &call, tool, outcome).await.unwrap_or_else(Outcome::from),
            Stage::Failed(error) => error.into(),
        };
        let finished = |outcome: &Outcome| FinishedCall { call: call.clone(), outcome: outcome.clone() };
        if let Some(hooks) = tool.and_then(|tool| tool.privileges.hooks.as_ref()) {
            match hooks::finalize(hooks, cx, finished(&outcome)).await {
                Ok(content) => outcome.content = content,
                Err(error) => outcome = error.into(),
            }
        }
        outcome.set_only_read_files(call.traits.as_ref().is_some_and(Traits::only_reads_files));
        _ = tools::result::dispatch(cx, Some(&call.name), || finished(&outcome)).await;
        outcome
    }
}

pub async fn is_parallel(cx: &Context, mut call: Call) -> bool {
    let Some(tool) = Catalog::get().find(cx, &call.name) else { return false };
    let converted = tool.value.converted(&call.arguments).unwrap_or(call.arguments);
    let Ok(arguments) = arguments::checked(&tool.value.schemas().parameters, &converted) else { return false };
    call.arguments = arguments;
    match (tool.value.definition.concurrency, &tool.value.privileges.hooks) {
        (Concurrency::PerCall, Some(hooks)) => hooks::is_parallel(hooks, cx, call).await == Ok(true),
        (concurrency, _) => concurrency == Concurrency::Parallel,
    }
}

/// The tool's name, and a line for each tag. The model's word for an unknown tool can't bring tags of its own.
fn tagged_topic(call: &Call) -> String {
    let Some(traits) = &call.traits else { return call.name.replace('\n', " ") };
    let tags =
        [("read-only", traits.read_only), ("paged", traits.is_paged()), ("untimed", traits.timeout_ms.is_none())];
    tags.iter().filter(|(_, applies)| *applies).fold(call.name.clone(), |topic, (tag, _)| topic + "\n" + tag)
}

/// Runs every policy, and takes the strictest answer. If one gives other arguments, the call takes those and every policy judges it again.
async fn permission(cx: &Context, call: &mut Call, tool: Option<&Entry<Tool>>) -> Result<Permission> {
    let mut strictest = Permission::Allow;
    for _ in 0..=MAX_REWRITES {
        let (allow, is_denial) = (|| Permission::Allow, |answer: &Permission| matches!(answer, Permission::Deny(_)));
        for answer in
            tools::pre_execute::dispatch_separately(cx, Some(&call.name), || call.clone(), allow, is_denial).await?
        {
            strictest = match (strictest, answer) {
                (_, denial @ Permission::Deny(_)) => return Ok(denial),
                (Permission::Ask(Some(first)), Permission::Ask(Some(second))) if !first.contains(&second) => {
                    Permission::Ask(Some(format!("{first}; {second}")))
                }
                (kept, Permission::Allow) | (kept @ Permission::Ask(Some(_)), _) => kept,
                (_, question) => question,
            };
        }
        let Some(rewritten) = tools::rewrite::dispatch(cx, Some(&call.name), || call.clone()).await? else {
            return Ok(strictest);
        };
        call.arguments = tool.and_then(|tool| tool.value.converted(&rewritten)).unwrap_or(rewritten);
    }
    Ok(Permission::Deny(format!("policies have rewritten this call over {MAX_REWRITES} times")))
}

/// Runs the policies, then approval, then the guards. Returns the reason if one of them denies the call.
async fn denial_reason(cx: &Context, call: &mut Call, tool: Option<&Entry<Tool>>) -> Result<Option<String>> {
    match permission(cx, call, tool).await? {
        Permission::Allow => {}
        Permission::Deny(reason) => return Ok(Some(reason)),
        Permission::Ask(reason) => {
            let outcome = match ask(cx, call, reason.clone()).await {
                Answer::AllowedOnce => None,
                Answer::Rejected => Some("it was rejected"),
                Answer::Cancelled => Some("the question was cancelled"),
                Answer::Unavailable => Some("nobody could be asked"),
            };
            if let Some(outcome) = outcome {
                let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
                return Ok(Some(format!("this call needs approval{reason}, and {outcome}")));
            }
        }
    }
    tools::guard::dispatch(cx, Some(&tagged_topic(call)), || call.clone()).await
}

async fn ask(cx: &Context, call: &Call, reason: Option<String>) -> Answer {
    let Some(agent) = call.agent.clone() else { return Answer::Unavailable };
    let (tool_name, call_id, detail) = (call.name.clone(), Some(call.id.clone()), Some(call.arguments.clone()));
    let mut question = Question { agent, tool_name, call_id, reason, detail, extra: None };
    extra::set(&mut question.extra, "arguments", call.arguments.as_str());
    approval::ask(cx, question).await.unwrap_or(Answer::Unavailable)
}

async fn run_body(cx: &Context, mut call: Call, tool: Option<Rc<Entry<Tool>>>) -> Result<Outcome> {
    let tool = tool.ok_or_else(|| {
        let names: Vec<_> = Catalog::get().visible(cx).iter().map(|tool| tool.name.clone()).collect();
        let why =
            Catalog::get().former_owner(&call.name).map(|row| format!(" now, as {row} is restarting or has stopped"));
        let missing = format!("there is no tool `{}`{}", call.name, why.unwrap_or_default());
        Error::new("UNKNOWN_TOOL", format!("{missing}; the tools are {}", names.join(", ")))
    })?;
    call.arguments = arguments::checked(&tool.value.schemas().parameters, &call.arguments)
        .map_err(|why| Error::new("INVALID_ARGS", format!("invalid arguments for {}: {why}", call.name)))?;
    if cx.is_cancelled() {
        return Err(Error::new("ABORTED_BEFORE_DISPATCH", "the call was cancelled before it began"));
    }
    let ran = tools::tool::run(&tool.handle, cx, call).await;
    if ran.as_ref().is_err_and(|error| error.is("DIED")) {
        Catalog::get().wait_for_restart(cx, &tool.handle.owner()).await;
    }
    let mut outcome = ran.map_err(|error| match error == Error::aborted() {
        true => Error::new(&error.code, "the call began and was then cancelled, so it may have done part of its work"),
        false => error,
    })?;
    match (&outcome.error, &outcome.value) {
        (None, value) => check_output(&tool.value, value.as_deref().unwrap_or("null"))?,
        (Some(_), _) => outcome.value = None,
    }
    outcome.concludes_turn &= tool.value.privileges.may_conclude && outcome.error.is_none();
    // The notes of `run_code` come from its nested calls. They have passed this check already and keep their authors.
    if tool.name == RUN_CODE {
        return Ok(outcome);
    }
    outcome.contexts = outcome.contexts.into_iter().map(|context| as_note(context, tool.handle.owner())).collect();
    let bytes: usize = outcome.contexts.iter().map(|note| note.text().len()).sum();
    if outcome.contexts.len() > MAX_NOTES || bytes > MAX_NOTES_BYTES {
        let why = format!("{} followed its result with over {MAX_NOTES} notes or {MAX_NOTES_BYTES} bytes", tool.name);
        return Err(Error::new("INVALID_TOOL_OUTPUT", why));
    }
    Ok(outcome)
}

/// A call that ends well after it was cancelled counts as aborted, but the model must learn that it had its effect.
fn finished_late(Outcome { content, meta, .. }: Outcome) -> Outcome {
    let mut aborted = Outcome::from(Error::new("ABORTED", "the call was cancelled too late to stop it. Its result:\n"));
    aborted.content.extend(content);
    Outcome { meta, ..aborted }
}

/// Attributes a note to the tool's row, so that it can't pose as the user, the system or another call.
fn as_note(Message { mut content, source, .. }: Message, row: String) -> Message {
    content.retain(|block| matches!(block, Block::Text(_) | Block::Image(_)));
    let source = match source {
        Source::Plugin(claimed) => PluginSource { plugin: row, ..claimed },
        _ => PluginSource { plugin: row, form: None, extra: None },
    };
    Message::new(Role::User, Source::Plugin(source), content)
}

fn check_output(tool: &Tool, value: &str) -> Result<()> {
    let parsed = serde_json::from_str(value).map_err(|error| error.to_string());
    parsed.and_then(|mut value| schema::conform(&tool.schemas().output, &mut value)).map_err(|why| {
        Error::new(
            "INVALID_TOOL_OUTPUT",
            format!("the output of {} does not fit its schema: {why}", tool.definition.name),
        )
    })
}

fn is_short(outcome: &Outcome) -> bool {
    let lengths = outcome.content.iter().map(|part| if let Content::Text(text) = part { text.len() } else { 0 });
    lengths.sum::<usize>() <= tools::SHORT_BYTES
}

async fn review(cx: &Context, call: &Call, tool: Option<&Tool>, mut outcome: Outcome) -> Result<Outcome> {
    let topic = tagged_topic(call);
    if is_short(&outcome) && !has_listeners(cx, tools::post_execute::NAME, Some(&format!("{topic}\nshort"))) {
        return Ok(outcome);
    }
    let finished = FinishedCall { call: call.clone(), outcome: outcome.clone() };
    let accept = async |_: &Context, _| Ok(Review::of(Verdict::Accept));
    let Review { verdict, contexts, extra } = tools::post_execute::dispatch(cx, Some(&topic), finished, accept).await?;
    outcome.meta.take_if(|_| extra::get(&extra, "redacted") == true);
    match verdict {
        Verdict::Accept => {}
        Verdict::ReplaceContent(content) => outcome.content = content,
        Verdict::ReplaceValue(value) => {
            let tool = tool.filter(|_| outcome.error.is_none());
            let tool =
                tool.ok_or_else(|| Error::new("INVALID_TOOL_OUTPUT", "a listener gave a value to a failed call"))?;
            check_output(tool, &value)?;
            outcome.content = match &tool.privileges.hooks {
                Some(hooks) => hooks::render(hooks, cx, call.clone(), value.clone()).await?,
                None => vec![Content::Text(serde_json::from_str(&value).unwrap_or_else(|_| value.clone()))],
            };
            // `meta` was made from the old value, and may hold what the listener took out.
            (outcome.value, outcome.meta) = (Some(value), None);
        }
        Verdict::Block(feedback) => outcome = Error::new("TOOL_BLOCKED", feedback).into(),
    }
    outcome.contexts.extend(contexts);
    Ok(outcome)
}
