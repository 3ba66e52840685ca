//! Reads from a child's log how its run ended and what it answered.

use dsh_sdk::llm::{Chunk, Content};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, CancelCause, Event, EventData, InboxQueue, TurnEndReason, log};
use dsh_sdk::subagent::{Outcome, StopReason};
use dsh_sdk::text;

const MESSAGE: &str = "assistant/message";
pub const MAX_DIAGNOSTIC_BYTES: usize = 4096;

/// `start` is the seq at which the run begins, and `settled` says whether the child finished by itself.
pub async fn of_live(cx: &Context, child: &str, start: u64, settled: Result<()>) -> Outcome {
    let outcome = last_events(cx, child, start).await.map_or_else(|error| failed(&error), |events| of_events(&events));
    match settled {
        Ok(()) => outcome,
        Err(error) => Outcome { output: outcome.output, ..failed(&error) },
    }
}

/// Reads only the events of a run that [`of_events`] needs.
async fn last_events(cx: &Context, child: &str, start: u64) -> Result<Vec<Event>> {
    let last = log::latest(cx, child.into(), MESSAGE.into()).await?.filter(|event| event.seq >= start);
    let rest = last.as_ref().map_or(start, |event| event.seq + 1);
    let mut events = match last {
        Some(last) if text_of(&last).is_some() => vec![last],
        _ => session::read_all(cx, child, start, &[MESSAGE]).await?,
    };
    events.extend(session::read_all(cx, child, rest, &["assistant/chunk", "turn/end"]).await?);
    Ok(events)
}

fn text_of(event: &Event) -> Option<String> {
    let EventData::AssistantMessage(reply) = &event.data else { return None };
    Some(reply.message.text()).filter(|text| !text.trim().is_empty())
}

/// The output is the last message that has text, followed by any partial reply that never became a message.
pub fn of_events(events: &[Event]) -> Outcome {
    let (mut unfinished, mut attempt_ended, mut reason) = (String::new(), false, None);
    for event in events {
        match &event.data {
            EventData::AssistantMessage(_) => unfinished.clear(),
            EventData::AssistantChunk(event) => match &event.chunk {
                Chunk::TextDeltas(deltas) if std::mem::take(&mut attempt_ended) => unfinished = deltas.text.clone(),
                Chunk::TextDeltas(deltas) => unfinished += &deltas.text,
                Chunk::Finish(_) => attempt_ended = true,
                _ => {}
            },
            EventData::TurnStart(_) => reason = None,
            EventData::TurnEnd(end) => reason = Some(&end.reason),
            _ => {}
        }
    }
    let unfinished = Some(unfinished).filter(|text| !text.trim().is_empty());
    let texts: Vec<_> = events.iter().rev().find_map(text_of).into_iter().chain(unfinished).collect();
    let output = if texts.is_empty() { Vec::new() } else { vec![Content::Text(texts.join("\n\n"))] };
    Outcome { output, ..of_reason(reason.unwrap_or(&TurnEndReason::Interrupted)) }
}

fn of_reason(reason: &TurnEndReason) -> Outcome {
    match reason {
        TurnEndReason::Completed => Outcome::of(StopReason::Completed),
        TurnEndReason::MaxTokens => Outcome::of(StopReason::MaxTokens),
        TurnEndReason::Blocked => with_diagnostic(StopReason::Refusal, "a plugin blocked its step"),
        TurnEndReason::Aborted(CancelCause::Hook(why)) => with_diagnostic(StopReason::Aborted, why),
        TurnEndReason::Aborted(_) => Outcome::of(StopReason::Aborted),
        TurnEndReason::Error(failure) => failed(&Error::new(&failure.code, &failure.message)),
        TurnEndReason::Interrupted => with_diagnostic(StopReason::Error, "dsh ended while it was working"),
        TurnEndReason::Other(other) => with_diagnostic(StopReason::Error, &format!("its turn ended as {}", other.kind)),
    }
}

