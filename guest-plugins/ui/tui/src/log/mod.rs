//! What a session's log says, as the conversation that is shown.

pub mod card;
mod entry;
mod reply;

pub use entry::{Call, Command, Entry, Outcome};
pub use reply::OpenReply;

use crate::text::{ATTENTION, BAD, DIM};
use dsh_sdk::extra;
use dsh_sdk::llm::{Block, Message, Source, ToolCallBlock};
use dsh_sdk::session::{
    CancelCause, Event, EventData, InboxQueue, InboxSplice, SurfaceOp, Todo, ToolResult, TurnEndReason, format,
};
use dsh_transcript::{humanize, outcome, text_of};
use serde_json::Value;
use std::collections::BTreeSet;

pub struct Subagent {
    pub id: String,
    pub label: String,
    /// Where its present run starts in its own log.
    pub first_seq: u64,
    pub calls: u64,
    pub last_call: String,
}

#[derive(Default)]
pub struct Conversation {
    /// All that is finished, in the order in which it finished.
    pub entries: Vec<Entry>,
    pub reply: OpenReply,
    pub calls: Vec<Call>,
    pub commands: Vec<Command>,
    pub subagents: Vec<Subagent>,
    pub todos: Vec<Todo>,
    /// The messages that join the running turn, and those that wait for a turn of their own.
    pub steering: Vec<Message>,
    pub queued: Vec<Message>,
    /// When the running turn began.
    pub turn_began: Option<u64>,
    pub has_failed: bool,
    pub is_compacting: bool,
    pub mode: Option<String>,
    pub is_planning: bool,
    pub context_used: Option<u64>,
    pub context_window: Option<u64>,
    /// How many messages and commands of the user's have arrived.
    pub received: u64,
    /// How many events may have changed the cost or the jobs.
    pub milestones: u64,
    /// The messages that were shown when the agent took them, which is before it logs them.
    taken: BTreeSet<String>,
}

impl Conversation {
    pub fn read(&mut self, lines: &str) {
        let events = lines.lines().filter_map(|line| format::decode(line).ok());
        // A replacement only shortens what the model sees.
        events.filter(|event| !matches!(event.surface, Some(SurfaceOp::Replace(_)))).for_each(|event| self.add(event));
    }

    /// The user's messages that the agent has not taken yet.
    pub fn waiting(&self) -> impl Iterator<Item = (&Message, InboxQueue)> {
        let steering = self.steering.iter().map(|message| (message, InboxQueue::NextStep));
        let queued = self.queued.iter().map(|message| (message, InboxQueue::NextTurn));
        steering.chain(queued).filter(|(message, _)| message.source == Source::User)
    }

    fn add(&mut self, Event { time, data, .. }: Event) {
        match data {
            EventData::TurnStart(_) => (self.turn_began, self.has_failed) = (Some(time), false),
            EventData::TurnEnd(end) => self.end_turn(&end.reason),
            EventData::StepEnd(_) => self.reply.end(&mut self.entries),
            EventData::UserMessage(message) => self.add_message(&message),
            EventData::InboxSpliced(splice) => self.splice(splice),
            EventData::AssistantChunk(event) => self.reply.add(event.chunk, &mut self.entries),
            EventData::AssistantMessage(event) => {
                self.reply.complete(event.message.content, &mut self.entries);
                let used = event.usage.map(|usage| usage.request_tokens().saturating_add(usage.output_tokens));
                (self.context_used, self.milestones) = (used.or(self.context_used), self.milestones + 1);
            }
            EventData::ToolCall(event) => {
                let ToolCallBlock { id, name, arguments } = event.call;
                let arguments = serde_json::from_str(&arguments).unwrap_or(Value::String(arguments));
                self.calls.push(Call::new(id, name, arguments, time));
            }
            EventData::ToolResult(ToolResult { message, meta, .. }) => {
                let Some(Block::ToolResult(block)) = message.content.first() else { return };
                let meta = meta.and_then(|meta| serde_json::from_str(&meta).ok()).unwrap_or_default();
                self.end_call(
                    &block.call_id,
                    Outcome { text: text_of(&message), is_error: block.is_error, meta, time },
                );
            }
            EventData::TodoWrite(todos) => self.todos = todos,
            EventData::RequestContext(context) => self.context_window = context.context_window,
            // What was running ended with the process that ran it.
            EventData::EndSeed => (self.subagents, self.commands, self.is_compacting) = Default::default(),
            EventData::Other(other) => {
                self.add_plugin_event(&other.kind, &serde_json::from_str(&other.data).unwrap_or_default(), time);
            }
            EventData::StepStart(_) | EventData::RequestHeader(_) => {}
        }
    }

    fn add_message(&mut self, message: &Message) {
        match &message.source {
            Source::User if !self.taken.remove(&message.id) => self.entries.push(Entry::Prompt(text_of(message))),
            Source::Plugin(source) => {
                self.entries.extend(extra::get_as(&source.extra, "summary").map(|text| Entry::Notice(text, DIM)));
            }
            _ => {}
        }
    }

