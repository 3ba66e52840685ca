//! Another agent loop: one request a turn, with no tools.

use dsh_sdk::agent::{AfterTurn, AgentInfo, driver, drivers};
use dsh_sdk::llm::{self, Block, Chunk, Message, ModelSource, Request, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, AssistantMessage, EventData, Position, TurnEnd, TurnEndReason};

struct SmallLoop;
export!(SmallLoop: driver);

impl Plugin for SmallLoop {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        drivers::install(&cx, Callback::new(&cx, driver::NAME, ())?).await
    }
}

impl driver::Guest for SmallLoop {
    async fn run_turn(
        _: &Callback,
        cx: &Context,
        AgentInfo { header, config, .. }: AgentInfo,
        turn: u32,
    ) -> Result<AfterTurn> {
        let (id, at) = (header.id, Position { turn, step: 1 });
        session::append(cx, &id, EventData::TurnStart(turn)).await?;
        session::append(cx, &id, EventData::StepStart(at)).await?;
        for message in drivers::claim(cx, id.clone(), turn, true).await? {
            session::append(cx, &id, EventData::UserMessage(message)).await?;
        }
        let source = ModelSource {
            provider: config.provider.clone(),
            model: config.model.clone(),
            replay_state: None,
            extra: None,
        };
        let request = Request {
            config,
            system: Some("You are a small loop.".into()),
            tools: dsh_sdk::llm::NO_TOOLS.into(),
            history: Some(session::log::history(cx, id.clone()).await?),
            messages: Vec::new(),
            session: Some(id.clone()),
            purpose: None,
            extra: None,
        };
        let (stream, mut text) = (llm::llm::open(cx, request).await?, String::from("small: "));
        while let chunks @ [_, ..] = &llm::chunks::next(&stream, cx).await?[..] {
            text.extend(chunks.iter().filter_map(Chunk::deltas).map(|deltas| deltas.text.as_str()));
        }
        let message = Message::new(Role::Assistant, Source::Model(source), vec![Block::Text(text)]);
        let reply = EventData::AssistantMessage(AssistantMessage { at, message, usage: None, interrupted: false });
        for event in
            [reply, EventData::StepEnd(at), EventData::TurnEnd(TurnEnd { turn, reason: TurnEndReason::Completed })]
        {
            session::append(cx, &id, event).await?;
        }
        Ok(AfterTurn::Proceed)
    }
}
