//! Answers in place of the model and the user, so that neither is asked.

use crate::Replay;
use crate::script::{ASKING, Cue, Reply};
use crate::stage::Stage;
use dsh_sdk::agent::{self, RequestProposal, agents};
use dsh_sdk::approval::{self, Answer};
use dsh_sdk::llm::{
    self, Block, BlockEnd, BlockStart, CallConfig, Chunk, FinishReason, ModelInfo, ProviderInfo, Request,
};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, ErrorInfo, EventData, InboxQueue, RequestContext};
use dsh_sdk::tools::{self, Call, Outcome};
use dsh_sdk::{ListenOptions, Next};
use serde_json::json;
use std::cell::Cell;

pub async fn install(cx: &Context, models: Vec<RequestContext>) -> Result<()> {
    llm::stream::listen(cx, async |cx, request, _| Callback::new(cx, llm::chunks::NAME, play(cx, request).await?))?;
    agent::request::listen(cx, choose_model)?;
    tools::execute::listen_with(cx, ListenOptions::topics(ASKING), answer)?;
    let first = ListenOptions { prepend: true, ..ListenOptions::default() };
    approval::request::listen_with(cx, first, async |_, _, _| Ok(Answer::Rejected))?;
    // A provider that came from the command line, or is gone, still has to be described.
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
    let recorded = Stage::get().parts.borrow().get(&step.agent).and_then(|part| {
        let (_, model) = part.script.models.iter().rfind(|(replies, _)| *replies <= part.played)?;
        Some(CallConfig::new(&model.provider, &model.model))
    });
    let chosen = next.run(cx, step).await?;
    Ok(recorded.filter(|model| (&model.provider, &model.model) != (&chosen.provider, &chosen.model)).unwrap_or(chosen))
}

async fn play(cx: &Context, request: Request) -> Result<Unread> {
    let (stage, id) = (Stage::get(), request.session.unwrap_or_default());
    let reply = match request.purpose.as_deref() {
        None => {
            stage.catch_up(cx, &id).await?;
            stage.next_reply(&id)
        }
        Some("compaction") => {
            let summary = stage.parts.borrow_mut().get_mut(&id).and_then(|part| part.script.summaries.pop_front());
            summary.map(|text| Reply { blocks: vec![Block::Text(text)], usage: None, reason: FinishReason::Stop })
        }
        Some(_) => None,
    };
    let reply = reply.ok_or_else(|| Error::new("REPLAY_EXHAUSTED", "the recording has no reply to this request"))?;
    let is_due = |played| move |(replies, cue): &mut (usize, Cue)| *replies == played && matches!(cue, Cue::Steer(_));
    while let Some((_, Cue::Steer(message))) =
        stage.with_root(|part| part.script.cues.pop_front_if(is_due(part.played)))
    {
        agents::send(cx, stage.root.clone(), crate::run::moved(message), InboxQueue::NextStep, false).await?;
    }
    Ok(Unread(Cell::new(chunks_of(reply))))
}

fn chunks_of(Reply { blocks, usage, reason }: Reply) -> Vec<Chunk> {
    let whole = (0..).zip(blocks).flat_map(|(index, mut block)| {
        let block_type = match &mut block {
            Block::ToolCall(call) => {
                call.arguments = Stage::get().aliases.borrow().to_live(&call.arguments);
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
    let stage = Stage::get();
    let is_the_roots = call.agent.as_ref() == Some(&stage.root) && call.parent_id.is_none();
    let recorded = stage.with_root(|part| part.script.answers.pop_front_if(|_| is_the_roots));
    let Some((text, is_error)) = recorded else { return next.run(cx, call).await };
    if call.name == "exit_plan_mode" && !is_error {
        session::append(cx, &stage.root, EventData::other("plan/mode", &json!({"active": false}))?).await?;
    }
    let error = is_error.then(|| ErrorInfo { name: "ToolError".into(), code: "REPLAYED".into() });
    Ok(Outcome { error, ..Outcome::text(text) })
}

struct Unread(Cell<Vec<Chunk>>);

impl llm::chunks::Guest for Replay {
    async fn next(via: &Callback, _: &Context) -> Result<Vec<Chunk>> {
        Ok(via.target::<Unread>()?.0.take())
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