    fn splice(&mut self, InboxSplice { target, start, removed_count, inserted, canceled }: InboxSplice) {
        let is_users = |message: &Message| message.source == Source::User;
        self.received += u64::from(inserted.iter().any(is_users));
        let queue = if target == InboxQueue::NextStep { &mut self.steering } else { &mut self.queued };
        let [start, end] = [start, start.saturating_add(removed_count)].map(|at| queue.len().min(at as usize));
        for message in queue.splice(start..end, inserted).filter(|message| is_users(message) && !canceled) {
            self.entries.push(Entry::Prompt(text_of(&message)));
            self.taken.insert(message.id);
        }
    }

    fn end_call(&mut self, id: &str, outcome: Outcome) {
        if let Some(call) = self.calls.extract_if(.., |call| call.id == id).next() {
            self.entries.push(Entry::Call(Call { outcome: Some(outcome), output: String::new(), ..call }));
        }
    }

    fn end_turn(&mut self, reason: &TurnEndReason) {
        self.reply.end(&mut self.entries);
        self.entries.extend(self.calls.drain(..).map(Entry::Call));
        (self.turn_began, self.has_failed) = (None, matches!(reason, TurnEndReason::Error(_)));
        self.milestones += 1;
        self.entries.push(match reason {
            TurnEndReason::Completed => return,
            TurnEndReason::Aborted(CancelCause::User) => Entry::Notice("Interrupted".into(), ATTENTION),
            TurnEndReason::Error(failure) if failure.code == "AUTH" || failure.code.ends_with("_CREDENTIAL") => {
                Entry::Notice(format!("{}\n/login stores a key.", failure.message), BAD)
            }
            TurnEndReason::Error(failure) => Entry::Notice(failure.message.clone(), BAD),
            other => Entry::Notice(format!("The turn was {}", outcome(other)), ATTENTION),
        });
    }

    fn add_plugin_event(&mut self, kind: &str, data: &Value, time: u64) {
        let text = |pointer| data.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_string();
        match kind {
            "tool/code-dispatch-start" => {
                let call = Call::new(text("/subCallId"), text("/name"), data["arguments"].clone(), time);
                self.calls.push(Call { is_nested: true, ..call });
            }
            "tool/code-dispatch" => {
                let result = dsh_transcript::Call::from_code(data).result.map(|result| result.text).unwrap_or_default();
                let (is_error, meta) = (data["isError"] == true, data["meta"].clone());
                self.end_call(&text("/subCallId"), Outcome { text: result, is_error, meta, time });
            }
            "command/run" => {
                self.received += 1;
                self.commands.push(Command::new(text("/commandId"), &text("/name"), text("/args").trim(), time));
            }
            "command/done" => {
                let ended = self.commands.extract_if(.., |command| command.id == text("/commandId"));
                let (output, is_error) = (text("/text"), data["kind"] == "error");
                self.entries.extend(
                    ended.map(|command| Entry::Command(Command { output: output.clone(), is_error, ..command })),
                );
            }
            "llm/retry" => {
                self.reply.end(&mut self.entries);
                let delay = humanize::duration(data["delayMs"].as_f64().unwrap_or_default() as u64);
                let notice = format!("{}; trying again in {delay}", text("/failure/message"));
                self.entries.push(Entry::Notice(notice, ATTENTION));
            }
            "undo/warning" => self.entries.push(Entry::Notice(text("/text"), ATTENTION)),
            "sandbox/mode" => self.mode = Some(text("/mode")),
            "plan/mode" => self.is_planning = data["active"] == true,
            "compaction/start" | "compaction/end" => self.is_compacting = kind == "compaction/start",
            "compaction/summary" => {
                (self.context_used, self.milestones) = (None, self.milestones + 1);
                self.entries.push(Entry::Notice("Earlier messages were summarised for the model".into(), DIM));
            }
            "subagent/run-start" | "subagent/run-end" => {
                self.subagents.retain(|subagent| subagent.id != text("/childId"));
                self.subagents.extend((kind == "subagent/run-start").then(|| Subagent {
                    id: text("/childId"),
                    label: data["label"].as_str().unwrap_or("subagent").into(),
                    first_seq: data["fromSeq"].as_u64().unwrap_or(0),
                    calls: 0,
                    last_call: String::new(),
                }));
                self.milestones += 1;
            }
            "job/started" | "job/ended" => self.milestones += 1,
            _ => {}
        }
    }

    /// Takes note of the calls in a part of a subagent's log.
    pub fn read_subagent(&mut self, id: &str, lines: &str) {
        let Some(subagent) = self.subagents.iter_mut().find(|subagent| subagent.id == id) else { return };
        for event in dsh_transcript::events(lines) {
            if let EventData::ToolCall(event) = event.data {
                let arguments = serde_json::from_str(&event.call.arguments).unwrap_or_default();
                let main = dsh_transcript::main_argument(&arguments).unwrap_or_default();
                (subagent.calls, subagent.last_call) = (subagent.calls + 1, format!("{} {main}", event.call.name));
                self.milestones += 1;
            }
        }
    }
}
