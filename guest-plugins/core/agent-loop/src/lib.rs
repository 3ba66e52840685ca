//! The agent loop. A turn is the steps spent on one prompt; a step is one model reply and the tools it asks for.

mod assembler;
mod calls;
mod journal;
mod pool;
mod proposal;
mod request;
mod snapshot;
mod text_calls;
mod turn;

use dsh_sdk::PerAgent;
use dsh_sdk::agent::{self, AfterTurn, AgentInfo, agents};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{RequestContext, RequestHeader};
use journal::Journal;
use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;
use turn::Turn;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// How many tool calls of one step may run at once.
    max_parallel_tool_calls: NonZeroUsize,
    /// The reference starts the agents listed here. Only an empty list is accepted.
    #[schemars(length(max = 0))]
    agents: Vec<serde_json::Value>,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_parallel_tool_calls: NonZeroUsize::new(10).expect("not zero"), agents: Vec::new() }
    }
}

struct AgentLoop {
    max_parallel: usize,
    caches: PerAgent<Rc<LogCache>>,
}

/// What the loop remembers of an agent between steps, to save reading it back from the log.
#[derive(Default)]
struct LogCache {
    header: RefCell<Option<RequestHeader>>,
    context: RefCell<Option<RequestContext>>,
    snapshot: snapshot::LastSnapshot,
    calls: RefCell<proposal::CallHistory>,
}

export!(AgentLoop: agent::driver, agent::incoming, agent::pre_step, agent::request, agent::request_error);

impl Plugin for AgentLoop {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let this = Self { max_parallel: config.max_parallel_tool_calls.get(), caches: PerAgent::default() };
        agent::drivers::install(&cx, Callback::new(&cx, agent::driver::NAME, this)?).await
    }
}

impl agent::driver::Guest for AgentLoop {
    async fn run_turn(via: &Callback, cx: &Context, agent: AgentInfo, number: u32) -> Result<AfterTurn> {
        let this = via.target::<Self>()?;
        let cache = this.cache_of(cx, &agent.header.id).await?;
        let (log, max_parallel) = (Journal::new(cx, &agent.header.id), this.max_parallel);
        let (answers, lost_calls) = Default::default();
        Turn { cx, agent, number, log, cache, answers, max_parallel, lost_calls }.run().await
    }
}

impl AgentLoop {
    async fn cache_of(&self, cx: &Context, agent: &str) -> Result<Rc<LogCache>> {
        if let Some(cache) = self.caches.get(agent) {
            return Ok(cache);
        }
        let cache = Rc::<LogCache>::default();
        self.caches.insert_scoped(&agents::context_of(cx, agent.into()).await?, agent, cache.clone());
        Ok(cache)
    }
}