pub fn failed(error: &Error) -> Outcome {
    match error.is("ABORTED") {
        true => Outcome::of(StopReason::Aborted),
        false => with_diagnostic(StopReason::Error, &format!("{}: {error}", error.code)),
    }
}

fn with_diagnostic(stop_reason: StopReason, why: &str) -> Outcome {
    Outcome { diagnostic: Some(text::head(why, MAX_DIAGNOSTIC_BYTES).into()), ..Outcome::of(stop_reason) }
}

/// Adds the structured output of a child that completed and was required to give one.
pub fn with_value(outcome: Outcome, value: Result<Option<String>>) -> Outcome {
    let failure = match value {
        Ok(Some(value)) => return Outcome { structured: Some(value), ..outcome },
        Ok(None) => {
            with_diagnostic(StopReason::Error, "it ended without a call of structured_output that fits the schema")
        }
        Err(error) => failed(&error),
    };
    Outcome { output: outcome.output, ..failure }
}

/// How many turns a live child has queued.
pub async fn unread_messages(cx: &Context, child: &str) -> Result<usize> {
    let start = log::header_of(cx, child.into()).await?.seed_length.unwrap_or(0);
    let events = session::read_all(cx, child, start, &["agent/inbox/spliced"]).await?;
    Ok(events.iter().fold(0, |count, event| match &event.data {
        EventData::InboxSpliced(splice) if splice.target == InboxQueue::NextTurn => {
            count.saturating_sub(splice.removed_count as usize) + splice.inserted.len()
        }
        _ => count,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::llm::{Block, Deltas, Failure, FinishReason, Message, Role, Source};
    use dsh_sdk::session::{AssistantChunk, AssistantMessage, Position, TurnEnd};

    const AT: Position = Position { turn: 1, step: 1 };

    fn chunk(chunk: Chunk) -> EventData {
        EventData::AssistantChunk(AssistantChunk { at: AT, chunk })
    }

    fn delta(text: &str) -> EventData {
        chunk(Chunk::TextDeltas(Deltas::new(0, text)))
    }

    fn message(text: &str) -> EventData {
        let content = vec![Block::Text(text.into())];
        let message = Message { id: "m".into(), role: Role::Assistant, content, source: Source::User, extra: None };
        EventData::AssistantMessage(AssistantMessage { at: AT, message, usage: None, interrupted: false })
    }

    fn end(reason: TurnEndReason) -> EventData {
        EventData::TurnEnd(TurnEnd { turn: 1, reason })
    }

    fn outcome<const N: usize>(log: [EventData; N]) -> Outcome {
        of_events(&log.map(|data| Event { seq: 0, time: 0, data, surface: None, sources: Vec::new(), extra: None }))
    }

    #[test]
    fn the_last_message_with_text_is_the_answer() {
        let ended = outcome([message("a"), delta("b"), message("b"), message(" \n"), end(TurnEndReason::Completed)]);
        assert_eq!((ended.stop_reason, ended.text().as_str()), (StopReason::Completed, "b"));
    }

    #[test]
    fn a_failure_keeps_the_last_attempt_that_had_text() {
        let finish = || chunk(Chunk::finish(FinishReason::Stop));
        let failure = end(TurnEndReason::Error(Failure::new("SERVER", "é".repeat(3000))));
        let ended = outcome([message("a"), delta("x"), finish(), delta("b"), delta("c"), finish(), finish(), failure]);
        assert_eq!((ended.stop_reason, ended.text().as_str()), (StopReason::Error, "a\n\nbc"));
        assert_eq!(ended.diagnostic.unwrap().len(), MAX_DIAGNOSTIC_BYTES);
    }

    #[test]
    fn a_turn_that_never_ended_is_no_success() {
        let ended = outcome([end(TurnEndReason::Completed), EventData::TurnStart(2)]);
        assert_eq!((ended.stop_reason, ended.output), (StopReason::Error, Vec::new()));
    }
}
