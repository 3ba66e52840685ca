//! Sorts a recorded log into what the model should be shown, what it replied, and what the user did.

use crate::observations::{Observation, Observer};
use dsh_sdk::Other;
use dsh_sdk::llm::{Block, Chunk, FinishReason, Message, Source, Usage};
use dsh_sdk::session::format::Line;
use dsh_sdk::session::{
    Event, EventData, Header, PlanModeEvent, PluginEvent, RequestContext, SandboxModeEvent, SurfaceOp, ToolResult,
    TurnEndReason,
};
use dsh_transcript::{outcome, text_of};
use serde_json::Value;
use std::collections::{BTreeMap, VecDeque};

/// The events for settings that the command line may have changed.
const SETTINGS: [&str; 2] = [SandboxModeEvent::TYPE, PlanModeEvent::TYPE];

pub enum Item {
    Expect(Observation),
    Reply(Reply),
}

pub struct Reply {
    pub blocks: Vec<Block>,
    pub usage: Option<Usage>,
    pub reason: FinishReason,
}

pub struct RecordedResult {
    pub text: String,
    pub is_error: bool,
    /// The settings that changed during the call, as plan mode does when a plan is approved.
    pub settings: Vec<Other>,
}

/// Something that the user did.
pub enum UserAction {
    /// Messages that open a turn.
    Prompt(Vec<Message>),
    /// A message in the middle of a turn.
    Steer(Message),
    Command(String),
    Setting(Other),
}

#[derive(Default)]
pub struct Recording {
    pub id: String,
    pub items: VecDeque<Item>,
    /// The user's actions, each with the number of replies before it.
    pub actions: VecDeque<(usize, UserAction)>,
    /// Each model, with the number of replies before it.
    pub models: Vec<(usize, RequestContext)>,
    pub summaries: VecDeque<String>,
    /// Each tool's results, by its name. The log doesn't say which tools ask the user, so all results are kept.
    pub results: BTreeMap<String, VecDeque<RecordedResult>>,
    pub first_prompt: Option<String>,
    /// Why the recording stops early, if it does. Whatever cut a turn short can't be reproduced.
    pub early_stop: Option<String>,
}

#[derive(Default)]
struct Reader {
    recording: Recording,
    observer: Observer,
    replies: usize,
    finish: Option<FinishReason>,
    /// The index in `items` of this turn's last reply. It is `None` before the first reply and between turns.
    last_reply: Option<usize>,
    in_turn: bool,
    /// The settings that have changed since the last tool call began.
    call_settings: Vec<Other>,
}

impl Recording {
    pub fn read(header: &Header, log: &str) -> Self {
        let mut reader = Reader::default();
        let lines = log.lines().filter_map(|text| Some((text, Line::parse(text).ok()?)));
        let wanted = lines.filter(|(text, line)| line.event_type() != "assistant/chunk" || text.contains("\"finish\""));
        for event in wanted.filter_map(|(_, line)| line.event().ok()).filter(|event| event.seq >= own_start(header)) {
            reader.add(event);
            if reader.recording.early_stop.is_some() {
                break;
            }
        }
        if reader.in_turn {
            reader.stop_early("has not ended".into(), true);
        }
        Self { id: header.id.clone(), ..reader.recording }
    }
}

/// Returns the first seq to replay. A subagent inherits its parent's turns again, whereas a fork's inherited turns have
/// to be replayed.
pub fn own_start(header: &Header) -> u64 {
    header.seed_length.filter(|_| header.is_subagent()).unwrap_or(0)
}

