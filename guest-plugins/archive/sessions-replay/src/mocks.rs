//! Answers in place of the model and the user, so that neither is asked.

use crate::Replay;
use crate::comparison::Comparison;
use crate::recording::{RecordedResult, Reply, UserAction};
use dsh_sdk::agent::{self, RequestProposal, agents};
use dsh_sdk::approval::{self, Answer};
use dsh_sdk::llm::{
    self, Block, BlockEnd, BlockStart, CallConfig, Chunk, FinishReason, ModelInfo, ProviderInfo, Request,
};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, ErrorInfo, EventData, InboxQueue, RequestContext};
use dsh_sdk::tools::{self, Call, Outcome, Traits};
use dsh_sdk::{ListenOptions, Next};
use std::cell::Cell;

pub async fn install(cx: &Context, models: Vec<RequestContext>) -> Result<()> {
    llm::stream::listen(cx, async |cx, request, _| Callback::new(cx, llm::chunks::NAME, play(cx, request).await?))?;
    agent::request::listen(cx, choose_model)?;
    tools::execute::listen(cx, answer)?;
    let first = ListenOptions { prepend: true, ..ListenOptions::default() };
    approval::request::listen_with(cx, first, async |_, _, _| Ok(Answer::Rejected))?;
    // A provider that came from the command line, or is no longer configured, still needs an adapter to describe its
    // model.
    for model in models {
        if !llm::llm::providers(cx).await?.iter().any(|provider| provider.name == model.provider) {
            let provider = ProviderInfo { name: model.provider.clone(), models: Vec::new(), extra: None };
            llm::registry::register(cx, provider, Callback::new(cx, llm::adapter::NAME, model)?).await?;
        }
    }
    Ok(())
}

async fn choose_model(
    cx: &Context,
    step: RequestProposal,
    next: Next<'_, RequestProposal, CallConfig>,
) -> Result<CallConfig> {
    let recorded = Comparison::get().playbacks.borrow().get(&step.agent).and_then(|playback| {
        let (_, model) = playback.recording.models.iter().rfind(|(replies, _)| *replies <= playback.played)?;
        Some(CallConfig::new(&model.provider, &model.model))
    });
    let chosen = next.run(cx, step).await?;
    Ok(recorded.filter(|model| (&model.provider, &model.model) != (&chosen.provider, &chosen.model)).unwrap_or(chosen))
}

async fn play(cx: &Context, request: Request) -> Result<PendingChunks> {
    let (comparison, id) = (Comparison::get(), request.session.unwrap_or_default());
    let reply = match request.purpose.as_deref() {
        None => {
            comparison.catch_up(cx, &id).await?;
            comparison.next_reply(&id)
        }
        Some("compaction") => {
            let summary = comparison
                .playbacks
                .borrow_mut()
                .get_mut(&id)
                .and_then(|playback| playback.recording.summaries.pop_front());
            summary.map(|text| Reply { blocks: vec![Block::Text(text)], usage: None, reason: FinishReason::Stop })
        }
        Some(_) => None,
    };
    let reply = reply.ok_or_else(|| Error::new("REPLAY_EXHAUSTED", "the recording has no reply to this request"))?;
    let is_due = |played| {
        move |(replies, action): &mut (usize, UserAction)| *replies == played && matches!(action, UserAction::Steer(_))
    };
    while let Some((_, UserAction::Steer(message))) =
        comparison.with_root(|playback| playback.recording.actions.pop_front_if(is_due(playback.played)))
    {
        agents::send(cx, comparison.root.clone(), crate::run::to_live_message(message), InboxQueue::NextStep, false)
            .await?;
    }
    Ok(PendingChunks(Cell::new(chunks_of(reply))))
}

fn chunks_of(Reply { blocks, usage, reason }: Reply) -> Vec<Chunk> {
    let whole = (0..).zip(blocks).flat_map(|(index, mut block)| {
        let block_type = match &mut block {
            Block::ToolCall(call) => {
                call.arguments = Comparison::get().aliases.borrow().to_live(&call.arguments);
                "tool-call"
            }
            Block::Text(_) => "text",
            Block::Reasoning(_) => "reasoning",
            Block::ToolResult(_) => "tool-result",
            Block::Image(_) => "image",
            Block::Other(other) => &other.kind,
        };
        [
            Chunk::BlockStart(BlockStart { index, block_type: block_type.into() }),
            Chunk::BlockEnd(BlockEnd { index, block }),
        ]
    });
    whole.chain(usage.map(Chunk::Usage)).chain([Chunk::finish(reason)]).collect()
}

async fn answer(cx: &Context, call: Call, next: Next<'_, Call, Outcome>) -> Result<Outcome> {
    let comparison = Comparison::get();
    let is_root_call = call.agent.as_ref() == Some(&comparison.root) && call.parent_id.is_none();
    if !is_root_call || !call.traits.as_ref().is_some_and(Traits::asks_user) {
        return next.run(cx, call).await;
    }
    let recorded = comparison.with_root(|playback| playback.recording.results.get_mut(&call.name)?.pop_front());
    let Some(RecordedResult { text, is_error, settings }) = recorded else { return next.run(cx, call).await };
    for setting in settings {
        session::append(cx, &comparison.root, EventData::Other(setting)).await?;
    }
    let error = is_error.then(|| ErrorInfo { name: "ToolError".into(), code: "REPLAYED".into() });
    Ok(Outcome { error, ..Outcome::text(text) })
}

struct PendingChunks(Cell<Vec<Chunk>>);

impl llm::chunks::Guest for Replay {
    async fn next(via: &Callback, _: &Context) -> Result<Vec<Chunk>> {
        Ok(via.target::<PendingChunks>()?.0.take())
    }
}

impl llm::adapter::Guest for Replay {
    async fn describe(via: &Callback, _: &Context, config: CallConfig) -> Result<ModelInfo> {
        let context_window = via.target::<RequestContext>()?.context_window;
        Ok(ModelInfo { config, context_window, takes_images: true, retry_policy: None, extra: None })
    }

    async fn open(_: &Callback, cx: &Context, request: Request) -> Result<Callback> {
        Callback::new(cx, llm::chunks::NAME, play(cx, request).await?)
    }
}
