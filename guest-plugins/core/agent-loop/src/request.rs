//! A step's model request, with its retries. Whatever the model is sent is in the log first.

use crate::assembler::{Assembler, Reply};
use crate::journal::Chunks;
use crate::text_calls;
use crate::turn::Turn;
use dsh_sdk::agent::{self, Recovery, RequestFailure, RequestProposal};
use dsh_sdk::llm::{
    self, Block, CallConfig, Chunk, Failure, FinishReason, HistoryRange, Message, ModelInfo, ModelSource, Request,
    Role, Source, ToolCallBlock,
};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{
    self, AssistantMessage, Draft, EventData, HeaderChange, HeaderReason, Position, RequestContext, RequestHeader,
    ToolCall,
};
use dsh_sdk::system_prompt::Prompt;
use std::rc::Rc;

const EFFORT: &str = "reasoningEffort";
const MAX_TOKENS: &str = "maxTokens";

pub enum ReplyOutcome {
    Calls {
        calls: Vec<ToolCallBlock>,
        /// The seq of the first call, if it was logged with the reply.
        first_seq: Option<u64>,
    },
    /// The reply reached the token limit before it made any call.
    Truncated,
    /// The model meant to call a tool, and can try again.
    LostCall(LostCall),
}

pub enum LostCall {
    /// The reply reached the token limit in a call to this tool, so none of its calls can be trusted to be whole.
    Cut(String),
    /// The reply has a call to this tool as text.
    AsText(String),
}

