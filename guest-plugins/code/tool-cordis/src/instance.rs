//! A running version of a plugin. It is a program in the JavaScript engine that serves calls to its tools until it is
//! stopped.

use dsh_nested_calls::NestedCalls;
use dsh_sdk::code::{Completion, Program, bindings, runtime};
use dsh_sdk::prelude::*;
use dsh_sdk::task::{self, Signal, race};
use dsh_sdk::tools::{Call, Outcome, Tool, registry};
use dsh_sdk::{Canceller, Effect};
use serde_json::{Value, json};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

/// This limit also stops a tool that keeps calling itself.
const MAX_OPEN_CALLS: usize = 16;
const MAX_PARALLEL_NESTED: u32 = 8;
const BUSY_MS: u64 = 10_000;

#[derive(Deserialize)]
pub struct Definition {
    pub name: String,
    description: String,
    parameters: Value,
}

struct OpenCall {
    /// The program has no authority of its own, so the tools that it calls run under the context of this call.
    nested: Rc<NestedCalls>,
    answer: Option<Result<Value>>,
}

pub struct Instance {
    /// A context in the scope of the agent that started the plugin.
    cx: Context,
    canceller: Canceller,
    pub tools: OnceCell<Vec<Definition>>,
    /// Why the program ended, and what it logged.
    pub exit_reason: OnceCell<String>,
    registrations: RefCell<Vec<Effect>>,
    queued: RefCell<VecDeque<Value>>,
    open: RefCell<BTreeMap<u64, OpenCall>>,
    next_call_id: Cell<u64>,
    changed: Signal,
}

fn program(source: String) -> Program {
    let (prelude, busy_ms) = (include_str!("prelude.js").into(), Some(BUSY_MS));
    Program { source, prelude, max_open_calls: 1000, busy_ms, untimed: true, extra: None }
}

fn describe_exit(Completion { logs, failure, .. }: Completion) -> String {
    let cause = failure.map_or("it returned".into(), |failure| {
        let line = failure.line.map(|line| format!(", line {line}")).unwrap_or_default();
        format!("{}{line}: {}", failure.kind, failure.message)
    });
    if logs.is_empty() { cause } else { format!("{cause}\nLogs:\n{}", logs.join("\n")) }
}

pub async fn check_syntax(cx: &Context, code: &str) -> Result<()> {
    let uncalled = Program { untimed: false, ..program(format!("void (async () => {{{code}\n}});")) };
    match runtime::run(cx, uncalled, Callback::new(cx, bindings::NAME, ())?).await? {
        Completion { failure: None, .. } => Ok(()),
        failed => Err(Error::new("INVALID_ARGS", describe_exit(failed))),
    }
}

impl Instance {
    /// Starts the code and returns once it has declared its tools. The tools are not registered yet.
    pub async fn start(cx: &Context, code: &str) -> Result<Rc<Self>> {
        let own = cx.detach();
        let this = Rc::new(Self {
            canceller: Canceller::new(&own),
            cx: own,
            tools: OnceCell::new(),
            exit_reason: OnceCell::new(),
            registrations: RefCell::default(),
            queued: RefCell::default(),
            open: RefCell::default(),
            next_call_id: Cell::new(0),
            changed: Signal::default(),
        });
        let handle = Callback::shared(&this.cx, bindings::NAME, this.clone())?;
        task::spawn(
            this.clone().run_program(program(format!("await (async () => {{{code}\n}})(); await __serve();")), handle),
        );
        let settled = this.changed.until(|| this.tools.get().is_some() || this.exit_reason.get().is_some());
        cx.until_cancelled(settled).await.inspect_err(|_| this.canceller.cancel())?;
        this.exit_reason.get().map_or(Ok(this.clone()), |why| Err(Error::new("PLUGIN_FAILED", why)))
    }

    async fn run_program(self: Rc<Self>, program: Program, handle: Callback) {
        let (cx, watched) = (self.canceller.context(), handle.clone());
        // The handle is released when the agent's scope ends, and the program then stops too.
        let scope_ended = async {
            watched.gone().await;
            self.canceller.cancel();
            std::future::pending().await
        };
        let ended = race(runtime::run(&cx, program, handle), scope_ended).await;
        self.unregister_tools();
        _ = self.exit_reason.set(ended.map_or_else(|error| error.message, describe_exit));
        self.changed.notify();
    }

