//! Session logs.

pub mod format;
mod plugin_events;
pub mod watched;

pub use crate::wit::session::{types::*, *};
use crate::{Context, Result};
pub use plugin_events::{ApprovalPolicyEvent, PlanModeEvent, PluginEvent, SandboxModeEvent};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The only value of a header's `origin`.
const SUBAGENT: &str = "subagent";

/// A random id for a new session.
pub fn new_id() -> String {
    format!("session-{}", crate::uuid())
}

/// The header of a live session, followed by those of the agents that it works for, as far as they are live.
pub async fn lineage(cx: &Context, session: &str) -> Result<Vec<Header>> {
    let mut lineage = vec![log::header_of(cx, session.into()).await?];
    while let Some(parent) = lineage.last().and_then(Header::parent_agent)
        && lineage.iter().all(|header| header.id != parent)
    {
        match log::header_of(cx, parent.into()).await {
            Err(error) if error.is("SESSION_NOT_FOUND") => break,
            found => lineage.push(found?),
        }
    }
    Ok(lineage)
}

impl Header {
    /// A top-level session that begins now.
    pub fn new(id: impl Into<String>, cwd: Option<String>) -> Self {
        Self {
            id: id.into(),
            created_at: crate::now(),
            cwd,
            parent_session: None,
            seed_length: None,
            origin: None,
            delegation_depth: 0,
            agent_preset: None,
            extra: None,
        }
    }

    /// The header of a subagent that begins now, in its parent's folder.
    pub fn subagent(id: impl Into<String>, parent: &Self) -> Self {
        Self {
            parent_session: Some(parent.id.clone()),
            origin: Some(SUBAGENT.into()),
            delegation_depth: parent.delegation_depth.saturating_add(1),
            ..Self::new(id, parent.cwd.clone())
        }
    }

    /// Whether another agent started this one to do a task for it. A resumed subagent is still a subagent. A user's
    /// fork is not, even if it copies one.
    ///
    /// dsh sets both `origin` and `delegation_depth` on a subagent. Another writer may set only one of them, and
    /// either counts, since a subagent may do less than a top-level agent.
    pub fn is_subagent(&self) -> bool {
        self.origin.as_deref() == Some(SUBAGENT) || self.delegation_depth > 0
    }

    /// The id of the agent that this subagent works for. Unlike `parent_session`, it is absent for a user's fork.
    pub fn parent_agent(&self) -> Option<&str> {
        self.parent_session.as_deref().filter(|_| self.is_subagent())
    }
}

impl EventData {
    /// An event that a plugin owns.
    pub fn other(event_type: &str, data: &impl Serialize) -> Result<Self> {
        Ok(Self::Other(Other { kind: event_type.into(), data: serde_json::to_string(data)? }))
    }

    /// The event's type in the log, which is also its topic.
    pub fn event_type(&self) -> &str {
        match self {
            Self::TurnStart(_) => "turn/start",
            Self::TurnEnd(_) => "turn/end",
            Self::StepStart(_) => "step/start",
            Self::StepEnd(_) => "step/end",
            Self::UserMessage(_) => "user/message",
            Self::AssistantChunk(_) => "assistant/chunk",
            Self::AssistantMessage(_) => "assistant/message",
            Self::ToolCall(_) => "tool/call",
            Self::ToolResult(_) => "tool/result",
            Self::TodoWrite(_) => "todo/write",
            Self::RequestHeader(_) => "request/header",
            Self::RequestContext(_) => "request/context",
            Self::EndSeed => "session/end-seed",
            Self::InboxSpliced(_) => "agent/inbox/spliced",
            Self::Other(other) => &other.kind,
        }
    }

    /// The message of an event that the model sees.
    pub fn message(&self) -> Option<&crate::llm::Message> {
        match self {
            Self::UserMessage(message) => Some(message),
            Self::AssistantMessage(assistant) => Some(&assistant.message),
            Self::ToolResult(result) => Some(&result.message),
            _ => None,
        }
    }

    /// How many seqs the event takes.
    pub fn seq_count(&self) -> u64 {
        if let Self::AssistantChunk(event) = self { event.chunk.seq_count() } else { 1 }
    }
}

