//! A JavaScript engine that runs one program. `code-runtime` mounts it for each run, and keeps its limits.

mod host;
mod machine;
mod program;

use dsh_sdk::code::{Completion, Failure, Program, bindings, engine, supervisor};
use dsh_sdk::prelude::*;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use host::{Host, Request};
use machine::Machine;

struct JsEngine;
export!(JsEngine: engine);

impl Plugin for JsEngine {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        supervisor::attach(&cx, Callback::new(&cx, engine::NAME, ())?).await
    }
}

impl engine::Guest for JsEngine {
    async fn run(_: &Callback, cx: &Context, program: Program, bindings: Callback) -> Result<Completion> {
        let ended = drive(Host::new(cx.clone(), bindings).install(), &program).await;
        let (value, failure) = ended.map_or_else(|failure| (None, Some(failure)), |value| (value, None));
        Ok(Completion { logs: Vec::new(), value, failure, extra: None })
    }
}

/// The event loop. Calls that are still open at its end are dropped, which cancels them.
async fn drive(host: &'static Host, program: &Program) -> Result<Option<String>, Failure> {
    // Never dropped: the instance's whole memory goes at once.
    let machine = Box::leak(Box::new(Machine::start(program)?));
    let mut open = FuturesUnordered::new();
    loop {
        if let Some(ended) = machine.run_until_idle() {
            return ended;
        }
        while open.len() < program.max_open_calls.max(1) as usize
            && let Some(Request { id, name, arguments }) = host.next_request()
        {
            open.push(async move { (id, bindings::call(&host.bindings, &host.cx, name, arguments).await) });
        }
        let Some((id, answer)) = open.next().await else { return Err(machine.stuck()) };
        machine.settle(id, answer)?;
    }
}

fn failure(kind: &str, message: impl Into<String>, line: Option<u32>) -> Failure {
    Failure { kind: kind.into(), message: message.into(), line, extra: None }
}
