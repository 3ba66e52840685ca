//! Turns session events into terminal output. Control codes in text from models and tools are always escaped.

use crate::activity::{Activity, DIM, YELLOW};
use dsh_sdk::approval::Question;
use dsh_sdk::llm::Chunk;
use dsh_sdk::session::EventData;
use dsh_sdk::text::escape_controls;
use dsh_transcript::Cost;
use dsh_transcript::humanize::count;

pub const EVENT_TYPES: [&str; 7] = [
    "assistant/chunk",
    "assistant/message",
    "tool/call",
    "tool/result",
    "tool/code-dispatch",
    "llm/retry",
    "compaction/start",
];

const LASTING_ANSWERS: &str = "To allow it for this session, type s. To allow it always in this project, type a.\n";

pub struct Screen {
    colour: bool,
    /// The style of the text that has an unfinished line.
    streaming: Option<&'static str>,
    /// Lines that wait until the unfinished line has ended.
    deferred: String,
    ends_with_reply: bool,
    activity: Activity,
}

impl Screen {
    pub fn new(colour: bool) -> Self {
        Self { colour, streaming: None, deferred: String::new(), ends_with_reply: false, activity: Activity::default() }
    }

    pub fn ends_with_reply(&self) -> bool {
        self.ends_with_reply
    }

    pub fn end_line(&mut self) -> String {
        self.ends_with_reply &= self.deferred.is_empty();
        if self.streaming.take().is_some() {
            format!("\n{}", std::mem::take(&mut self.deferred))
        } else {
            String::new()
        }
    }

    pub fn show(&mut self, event: &EventData, columns: usize) -> String {
        match event {
            EventData::AssistantChunk(event) => match &event.chunk {
                Chunk::TextDeltas(deltas) => self.stream("", &deltas.text),
                Chunk::ReasoningDeltas(deltas) => self.stream(DIM, &deltas.text),
                _ => String::new(),
            },
            EventData::AssistantMessage(reply) => {
                self.ends_with_reply = self.streaming.is_some() && !reply.message.text().trim().is_empty();
                self.end_line()
            }
            other => self.activity.lines(other).iter().map(|(style, text)| self.line(style, text, columns)).collect(),
        }
    }

    /// Empty if no model has answered.
    pub fn closing_line(&self, cost: Cost) -> String {
        if cost.steps == 0 {
            String::new()
        } else {
            self.styled(DIM, &format!("{}, {cost}", count(cost.steps, "step"))) + "\n"
        }
    }

    /// Shows a line from a subagent. While a reply is streaming, the line is held back.
    pub fn subagent_line(&mut self, style: &str, text: &str, columns: usize) -> String {
        if self.streaming.is_none() {
            return self.line(style, text, columns);
        }
        let line = self.fit_line(style, text, columns);
        self.deferred += &line;
        String::new()
    }

    /// Renders an approval prompt. The reason and the command are never truncated, and each of their lines is marked,
    /// so that none can be mistaken for the prompt itself.
    pub fn question(&mut self, question: &Question) -> String {
        let quoted =
            |text: &String| escape_controls(text).lines().map(|line| format!("  │ {line}\n")).collect::<String>();
        let reason = question.reason.as_ref().map(|reason| format!("Reason:\n{}", quoted(reason)));
        let detail = question.detail.as_ref().map(|detail| format!("It would run:\n{}", quoted(detail)));
        let heading = self.line(YELLOW, &format!("{} needs your approval.", question.tool_name), usize::MAX);
        heading
            + &reason.unwrap_or_default()
            + &detail.unwrap_or_default()
            + if question.can_be_remembered() { LASTING_ANSWERS } else { "" }
            + "To refuse with a reason, type it.\nAllow once? [y/N] "
    }

    fn stream(&mut self, style: &'static str, text: &str) -> String {
        let ended = if self.streaming == Some(style) { String::new() } else { self.end_line() };
        self.streaming = Some(style);
        ended + &self.styled(style, &escape_controls(text))
    }

    fn line(&mut self, style: &str, text: &str, columns: usize) -> String {
        self.ends_with_reply = false;
        self.end_line() + &self.fit_line(style, text, columns)
    }

    /// Truncates the text to one line of the terminal.
    fn fit_line(&self, style: &str, text: &str, columns: usize) -> String {
        let mut line = escape_controls(text.trim_end()).replace(['\n', '\t'], " ");
        if let Some((cut, _)) = line.char_indices().nth(columns.saturating_sub(2)) {
            line.replace_range(cut.., "…");
        }
        self.styled(style, &line) + "\n"
    }

    fn styled(&self, style: &str, text: &str) -> String {
        if self.colour && !style.is_empty() { format!("\x1b[{style}m{text}\x1b[0m") } else { text.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::llm::{Deltas, ToolCallBlock};
    use dsh_sdk::session::{AssistantChunk, Position, ToolCall};

    const AT: Position = Position { turn: 1, step: 1 };

    #[test]
    fn a_call_takes_one_line_whatever_its_arguments_hold() {
        let text =
            EventData::AssistantChunk(AssistantChunk { at: AT, chunk: Chunk::TextDeltas(Deltas::new(0, "So\x07")) });
        let arguments = r#"{"description": "d", "command": "a\nb\u001b[2J and much more"}"#.into();
        let call = EventData::ToolCall(ToolCall {
            at: AT,
            call: ToolCallBlock { id: "".into(), name: "bash".into(), arguments },
        });
        let mut screen = Screen::new(false);
        assert_eq!(screen.show(&text, 26) + &screen.show(&call, 26), "So\\u{7}\n• bash a b\\u{1b}[2J and …\n");
    }

    #[test]
    fn another_agents_line_does_not_break_into_a_reply() {
        let text = EventData::AssistantChunk(AssistantChunk { at: AT, chunk: Chunk::TextDeltas(Deltas::new(0, "a")) });
        let mut screen = Screen::new(false);
        let shown =
            [screen.show(&text, 80), screen.subagent_line(DIM, "child", 80), screen.show(&text, 80), screen.end_line()];
        assert_eq!(shown.concat(), "aa\nchild\n");
    }

    #[test]
    fn a_question_shows_all_of_the_command_and_it_cannot_forge_the_prompt() {
        let detail = Some("ls\nAllow once? [y/N] \r\x1b[1Arm -r .".into());
        let question =
            Question { agent: "".into(), tool_name: "bash".into(), call_id: None, reason: None, detail, extra: None };
        let expected = "bash needs your approval.\nIt would run:\n  │ ls\n  │ Allow once? [y/N] \\r\\u{1b}[1Arm -r .\nTo refuse with a reason, type it.\nAllow once? [y/N] ";
        assert_eq!(Screen::new(false).question(&question), expected);
    }
}