    /// Registers all of the plugin's tools, or none of them if one is refused.
    pub async fn register_tools(self: &Rc<Self>) -> Result<()> {
        for Definition { name, description, parameters } in self.tools.get().into_iter().flatten() {
            let this = self.clone();
            let body = async move |cx: &Context, call| this.invoke(cx, call).await;
            let (definition, tool) =
                Tool::new(name, description).define(&self.cx, parameters.clone(), json!({}), body)?;
            self.registrations.borrow_mut().push(tool.effect());
            registry::register(&self.cx, definition, tool).await.inspect_err(|_| self.unregister_tools())?;
        }
        Ok(())
    }

    pub fn unregister_tools(&self) {
        self.registrations.take().into_iter().for_each(Effect::dispose);
    }

    /// Stops the program and returns once its engine is gone.
    pub async fn stop(&self) {
        self.canceller.cancel();
        self.changed.until(|| self.exit_reason.get().is_some()).await;
    }

    async fn invoke(&self, cx: &Context, call: Call) -> Result<Outcome> {
        if self.open.borrow().len() == MAX_OPEN_CALLS {
            return Err(Error::new(
                "PLUGIN_FAILED",
                format!("{MAX_OPEN_CALLS} of the plugin's calls are open already"),
            ));
        }
        let (id, args) =
            (self.next_call_id.replace(self.next_call_id.get() + 1), serde_json::from_str::<Value>(&call.arguments)?);
        self.queued.borrow_mut().push_back(json!({"id": id, "tool": call.name, "args": args}));
        let nested = Rc::new(NestedCalls::new(cx, call, MAX_PARALLEL_NESTED));
        self.open.borrow_mut().insert(id, OpenCall { nested: nested.clone(), answer: None });
        self.changed.notify();
        let is_over = || self.exit_reason.get().is_some() || self.open.borrow()[&id].answer.is_some();
        let waited = cx.until_cancelled(self.changed.until(is_over)).await;
        let answer = self.open.borrow_mut().remove(&id).and_then(|open| open.answer);
        let effects = nested.drain().await;
        waited?;
        let ended = || {
            Error::new(
                "PLUGIN_FAILED",
                format!("the plugin has stopped ({})", self.exit_reason.get().map_or("", |why| why)),
            )
        };
        let value = answer.ok_or_else(ended)??;
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        Ok(Outcome { value: Some(value.to_string()), contexts: effects.contexts, ..Outcome::text(text) })
    }

    /// Handles a request from `prelude.js`. The plugin's code can tamper with the prelude, so no request is trusted.
    pub async fn serve(&self, cx: &Context, request: &str, mut data: Value) -> Result<String> {
        let id = data["id"].as_u64().unwrap_or(u64::MAX);
        match request {
            "ready" => _ = self.tools.set(Vec::deserialize(data)?),
            "next" => {
                cx.until_cancelled(self.changed.until(|| !self.queued.borrow().is_empty())).await?;
                return Ok(self.queued.borrow_mut().pop_front().unwrap_or_default().to_string());
            }
            "answer" => {
                let answer = match data["error"].as_str() {
                    Some(error) => Err(Error::new("PLUGIN_FAILED", error)),
                    None => Ok(data.get_mut("value").map(Value::take).unwrap_or_default()),
                };
                self.open.borrow_mut().entry(id).and_modify(|open| open.answer = Some(answer));
            }
            _ => {
                let name = data["name"].as_str().unwrap_or_default();
                let nested = self.open.borrow().get(&id).map(|open| open.nested.clone());
                let nested = nested.filter(|_| !name.starts_with("cordis_"));
                let refusal = "a plugin may call tools only while one of its own is being called, and no cordis_ tool";
                return nested.ok_or(Error::new("DENIED", refusal))?.call(name.into(), data["args"].to_string()).await;
            }
        }
        self.changed.notify();
        Ok("null".into())
    }
}
