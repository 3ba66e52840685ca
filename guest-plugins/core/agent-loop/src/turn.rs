//! One turn, from `turn/start` to `turn/end`.

use crate::LogCache;
use crate::calls::{PreviousCalls, StepCalls};
use crate::request::{LostCall, ReplyOutcome};
use dsh_sdk::agent::{self, AfterTurn, AgentInfo, StepDecision, StepProposal, TurnFailure, TurnRef, agents, drivers};
use dsh_sdk::llm::{Failure, Message};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Draft, EventData, InboxQueue, Position, TurnEnd, TurnEndReason};
use dsh_sdk::system_prompt::{NamedText, Prompt, system_prompt};
use std::cell::Cell;
use std::rc::Rc;

/// How many replies in a row may lose their calls and get another try.
const MAX_LOST_CALLS: u32 = 2;

pub struct Turn<'a> {
    pub cx: &'a Context,
    pub agent: AgentInfo,
    pub number: u32,
    pub cache: Rc<LogCache>,
    pub max_parallel: usize,
    pub lost_calls: Cell<u32>,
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
        let (mut outcome, mut was_truncated, mut previous) = (None, false, PreviousCalls::default());
        loop {
            self.cx.check()?;
            at.step += 1;
            let claimed = drivers::claim(self.cx, self.id(), self.number, at.step == 1).await?;
            let mut prompt = self.prompt().await?;
            let contexts = std::mem::take(&mut prompt.contexts);
            let messages = match self.propose(*at, claimed, contexts, std::mem::take(&mut previous)).await? {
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
            outcome = self.step(*at, messages, prompt, &mut previous).await?;
            // A later step that completes does not hide a reply that was cut short.
            was_truncated |= outcome == Some(TurnEndReason::MaxTokens);
            outcome = outcome.map(|outcome| if was_truncated { TurnEndReason::MaxTokens } else { outcome });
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
        previous: PreviousCalls,
    ) -> Result<StepDecision> {
        let topic = Some(if messages.is_empty() { "continuation" } else { "input" });
        let cache = self.cache.clone();
        let enter = async move |cx: &Context, StepProposal { agent, mut messages, .. }: StepProposal| {
            // A snapshot by itself is no reason to begin a turn. It goes first, as small models answer the last message.
            if at.step > 1 || !messages.is_empty() {
                messages.splice(..0, cache.snapshot.update(cx, agent, &contexts).await?);
            }
            Ok(StepDecision::Enter(messages))
        };
        let mut proposal = StepProposal { agent: self.id(), at, messages, previous_calls: previous.calls, extra: None };
        proposal.set_only_read_files(previous.only_read_files);
        Ok(match agent::pre_step::dispatch(self.cx, topic, proposal, enter).await? {
            StepDecision::Enter(messages) => StepDecision::Enter(Message::admit(self.cx, &self.id(), messages).await?),
            other => other,
        })
    }

    /// Returns the turn's outcome if this step decides it. The step's calls are stored in `previous`.
    async fn step(
        &self,
        at: Position,
        messages: Vec<Message>,
        prompt: Prompt,
        previous: &mut PreviousCalls,
    ) -> Result<Option<TurnEndReason>, Failure> {
        messages.iter().for_each(|message| self.cache.snapshot.observe(message));
        let messages = messages.into_iter().map(EventData::UserMessage);
        self.log([EventData::StepStart(at)].into_iter().chain(messages).map(Draft::from).collect()).await?;
        let outcome = async {
            let lost_before = self.lost_calls.take();
            match self.request(at, prompt).await? {
                ReplyOutcome::LostCall(lost) => self.ask_again(lost, lost_before).await,
                ReplyOutcome::Truncated => Ok(Some(TurnEndReason::MaxTokens)),
                ReplyOutcome::Calls(calls) if calls.is_empty() => Ok(Some(TurnEndReason::Completed)),
                ReplyOutcome::Calls(calls) => {
                    let concluded = StepCalls::new(self, at).run(calls, previous).await?;
                    Ok(concluded.then_some(TurnEndReason::Completed))
                }
            }
        };
        let outcome = outcome.await;
        self.log(vec![EventData::StepEnd(at).into()]).await?;
        outcome
    }

    /// Tells the model that its call did not run. Returns the turn's outcome if it has had too many tries.
    async fn ask_again(&self, lost: LostCall, lost_before: u32) -> Result<Option<TurnEndReason>, Failure> {
        self.lost_calls.set(lost_before + 1);
        let (summary, advice) = match (lost, lost_before < MAX_LOST_CALLS) {
            (LostCall::Cut(_), false) => return Ok(Some(TurnEndReason::MaxTokens)),
            (LostCall::AsText(tool), false) => {
                let remedy = "check that the server parses this model's tool calls, or choose another model";
                return Err(Failure::new(
                    "TOOL_CALL_AS_TEXT",
                    format!("the model keeps writing its call of {tool} as text; {remedy}"),
                ));
            }
            (LostCall::Cut(tool), true) => (
                format!("The reply reached the output limit in a call of {tool}"),
                "Make smaller calls. For a long file, write its start and then add to it",
            ),
            (LostCall::AsText(tool), true) => (
                format!("The reply has a call of {tool} as plain text"),
                "Call the tool through the tool interface. If you meant only to show that text, put it in a code block",
            ),
        };
        let note = Message::notice("agent-loop", &summary, format!("{summary}, so none of its calls ran. {advice}."));
        agents::send(self.cx, self.id(), note, InboxQueue::NextStep, false).await?;
        Ok(None)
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
