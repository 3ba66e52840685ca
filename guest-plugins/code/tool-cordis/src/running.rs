//! One version of a plugin in its engine: a program that waits for calls to its tools until it is stopped.

use dsh_nested_calls::Nested;
use dsh_sdk::code::{Completion, Program, bindings, runtime};
use dsh_sdk::prelude::*;
use dsh_sdk::task::{self, Signal, race};
use dsh_sdk::tools::{Call, Outcome, Tool, registry};
use dsh_sdk::{Canceller, Effect};
use serde_json::{Value, json};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

/// This also ends a tool that keeps calling itself.
const MAX_OPEN_CALLS: usize = 16;
const MAX_PARALLEL_NESTED: u32 = 8;
const BUSY_MS: u64 = 10_000;

#[derive(Deserialize)]
pub struct Definition {
    pub name: String,
    description: String,
    parameters: Value,
}

struct Open {
    /// The program has no authority of its own: what it calls, it calls under the context of this call.
    nested: Rc<Nested>,
    answer: Option<Result<Value>>,
}

pub struct Running {
    /// In the scope of the agent that started it.
    cx: Context,
    canceller: Canceller,
    pub tools: OnceCell<Vec<Definition>>,
    /// Why the program ended, and what it logged.
    pub ending: OnceCell<String>,
    offers: RefCell<Vec<Effect>>,
    waiting: RefCell<VecDeque<Value>>,
    open: RefCell<BTreeMap<u64, Open>>,
    calls: Cell<u64>,
    changed: Signal,
}

fn program(source: String) -> Program {
    let (prelude, busy_ms) = (include_str!("prelude.js").into(), Some(BUSY_MS));
    Program { source, prelude, max_open_calls: 1000, busy_ms, untimed: true, extra: None }
}

fn describe(Completion { logs, failure, .. }: Completion) -> String {
    let cause = failure.map_or("it returned".into(), |failure| {
        let line = failure.line.map(|line| format!(", line {line}")).unwrap_or_default();
        format!("{}{line}: {}", failure.kind, failure.message)
    });
    if logs.is_empty() { cause } else { format!("{cause}\nLogs:\n{}", logs.join("\n")) }
}

pub async fn check_syntax(cx: &Context, code: &str) -> Result<()> {
    let unrun = Program { untimed: false, ..program(format!("void (async () => {{{code}\n}});")) };
    match runtime::run(cx, unrun, Callback::new(cx, bindings::NAME, ())?).await? {
        Completion { failure: None, .. } => Ok(()),
        failed => Err(Error::new("INVALID_ARGS", describe(failed))),
    }
}

impl Running {
    /// Returns once the code has said which tools it has. They are not offered yet.
    pub async fn start(cx: &Context, code: &str) -> Result<Rc<Self>> {
        let own = cx.detach();
        let this = Rc::new(Self {
            canceller: Canceller::new(&own),
            cx: own,
            tools: OnceCell::new(),
            ending: OnceCell::new(),
            offers: RefCell::default(),
            waiting: RefCell::default(),
            open: RefCell::default(),
            calls: Cell::new(0),
            changed: Signal::default(),
        });
        let handle = Callback::shared(&this.cx, bindings::NAME, this.clone())?;
        task::spawn(
            this.clone().live(program(format!("await (async () => {{{code}\n}})(); await __serve();")), handle),
        );
        let settled = this.changed.until(|| this.tools.get().is_some() || this.ending.get().is_some());
        cx.until_cancelled(settled).await.inspect_err(|_| this.canceller.cancel())?;
        this.ending.get().map_or(Ok(this.clone()), |why| Err(Error::new("PLUGIN_FAILED", why)))
    }

    async fn live(self: Rc<Self>, program: Program, handle: Callback) {
        let (cx, watched) = (self.canceller.context(), handle.clone());
        // The handle dies with the agent's scope.
        let orphaned = async {
            watched.gone().await;
            self.canceller.cancel();
            std::future::pending().await
        };
        let ended = race(runtime::run(&cx, program, handle), orphaned).await;
        self.withdraw();
        _ = self.ending.set(ended.map_or_else(|error| error.message, describe));
        self.changed.notify();
    }

    /// All of its tools, or none.
    pub async fn offer(self: &Rc<Self>) -> Result<()> {
        for Definition { name, description, parameters } in self.tools.get().into_iter().flatten() {
            let this = self.clone();
            let body = async move |cx: &Context, call| this.invoke(cx, call).await;
            let (definition, tool) =
                Tool::new(name, description).define(&self.cx, parameters.clone(), json!({}), body)?;
            self.offers.borrow_mut().push(tool.effect());
            registry::register(&self.cx, definition, tool).await.inspect_err(|_| self.withdraw())?;
        }
        Ok(())
    }

    pub fn withdraw(&self) {
        self.offers.take().into_iter().for_each(Effect::dispose);
    }

    /// Returns once its engine is gone.
    pub async fn stop(&self) {
        self.canceller.cancel();
        self.changed.until(|| self.ending.get().is_some()).await;
    }

    async fn invoke(&self, cx: &Context, call: Call) -> Result<Outcome> {
        if self.open.borrow().len() == MAX_OPEN_CALLS {
            return Err(Error::new(
                "PLUGIN_FAILED",
                format!("{MAX_OPEN_CALLS} of the plugin's calls are open already"),
            ));
        }
        let (id, args) = (self.calls.replace(self.calls.get() + 1), serde_json::from_str::<Value>(&call.arguments)?);
        self.waiting.borrow_mut().push_back(json!({"id": id, "tool": call.name, "args": args}));
        let nested = Rc::new(Nested::new(cx, call, MAX_PARALLEL_NESTED));
        self.open.borrow_mut().insert(id, Open { nested: nested.clone(), answer: None });
        self.changed.notify();
        let is_over = || self.ending.get().is_some() || self.open.borrow()[&id].answer.is_some();
        let waited = cx.until_cancelled(self.changed.until(is_over)).await;
        let answer = self.open.borrow_mut().remove(&id).and_then(|open| open.answer);
        let left = nested.drain().await;
        waited?;
        let ended = || {
            Error::new("PLUGIN_FAILED", format!("the plugin has stopped ({})", self.ending.get().map_or("", |why| why)))
        };
        let value = answer.ok_or_else(ended)??;
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        Ok(Outcome { value: Some(value.to_string()), contexts: left.contexts, ..Outcome::text(text) })
    }

    /// Answers the prelude, on whose word alone nothing is done.
    pub async fn serve(&self, cx: &Context, request: &str, mut data: Value) -> Result<String> {
        let id = data["id"].as_u64().unwrap_or(u64::MAX);
        match request {
            "ready" => _ = self.tools.set(Vec::deserialize(data)?),
            "next" => {
                cx.until_cancelled(self.changed.until(|| !self.waiting.borrow().is_empty())).await?;
                return Ok(self.waiting.borrow_mut().pop_front().unwrap_or_default().to_string());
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