impl Reader {
    fn add(&mut self, Event { data, surface, .. }: Event) {
        if let EventData::TurnEnd(end) = &data {
            match &end.reason {
                TurnEndReason::Completed | TurnEndReason::MaxTokens | TurnEndReason::Blocked => {}
                reason => {
                    return self.stop_early(
                        format!("ended as {}", outcome(reason)),
                        !matches!(reason, TurnEndReason::Error(_)),
                    );
                }
            }
        }
        let observations = self.observer.of(&data);
        self.recording.items.extend(observations.into_iter().map(Item::Expect));
        match data {
            _ if matches!(surface, Some(SurfaceOp::Replace(_))) => {}
            EventData::TurnStart(_) => self.in_turn = true,
            EventData::TurnEnd(_) => (self.in_turn, self.last_reply) = (false, None),
            EventData::RequestContext(model) => self.recording.models.push((self.replies, model)),
            EventData::UserMessage(message) if is_from_outside(&message) => self.add_input(message),
            EventData::AssistantChunk(event) => match event.chunk {
                // Other failures were retried, or ended the turn.
                Chunk::Finish(finish) if is_overflow(&finish.reason) => self.add_reply(Vec::new(), None, finish.reason),
                Chunk::Finish(finish) => self.finish = Some(finish.reason),
                _ => {}
            },
            EventData::AssistantMessage(reply) => {
                let reason = self.finish.take().unwrap_or(FinishReason::Stop);
                self.add_reply(reply.message.content, reply.usage, reason);
            }
            EventData::ToolCall(_) => self.call_settings.clear(),
            EventData::ToolResult(result) => self.add_result(result),
            EventData::Other(other) => self.add_other(other),
            _ => {}
        }
    }

    fn add_reply(&mut self, blocks: Vec<Block>, usage: Option<Usage>, reason: FinishReason) {
        self.last_reply = Some(self.recording.items.len());
        self.recording.items.push_back(Item::Reply(Reply { blocks, usage, reason }));
        self.replies += 1;
    }

    fn add_result(&mut self, ToolResult { message, error, .. }: ToolResult) {
        let Source::Tool(call_id) = &message.source else { return };
        let Some(tool) = self.observer.tool_name(call_id) else { return };
        let settings = std::mem::take(&mut self.call_settings);
        let result = RecordedResult { text: text_of(&message), is_error: error.is_some(), settings };
        self.recording.results.entry(tool.into()).or_default().push_back(result);
    }

    fn add_input(&mut self, message: Message) {
        self.recording.first_prompt.get_or_insert_with(|| text_of(&message));
        match self.recording.actions.back_mut() {
            _ if self.last_reply.is_some() => {
                self.recording.actions.push_back((self.replies, UserAction::Steer(message)))
            }
            Some((replies, UserAction::Prompt(messages))) if *replies == self.replies => messages.push(message),
            _ => self.recording.actions.push_back((self.replies, UserAction::Prompt(vec![message]))),
        }
    }

    fn add_other(&mut self, other: Other) {
        let data: Value = serde_json::from_str(&other.data).unwrap_or_default();
        let text = |pointer| data.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let action = match other.kind.as_str() {
            "compaction/summary" => return self.recording.summaries.push_back(text("/summary/0/text").into()),
            kind if self.in_turn && SETTINGS.contains(&kind) => return self.call_settings.push(other),
            _ if self.in_turn => return,
            "command/run" => UserAction::Command(format!("/{} {}", text("/name"), text("/args"))),
            kind if SETTINGS.contains(&kind) => UserAction::Setting(other),
            _ => return,
        };
        self.recording.actions.push_back((self.replies, action));
    }

    /// Ends the recording here. With `in_mid_step`, the last reply or its results may be incomplete, so they are
    /// dropped.
    fn stop_early(&mut self, how: String, in_mid_step: bool) {
        self.recording.items.truncate(self.last_reply.filter(|_| in_mid_step).unwrap_or(usize::MAX));
        (self.recording.early_stop, self.in_turn) = (Some(format!("turn {} {how}", self.observer.at().turn)), false);
    }
}

/// Whether the user typed the message or piped it in. The current plugins write all other messages themselves.
fn is_from_outside(message: &Message) -> bool {
    message.source == Source::User
        || matches!(&message.source, Source::Plugin(by) if by.form.as_deref() == Some("relay"))
}

fn is_overflow(reason: &FinishReason) -> bool {
    matches!(reason, FinishReason::Error(failure) if failure.code == "CONTEXT_WINDOW_EXCEEDED")
}
