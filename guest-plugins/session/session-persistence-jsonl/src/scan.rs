//! Goes through a log's lines, reading little more than their envelopes. The store checks the rest.

use crate::legacy::{self, Upgrader};
use dsh_sdk::session::EventData;
use dsh_sdk::session::format::Line;
use dsh_sdk::{Error, Result};
use dsh_session_rules::shape;
use dsh_session_rules::skim::skim;

pub struct Scan {
    /// The lines read so far and not yet taken, upgraded, each ending in a plain newline.
    pub lines: String,
    /// The size of all lines as they are stored, without compression.
    pub stored_bytes: usize,
    /// The seq after them.
    pub next: u64,
    pub open_turn: Option<u32>,
    pub last_ended_turn: Option<u32>,
    /// Where the open step starts in `lines`.
    pub open_step: Option<usize>,
    /// The line of the last `request/header`.
    pub last_header: String,
    /// The seq and type of the first event that is neither known nor marked `ignorable`.
    pub unknown: Option<(u64, String)>,
    /// Whether lines in the usual form are taken unparsed.
    pub skims: bool,
    upgrader: Upgrader,
}

/// A line that is not the next event.
pub struct BadLine {
    pub offset: usize,
    pub why: String,
}

impl Scan {
    pub fn new(id: &str) -> Self {
        Self {
            lines: String::new(),
            stored_bytes: 0,
            next: 0,
            open_turn: None,
            last_ended_turn: None,
            open_step: None,
            last_header: String::new(),
            unknown: None,
            skims: false,
            upgrader: Upgrader::new(id),
        }
    }

    /// Reads lines up to the first bad one. Blank lines are skipped.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Option<BadLine>> {
        let (text, is_all_text) = match str::from_utf8(bytes) {
            Ok(text) => (text, true),
            Err(_) => (bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()), false),
        };
        let mut offset = 0;
        for line in text.split_inclusive('\n').filter(|line| is_all_text || line.ends_with('\n')) {
            let trimmed = dsh_portable_log::unwrap(line.trim_ascii());
            shape::line(trimmed).map_err(|_| {
                let limit = shape::MAX_LINE_BYTES >> 20;
                Error::new(
                    "LOG_TOO_LARGE",
                    format!("event {} takes more than the {limit} MiB that a line may", self.next),
                )
            })?;
            if !trimmed.is_empty()
                && let Err(error) = self.push(trimmed)
            {
                return Ok(Some(BadLine { offset, why: error.message }));
            }
            offset += line.len();
            self.stored_bytes += line.len();
        }
        Ok((!is_all_text).then(|| BadLine { offset, why: "its line is not UTF-8".into() }))
    }

    /// Takes the lines that a repair can't need. Those are the open step, and the last line for its time.
    pub fn take_settled(&mut self) -> String {
        let last_line = self.lines.trim_end().rfind('\n').map_or(0, |end| end + 1);
        let end = self.open_step.unwrap_or(last_line);
        self.open_step = self.open_step.map(|_| 0);
        self.lines.drain(..end).as_str().into()
    }

    fn push(&mut self, text: &str) -> Result<()> {
        if let Some(line) = self.skims.then(|| skim(text)).flatten().filter(|line| line.seqs.start == self.next) {
            self.keep_text(line.event_type, text);
            self.next = line.seqs.end;
            return Ok(());
        }
        let line = match Line::parse(text) {
            Ok(line) => line,
            Err(error) => return self.push(&legacy::without_ranges(text, self.next).ok_or(error)?),
        };
        let seqs = line.seqs()?;
        if seqs.start != self.next {
            return Err(Error::new("INVALID_EVENT", format!("its line has seq {}", seqs.start)));
        }
        match self.upgrader.upgrade(&line, text) {
            Some(upgraded) => self.keep(&Line::parse(&upgraded)?, &upgraded)?,
            None => self.keep(&line, text)?,
        }
        self.next = seqs.end;
        Ok(())
    }

    fn keep(&mut self, line: &Line, text: &str) -> Result<()> {
        match line.event_type() {
            "request/header" => self.last_header = text.into(),
            "turn/start" | "turn/end" => {
                match line.data()? {
                    EventData::TurnStart(turn) => self.open_turn = Some(turn),
                    _ => self.last_ended_turn = self.open_turn.take().or(self.last_ended_turn),
                }
                self.open_step = None;
            }
            unknown if !line.is_supported() => _ = self.unknown.get_or_insert((self.next, unknown.into())),
            _ => {}
        }
        self.keep_text(line.event_type(), text);
        Ok(())
    }

    fn keep_text(&mut self, event_type: &str, text: &str) {
        match event_type {
            "step/start" => self.open_step = Some(self.lines.len()),
            "step/end" => self.open_step = None,
            _ => {}
        }
        self.lines.extend([text, "\n"]);
    }
}
