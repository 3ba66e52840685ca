//! A JavaScript engine that runs one program. `code-runtime` mounts it for each run and enforces the run's limits.

mod host;
mod interpreter;
mod program;

use dsh_sdk::code::{Completion, Failure, Program, bindings, engine, supervisor};
use dsh_sdk::prelude::*;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use host::{Host, Request};
use interpreter::Interpreter;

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
        let ended = run_event_loop(Host::new(cx.clone(), bindings).install(), &program).await;
        let (value, failure) = ended.map_or_else(|failure| (None, Some(failure)), |value| (value, None));
        Ok(Completion { logs: Vec::new(), value, failure, extra: None })
    }
}

/// Runs the event loop. Calls that are still open when the program ends are dropped, which cancels them.
async fn run_event_loop(host: &'static Host, program: &Program) -> Result<Option<String>, Failure> {
    // The interpreter is never dropped, because all of the instance's memory is freed at once when the run ends.
    let interpreter = Box::leak(Box::new(Interpreter::start(program)?));
    let mut open = FuturesUnordered::new();
    loop {
        if let Some(ended) = interpreter.run_until_idle() {
            return ended;
        }
        while open.len() < program.max_open_calls.max(1) as usize
            && let Some(Request { id, name, arguments }) = host.next_request()
        {
            open.push(async move { (id, bindings::call(&host.bindings, &host.cx, name, arguments).await) });
        }
        let Some((id, answer)) = open.next().await else { return Err(interpreter.deadlock_failure()) };
        interpreter.settle(id, answer)?;
    }
}

fn failure(kind: &str, message: impl Into<String>, line: Option<u32>) -> Failure {
    Failure { kind: kind.into(), message: message.into(), line, extra: None }
}
