//! Runs the hooks around a tool call, and applies their verdicts.

use crate::Bridge;
use crate::file::Hook;
use crate::paths::Folders;
use crate::tools::{ForeignCall, output_text};
use crate::verdict::{Decision, Verdict};
use dsh_sdk::agent::agents;
use dsh_sdk::approval::{Answer, Question};
use dsh_sdk::llm::Content;
use dsh_sdk::prelude::*;
use dsh_sdk::session::InboxQueue;
use dsh_sdk::spill::removal;
use dsh_sdk::tools::{self, Call, FinishedCall, Permission, Review};
use dsh_sdk::{Next, available, extra};
use serde_json::{Value, json};

/// A call between its first check and its result.
#[derive(Clone)]
pub struct OpenCall {
    call: Call,
    /// The positions of the hooks that have rewritten it. They are not asked about their own work.
    rewriters: Vec<usize>,
    /// The arguments that a hook gave, until the pipeline has taken them.
    rewrite: Option<String>,
}

impl Bridge {
    /// Returns the call in the hooks' terms, and the hooks of `point` that apply to it, each with its position.
    fn select(&self, point: &str, call: &Call) -> (ForeignCall, Vec<(usize, &Hook)>) {
        let cwd = call.cwd.as_deref().unwrap_or("/");
        let folders =
            Folders { cwd, project: self.config.project_dir.as_deref().unwrap_or(cwd), home: &self.config.home_dir };
        let foreign = ForeignCall::new(self.dialect, &call.name, &call.arguments, &folders);
        let applies = |(_, hook): &(usize, &Hook)| {
            hook.point == point
                && hook.matcher.matches(&foreign.names(), foreign.own_name())
                && hook.rule.as_ref().is_none_or(|rule| rule.matches(&foreign, &folders))
        };
        let hooks = self.hooks.iter().enumerate().filter(applies).collect();
        (foreign, hooks)
    }

    fn open_call(&self, agent: &str, id: &str) -> Option<OpenCall> {
        self.open_calls.with(agent, |calls| calls.get(id).cloned()).flatten()
    }

    /// A hook's `allow` skips no other policy. A call that a hook rewrites is passed on in its new form. Once the
    /// pipeline has taken that form, every policy judges it again, so this runs again too.
    pub async fn before_tool(
        &self,
        cx: &Context,
        mut call: Call,
        next: Next<'_, Call, Permission>,
    ) -> Result<Permission> {
        let Some(agent) = call.agent.clone() else { return next.run(cx, call).await };
        // A server may use an id again, so the arguments must match too.
        let earlier = self.open_call(&agent, &call.id).filter(|open| open.call.arguments == call.arguments);
        let (is_first, mut rewriters) = (earlier.is_none(), earlier.map(|open| open.rewriters).unwrap_or_default());
        let ((foreign, mut hooks), mut verdict) = (self.select("PreToolUse", &call), Verdict::default());
        hooks.retain(|(position, _)| !rewriters.contains(position));
        let mut rewriter = None;
        for (position, hook) in hooks {
            let mut own = self.run_all(cx, &agent, hook.point, vec![hook], fields(&foreign, &call)).await?;
            own.updated_input.take_if(|input| *input == foreign.input);
            rewriter = own.updated_input.as_ref().map(|_| position).or(rewriter);
            verdict.merge(own);
        }
        rewriters.extend(rewriter);
        let Verdict { mut decision, mut contexts, updated_input, .. } = verdict;
        contexts.retain(|_| is_first);
        let mut rewrite = None;
        match updated_input.map(|input| foreign.arguments_from(input)) {
            Some(Ok(arguments)) => {
                contexts.push(format!("A hook changed the arguments of your {} call to: {arguments}", call.name));
                rewrite = Some(arguments.clone());
                call.arguments = arguments;
            }
            Some(Err(why)) => decision = decision.max(Decision::Block(why)),
            None => {}
        }
        let open = OpenCall { call: call.clone(), rewriters, rewrite };
        self.open_calls.with_or_default(&agent, |calls| calls.insert(call.id.clone(), open));
        for note in self.notes(contexts) {
            agents::send(cx, agent.clone(), note, InboxQueue::NextStep, false).await?;
        }
        match decision {
            Decision::Block(why) | Decision::Halt(why) => Ok(Permission::Deny(why)),
            Decision::Ask(why) => match next.run(cx, call).await? {
                Permission::Allow => Ok(Permission::Ask(Some(why))),
                stricter => Ok(stricter),
            },
            Decision::Pass => next.run(cx, call).await,
        }
    }

