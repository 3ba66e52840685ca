//! A turn's appends to its log. Events that follow each other directly share one call.

use dsh_sdk::llm::{Chunk, HistoryRange, Message};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{AssistantChunk, Draft, EventData, Position, SeqRange, store};
use std::cell::Cell;

pub struct Journal<'a> {
    cx: &'a Context,
    session: String,
    /// The seq after the last event from here. It is the log's next one unless another plugin has appended since.
    next: Cell<u64>,
    open_step: Cell<Option<Position>>,
}

/// The chunks of one reply.
#[derive(Default)]
pub struct Chunks {
    logged: Vec<SeqRange>,
    unlogged: Vec<Draft>,
}

impl Chunks {
    pub fn add(&mut self, at: Position, chunks: Vec<Chunk>) {
        self.unlogged
            .extend(chunks.into_iter().map(|chunk| EventData::AssistantChunk(AssistantChunk { at, chunk }).into()));
    }
}

impl<'a> Journal<'a> {
    pub fn new(cx: &'a Context, session: &str) -> Self {
        Self { cx, session: session.into(), next: Cell::default(), open_step: Cell::default() }
    }

    pub async fn append(&self, event: impl Into<Draft>) -> Result<u64> {
        self.append_all(vec![event.into()]).await
    }

    async fn append_all(&self, drafts: Vec<Draft>) -> Result<u64> {
        let count = seq_count(&drafts);
        store::append(self.cx, self.session.clone(), drafts).await.inspect(|first| self.next.set(first + count))
    }

    /// Returns the history that follows, if the store can give it in the same call.
    pub async fn start_step(&self, at: Position, messages: Vec<Message>) -> Result<Option<HistoryRange>> {
        let events = [EventData::StepStart(at)].into_iter().chain(messages.into_iter().map(EventData::UserMessage));
        let drafts = Vec::from_iter(events.map(Draft::from));
        let count = seq_count(&drafts);
        let (first, history) = match store::append_for_request(self.cx, self.session.clone(), drafts.clone()).await {
            Err(error) if error.is("UNIMPLEMENTED") => (self.append_all(drafts).await?, None),
            appended => appended.map(|(first, history)| (first, Some(history)))?,
        };
        self.next.set(first + count);
        self.open_step.set(Some(at));
        Ok(history)
    }

    /// Logs the step's end, after `last`, unless it has ended already.
    pub async fn end_step(&self, last: Option<Draft>) -> Result<()> {
        let end = self.open_step.get().map(|at| EventData::StepEnd(at).into());
        let drafts = Vec::from_iter(last.into_iter().chain(end));
        if !drafts.is_empty() {
            self.append_all(drafts).await?;
        }
        self.open_step.take();
        Ok(())
    }

    pub async fn append_chunks(&self, chunks: &mut Chunks) -> Result<()> {
        let (count, drafts) = (seq_count(&chunks.unlogged), std::mem::take(&mut chunks.unlogged));
        if count > 0 {
            extend(&mut chunks.logged, self.append_all(drafts).await?, count);
        }
        Ok(())
    }

    /// Logs the rest of the chunks and the reply that cites them. Returns the seq of `call` if that is logged with them.
    pub async fn append_reply(&self, mut chunks: Chunks, reply: Draft, call: Option<Draft>) -> Result<Option<u64>> {
        let (first, count, has_call) = (self.next.get(), seq_count(&chunks.unlogged), call.is_some());
        let mut sources = chunks.logged.clone();
        extend(&mut sources, first, count);
        let drafts = Vec::from_iter(chunks.unlogged.iter().cloned().chain([reply.clone().citing(sources)]).chain(call));
        let next = first + seq_count(&drafts);
        if store::append_at(self.cx, self.session.clone(), first, drafts).await.is_ok() {
            self.next.set(next);
            return Ok(has_call.then_some(next - 1));
        }
        // Another plugin took the seq, or one event was refused and those before it must still be logged.
        self.append_chunks(&mut chunks).await?;
        self.append(reply.citing(chunks.logged)).await.map(|_| None)
    }
}

fn seq_count(drafts: &[Draft]) -> u64 {
    drafts.iter().map(|draft| draft.data.seq_count()).sum()
}

fn extend(ranges: &mut Vec<SeqRange>, first: u64, count: u64) {
    match ranges.last_mut() {
        _ if count == 0 => {}
        Some(range) if range.last + 1 == first => range.last += count,
        _ => ranges.push(SeqRange { first, last: first + count - 1 }),
    }
}
