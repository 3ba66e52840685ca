//! Measures one agent's current conversation, and replaces spans of it with summaries.

use crate::config::{Config, Policy};
use crate::cut;
use crate::kept::Kept;
use crate::log_events::{self, Attempt};
use crate::summary::{Summarizer, Summary};
use dsh_sdk::agent::{Activity, agents};
use dsh_sdk::compaction::{Compacted, Entry, Measurement, meter};
use dsh_sdk::llm::{self, HistoryRange};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Event, EventData, RequestHeader, log, store};
use dsh_sdk::{debug, uuid, warn};
use std::collections::BTreeSet;
use std::ops::Range;

/// A smaller span is not worth compacting, since no summary is much shorter than this.
const MIN_SPAN_TOKENS: u64 = 256;
/// What is kept word for word takes at most an eighth of the window, and at most this.
const MAX_KEPT_TOKENS: u64 = 32_000;
const BYTES_PER_TOKEN: u64 = 4;

pub struct Conversation<'a> {
    pub cx: &'a Context,
    pub agent: &'a str,
    pub policy: Policy,
    pub header: RequestHeader,
    pub entries: Vec<Entry>,
    pub size: Measurement,
    /// The context window that the model is believed to have, in tokens.
    pub window: u64,
    /// What the user wants a summary to keep.
    pub note: String,
}

impl<'a> Conversation<'a> {
    /// Returns `None` until the agent has made a request.
    pub async fn open(cx: &'a Context, agent: &'a str) -> Result<Option<Self>> {
        let Some(EventData::RequestHeader(change)) = latest(cx, agent, "request/header").await? else {
            return Ok(None);
        };
        let window = match latest(cx, agent, "request/context").await? {
            Some(EventData::RequestContext(context)) => context.context_window,
            _ => None,
        };
        Ok(Some(Self {
            cx,
            agent,
            policy: Config::get().policy(&change.header.config.provider, &change.header.config.model),
            header: change.header,
            entries: meter::entries(cx, agent.into()).await?,
            size: meter::measure(cx, agent.into()).await?,
            window: window.unwrap_or(u64::MAX),
            note: String::new(),
        }))
    }

    async fn refresh(&mut self) -> Result<()> {
        self.entries = meter::entries(self.cx, self.agent.into()).await?;
        self.size = meter::measure(self.cx, self.agent.into()).await?;
        Ok(())
    }

    /// The ratio of the provider's token count to our estimate.
    fn scale(&self) -> f64 {
        self.size.total.max(1) as f64 / (self.size.header + self.size.surface).max(1) as f64
    }

    /// How much of the newest history is kept unchanged. Like the entries' sizes, this is in estimated tokens.
    pub fn retained(&self) -> u64 {
        (self.policy.retained(self.window) as f64 / self.scale()) as u64
    }

    /// Prunes all but the results that are retained. Returns whether any changed.
    pub async fn prune(&mut self) -> Result<bool> {
        let Some(pruning) = &Config::get().prune else { return Ok(false) };
        let older = &self.entries[..cut::tail(&self.entries, self.retained())];
        let has_pruned = pruning.apply(self.cx, self.agent, older).await?;
        if has_pruned {
            self.refresh().await?;
        }
        Ok(has_pruned)
    }

    /// Whether the entries before `cut`, not counting an earlier summary, are large enough to be worth compacting.
    pub async fn is_worth_compacting(&self, cut: usize) -> Result<bool> {
        let replacement = self.last_replacement().await?;
        let fresh = self.entries[..cut].iter().filter(|entry| Some(entry.seq) != replacement);
        Ok(fresh.map(|entry| entry.tokens).sum::<u64>() >= MIN_SPAN_TOKENS)
    }

    async fn last_seq(&self, event_type: &str) -> Result<Option<u64>> {
        Ok(log::latest(self.cx, self.agent.into(), event_type.into()).await?.map(|event| event.seq))
    }

    async fn last_replacement(&self) -> Result<Option<u64>> {
        Ok(self.last_seq(log_events::SUMMARY).await?.map(|seq| seq + 1))
    }

    /// The index of the first input that no reply has followed, among those logged after seq `since`.
    async fn first_unanswered(&self, since: Option<u64>) -> Result<usize> {
        let (since, replacement) =
            (since.max(self.last_seq("assistant/message").await?), self.last_replacement().await?);
        let is_new =
            |entry: &Entry| Some(entry.seq) > since && entry.answers.is_none() && Some(entry.seq) != replacement;
        Ok(self.entries.iter().position(is_new).unwrap_or(self.entries.len()))
    }

    /// The last safe cut before this turn's new input. An answer to a summary of that input would pass for an answer
    /// to the input itself.
    pub async fn before_new_input(&self) -> Result<usize> {
        let first = self.first_unanswered(self.last_seq("turn/start").await?).await?;
        Ok(cut::safe(&self.entries).into_iter().rfind(|cut| *cut <= first).unwrap_or(0))
    }