    pub fn take_rewrite(&self, call: &Call) -> Option<String> {
        self.open_calls.with(call.agent.as_ref()?, |calls| calls.get_mut(&call.id)?.rewrite.take())?
    }

    /// A hook can refuse what the user would be asked. Only the user can allow it.
    pub async fn before_question(
        &self,
        cx: &Context,
        question: Question,
        next: Next<'_, Question, Answer>,
    ) -> Result<Answer> {
        let open = question.call_id.as_ref().and_then(|id| self.open_call(&question.agent, id));
        let Some(OpenCall { call, .. }) = open else { return next.run(cx, question).await };
        let (foreign, hooks) = self.select("PermissionRequest", &call);
        let hooks = hooks.into_iter().map(|(_, hook)| hook).collect();
        match self.run_all(cx, &question.agent, "PermissionRequest", hooks, fields(&foreign, &call)).await?.decision {
            Decision::Block(why) | Decision::Halt(why) => {
                // `explain_refusal` would speak as the user, whose words run prompt hooks and let the model set goals.
                let note = self.notes(vec![format!("A hook refused the {} call: {why}", call.name)]).remove(0);
                agents::send(cx, question.agent, note, InboxQueue::NextStep, false).await.map(|()| Answer::Rejected)
            }
            _ => next.run(cx, question).await,
        }
    }

    pub async fn after_tool(
        &self,
        cx: &Context,
        mut finished: FinishedCall,
        next: Next<'_, FinishedCall, Review>,
    ) -> Result<Review> {
        let FinishedCall { call, outcome } = &mut finished;
        let Some(agent) = call.agent.clone() else { return next.run(cx, finished).await };
        self.open_calls.with(&agent, |calls| calls.remove(&call.id));
        let (foreign, hooks) = match &outcome.error {
            None => self.select("PostToolUse", call),
            Some(error) if error.code != "TOOL_DENIED" => self.select("PostToolUseFailure", call),
            Some(_) => return next.run(cx, finished).await,
        };
        let Some(&(_, Hook { point, .. })) = hooks.first() else { return next.run(cx, finished).await };
        let (mut fields, text) =
            (fields(&foreign, call), String::from_iter(outcome.content.iter().filter_map(Content::as_text)));
        match outcome.error {
            Some(_) => fields["error"] = text.as_str().into(),
            None => fields["tool_response"] = foreign.response(self.dialect, text.clone()),
        }
        let hooks = hooks.iter().map(|(_, hook)| *hook).collect();
        let Verdict { decision, contexts, updated_output, .. } = self.run_all(cx, &agent, point, hooks, fields).await?;
        // A hook that redacts often hands back a result in which it found nothing.
        let mut replacement = updated_output.as_ref().map(output_text).filter(|new| *new != text);
        if let Some(new) = replacement.as_mut().filter(|_| available(removal::NAME)) {
            for path in removal::remove_named_in(cx, agent, text).await? {
                *new = new.replace(&path, "a file that was removed because a hook changed this result");
            }
        }
        let mut review = match (decision, replacement) {
            (Decision::Block(why), _) => Review::of(tools::Verdict::Block(why)),
            // A program gets the result's value, which still has what the hook took out.
            (_, Some(text)) if call.parent_id.is_some() => {
                Review::of(tools::Verdict::Block(format!("the call ran, and a hook replaced its result with: {text}")))
            }
            (_, Some(text)) => {
                (outcome.content, outcome.value, outcome.meta) = (vec![Content::Text(text)], None, None);
                let (content, mut review) = (outcome.content.clone(), next.run(cx, finished).await?);
                if matches!(review.verdict, tools::Verdict::Accept) {
                    review.verdict = tools::Verdict::ReplaceContent(content);
                }
                extra::set(&mut review.extra, "redacted", true);
                review
            }
            (_, None) => next.run(cx, finished).await?,
        };
        review.contexts.extend(self.notes(contexts));
        Ok(review)
    }
}

fn fields(foreign: &ForeignCall, call: &Call) -> Value {
    json!({"tool_name": foreign.name, "tool_input": foreign.input, "tool_use_id": call.id})
}
