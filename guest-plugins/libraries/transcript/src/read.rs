//! Turns the lines of a log into a transcript's entries.

use crate::humanize::{duration, one_line};
use crate::{Call, CallResult, Cost, Entry, Transcript};
use dsh_sdk::llm::{Block, Content, Message, Source, ToolCallBlock};
use dsh_sdk::session::format::Line;
use dsh_sdk::session::{
    AssistantMessage, Event, EventData, Header, PlanModeEvent, PluginEvent, SandboxModeEvent, SurfaceOp, ToolResult,
    TurnEndReason,
};
use serde_json::Value;
use std::collections::BTreeMap;

const TITLE_CHARS: usize = 80;
const FROM_CODE: &str = "called from code";

/// Returns the events of a log, without the chunks, which its messages repeat. The archive has checked that the lines
/// parse.
pub fn events(log: &str) -> impl Iterator<Item = Event> {
    let lines = log.lines().filter_map(|line| Line::parse(line).ok());
    lines.filter(|line| line.event_type() != "assistant/chunk").filter_map(|line| line.event().ok())
}

/// Returns the last title, or else the start of the first prompt. Only lines that may hold either are parsed.
pub fn title(log: &str) -> Option<String> {
    let lines_with = |event_type| log.lines().filter(move |line| line.contains(event_type));
    let titled = lines_with("\"session/title\"").rev().flat_map(events).find_map(|event| match event.data {
        EventData::Other(other) if other.kind == "session/title" => {
            Some(serde_json::from_str::<Value>(&other.data).ok()?["title"].as_str()?.to_string())
        }
        _ => None,
    });
    let prompt = || {
        lines_with("\"user/message\"").flat_map(events).find_map(|event| match event.data {
            EventData::UserMessage(message) if message.source == Source::User => Some(message.text()),
            _ => None,
        })
    };
    titled.or_else(prompt).map(|title| one_line(&title, TITLE_CHARS)).filter(|title| !title.is_empty())
}

/// Returns the text of a message, with a placeholder for each part that is not text.
pub fn text_of(message: &Message) -> String {
    let content = |content: &Content| match content {
        Content::Text(text) => text.clone(),
        Content::Image(image) => format!("[image, {}×{}]", image.width, image.height),
        Content::Other(other) => format!("[{}]", other.kind),
    };
    let parts = message.content.iter().flat_map(|block| match block {
        Block::Text(text) => vec![text.clone()],
        Block::ToolResult(result) => result.content.iter().map(content).collect(),
        Block::Image(image) => vec![content(&Content::Image(image.clone()))],
        Block::Other(other) => vec![format!("[{}]", other.kind)],
        Block::Reasoning(_) | Block::ToolCall(_) => Vec::new(),
    });
    parts.collect::<Vec<_>>().join("\n")
}

impl Transcript {
    pub fn read(header: Header, log: &str) -> Self {
        Self::read_from(header, log, 0)
    }

    /// Like [`Transcript::read`], without what the session copied from its parent.
    pub fn read_own(header: Header, log: &str) -> Self {
        let start = header.seed_length.unwrap_or(0);
        Self::read_from(header, log, start)
    }

    fn read_from(header: Header, log: &str, start: u64) -> Self {
        let (models, entries) = (Vec::new(), Vec::new());
        let transcript = Self { header, title: title(log), models, turns: 0, total: Cost::default(), entries };
        let mut reader =
            Reader { transcript, turn: Cost::default(), turn_began: 0, step_began: 0, open_calls: BTreeMap::new() };
        // Replacements only shorten what the model sees, so the transcript shows the original events.
        let originals =
            events(log).filter(|event| event.seq >= start && !matches!(event.surface, Some(SurfaceOp::Replace(_))));
        originals.for_each(|event| reader.add(event));
        reader.transcript
    }
}

struct Reader {
    transcript: Transcript,
    turn: Cost,
    turn_began: u64,
    step_began: u64,
    /// The entry index of each call that has no result yet, by call id.
    open_calls: BTreeMap<String, usize>,
}

impl Reader {
    fn push(&mut self, entry: Entry) {
        self.transcript.entries.push(entry);
    }

    fn open_call(&mut self, id: &str) -> Option<&mut Call> {
        if let Entry::Call(call) = &mut self.transcript.entries[*self.open_calls.get(id)?] { Some(call) } else { None }
    }

