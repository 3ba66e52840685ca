//! Enforces reading before writing: an agent may change a file only if the file is still as the agent last saw it, and
//! may replace it only if it has all of it in view. What an agent saw is in its session log, so it survives a resume.

mod knowledge;

use dsh_sdk::fs::{self, ChangeIntent, Observation};
use dsh_sdk::host::file_types::Precondition;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Event, EventData};
use dsh_sdk::{Next, PerAgent, agent, extra};
use knowledge::{Knowledge, OBSERVED, ObservedEvent};

/// The key that calls without an agent share. No session has an empty id.
const NO_AGENT: &str = "";

#[derive(Default)]
struct ObservationPolicy {
    by_agent: PerAgent<Knowledge>,
}
impl State for ObservationPolicy {}
export!(ObservationPolicy: fs::observed, fs::write_intent, fs::edit_intent, agent::disposed);

type NextListener<'a> = Next<'a, ChangeIntent, Precondition>;

impl Plugin for ObservationPolicy {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let this = Self::default().install();
        fs::observed::listen(&cx, async |cx, observation| this.record(cx, observation).await)?;
        this.by_agent.forget_disposed_agents(&cx)?;
        // Later listeners still run, so that they can refuse.
        fs::write_intent::listen(&cx, async |cx, intent: ChangeIntent, next: NextListener<'_>| {
            let [is_missing, by_program] = ["missing", "byProgram"].map(|key| extra::get(&intent.extra, key) == true);
            let sees_this_step = by_program || intent.agent.is_none();
            let decide = |known: &Knowledge| known.before_write(&intent.path, is_missing, sees_this_step);
            let expect = this.consult(cx, &intent.agent, decide).await?;
            next.run(cx, intent).await.and(Ok(expect))
        })?;
        fs::edit_intent::listen(&cx, async |cx, intent: ChangeIntent, next: NextListener<'_>| {
            let expect = this.consult(cx, &intent.agent, |known| known.before_edit(&intent.path)).await?;
            next.run(cx, intent).await.and(Ok(expect))
        })?;
        Ok(())
    }
}

impl ObservationPolicy {
    async fn record(&self, cx: &Context, observation: Observation) -> Result<()> {
        let event = ObservedEvent { seen: observation.seen(), path: observation.path, version: observation.version };
        match observation.agent {
            Some(agent) => _ = session::append(cx, &agent, EventData::other(OBSERVED, &event)?).await?,
            None => self.by_agent.with_or_default(NO_AGENT, |known| known.observe(0, event)),
        }
        Ok(())
    }

    /// Reads what the agent's log has gained, and then decides. An agent that changes no file costs no read.
    async fn consult<T>(
        &self,
        cx: &Context,
        agent: &Option<String>,
        decide: impl Fn(&Knowledge) -> Result<T>,
    ) -> Result<T> {
        let key = agent.as_deref().unwrap_or(NO_AGENT);
        if let Some(id) = agent {
            let add = |event: Event| self.by_agent.with_or_default(id, |known| known.add(event.seq, event.data));
            let start = self.by_agent.with_or_default(id, |known| known.next);
            session::for_each(cx, id, start, &knowledge::EVENT_TYPES, add).await?;
        }
        self.by_agent.with_or_default(key, |known| decide(known))
    }
}
