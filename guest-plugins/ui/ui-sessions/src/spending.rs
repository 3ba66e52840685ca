//! Adds up what a session and its subagents have used.

use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, archive, log};
use dsh_sdk::task::Mutex;
use dsh_sdk::ui::Spending;
use dsh_transcript::Cost;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const COUNTED: [&str; 4] =
    ["assistant/message", "compaction/summary", "subagent/run-start", "tool-workflow/agent-start"];

/// Each log is read once, and then only from where it was left.
#[derive(Default)]
pub struct Ledger(Mutex<BTreeMap<String, Tally>>);

#[derive(Default)]
struct Tally {
    next: u64,
    /// The size of the stored log when it was last read.
    stored_bytes: u64,
    cost: Cost,
    children: BTreeSet<String>,
}

impl Ledger {
    pub async fn total(&self, cx: &Context, session: String) -> Result<Spending> {
        let (mut tallies, mut ids, mut next) = (self.0.lock().await, vec![session], 0);
        let mut total =
            Spending { requests: 0, input_tokens: 0, cached_tokens: 0, output_tokens: 0, cost_usd: None, extra: None };
        while let Some(id) = ids.get(next).cloned() {
            next += 1;
            let tally = tallies.entry(id.clone()).or_default();
            match tally.catch_up(cx, &id).await {
                // The user may have removed a subagent's session.
                Err(error) if next > 1 && error.is("SESSION_NOT_FOUND") => {}
                read => read?,
            }
            let Cost { steps, input, cached, output, usd, .. } = tally.cost;
            total.requests += steps;
            total.input_tokens = total.input_tokens.saturating_add(input);
            total.cached_tokens = total.cached_tokens.saturating_add(cached);
            total.output_tokens = total.output_tokens.saturating_add(output);
            total.cost_usd = total.cost_usd.into_iter().chain(usd).reduce(|sum, more| sum + more);
            let unseen = Vec::from_iter(tally.children.iter().filter(|child| !ids.contains(child)).cloned());
            ids.extend(unseen);
        }
        Ok(total)
    }
}

impl Tally {
    async fn catch_up(&mut self, cx: &Context, id: &str) -> Result<()> {
        if let Ok(header) = log::header_of(cx, id.into()).await {
            let start = self.next.max(header.seed_length.unwrap_or(0));
            session::for_each(cx, id, start, &COUNTED, |event| self.add(event.seq, event.data)).await?;
        } else if archive::resolve(cx, id.into()).await?.bytes != self.stored_bytes {
            let log = archive::inspect(cx, id.into()).await?;
            let start = self.next.max(log.session.header.seed_length.unwrap_or(0));
            let lines = log.lines.lines().filter(|line| COUNTED.iter().any(|kind| line.contains(kind)));
            for event in lines.flat_map(dsh_transcript::events).filter(|event| event.seq >= start) {
                self.add(event.seq, event.data);
            }
            self.stored_bytes = log.session.bytes;
        }
        Ok(())
    }

    fn add(&mut self, seq: u64, data: EventData) {
        self.next = seq + 1;
        match data {
            EventData::AssistantMessage(reply) => self.cost.add_step(reply.usage.as_ref()),
            EventData::Other(other) => {
                let data: Value = serde_json::from_str(&other.data).unwrap_or_default();
                self.cost.add_usd(data["usage"]["costUsd"].as_f64());
                self.children.extend(data["childId"].as_str().map(String::from));
            }
            _ => {}
        }
    }
}
