//! A stored session as people read it. [`Transcript::read`] turns a log into entries, and one module for each format
//! writes them out. All logged text is untrusted: no format lets it act as anything but text.

mod call;
pub mod diff;
pub mod html;
pub mod humanize;
pub mod markdown;
mod read;
pub mod search;
pub mod terminal;
#[cfg(test)]
mod tests;
pub mod titles;

pub use call::{Call, CallResult, main_argument};
pub use read::{events, text_of, title};

use dsh_sdk::llm::Usage;
use dsh_sdk::session::{CancelCause, Header, TurnEndReason};
use humanize::{count, duration, grouped};
use std::fmt;

pub struct Transcript {
    pub header: Header,
    pub title: Option<String>,
    /// As `provider/model`, in the order of their first use.
    pub models: Vec<String>,
    pub turns: u64,
    pub total: Cost,
    pub entries: Vec<Entry>,
}

pub enum Entry {
    Turn {
        number: u32,
        time: u64,
    },
    /// What a person typed.
    Prompt(String),
    /// What a plugin told the model.
    Note {
        from: String,
        text: String,
    },
    Reasoning(String),
    Reply(String),
    /// The tokens and time that one model request took.
    Step {
        number: u32,
        cost: Cost,
    },
    Call(Call),
    /// A one-line description of any other event, such as a retry or an approval.
    OtherEvent(String),
    TurnEnd {
        outcome: String,
        is_completed: bool,
        cost: Cost,
    },
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub steps: u64,
    /// Input tokens, including the cached ones.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    /// The cost of the replies whose prices are known.
    pub usd: Option<f64>,
    pub milliseconds: u64,
}

impl Cost {
    pub fn add_step(&mut self, usage: Option<&Usage>) {
        self.steps += 1;
        let Some(usage) = usage else { return };
        let (read, written) = (usage.cache_read_tokens.unwrap_or(0), usage.cache_write_tokens.unwrap_or(0));
        self.input = [usage.input_tokens, read, written].into_iter().fold(self.input, u64::saturating_add);
        self.cached = self.cached.saturating_add(read);
        self.output = self.output.saturating_add(usage.output_tokens);
        self.add_usd(usage.cost_usd());
    }

    pub fn add_usd(&mut self, usd: Option<f64>) {
        self.usd = self.usd.into_iter().chain(usd).reduce(|sum, more| sum + more);
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.input > 0 || self.output > 0 {
            let cached = if self.cached > 0 { format!(" ({} cached)", grouped(self.cached)) } else { String::new() };
            write!(f, "{} tokens in{cached}, {} out, ", grouped(self.input), grouped(self.output))?;
        }
        if let Some(usd) = self.usd {
            write!(f, "${usd:.*}, ", if usd < 1.0 { 4 } else { 2 })?;
        }
        f.write_str(&duration(self.milliseconds))
    }
}

impl Transcript {
    pub fn heading(&self) -> &str {
        self.title.as_deref().unwrap_or(&self.header.id)
    }

    /// Puts the calls of a subagent under the call that started it.
    pub fn add_subagent(&mut self, child: Self) {
        let prompt =
            child.entries.iter().find_map(|entry| if let Entry::Prompt(text) = entry { Some(text) } else { None });
        let calls =
            self.entries.iter_mut().filter_map(|entry| if let Entry::Call(call) = entry { Some(call) } else { None });
        // Several calls may have been running. The subagent's prompt is among the arguments of its own.
        let running = calls.filter(|call| call.was_running_at(child.header.created_at));
        let Some(parent) =
            running.max_by_key(|call| (prompt.is_some_and(|text| call.has_argument(text)), call.inner.is_empty()))
        else {
            return;
        };
        let by = format!("subagent {}", child.header.id);
        let own =
            child.entries.into_iter().filter_map(|entry| if let Entry::Call(call) = entry { Some(call) } else { None });
        parent.inner.push((by, own.collect()));
    }

    /// Labelled facts about the whole session.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let Self { header, models, turns, total, .. } = self;
        let relation = if header.is_subagent() { "Subagent of" } else { "Forked from" };
        let facts = [
            ("Session", Some(header.id.clone())),
            (relation, header.parent_session.clone()),
            ("Folder", header.cwd.clone()),
            ("Started", Some(humanize::date(header.created_at))),
            ("Model", (!models.is_empty()).then(|| models.join(", "))),
            ("Total", Some(format!("{}, {}, {total}", count(*turns, "turn"), count(total.steps, "step")))),
        ];
        facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))).collect()
    }
}

impl Entry {
    /// Returns a one-line summary for an entry that has no text of its own.
    fn summary(&self) -> Option<String> {
        match self {
            Self::Turn { number, time } => Some(format!("Turn {number}, {}", humanize::date(*time))),
            Self::Step { number, cost } => Some(format!("step {number}: {cost}")),
            Self::OtherEvent(text) => Some(text.clone()),
            Self::TurnEnd { outcome, cost, .. } => Some(format!("{outcome}: {}, {cost}", count(cost.steps, "step"))),
            _ => None,
        }
    }
}

/// How a turn ended, in a few words.
pub fn outcome(reason: &TurnEndReason) -> String {
    match reason {
        TurnEndReason::Completed => "completed".into(),
        TurnEndReason::MaxTokens => "cut off at the token limit".into(),
        TurnEndReason::Blocked => "blocked by a plugin".into(),
        TurnEndReason::Aborted(CancelCause::Hook(why)) => format!("cancelled ({why})"),
        TurnEndReason::Aborted(CancelCause::Other(cause)) => format!("cancelled ({})", cause.kind),
        TurnEndReason::Aborted(_) => "cancelled".into(),
        TurnEndReason::Error(failure) => format!("failed ({}: {})", failure.code, failure.message),
        TurnEndReason::Interrupted => "interrupted".into(),
        TurnEndReason::Other(other) => other.kind.clone(),
    }
}
