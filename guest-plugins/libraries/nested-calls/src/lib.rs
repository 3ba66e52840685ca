//! The calls that one program makes. They start in order, pass the whole pipeline and are logged.

use dsh_sdk::llm::{Block, Content, Message, PluginSource, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, format};
use dsh_sdk::task::Signal;
use dsh_sdk::tools::{Call, Outcome, admitted, executor};
use dsh_sdk::{Canceller, warn};
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};

pub struct Nested {
    /// That of the outer call. The engine's own is never used, so it has no say in scope or confinement.
    cx: Context,
    canceller: Canceller,
    outer: Call,
    max_parallel: u32,
    /// How many calls have arrived, have had their turn to start, and have ended.
    arrived: Cell<u32>,
    passed: Cell<u32>,
    ended: Cell<u32>,
    /// Whether the last call to start must be alone.
    is_exclusive: Cell<bool>,
    changed: Signal,
    left: RefCell<Leftovers>,
}

/// What the calls leave for the outer call's outcome.
#[derive(Default)]
pub struct Leftovers {
    pub contexts: Vec<Message>,
    pub concludes_turn: bool,
}

impl Nested {
    pub fn new(cx: &Context, outer: Call, max_parallel: u32) -> Self {
        let canceller = Canceller::new(cx);
        Self {
            cx: canceller.context(),
            canceller,
            outer,
            max_parallel,
            arrived: Cell::new(0),
            passed: Cell::new(0),
            ended: Cell::new(0),
            is_exclusive: Cell::new(false),
            changed: Signal::default(),
            left: RefCell::default(),
        }
    }

    /// Gives the tool's value.
    pub async fn call(&self, name: String, arguments: String) -> Result<String> {
        self.cx.check()?;
        let place = self.arrived.replace(self.arrived.get() + 1);
        let call = self.describe(place + 1, name, arguments);
        self.changed.until(|| self.passed.get() == place).await;
        let started = self.start(&call).await;
        self.count(&self.passed);
        let value = async { self.finish(&call, started?).await }.await;
        self.count(&self.ended);
        value
    }

    /// Cancels the open calls and waits for them, so that none outlasts the outer call's result.
    pub async fn drain(&self) -> Leftovers {
        self.canceller.cancel();
        self.changed.until(|| self.ended == self.arrived).await;
        self.left.take()
    }

    fn count(&self, counter: &Cell<u32>) {
        counter.update(|count| count + 1);
        self.changed.notify();
    }

    fn describe(&self, number: u32, name: String, arguments: String) -> Call {
        let Call { id, agent, cwd, root_id, .. } = &self.outer;
        Call {
            id: format!("{id}:code:{number}"),
            name,
            arguments,
            agent: agent.clone(),
            cwd: cwd.clone(),
            parent_id: Some(id.clone()),
            root_id: Some(root_id.as_ref().unwrap_or(id).clone()),
            traits: None,
            extra: None,
        }
    }

    /// Waits for room, then logs the call and has it admitted. Only an error of the log keeps it out of the log.
    async fn start(&self, call: &Call) -> Result<Result<Callback>> {
        let is_parallel = executor::is_parallel(&self.cx, call.clone()).await?;
        let most = if is_parallel && !self.is_exclusive.get() { self.max_parallel } else { 1 };
        self.changed.until(|| self.passed.get() - self.ended.get() < most).await;
        self.cx.check()?;
        self.is_exclusive.set(!is_parallel);
        self.log("tool/code-dispatch-start", call, None).await?;
        Ok(executor::admit(&self.cx, call.clone()).await)
    }

    async fn finish(&self, call: &Call, admitted: Result<Callback>) -> Result<String> {
        let ran = async {
            let admitted = admitted?;
            admitted::run(&admitted, &self.cx).await?;
            admitted::finish(&admitted, &self.cx).await
        };
        let outcome = ran.await.unwrap_or_else(Outcome::from);
        if let Err(error) = self.log("tool/code-dispatch", call, Some(&outcome)).await {
            warn!("the result of {} is not in the log: {error}", call.id);
        }
        let Outcome { content, value, error, contexts, concludes_turn, .. } = outcome;
        let mut left = self.left.borrow_mut();
        left.contexts.extend(images(&content).into_iter().chain(contexts));
        left.concludes_turn |= concludes_turn;
        let Some(error) = error else { return Ok(value.unwrap_or("null".into())) };
        let message = Vec::from_iter(content.iter().filter_map(Content::as_text)).join("\n");
        Err(Error::new(&error.code, message.strip_prefix("Error: ").unwrap_or(&message)))
    }

    async fn log(&self, event_type: &str, call: &Call, outcome: Option<&Outcome>) -> Result<()> {
        let Some(agent) = &call.agent else { return Ok(()) };
        let mut data = json!({
            "rootCallId": call.root_id,
            "parentCallId": call.parent_id,
            "subCallId": call.id,
            "name": call.name,
            "arguments": serde_json::from_str::<Value>(&call.arguments)?,
        });
        if let Some(outcome) = outcome {
            data["isError"] = outcome.error.is_some().into();
            data["content"] = serde_json::from_str(&format::encode_content(&outcome.content)?)?;
        }
        session::append(&self.cx.detach(), agent, EventData::other(event_type, &data)?).await.map(drop)
    }
}

/// A program can't show an image, so it follows the result as a note.
fn images(content: &[Content]) -> Option<Message> {
    let images = content.iter().filter_map(|part| if let Content::Image(image) = part { Some(image) } else { None });
    let blocks: Vec<_> = images.cloned().map(Block::Image).collect();
    let source = Source::Plugin(PluginSource { plugin: "tool-code".into(), form: None, extra: None });
    (!blocks.is_empty()).then(|| Message::new(Role::User, source, blocks))
}
