//! What a header or an event must be like on its own. The rules that depend on earlier events are in `history` and
//! `order`.

use crate::{CheckResult, require};
use dsh_sdk::llm::{Block, Message, Role, Source};
use dsh_sdk::session::{Event, EventData, Header, RequestHeader, SeqRange, format};
use dsh_sdk::{Error, Result};

/// This is far more than a model can be sent, and small enough to pass to the plugin that stores it.
pub const MAX_LINE_BYTES: usize = 32 << 20;

pub fn header(header: &Header) -> Result<()> {
    format::encode_header(header)?;
    match &header.cwd {
        Some(cwd) if !cwd.starts_with('/') => {
            Err(Error::new("INVALID_HEADER", format!("a session's cwd must be an absolute path, not {cwd:?}")))
        }
        _ => Ok(()),
    }
}

pub fn line(line: &str) -> CheckResult {
    require(line.len() <= MAX_LINE_BYTES, "it takes more than the 32 MiB that one event may; keep the bulk in a file")
}

pub fn event(event: &Event) -> CheckResult {
    if event.data.message().is_some() {
        require(event.surface.is_some(), "an event with a message must say where it goes on the surface")?;
        sources(&event.sources, event.seq)?;
    } else {
        let is_plain = event.surface.is_none() && event.sources.is_empty();
        require(is_plain, "only an event with a message may go on the surface or have sources")?;
    }
    match &event.data {
        EventData::UserMessage(user) => message(user, Role::User),
        EventData::AssistantMessage(assistant) => assistant_message(&assistant.message),
        EventData::ToolResult(result) => tool_result(&result.message),
        EventData::RequestHeader(change) => request_header(&change.header),
        _ => Ok(()),
    }
}

fn sources(sources: &[SeqRange], seq: u64) -> CheckResult {
    let are_earlier = sources.iter().all(|range| range.first <= range.last && range.last < seq);
    require(are_earlier, "its sources must be earlier events")?;
    let sorted = sorted(sources);
    require(sorted.windows(2).all(|pair| pair[0].last < pair[1].first), "its sources name an event twice")
}

pub(crate) fn sorted(sources: &[SeqRange]) -> Vec<SeqRange> {
    let mut sorted = sources.to_vec();
    sorted.sort_unstable_by_key(|range| range.first);
    sorted
}

fn message(message: &Message, role: Role) -> CheckResult {
    require(!message.id.is_empty(), "its message has no id")?;
    require(message.role == role, "its message has the wrong role")?;
    require(!matches!(&message.source, Source::Other(other) if other.kind.is_empty()), "its source has no kind")
}

fn assistant_message(assistant: &Message) -> CheckResult {
    message(assistant, Role::Assistant)?;
    let names_model = matches!(&assistant.source, Source::Model(by) if !by.provider.is_empty() && !by.model.is_empty());
    require(names_model, "its source must name a provider and a model")
}

fn tool_result(result: &Message) -> CheckResult {
    message(result, Role::User)?;
    let answers_one_call = matches!(
        (&result.source, result.content.as_slice()),
        (Source::Tool(id), [Block::ToolResult(block)]) if !id.is_empty() && *id == block.call_id
    );
    require(answers_one_call, "its message must have a tool source and one tool-result block with the same call id")
}

fn request_header(RequestHeader { config, adapter_defaults, .. }: &RequestHeader) -> CheckResult {
    require(!config.provider.is_empty() && !config.model.is_empty(), "its config must name a provider and a model")?;
    require(config.reasoning_effort.as_deref() != Some(""), "its reasoning effort is empty")?;
    let is_set = |name: &String| match name.as_str() {
        "reasoningEffort" => config.reasoning_effort.is_some(),
        "maxTokens" => config.max_tokens.is_some(),
        _ => false,
    };
    require(adapter_defaults.iter().all(is_set), "it marks an adapter default that its config does not have")
}
