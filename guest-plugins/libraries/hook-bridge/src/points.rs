//! Runs each kind of hook at its point in an agent's life, and applies the verdict there.

use crate::verdict::{Decision, Verdict};
use crate::{Bridge, Dialect};
use dsh_sdk::agent::{StepDecision, StepProposal, TurnRef, agents};
use dsh_sdk::llm::{Message, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{InboxQueue, log};
use dsh_sdk::tools::{self, Call, FinishedCall, Permission, Review};
use dsh_sdk::{Next, warn};
use serde_json::{Value, json};

const SUBAGENT_TYPE: &str = "general-purpose";

impl Bridge {
    fn notes(&self, texts: Vec<String>) -> Vec<Message> {
        texts
            .into_iter()
            .map(|text| Message::notice(&format!("hooks-{}", self.dialect.name()), "from a hook", text))
            .collect()
    }

    pub async fn before_step(
        &self,
        cx: &Context,
        step: StepProposal,
        next: Next<'_, StepProposal, StepDecision>,
    ) -> Result<StepDecision> {
        let (agent, mut verdict) = (&step.agent, Verdict::default());
        let prompts: Vec<_> =
            step.messages.iter().filter(|message| message.source == Source::User).map(Message::text).collect();
        let is_new = self.stops.get(agent).is_none();
        if step.at.step == 1 {
            self.stops.insert(agent, 0);
        }
        if (is_new || !prompts.is_empty()) && is_subagent(cx, agent).await? {
            if is_new {
                verdict.contexts =
                    self.run(cx, agent, "SubagentStart", Some(SUBAGENT_TYPE), subagent_fields(agent)).await?.contexts;
            }
        } else {
            if is_new {
                let source = if step.at.turn == 1 { "startup" } else { "resume" };
                verdict.contexts =
                    self.run(cx, agent, "SessionStart", Some(source), json!({"source": source})).await?.contexts;
            }
            if !prompts.is_empty() {
                verdict
                    .merge(self.run(cx, agent, "UserPromptSubmit", None, json!({"prompt": prompts.join("\n")})).await?);
            }
        }
        if let Decision::Block(why) = verdict.decision {
            warn!("a hook refused the prompt: {why}");
            return Ok(StepDecision::Reject);
        }
        let messages = self.notes(verdict.contexts).into_iter().chain(step.messages).collect();
        next.run(cx, StepProposal { messages, ..step }).await
    }

    fn tool_fields(&self, call: &Call) -> Value {
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        let input = match self.dialect {
            Dialect::ClaudeCode => arguments,
            Dialect::Codex => json!({"command": arguments["command"].as_str().unwrap_or_default()}),
        };
        json!({"tool_name": call.name, "tool_input": input, "tool_use_id": call.id})
    }

    /// A hook's `allow` does not skip the other policies, which may still deny the call.
    pub async fn before_tool(&self, cx: &Context, call: Call, next: Next<'_, Call, Permission>) -> Result<Permission> {
        let Some(agent) = &call.agent else { return next.run(cx, call).await };
        match self.run(cx, agent, "PreToolUse", Some(&call.name), self.tool_fields(&call)).await?.decision {
            Decision::Block(why) | Decision::Halt(why) => Ok(Permission::Deny(why)),
            Decision::Ask(why) if self.dialect == Dialect::ClaudeCode => match next.run(cx, call).await? {
                Permission::Allow => Ok(Permission::Ask(Some(why))),
                stricter => Ok(stricter),
            },
            _ => next.run(cx, call).await,
        }
    }

    pub async fn after_tool(
        &self,
        cx: &Context,
        finished: FinishedCall,
        next: Next<'_, FinishedCall, Review>,
    ) -> Result<Review> {
        let FinishedCall { call, outcome } = &finished;
        let Some(agent) = call.agent.as_ref().filter(|_| outcome.error.is_none()) else {
            return next.run(cx, finished).await;
        };
        let mut fields = self.tool_fields(call);
        fields["tool_response"] =
            outcome.content.iter().filter_map(|content| content.as_text()).collect::<String>().into();
        let Verdict { decision, contexts, .. } = self.run(cx, agent, "PostToolUse", Some(&call.name), fields).await?;
        let mut review = match decision {
            Decision::Block(why) => Review::of(tools::Verdict::Block(why)),
            _ => next.run(cx, finished).await?,
        };
        review.contexts.extend(self.notes(contexts));
        Ok(review)
    }

    pub async fn before_stop(&self, cx: &Context, TurnRef { agent, .. }: TurnRef) -> Result<()> {
        if is_subagent(cx, &agent).await? {
            return self.run(cx, &agent, "SubagentStop", Some(SUBAGENT_TYPE), subagent_fields(&agent)).await.map(drop);
        }
        let blocks = self.stops.get(&agent).unwrap_or(0);
        let verdict = self.run(cx, &agent, "Stop", None, json!({"stop_hook_active": blocks > 0})).await?;
        let Decision::Block(why) = verdict.decision else { return Ok(()) };
        if blocks >= self.config.max_stop_blocks {
            warn!(
                "the turn ends although a Stop hook still objects, after {blocks} more steps (`maxStopBlocks`): {why}"
            );
            return Ok(());
        }
        self.stops.insert(&agent, blocks + 1);
        agents::send(cx, agent, self.notes(vec![why]).remove(0), InboxQueue::NextStep, true).await
    }
}

async fn is_subagent(cx: &Context, agent: &str) -> Result<bool> {
    Ok(log::header_of(cx, agent.into()).await?.is_subagent())
}

fn subagent_fields(agent: &str) -> Value {
    json!({"agent_id": agent, "agent_type": SUBAGENT_TYPE, "stop_hook_active": false})
}
