//! A recorded log, sorted into what to expect, what to answer, and what the user did.

use crate::facts::{Fact, Facts};
use dsh_sdk::Other;
use dsh_sdk::llm::{Block, Chunk, FinishReason, Message, Source, Usage};
use dsh_sdk::session::format::Line;
use dsh_sdk::session::{Event, EventData, Header, RequestContext, SurfaceOp, TurnEndReason};
use dsh_transcript::{outcome, text_of};
use serde_json::Value;
use std::collections::VecDeque;

/// The tools whose result is the user's answer.
pub const ASKING: [&str; 2] = ["ask_user_question", "exit_plan_mode"];
/// What the command line may have set.
const SETTINGS: [&str; 2] = ["sandbox/mode", "plan/mode"];

pub enum Beat {
    Expect(Fact),
    Answer(Reply),
}

pub struct Reply {
    pub blocks: Vec<Block>,
    pub usage: Option<Usage>,
    pub reason: FinishReason,
}

/// Something that the user did.
pub enum Cue {
    /// Messages that open a turn.
    Prompt(Vec<Message>),
    /// A message in the middle of one.
    Steer(Message),
    Command(String),
    Setting(Other),
}

#[derive(Default)]
pub struct Script {
    pub id: String,
    pub beats: VecDeque<Beat>,
    /// Each with the number of replies before it.
    pub cues: VecDeque<(usize, Cue)>,
    /// Each model, with the number of replies before it.
    pub models: Vec<(usize, RequestContext)>,
    pub summaries: VecDeque<String>,
    /// The text of each result of an [`ASKING`] tool, and whether it is an error.
    pub answers: VecDeque<(String, bool)>,
    pub first_prompt: Option<String>,
    /// Why it stops early: what cut a turn short can't be made to happen again.
    pub cut: Option<String>,
}

#[derive(Default)]
struct Reader {
    script: Script,
    facts: Facts,
    replies: usize,
    finish: Option<FinishReason>,
    /// The index of this turn's last reply among the beats. Also absent between turns.
    last_reply: Option<usize>,
    in_turn: bool,
}

impl Script {
    pub fn read(header: &Header, log: &str) -> Self {
        let mut reader = Reader::default();
        let lines = log.lines().filter_map(|text| Some((text, Line::parse(text).ok()?)));
        let wanted = lines.filter(|(text, line)| line.event_type() != "assistant/chunk" || text.contains("\"finish\""));
        for event in wanted.filter_map(|(_, line)| line.event().ok()).filter(|event| event.seq >= own_start(header)) {
            reader.add(event);
            if reader.script.cut.is_some() {
                break;
            }
        }
        if reader.in_turn {
            reader.cut("has not ended".into(), true);
        }
        Self { id: header.id.clone(), ..reader.script }
    }
}

/// A subagent is given its parent's turns again, whereas a fork's have to be played.
pub fn own_start(header: &Header) -> u64 {
    header.seed_length.filter(|_| header.origin.is_some()).unwrap_or(0)
}

impl Reader {
    fn add(&mut self, Event { data, surface, .. }: Event) {
        if let EventData::TurnEnd(end) = &data {
            match &end.reason {
                TurnEndReason::Completed | TurnEndReason::MaxTokens | TurnEndReason::Blocked => {}
                reason => {
                    return self
                        .cut(format!("ended as {}", outcome(reason)), !matches!(reason, TurnEndReason::Error(_)));
                }
            }
        }
        let facts = self.facts.of(&data);
        let is_answer = facts.iter().any(|fact| ASKING.iter().any(|name| fact.what.ends_with(name)));
        self.script.beats.extend(facts.into_iter().map(Beat::Expect));
        match data {
            _ if matches!(surface, Some(SurfaceOp::Replace(_))) => {}
            EventData::TurnStart(_) => self.in_turn = true,
            EventData::TurnEnd(_) => (self.in_turn, self.last_reply) = (false, None),
            EventData::RequestContext(model) => self.script.models.push((self.replies, model)),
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
            EventData::ToolResult(result) if is_answer => {
                self.script.answers.push_back((text_of(&result.message), result.error.is_some()));
            }
            EventData::Other(other) => self.add_other(other),
            _ => {}
        }
    }

    fn add_reply(&mut self, blocks: Vec<Block>, usage: Option<Usage>, reason: FinishReason) {
        self.last_reply = Some(self.script.beats.len());
        self.script.beats.push_back(Beat::Answer(Reply { blocks, usage, reason }));
        self.replies += 1;
    }

    fn add_input(&mut self, message: Message) {
        self.script.first_prompt.get_or_insert_with(|| text_of(&message));
        match self.script.cues.back_mut() {
            _ if self.last_reply.is_some() => self.script.cues.push_back((self.replies, Cue::Steer(message))),
            Some((replies, Cue::Prompt(messages))) if *replies == self.replies => messages.push(message),
            _ => self.script.cues.push_back((self.replies, Cue::Prompt(vec![message]))),
        }
    }

    fn add_other(&mut self, other: Other) {
        let data: Value = serde_json::from_str(&other.data).unwrap_or_default();
        let text = |pointer| data.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let cue = match other.kind.as_str() {
            "compaction/summary" => return self.script.summaries.push_back(text("/summary/0/text").into()),
            _ if self.in_turn => return,
            "command/run" => Cue::Command(format!("/{} {}", text("/name"), text("/args"))),
            kind if SETTINGS.contains(&kind) => Cue::Setting(other),
            _ => return,
        };
        self.script.cues.push_back((self.replies, cue));
    }

    /// With `in_mid_step`, the last reply or its results may be incomplete.
    fn cut(&mut self, how: String, in_mid_step: bool) {
        self.script.beats.truncate(self.last_reply.filter(|_| in_mid_step).unwrap_or(usize::MAX));
        (self.script.cut, self.in_turn) = (Some(format!("turn {} {how}", self.facts.at().turn)), false);
    }
}

/// Typed by the user, or piped in. Today's plugins write the other messages themselves.
fn is_from_outside(message: &Message) -> bool {
    message.source == Source::User
        || matches!(&message.source, Source::Plugin(by) if by.form.as_deref() == Some("relay"))
}

fn is_overflow(reason: &FinishReason) -> bool {
    matches!(reason, FinishReason::Error(failure) if failure.code == "CONTEXT_WINDOW_EXCEEDED")
}
