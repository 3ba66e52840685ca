//! One turn, from `turn/start` to `turn/end`.

use crate::Memory;
use crate::calls::StepCalls;
use crate::request::Replied;
use dsh_sdk::agent::{self, AfterTurn, AgentInfo, StepDecision, StepProposal, TurnFailure, TurnRef, drivers};
use dsh_sdk::llm::{Failure, Message, ToolCallBlock};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Draft, EventData, Position, TurnEnd, TurnEndReason};
use dsh_sdk::system_prompt::{NamedText, Prompt, system_prompt};
use std::rc::Rc;

pub struct Turn<'a> {
    pub cx: &'a Context,
    pub agent: AgentInfo,
    pub number: u32,
    pub memory: Rc<Memory>,
    pub max_parallel: usize,
}

impl Turn<'_> {
    pub fn id(&self) -> String {
        self.agent.header.id.clone()
    }

    pub async fn log(&self, drafts: Vec<Draft>) -> Result<u64> {
        session::store::append(self.cx, self.id(), drafts).await
    }

    pub async fn run(self) -> Result<AfterTurn> {
        self.log(vec![EventData::TurnStart(self.number).into()]).await?;
        let mut at = Position { turn: self.number, step: 0 };
        let (reason, after) = match self.steps(&mut at).await {
            Ok(ended) => ended,
            Err(_) if self.cx.is_cancelled() => {
                (TurnEndReason::Aborted(drivers::why_cancelled(self.cx, self.id()).await?), AfterTurn::Pause)
            }
            Err(failure) => {
                agent::error::dispatch(self.cx, None, || TurnFailure {
                    agent: self.id(),
                    at,
                    failure: failure.clone(),
                    extra: None,
                })
                .await?;
                (TurnEndReason::Error(failure), AfterTurn::Pause)
            }
        };
        self.log(vec![EventData::TurnEnd(TurnEnd { turn: self.number, reason }).into()]).await?;
        Ok(after)
    }

    async fn steps(&self, at: &mut Position) -> Result<(TurnEndReason, AfterTurn), Failure> {
        let (mut outcome, mut was_cut_short, mut called) = (None, false, Vec::new());
        loop {
            self.cx.check()?;
            at.step += 1;
            let claimed = drivers::claim(self.cx, self.id(), self.number, at.step == 1).await?;
            let mut prompt = self.prompt().await?;
            let contexts = std::mem::take(&mut prompt.contexts);
            let messages = match self.propose(*at, claimed, contexts, std::mem::take(&mut called)).await? {
                StepDecision::Enter(messages) => messages,
                StepDecision::Reject => return Ok((TurnEndReason::Blocked, AfterTurn::Pause)),
            };
            self.cx.check()?;
            if messages.is_empty() {
                match outcome {
                    Some(outcome) => return Ok((outcome, AfterTurn::Proceed)),
                    None if at.step == 1 => return Ok((TurnEndReason::Completed, AfterTurn::Pause)),
                    None => {}
                }
            }
            outcome = self.step(*at, messages, prompt, &mut called).await?;
            // A later step that completes does not hide a reply that was cut short.
            was_cut_short |= outcome == Some(TurnEndReason::MaxTokens);
            outcome = outcome.map(|outcome| if was_cut_short { TurnEndReason::MaxTokens } else { outcome });
            if let Some(outcome) = &outcome
                && self.may_stop().await?
            {
                return Ok((outcome.clone(), AfterTurn::Proceed));
            }
        }
    }

    async fn prompt(&self) -> Result<Prompt> {
        let config = self.proposed_config();
        let known = [
            ("provider", Some(config.provider)),
            ("model", Some(config.model)),
            ("cwd", self.agent.header.cwd.clone()),
        ];
        let variables = known.into_iter().filter_map(|(name, text)| Some(NamedText { name: name.into(), text: text? }));
        system_prompt::build(self.cx, Some(self.id()), variables.collect()).await
    }

    async fn propose(
        &self,
        at: Position,
        messages: Vec<Message>,
        contexts: Vec<NamedText>,
        previous_calls: Vec<ToolCallBlock>,
    ) -> Result<StepDecision> {
        let topic = Some(if messages.is_empty() { "continuation" } else { "input" });
        let memory = self.memory.clone();
        let enter = async move |cx: &Context, StepProposal { agent, mut messages, .. }: StepProposal| {
            // A snapshot by itself is no reason to begin a turn. It goes first, as small models answer the last message.
            if at.step > 1 || !messages.is_empty() {
                messages.splice(..0, memory.snapshot.update(cx, agent, &contexts).await?);
            }
            Ok(StepDecision::Enter(messages))
        };
        let proposal = StepProposal { agent: self.id(), at, messages, previous_calls, extra: None };
        agent::pre_step::dispatch(self.cx, topic, proposal, enter).await
    }

    /// Gives the turn's outcome, if this step settles one. `called` gets its calls.
    async fn step(
        &self,
        at: Position,
        messages: Vec<Message>,
        prompt: Prompt,
        called: &mut Vec<ToolCallBlock>,
    ) -> Result<Option<TurnEndReason>, Failure> {
        messages.iter().for_each(|message| self.memory.snapshot.note(message));
        let messages = messages.into_iter().map(EventData::UserMessage);
        self.log([EventData::StepStart(at)].into_iter().chain(messages).map(Draft::from).collect()).await?;
        let outcome = async {
            match self.request(at, prompt).await? {
                Replied::CutShort => Ok(Some(TurnEndReason::MaxTokens)),
                Replied::Calls(calls) if calls.is_empty() => Ok(Some(TurnEndReason::Completed)),
                Replied::Calls(calls) => {
                    called.clone_from(&calls);
                    let concluded = StepCalls::new(self, at).run(calls).await?;
                    Ok(concluded.then_some(TurnEndReason::Completed))
                }
            }
        };
        let outcome = outcome.await;
        self.log(vec![EventData::StepEnd(at).into()]).await?;
        outcome
    }

    async fn may_stop(&self) -> Result<bool> {
        self.cx.check()?;
        if drivers::is_steered(self.cx, self.id()).await? {
            return Ok(false);
        }
        agent::turn_stopping::dispatch(self.cx, None, || TurnRef { agent: self.id(), turn: self.number, extra: None })
            .await?;
        Ok(!drivers::is_steered(self.cx, self.id()).await?)
    }
}
