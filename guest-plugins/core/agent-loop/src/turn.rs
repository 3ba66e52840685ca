//! One turn, from `turn/start` to `turn/end`.

use crate::LogCache;
use crate::calls::{PreviousCalls, StepCalls};
use crate::journal::Journal;
use crate::request::{LostCall, ReplyOutcome};
use dsh_sdk::Cached;
use dsh_sdk::agent::{self, AfterTurn, AgentInfo, StepDecision, TurnFailure, TurnRef, agents, drivers};
use dsh_sdk::llm::{CallConfig, Failure, Message, ModelInfo};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{EventData, InboxQueue, Position, TurnEnd, TurnEndReason};
use dsh_sdk::system_prompt::{NamedText, Prompt, system_prompt};
use std::cell::Cell;
use std::rc::Rc;

/// How many replies in a row may lose their calls and get another try.
const MAX_LOST_CALLS: u32 = 2;

pub struct Turn<'a> {
    pub cx: &'a Context,
    pub agent: AgentInfo,
    pub number: u32,
    pub log: Journal<'a>,
    pub cache: Rc<LogCache>,
    pub answers: Answers,
    pub max_parallel: usize,
    pub lost_calls: Cell<u32>,
}

/// What most steps of a turn would be told again.
#[derive(Default)]
pub struct Answers {
    /// By whether the step is the first.
    claim: Cached<bool, Vec<Message>>,
    /// By the prompt's variables.
    prompt: Cached<Vec<NamedText>, Rc<Prompt>>,
    /// By the prompt's contexts, and by whether the last step only read files.
    pub pre_step: Cached<(Vec<NamedText>, bool), StepDecision>,
    pub model: Cached<CallConfig, ModelInfo>,
    /// The prompt of the turn's last request, which spares most steps a comparison of its text.
    pub logged_prompt: Cell<Option<Rc<Prompt>>>,
}

impl Turn<'_> {
    pub fn id(&self) -> String {
        self.agent.header.id.clone()
    }

    pub async fn run(self) -> Result<AfterTurn> {
        self.log.append(EventData::TurnStart(self.number)).await?;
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
        self.log.append(EventData::TurnEnd(TurnEnd { turn: self.number, reason })).await?;
        Ok(after)
    }

    async fn steps(&self, at: &mut Position) -> Result<(TurnEndReason, AfterTurn), Failure> {
        let (mut outcome, mut was_truncated, mut previous) = (None, false, PreviousCalls::default());
        loop {
            self.cx.check()?;
            at.step += 1;
            let claim =
                async |cx: &Context, is_first: &bool| drivers::claim(cx, self.id(), self.number, *is_first).await;
            let claimed = self.answers.claim.get(self.cx, at.step == 1, claim).await?;
            let prompt = self.prompt().await?;
            let messages = match self.propose(*at, claimed, &prompt.contexts, std::mem::take(&mut previous)).await? {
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
            outcome = self.step(*at, messages, &prompt, &mut previous).await?;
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

    async fn prompt(&self) -> Result<Rc<Prompt>> {
        let config = self.proposed_config();
        let known = [
            ("provider", Some(config.provider)),
            ("model", Some(config.model)),
            ("cwd", self.agent.header.cwd.clone()),
        ];
        let variables = known.into_iter().filter_map(|(name, text)| Some(NamedText { name: name.into(), text: text? }));
        let build = async |cx: &Context, variables: &Vec<NamedText>| {
            system_prompt::build(cx, Some(self.id()), variables.clone()).await.map(Rc::new)
        };
        self.answers.prompt.get(self.cx, variables.collect(), build).await
    }

    /// Returns the turn's outcome if this step decides it. The step's calls are stored in `previous`.
    async fn step(
        &self,
        at: Position,
        messages: Vec<Message>,
        prompt: &Rc<Prompt>,
        previous: &mut PreviousCalls,
    ) -> Result<Option<TurnEndReason>, Failure> {
        messages.iter().for_each(|message| self.cache.snapshot.observe(message));
        let history = self.log.start_step(at, messages).await?;
        let outcome = async {
            let lost_before = self.lost_calls.take();
            match self.request(at, prompt, history).await? {
                ReplyOutcome::LostCall(lost) => self.ask_again(lost, lost_before).await,
                ReplyOutcome::Truncated => Ok(Some(TurnEndReason::MaxTokens)),
                ReplyOutcome::Calls { calls, .. } if calls.is_empty() => Ok(Some(TurnEndReason::Completed)),
                ReplyOutcome::Calls { calls, first_seq } => {
                    let concluded = StepCalls::new(self, at, first_seq).run(calls, previous).await?;
                    Ok(concluded.then_some(TurnEndReason::Completed))
                }
            }
        };
        let outcome = outcome.await;
        self.log.end_step(None).await?;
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
