//! Puts a step to the listeners of `agent/pre-step`, unless it is routine and they have all said that they can skip it.

use crate::calls::PreviousCalls;
use crate::turn::Turn;
use dsh_sdk::agent::{self, StepDecision, StepProposal};
use dsh_sdk::llm::{Message, Source, ToolCallBlock};
use dsh_sdk::prelude::*;
use dsh_sdk::session::Position;
use dsh_sdk::system_prompt::NamedText;
use serde_json::Value;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// The event is skipped only while the calls that wait for the next proposal take less than this.
const MAX_UNPROPOSED_BYTES: usize = 32 << 10;

/// An agent's calls so far.
#[derive(Default)]
pub struct CallHistory {
    hashes: BTreeSet<u64>,
    /// The name and the arguments of those that no proposal has had.
    unproposed: Vec<(String, String)>,
}

impl CallHistory {
    /// Returns whether all of the calls are new. Neither the order of keys nor spacing tells two calls apart.
    fn add(&mut self, calls: &[ToolCallBlock]) -> bool {
        let count = self.hashes.len();
        self.hashes.extend(calls.iter().map(|ToolCallBlock { name, arguments, .. }| {
            let arguments = serde_json::from_str(arguments).unwrap_or_else(|_| Value::from(arguments.as_str()));
            BuildHasherDefault::<DefaultHasher>::new().hash_one((name, arguments))
        }));
        self.hashes.len() == count + calls.len()
    }

    fn has_room(&self) -> bool {
        let size = |call: &(String, String)| size_of_val(call) + call.0.len() + call.1.len();
        self.unproposed.iter().map(size).sum::<usize>() < MAX_UNPROPOSED_BYTES
    }
}

impl Turn<'_> {
    pub async fn propose(
        &self,
        at: Position,
        messages: Vec<Message>,
        contexts: &[NamedText],
        PreviousCalls { calls, only_read_files }: PreviousCalls,
    ) -> Result<StepDecision> {
        let are_new = self.cache.calls.borrow_mut().add(&calls);
        let has_room = self.cache.calls.borrow().has_room();
        let is_routine = messages.is_empty() && !calls.is_empty() && are_new && has_room;
        let mut proposal = StepProposal { agent: self.id(), at, messages, previous_calls: calls, extra: None };
        proposal.set_only_read_files(only_read_files);

        let decision = if is_routine {
            let mut skipped = Some(proposal);
            let dispatch = async |cx: &Context, (contexts, _): &(Vec<NamedText>, bool)| {
                self.dispatch(cx, skipped.take().expect("this runs once"), contexts.clone()).await
            };
            let decision = self.answers.pre_step.get(self.cx, (contexts.to_vec(), only_read_files), dispatch).await?;
            let calls = skipped.into_iter().flat_map(|proposal| proposal.previous_calls);
            self.cache.calls.borrow_mut().unproposed.extend(calls.map(|call| (call.name, call.arguments)));
            decision
        } else {
            self.dispatch(self.cx, proposal, contexts.to_vec()).await?
        };
        if !is_routine || decision != StepDecision::Enter(Vec::new()) {
            self.answers.pre_step.clear();
        }
        Ok(match decision {
            StepDecision::Enter(messages) => StepDecision::Enter(Message::admit(self.cx, &self.id(), messages).await?),
            other => other,
        })
    }

    async fn dispatch(
        &self,
        cx: &Context,
        mut proposal: StepProposal,
        contexts: Vec<NamedText>,
    ) -> Result<StepDecision> {
        proposal.set_earlier_calls(std::mem::take(&mut self.cache.calls.borrow_mut().unproposed));
        let topic = topic(&proposal);
        let (cache, at) = (self.cache.clone(), proposal.at);
        let enter = async move |cx: &Context, StepProposal { agent, mut messages, .. }: StepProposal| {
            // A snapshot by itself is no reason to begin a turn. It goes first, as small models answer the last message.
            if at.step > 1 || !messages.is_empty() {
                messages.splice(..0, cache.snapshot.update(cx, agent, &contexts).await?);
            }
            Ok(StepDecision::Enter(messages))
        };
        agent::pre_step::dispatch(cx, Some(&topic), proposal, enter).await
    }
}

fn topic(StepProposal { at, messages, .. }: &StepProposal) -> String {
    let mut topic = String::from(match &messages[..] {
        [] => "continuation",
        all if all.iter().all(|message| message.source == Source::User) => "input\nprompt",
        _ => "input",
    });
    topic.extend((at.turn == 1 && at.step == 1).then_some("\nfirst"));
    topic
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_new_only_once_however_it_is_spelled() {
        let mut history = CallHistory::default();
        let steps: [&[(&str, &str)]; 5] = [
            &[("read", r#"{"a":1,"b":2}"#), ("grep", r#"{"a":1,"b":2}"#)],
            &[("read", r#"{ "b": 2, "a": 1 }"#)],
            &[("read", "{"), ("read", "{")],
            &[("read", "{}")],
            &[("read", "[]"), ("read", "{}")],
        ];
        let call = |(name, arguments): &(&str, &str)| ToolCallBlock {
            id: "id".into(),
            name: name.to_string(),
            arguments: arguments.to_string(),
        };
        let are_new = steps.map(|calls| history.add(&Vec::from_iter(calls.iter().map(call))));
        assert_eq!(are_new, [true, false, false, true, false]);
    }
}