impl Turn<'_> {
    /// The agent's initial config for the first request. After that, the last request's config without its adapter's
    /// defaults.
    pub fn proposed_config(&self) -> CallConfig {
        self.cache.header.borrow().as_ref().map_or_else(|| self.agent.config.clone(), RequestHeader::chosen_config)
    }

    /// `history` is the history as of the step's start, if that is known.
    pub async fn request(
        &self,
        at: Position,
        prompt: &Rc<Prompt>,
        mut history: Option<HistoryRange>,
    ) -> Result<ReplyOutcome, Failure> {
        // A listener may add to the history.
        history.take_if(|_| dsh_sdk::event::has_listeners(self.cx, agent::request::NAME, request_topic(at)));
        loop {
            let model = self.choose_model(at, prompt).await?;
            let (reply, mut chunks) = self.stream(at, prompt, &model.config, history.take()).await?;
            if self.cx.is_cancelled() {
                let reply = reply.interrupted();
                if reply.blocks.is_empty() {
                    self.log.append_chunks(&mut chunks).await?;
                } else {
                    self.log.append_reply(chunks, reply_event(at, reply, model.config, true), None).await?;
                }
                return Err(Error::aborted().into());
            }
            let mut outcome = match reply.reason.clone() {
                FinishReason::Error(failure) | FinishReason::Aborted(failure) => {
                    self.log.append_chunks(&mut chunks).await?;
                    self.recover(at, model, failure).await?;
                    continue;
                }
                FinishReason::MaxTokens => {
                    reply.cut_call.clone().map(LostCall::Cut).map_or(ReplyOutcome::Truncated, ReplyOutcome::LostCall)
                }
                _ => calls_in(&reply.blocks, &prompt.tools),
            };
            let reply = reply_event(at, reply, model.config, false);
            if let ReplyOutcome::Calls { calls, first_seq } = &mut outcome {
                let first = calls.first().map(|call| EventData::ToolCall(ToolCall { at, call: call.clone() }).into());
                *first_seq = self.log.append_reply(chunks, reply, first).await?;
            } else {
                self.log.append_reply(chunks, reply, None).await?;
            }
            return Ok(outcome);
        }
    }

    async fn choose_model(&self, at: Position, prompt: &Rc<Prompt>) -> Result<ModelInfo> {
        let proposal = RequestProposal { agent: self.id(), at, config: self.proposed_config(), extra: None };
        let chosen =
            agent::request::dispatch(self.cx, request_topic(at), proposal, async |_, proposal| Ok(proposal.config))
                .await?;
        let unset = [(EFFORT, chosen.reasoning_effort.is_none()), (MAX_TOKENS, chosen.max_tokens.is_none())];
        let describe = async |cx: &Context, config: &CallConfig| llm::llm::describe(cx, config.clone()).await;
        let model = self.answers.model.get(self.cx, chosen, describe).await?;
        let config = &model.config;
        let filled = unset.into_iter().zip([config.reasoning_effort.is_some(), config.max_tokens.is_some()]);
        let adapter_defaults =
            filled.filter(|((_, unset), set)| *unset && *set).map(|((name, _), _)| name.into()).collect();
        self.log_header(config, adapter_defaults, prompt).await?;
        self.answers.logged_prompt.set(Some(prompt.clone()));
        self.log_context(&model).await?;
        Ok(model)
    }

    async fn log_header(&self, config: &CallConfig, adapter_defaults: Vec<String>, prompt: &Rc<Prompt>) -> Result<()> {
        let is_logged = self.answers.logged_prompt.take().is_some_and(|logged| Rc::ptr_eq(&logged, prompt));
        let unchanged = self.cache.header.borrow().as_ref().map(|last| {
            (&last.config, &last.adapter_defaults) == (config, &adapter_defaults)
                && (is_logged || (&last.system, &last.tools) == (&prompt.system, &prompt.tools))
        });
        let reason = match unchanged {
            Some(true) => return Ok(()),
            Some(false) => HeaderReason::Change,
            None if self.latest("request/header").await?.is_some() => HeaderReason::Resume,
            None => HeaderReason::Initial,
        };
        let (system, tools) = (prompt.system.clone(), prompt.tools.clone());
        let header = RequestHeader { config: config.clone(), adapter_defaults, system, tools };
        self.log.append(EventData::RequestHeader(HeaderChange { header: header.clone(), reason })).await?;
        self.cache.header.replace(Some(header));
        Ok(())
    }

    async fn log_context(&self, model: &ModelInfo) -> Result<()> {
        let CallConfig { provider, model: name, .. } = model.config.clone();
        let context = RequestContext { provider, model: name, context_window: model.context_window };
        let last = match self.cache.context.take() {
            Some(last) => Some(EventData::RequestContext(last)),
            None => self.latest("request/context").await?,
        };
        let event = EventData::RequestContext(context.clone());
        if last.as_ref() != Some(&event) {
            self.log.append(event).await?;
        }
        self.cache.context.replace(Some(context));
        Ok(())
    }

    async fn latest(&self, event_type: &str) -> Result<Option<EventData>> {
        Ok(session::log::latest(self.cx, self.id(), event_type.into()).await?.map(|event| event.data))
    }

    /// Logs the chunks as they come, except for the last, which can be logged with the reply.
    async fn stream(
        &self,
        at: Position,
        prompt: &Prompt,
        config: &CallConfig,
        history: Option<HistoryRange>,
    ) -> Result<(Reply, Chunks)> {
        let history = match history {
            Some(history) => history,
            None => session::log::history(self.cx, self.id()).await?,
        };
        let request = Request {
            config: config.clone(),
            system: prompt.system.clone(),
            tools: prompt.tools.clone(),
            history: Some(history),
            messages: Vec::new(),
            session: Some(self.id()),
            purpose: None,
            extra: None,
        };
        let stream = llm::llm::open(self.cx, request).await?;
        let (mut assembler, mut all) = (Assembler::default(), Chunks::default());
        while !assembler.is_finished() {
            self.log.append_chunks(&mut all).await?;
            let chunks = match llm::chunks::next(&stream, self.cx).await {
                Ok(chunks) if chunks.is_empty() => break,
                Ok(chunks) => chunks,
                Err(error) => vec![Chunk::failed(error.into())],
            };
            chunks.iter().for_each(|chunk| assembler.push(chunk));
            all.add(at, chunks);
        }
        Ok((assembler.finish(), all))
    }

    /// Returns `Ok` if the attempt should be repeated.
    async fn recover(&self, at: Position, model: ModelInfo, failure: Failure) -> Result<(), Failure> {
        let ModelInfo { config: CallConfig { provider, .. }, retry_policy, .. } = model;
        let failed =
            RequestFailure { agent: self.id(), at, provider, failure: failure.clone(), retry_policy, extra: None };
        match agent::request_error::dispatch(self.cx, None, failed, async |_, _| Ok(Recovery::GiveUp)).await? {
            Recovery::Retry => Ok(self.cx.check()?),
            Recovery::GiveUp => Err(failure),
        }
    }
}

fn request_topic(at: Position) -> Option<&'static str> {
    Some(if at.step == 1 { "first-step" } else { "later-step" })
}

fn reply_event(at: Position, reply: Reply, config: CallConfig, interrupted: bool) -> Draft {
    let Reply { blocks, usage, replay_state, .. } = reply;
    let source = ModelSource { provider: config.provider, model: config.model, replay_state, extra: None };
    let message = Message::new(Role::Assistant, Source::Model(source), blocks);
    EventData::AssistantMessage(AssistantMessage { at, message, usage, interrupted }).into()
}

fn calls_in(blocks: &[Block], tools: &str) -> ReplyOutcome {
    let calls = Vec::from_iter(blocks.iter().filter_map(as_call).cloned());
    let in_text = |block: &Block| if let Block::Text(text) = block { text_calls::find(text, tools) } else { None };
    match calls.is_empty().then(|| blocks.iter().find_map(in_text)).flatten() {
        Some(tool) => ReplyOutcome::LostCall(LostCall::AsText(tool)),
        None => ReplyOutcome::Calls { calls, first_seq: None },
    }
}

fn as_call(block: &Block) -> Option<&ToolCallBlock> {
    if let Block::ToolCall(call) = block { Some(call) } else { None }
}
