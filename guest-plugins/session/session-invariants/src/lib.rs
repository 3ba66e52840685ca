//! Refuses events and requests that break the rules of a session, for testing loops, adapters and other plugins. It
//! adds a cross-plugin call to every event, so the bundles leave it off.

mod grammar;
mod request;

use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, Header, ProposedEvent, SurfaceOp};
use dsh_sdk::{Level, ListenOptions, PerAgent, llm};
use dsh_session_rules::CheckResult;
use dsh_session_rules::order::Order;
use grammar::Grammar;

#[derive(Default)]
struct Invariants {
    traces: PerAgent<Trace>,
}
impl State for Invariants {}
export!(Invariants: session::created, session::appending, session::disposed, llm::stream);

/// The state of the checks after the events before seq `next`.
#[derive(Default)]
struct Trace {
    next: u64,
    order: Order,
    grammar: Grammar,
}

impl Plugin for Invariants {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let this = Self::default().install();
        let first = || ListenOptions { prepend: true, global: true, ..ListenOptions::default() };
        session::created::listen_with(&cx, first(), async |cx, header| this.check_seed(cx, header).await)?;
        session::appending::listen_with(&cx, first(), async |cx, event| this.check_event(cx, event).await)?;
        this.traces.forget_closed_sessions(&cx)?;
        llm::stream::listen_with(&cx, first(), async |cx, request, next| {
            request::check(cx, &request).await?;
            next.run(cx, request).await
        })?;
        Ok(())
    }
}

impl Invariants {
    async fn check_seed(&self, cx: &Context, header: Header) -> Result<()> {
        let trace = Trace::of_log(cx, &header.id).await?;
        self.traces.insert(&header.id, trace);
        Ok(())
    }

    async fn check_event(&self, cx: &Context, ProposedEvent { session, seq, draft }: ProposedEvent) -> Result<()> {
        let kept = self.traces.remove(&session);
        // A trace runs ahead of the log once a batch has been refused.
        let mut trace = match kept.filter(|trace| trace.next == seq) {
            Some(trace) => trace,
            None => Trace::of_log(cx, &session).await?,
        };
        let (ordered, grammatical) = trace.advance(&draft.data, draft.surface);
        self.traces.insert(&session, trace);
        ordered.and(grammatical).map_err(|why| broken_by(&session, seq, &draft.data, &why))
    }
}

impl Trace {
    /// Checks only the order of the logged events. The stream grammar is checked for this run's adapters, not for a
    /// seed.
    async fn of_log(cx: &Context, id: &str) -> Result<Self> {
        let mut trace = Self::default();
        for event in session::read_all(cx, id, 0, &[]).await? {
            let (ordered, _) = trace.advance(&event.data, event.surface);
            ordered.map_err(|why| broken_by(id, event.seq, &event.data, &why))?;
        }
        Ok(trace)
    }

    fn advance(&mut self, data: &EventData, surface: Option<SurfaceOp>) -> (CheckResult, CheckResult) {
        self.next += data.seq_count();
        (self.order.advance(data, surface), self.grammar.advance(data))
    }
}

fn broken_by(session: &str, seq: u64, data: &EventData, why: &str) -> Error {
    violation(format!("event {seq} of {session}, {}: {why}", data.event_type()))
}

/// The violation is also logged, since whoever broke the rule may swallow the error.
fn violation(message: String) -> Error {
    dsh_sdk::log(Level::Error, &format!("INVARIANT: {message}"));
    Error::new("INVARIANT", message)
}
