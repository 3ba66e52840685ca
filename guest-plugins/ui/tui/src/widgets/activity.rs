//! What is going on now: running calls, subagents, jobs, and the messages that wait.

use super::{card, entry};
use crate::log::{Conversation, Subagent};
use crate::text::{ACCENT, DIM, Line, PLAIN, last, marked, span};
use dsh_sdk::jobs::Job;
use dsh_sdk::session::{InboxQueue, TodoStatus};
use dsh_sdk::text::tail;
use dsh_transcript::humanize::{count, grouped, one_line};
use dsh_transcript::text_of;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
pub const FRAME_MS: u64 = 100;
/// Of each kind of work, only so many are listed.
pub const MAX_LISTED: usize = 4;
const REASONING_ROWS: usize = 3;

/// The reasoning, calls and commands that have not finished.
pub fn unfinished(conversation: &Conversation, width: usize) -> Vec<Line> {
    let reasoning = conversation.reply.reasoning.trim();
    // It starts at a line, so that its rows stay put as it grows.
    let start = reasoning[..reasoning.len() - tail(reasoning, 1000).len()].rfind('\n').unwrap_or(0);
    let mut rows = marked("  ".into(), tail(&reasoning[start..], 20_000), entry::REASONING, width);
    rows.retain(|row| row.width() > 2);
    let mut rows = last(rows, REASONING_ROWS);
    let calls = conversation.calls.iter().map(|call| card::running(call, width));
    rows.extend(listed(calls, conversation.calls.len(), "more call"));
    rows.extend(conversation.commands.iter().flat_map(|command| entry::running_command(command, width)));
    rows
}

/// The sign of life. `now` is in milliseconds since the Unix epoch.
pub fn progress(conversation: &Conversation, is_stopping: bool, now: u64) -> Line {
    let Conversation { reply, todos, .. } = conversation;
    let doing = match (&reply.call, todos.iter().position(|todo| todo.status == TodoStatus::InProgress)) {
        _ if is_stopping => "Stopping".into(),
        _ if conversation.is_compacting => "Summarising".into(),
        (Some((name, bytes)), _) => format!("Writing a call of {name}, {} bytes", grouped(*bytes as u64)),
        _ if !reply.reasoning.is_empty() => "Thinking".into(),
        (_, Some(at)) => format!("{} ({} of {})", one_line(&todos[at].content, 50), at + 1, todos.len()),
        _ => "Working".into(),
    };
    let began = conversation.turn_began.or(conversation.commands.first().map(|command| command.began));
    let elapsed = match now.saturating_sub(began.unwrap_or(now)) / 1000 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    };
    let spinner = SPINNER[(now / FRAME_MS) as usize % SPINNER.len()];
    Line::from_iter([
        span(spinner, ACCENT),
        span(&format!(" {doing}"), PLAIN),
        span(&format!(" · {elapsed} · Esc stops"), DIM),
    ])
}

pub fn background(subagents: &[Subagent], jobs: &[&Job], width: usize) -> Vec<Line> {
    let row = |name: &str, detail: &str| {
        vec![Line::from_iter([
            span("  ↳ ", ACCENT),
            span(name, PLAIN),
            "  ".into(),
            span(&one_line(detail, width), DIM),
        ])]
    };
    let subagent = |Subagent { label, calls, last_call, .. }: &Subagent| match calls {
        0 => row(label, "subagent"),
        _ => row(label, &format!("{} · {last_call}", count(*calls, "call"))),
    };
    let job = |job: &&Job| row(&format!("job {}", job.id), &job.spec.label);
    let subagents = listed(subagents.iter().map(subagent), subagents.len(), "more subagent");
    [subagents, listed(jobs.iter().map(job), jobs.len(), "more job")].concat()
}

/// `unsent` are the texts that have not reached the agent yet.
pub fn waiting(conversation: &Conversation, unsent: &[&str], width: usize) -> Vec<Line> {
    let row = |text: &str, note: &str| {
        let text = one_line(text, width.saturating_sub(note.len() + 2));
        vec![Line::from_iter([span("› ", DIM), span(&text, PLAIN), span(note, DIM)])]
    };
    let logged = conversation.waiting().map(|(message, queue)| match queue {
        InboxQueue::NextStep => row(&text_of(message), "  (steers)"),
        InboxQueue::NextTurn => row(&text_of(message), "  (queued)"),
    });
    let total = conversation.waiting().count() + unsent.len();
    listed(logged.chain(unsent.iter().map(|text| row(text, ""))), total, "more message")
}

fn listed(items: impl Iterator<Item = Vec<Line>>, total: usize, noun: &str) -> Vec<Line> {
    let more = (total > MAX_LISTED).then(|| span(&format!("  … {}", count((total - MAX_LISTED) as u64, noun)), DIM));
    items.take(MAX_LISTED).flatten().chain(more.map(Line::from)).collect()
}