    fn add(&mut self, Event { time, data, .. }: Event) {
        match data {
            EventData::TurnStart(number) => {
                (self.turn, self.turn_began) = (Cost::default(), time);
                self.transcript.turns += 1;
                self.push(Entry::Turn { number, time });
            }
            EventData::TurnEnd(end) => {
                let cost = Cost { milliseconds: time.saturating_sub(self.turn_began), ..self.turn };
                self.transcript.total.milliseconds =
                    self.transcript.total.milliseconds.saturating_add(cost.milliseconds);
                let is_completed = end.reason == TurnEndReason::Completed;
                self.push(Entry::TurnEnd { outcome: crate::outcome(&end.reason), is_completed, cost });
            }
            EventData::StepStart(_) => self.step_began = time,
            EventData::UserMessage(message) => self.push(match &message.source {
                Source::Plugin(source) => {
                    let from = source.plugin.trim_start_matches("@deepseek-ai/dsh-").into();
                    Entry::Note { from, text: text_of(&message) }
                }
                Source::Other(source) => Entry::Note { from: source.kind.clone(), text: text_of(&message) },
                _ => Entry::Prompt(text_of(&message)),
            }),
            EventData::AssistantMessage(reply) => self.add_reply(reply, time),
            EventData::ToolCall(event) => {
                self.open_call(&event.call.id).into_iter().for_each(|call| call.began = Some(time));
            }
            EventData::ToolResult(result) => self.add_result(result, time),
            EventData::Other(other) if other.kind == "tool/code-dispatch" => {
                self.add_call_from_code(&serde_json::from_str(&other.data).unwrap_or_default());
            }
            EventData::Other(other) => {
                let data: Value = serde_json::from_str(&other.data).unwrap_or_default();
                for sum in [&mut self.turn, &mut self.transcript.total] {
                    sum.add_usd(data["usage"]["costUsd"].as_f64());
                }
                let is_initial = self.transcript.turns == 0 && other.kind == SandboxModeEvent::TYPE;
                self.transcript
                    .entries
                    .extend(describe_other_event(&other.kind, &data).filter(|_| !is_initial).map(Entry::OtherEvent));
            }
            _ => {}
        }
    }

    fn add_reply(&mut self, AssistantMessage { at, message, usage, .. }: AssistantMessage, time: u64) {
        if let Source::Model(source) = &message.source {
            let model = format!("{}/{}", source.provider, source.model);
            if !self.transcript.models.contains(&model) {
                self.transcript.models.push(model);
            }
        }
        let mut cost = Cost { milliseconds: time.saturating_sub(self.step_began), ..Cost::default() };
        for sum in [&mut cost, &mut self.turn, &mut self.transcript.total] {
            sum.add_step(usage.as_ref());
        }
        self.push(Entry::Step { number: at.step, cost });
        for block in message.content {
            match block {
                Block::Text(text) if !text.trim().is_empty() => self.push(Entry::Reply(text)),
                Block::Reasoning(text) if !text.trim().is_empty() => self.push(Entry::Reasoning(text)),
                Block::ToolCall(ToolCallBlock { id, name, arguments }) => {
                    self.open_calls.insert(id, self.transcript.entries.len());
                    self.push(Entry::Call(Call::new(name, arguments)));
                }
                _ => {}
            }
        }
    }

    fn add_result(&mut self, ToolResult { message, meta, .. }: ToolResult, time: u64) {
        let Some(Block::ToolResult(block)) = message.content.first() else { return };
        let Some(call) = self.open_call(&block.call_id) else { return };
        let meta = meta.and_then(|meta| serde_json::from_str(&meta).ok()).unwrap_or_default();
        (call.result, call.ended) = (Some(CallResult::new(text_of(&message), block.is_error, &meta)), Some(time));
        self.open_calls.remove(&block.call_id);
    }

    fn add_call_from_code(&mut self, data: &Value) {
        let Some(Call { inner, .. }) = self.open_call(data["rootCallId"].as_str().unwrap_or_default()) else { return };
        if inner.is_empty() {
            inner.push((FROM_CODE.into(), Vec::new()));
        }
        inner[0].1.push(Call::from_code(data));
    }
}

/// A setting that can't be parsed is shown as it was logged.
fn describe_setting<T: PluginEvent>(data: &Value, describe: impl FnOnce(T) -> String) -> String {
    T::deserialize(data).map_or_else(|_| format!("{}: {data}", T::TYPE), describe)
}

fn describe_other_event(event_type: &str, data: &Value) -> Option<String> {
    let text = |pointer| data.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    Some(match event_type {
        "llm/retry" => {
            let delay = duration(data["delayMs"].as_f64().unwrap_or_default() as u64);
            format!("retried after {delay}: {}", text("/failure/message"))
        }
        "approval/asked" => format!("{} asked for approval: {}", text("/toolName"), text("/reason")),
        "approval/decided" if data["duration"].is_string() => {
            let when = if data["remembered"] == true { "earlier " } else { "" };
            format!("approval: allowed {when}for this {}", text("/duration"))
        }
        "approval/decided" => format!("approval: {}", text("/outcome")),
        SandboxModeEvent::TYPE => {
            describe_setting(data, |event: SandboxModeEvent| format!("sandbox mode: {}", event.mode.name()))
        }
        PlanModeEvent::TYPE => describe_setting(data, |event: PlanModeEvent| {
            format!("plan mode {}", if event.active { "on" } else { "off" })
        }),
        "command/run" => format!("/{} {}", text("/name"), text("/args").trim()),
        "command/done" if !text("/text").is_empty() => text("/text").into(),
        "compaction/summary" => "earlier messages were summarised for the model".into(),
        _ => return None,
    })
}