    /// Replaces entries with their summary. `span` is not empty, and runs from one safe cut to another.
    pub async fn compact(&mut self, span: Range<usize>, command: Option<String>) -> Result<Compacted> {
        let turn = self.open_turn().await?;
        let attempt = Attempt { id: uuid(), command, turn, span: &self.entries[span.clone()] };
        // Between turns, all the events are logged together at the end, so that a turn that begins meanwhile can't
        // interleave with them.
        if turn.is_some() {
            session::append(self.cx, self.agent, attempt.start()?).await?;
        }
        let unseen =
            self.entries.get(self.first_unanswered(None).await?.max(span.start)..span.end).map_or(0, cut::tokens);
        let compacted = async { self.commit(&attempt, &self.summarize(span.clone()).await?, span).await }.await;
        if let (Err(error), Some(_)) = (&compacted, turn) {
            session::append(self.cx, self.agent, attempt.end(Some(error))?).await?;
        }
        let compacted = compacted?;
        if unseen > self.window / 4 {
            warn!(
                "about {unseen} tokens of earlier input did not fit the model's window, so it gets only a summary of them"
            );
        }
        debug!("compacted {} tokens of {} to {}", compacted.tokens_before, self.agent, compacted.tokens_after);
        self.refresh().await.map(|()| compacted)
    }

    async fn open_turn(&self) -> Result<Option<u32>> {
        let ended = self.last_seq("turn/end").await?;
        Ok(match log::latest(self.cx, self.agent.into(), "turn/start".into()).await? {
            Some(Event { seq, data: EventData::TurnStart(turn), .. }) if Some(seq) > ended => Some(turn),
            _ => None,
        })
    }

    async fn summarize(&self, span: Range<usize>) -> Result<Summary> {
        let config = self.policy.summarizer.as_ref().unwrap_or(&self.header.config);
        let model = llm::llm::describe(self.cx, config.clone()).await?;
        let usable_window = model.context_window.filter(|_| self.policy.summarizer.is_some()).unwrap_or(self.window);
        let scaled = |tokens: u64| (tokens as f64 * self.scale()) as u64;
        let (start, end) = (messages(&self.entries[..span.start]), messages(&self.entries[..span.end]));
        let summarizer = Summarizer {
            has_more_room: false,
            cx: self.cx,
            agent: self.agent,
            model,
            note: &self.note,
            span: HistoryRange { start, end, ..log::history(self.cx, self.agent.into()).await? },
            span_tokens: scaled(cut::tokens(&self.entries[span])),
            usable_window,
            max_tokens: self.policy.max_tokens,
            usage: None,
        };
        let summary = summarizer.run(self.header.clone(), scaled(self.size.header)).await;
        self.cx.check()?;
        summary
            .map_err(|failure| summary_error(format!("no summary could be had: {}: {}", failure.code, failure.message)))
    }

    /// What follows the summary of `span`, within a share of the tokens that the summary has `freed`.
    async fn kept(&self, span: Range<usize>, freed: u64) -> Result<String> {
        let seqs = |entries: &[Entry]| BTreeSet::from_iter(entries.iter().map(|entry| entry.seq));
        let (inside, after) = (seqs(&self.entries[span.clone()]), seqs(&self.entries[span.end..]));
        // A span from the start also takes the place of all that earlier summaries replaced.
        let is_replaced = |seq| inside.contains(&seq) || span.start == 0 && !after.contains(&seq);
        let tokens = (((self.window / 8).min(MAX_KEPT_TOKENS) as f64 / self.scale()) as u64).min(freed * 2 / 3);
        Ok(Kept::read(self.cx, self.agent, is_replaced).await?.render((tokens * BYTES_PER_TOKEN) as usize))
    }

    async fn commit(&self, attempt: &Attempt<'_>, summary: &Summary, span: Range<usize>) -> Result<Compacted> {
        let tokens_before = cut::tokens(attempt.span);
        let bare: u64 = meter::estimate(self.cx, vec![attempt.message(summary, "")]).await?.into_iter().sum();
        let message = attempt.message(summary, &self.kept(span, tokens_before.saturating_sub(bare)).await?);
        let tokens_after = meter::estimate(self.cx, vec![message.clone()]).await?.into_iter().sum();
        if summary.text.is_empty() || tokens_after >= tokens_before {
            return Err(summary_error(format!(
                "the summary takes {tokens_after} tokens, to replace only {tokens_before}"
            )));
        }
        let mut drafts = Vec::new();
        if attempt.turn.is_none() {
            require_idle(self.cx, self.agent).await?;
            drafts.push(attempt.start()?);
        }
        let summary_offset = drafts.len() as u64;
        drafts.extend([attempt.summary(summary)?, attempt.replacement(message), attempt.end(None)?]);
        let first = store::append(self.cx, self.agent.into(), drafts).await.map_err(|error| match &*error.code {
            "INVALID_EVENT" => Error::new("COMPACTION_CHANGED", format!("the conversation changed meanwhile: {error}")),
            _ => error,
        })?;
        Ok(Compacted {
            id: attempt.id.clone(),
            summary_seq: first + summary_offset,
            span: log_events::seq_range(attempt.span),
            messages: messages(attempt.span),
            tokens_before,
            tokens_after,
            extra: None,
        })
    }
}

pub async fn latest(cx: &Context, agent: &str, event_type: &str) -> Result<Option<EventData>> {
    Ok(log::latest(cx, agent.into(), event_type.into()).await?.map(|event| event.data))
}

pub async fn require_idle(cx: &Context, agent: &str) -> Result<()> {
    match agents::status(cx, agent.into()).await? {
        Activity::Idle => Ok(()),
        Activity::Running => Err(Error::new("COMPACTION_BUSY", "the agent is in a turn; compact once that has ended")),
    }
}

/// Counts the entries that are messages in the model's history, which leaves out the empty ones.
fn messages(entries: &[Entry]) -> u32 {
    entries.iter().filter(|entry| entry.tokens > 0).count() as u32
}

fn summary_error(why: String) -> Error {
    Error::new("COMPACTION_SUMMARY", why)
}