/// An event with a message goes to the end of the history.
impl From<EventData> for Draft {
    fn from(data: EventData) -> Self {
        Self { surface: data.message().map(|_| SurfaceOp::Append), data, sources: Vec::new(), extra: None }
    }
}

impl Draft {
    pub fn citing(self, sources: Vec<SeqRange>) -> Self {
        Self { sources, ..self }
    }
}

impl RequestHeader {
    /// The config without the defaults that its adapter filled in.
    pub fn chosen_config(&self) -> crate::llm::CallConfig {
        let was_filled_in = |field: &str| self.adapter_defaults.iter().any(|default| default == field);
        let mut config = self.config.clone();
        config.reasoning_effort.take_if(|_| was_filled_in("reasoningEffort"));
        config.max_tokens.take_if(|_| was_filled_in("maxTokens"));
        config
    }

    /// The last request header in these log lines.
    pub fn last_in(lines: &str) -> Option<Self> {
        let candidates = lines.lines().rev().filter(|line| line.contains(r#""request/header""#));
        candidates.filter_map(|line| format::Line::parse(line).ok()?.data().ok()).find_map(|data| match data {
            EventData::RequestHeader(change) => Some(change.header),
            _ => None,
        })
    }
}

impl SeqRange {
    pub fn one(seq: u64) -> Self {
        Self { first: seq, last: seq }
    }
}

/// Appends one event and returns its seq.
pub async fn append(cx: &Context, session: &str, event: impl Into<Draft>) -> Result<u64> {
    store::append(cx, session.into(), vec![event.into()]).await
}

/// The data of the last event of a type that a plugin owns.
pub async fn latest_data<T: DeserializeOwned>(cx: &Context, session: &str, event_type: &str) -> Result<Option<T>> {
    plugin_data(log::latest(cx, session.into(), event_type.into()).await?)
}

fn plugin_data<T: DeserializeOwned>(event: Option<Event>) -> Result<Option<T>> {
    match event {
        Some(Event { data: EventData::Other(other), .. }) => Ok(Some(serde_json::from_str(&other.data)?)),
        _ => Ok(None),
    }
}

/// All of a live session's log lines from seq `start` on, which is 0 or an earlier `next`.
pub async fn read_all_lines(cx: &Context, session: &str, start: u64) -> Result<LogText> {
    let mut text = LogText { lines: String::new(), next: start };
    loop {
        let page = log::read_lines(cx, session.into(), text.next).await?;
        if page.lines.is_empty() {
            return Ok(text);
        }
        text.lines += &page.lines;
        text.next = page.next;
    }
}

/// Every event of the given types from seq `start` on.
pub async fn read_all(cx: &Context, session: &str, start: u64, types: &[&str]) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for_each(cx, session, start, types, |event| events.push(event)).await.map(|()| events)
}

/// Like [`read_all`], but holds only a page of events at a time.
pub async fn for_each(
    cx: &Context,
    session: &str,
    mut start: u64,
    types: &[&str],
    mut visit: impl FnMut(Event),
) -> Result<()> {
    loop {
        let page = log::read(cx, session.into(), start, types.iter().map(|name| name.to_string()).collect()).await?;
        let next = page.events.last().filter(|_| page.more).map(|last| last.seq + last.data.seq_count());
        page.events.into_iter().for_each(&mut visit);
        let Some(next) = next else { return Ok(()) };
        start = next;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_mark_makes_a_subagent_and_a_fork_has_no_parent_agent() {
        for (fields, is_subagent, parent) in [
            (r#""delegationDepth":0"#, false, None),
            (r#""delegationDepth":0,"parentSession":"p","seedLength":3"#, false, None),
            (r#""delegationDepth":1,"parentSession":"p","seedLength":3,"origin":"subagent""#, true, Some("p")),
            (r#""delegationDepth":0,"parentSession":"p","origin":"subagent""#, true, Some("p")),
            (r#""delegationDepth":2,"parentSession":"p""#, true, Some("p")),
            (r#""delegationDepth":1"#, true, None),
        ] {
            let line = format!(r#"{{"type":"session","version":0,"id":"s","createdAt":1,{fields}}}"#);
            let header = format::decode_header(&line).unwrap();
            assert_eq!((header.is_subagent(), header.parent_agent()), (is_subagent, parent), "{fields}");
        }
    }
}
