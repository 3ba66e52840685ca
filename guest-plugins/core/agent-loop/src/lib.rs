//! The agent loop. A turn is the steps spent on one prompt; a step is one model reply and the tools it asks for.

mod assembler;
mod calls;
mod pool;
mod request;
mod snapshot;
mod turn;

use dsh_sdk::agent::{self, AfterTurn, AgentInfo};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{RequestContext, RequestHeader};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::rc::Rc;
use turn::Turn;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// How many tool calls of one step may run at once.
    max_parallel_tool_calls: NonZeroUsize,
    /// The reference starts the agents listed here. Only an empty list is accepted.
    agents: Vec<serde_json::Value>,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_parallel_tool_calls: NonZeroUsize::new(10).expect("not zero"), agents: Vec::new() }
    }
}

struct AgentLoop {
    max_parallel: usize,
    /// By the agent's scope, which unlike its id is never used again.
    memories: RefCell<BTreeMap<u64, Rc<Memory>>>,
}

/// What the loop remembers of an agent between steps, to save reading it back from the log.
#[derive(Default)]
struct Memory {
    header: RefCell<Option<RequestHeader>>,
    context: RefCell<Option<RequestContext>>,
    snapshot: snapshot::Seen,
}

export!(AgentLoop: agent::driver, agent::pre_step, agent::request, agent::request_error, agent::disposed);

impl Plugin for AgentLoop {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        if !config.agents.is_empty() {
            return Err(Error::config("`agents` must be empty: agents are started by a profile's app"));
        }
        let this = Rc::new(Self { max_parallel: config.max_parallel_tool_calls.get(), memories: RefCell::default() });
        agent::drivers::install(&cx, Callback::shared(&cx, agent::driver::NAME, this.clone())?).await?;
        let forget = async move |cx: &Context, _| {
            this.memories.borrow_mut().remove(&own_scope(cx));
            Ok(())
        };
        agent::disposed::listen(&cx, forget).map(drop)
    }
}

impl agent::driver::Guest for AgentLoop {
    async fn run_turn(via: &Callback, cx: &Context, agent: AgentInfo, number: u32) -> Result<AfterTurn> {
        let this = via.target::<Self>()?;
        let memory = this.memories.borrow_mut().entry(own_scope(cx)).or_default().clone();
        Turn { cx, agent, number, memory, max_parallel: this.max_parallel }.run().await
    }
}

fn own_scope(cx: &Context) -> u64 {
    cx.scopes().first().copied().unwrap_or_default()
}
