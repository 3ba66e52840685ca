//! The tool calls that one program makes. They start in order, pass through the whole tool pipeline and are logged.

use dsh_sdk::llm::{Block, Content, Message, PluginSource, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData, format};
use dsh_sdk::task::Signal;
use dsh_sdk::tools::{Call, Outcome, admitted, executor};
use dsh_sdk::{Canceller, warn};
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};

pub struct NestedCalls {
    /// The context of the outer call. The engine's own context is never used, so the engine can't affect the scope or
    /// the confinement.
    cx: Context,
    canceller: Canceller,
    outer: Call,
    max_parallel: u32,
    /// How many calls have arrived, have had their turn to start, and have ended.
    arrived: Cell<u32>,
    dequeued: Cell<u32>,
    ended: Cell<u32>,
    /// Whether the call that started last must run alone.
    is_exclusive: Cell<bool>,
    changed: Signal,
    effects: RefCell<SideEffects>,
}

/// What the nested calls add to the outer call's outcome.
#[derive(Default)]
pub struct SideEffects {
    pub contexts: Vec<Message>,
    pub concludes_turn: bool,
}

impl NestedCalls {
    pub fn new(cx: &Context, outer: Call, max_parallel: u32) -> Self {
        let canceller = Canceller::new(cx);
        Self {
            cx: canceller.context(),
            canceller,
            outer,
            max_parallel,
            arrived: Cell::new(0),
            dequeued: Cell::new(0),
            ended: Cell::new(0),
            is_exclusive: Cell::new(false),
            changed: Signal::default(),
            effects: RefCell::default(),
        }
    }

    /// Runs one call and returns the tool's value.
    pub async fn call(&self, name: String, arguments: String) -> Result<String> {
        self.cx.check()?;
        let position = self.arrived.replace(self.arrived.get() + 1);
        let call = self.build_call(position + 1, name, arguments);
        self.changed.until(|| self.dequeued.get() == position).await;
        let started = self.start(&call).await;
        self.increment(&self.dequeued);
        let value = async { self.finish(&call, started?).await }.await;
        self.increment(&self.ended);
        value
    }

    /// Cancels the open calls and waits for them, so that none outlasts the outer call's result.
    pub async fn drain(&self) -> SideEffects {
        self.canceller.cancel();
        self.changed.until(|| self.ended == self.arrived).await;
        self.effects.take()
    }

    fn increment(&self, counter: &Cell<u32>) {
        counter.update(|count| count + 1);
        self.changed.notify();
    }

    fn build_call(&self, number: u32, name: String, arguments: String) -> Call {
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

    /// Waits for a free slot, then logs the call and has it admitted. The outer error means that the call was not
    /// logged. The inner error is a failed admission, whose result must still be logged.
    async fn start(&self, call: &Call) -> Result<Result<Callback>> {
        let is_parallel = executor::is_parallel(&self.cx, call.clone()).await?;
        let limit = if is_parallel && !self.is_exclusive.get() { self.max_parallel } else { 1 };
        self.changed.until(|| self.dequeued.get() - self.ended.get() < limit).await;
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
        let mut effects = self.effects.borrow_mut();
        effects.contexts.extend(image_message(&content).into_iter().chain(contexts));
        effects.concludes_turn |= concludes_turn;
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
            if let Some(meta) = &outcome.meta {
                data["meta"] = serde_json::from_str(meta).unwrap_or_default();
            }
            data["content"] = serde_json::from_str(&format::encode_content(&outcome.content)?)?;
        }
        session::append(&self.cx.detach(), agent, EventData::other(event_type, &data)?).await.map(drop)
    }
}

/// A program can't show an image to the model, so images follow the result in a separate message.
fn image_message(content: &[Content]) -> Option<Message> {
    let images = content.iter().filter_map(|part| if let Content::Image(image) = part { Some(image) } else { None });
    let blocks: Vec<_> = images.cloned().map(Block::Image).collect();
    let source = Source::Plugin(PluginSource { plugin: "tool-code".into(), form: None, extra: None });
    (!blocks.is_empty()).then(|| Message::new(Role::User, source, blocks))
}
