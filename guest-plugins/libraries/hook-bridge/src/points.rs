//! Runs the hooks at the start and the end of a turn, and applies their verdicts.

use crate::Bridge;
use crate::verdict::{Decision, Verdict};
use dsh_sdk::agent::{StepDecision, StepProposal, TurnRef, agents};
use dsh_sdk::llm::{Message, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{InboxQueue, log};
use dsh_sdk::{Next, warn};
use serde_json::{Value, json};

const SUBAGENT_TYPE: &str = "general-purpose";

impl Bridge {
    pub fn notes(&self, texts: Vec<String>) -> Vec<Message> {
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

    pub async fn before_stop(&self, cx: &Context, TurnRef { agent, .. }: TurnRef) -> Result<()> {
        let blocks = self.stops.get(&agent).unwrap_or(0);
        let (point, subject, mut fields) = match is_subagent(cx, &agent).await? {
            true => ("SubagentStop", Some(SUBAGENT_TYPE), subagent_fields(&agent)),
            false => ("Stop", None, json!({})),
        };
        fields["stop_hook_active"] = (blocks > 0).into();
        let Verdict { decision, contexts, .. } = self.run(cx, &agent, point, subject, fields).await?;
        let why = match decision {
            Decision::Block(why) => [vec![why], contexts].concat().join("\n"),
            Decision::Pass if !contexts.is_empty() => contexts.join("\n"),
            _ => return Ok(()),
        };
        if blocks >= self.config.max_stop_blocks {
            warn!(
                "the turn ends although a {point} hook still objects, after {blocks} more steps (`maxStopBlocks`): {why}"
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
    json!({"agent_id": agent, "agent_type": SUBAGENT_TYPE})
}
