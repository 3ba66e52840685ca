//! One agent's `structured_output` tool, and the instruction and reminders that make the model call it.

use crate::StructuredOutput;
use crate::output_schema::OutputSchema;
use dsh_sdk::agent::{self, AgentInfo, TurnRef, agents};
use dsh_sdk::llm::{Block, Message, PluginSource, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::InboxQueue;
use dsh_sdk::system_prompt::Part;
use dsh_sdk::tools::{Call, Filter, Outcome, Tool, scoping};
use dsh_sdk::{Canceller, background};
use serde_json::json;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

const NAME: &str = "structured_output";
const INSTRUCTION: &str = "A program reads your answer, and sees nothing that you write as text. When the task is \
                           done, call structured_output with the answer.";
const REMINDER: &str = "No answer has been handed in. Call structured_output now.";
const MAX_REMINDERS_PER_TURN: u32 = 2;

pub struct Requirement {
    /// The agent's own context.
    pub scope: Context,
    pub value: RefCell<Option<String>>,
    agent: String,
    output_schema: OutputSchema,
    /// The turn that was last reminded, and how many reminders it has had.
    reminded: Cell<(u32, u32)>,
}

impl Requirement {
    pub async fn register(scope: Context, agent: String, output_schema: OutputSchema) -> Result<Rc<Self>> {
        let this = Rc::new(Self { scope, value: RefCell::default(), agent, output_schema, reminded: Cell::default() });
        let Self { scope, agent, output_schema, .. } = &*this;

        let requirement = this.clone();
        let body = async move |cx: &Context, call| requirement.accept(cx, call).await;
        let (definition, tool) = Tool::new(NAME, output_schema.description()).define(
            scope,
            output_schema.parameters.clone(),
            json!({}),
            body,
        )?;
        scoping::shadow(scope, definition, tool, None).await?;

        // Descendants inherit everything that is registered in this scope, so each registration checks that it applies
        // to this agent.
        let own = agent.clone();
        let instruct = async move |cx: &Context, agent: Option<String>| {
            cx.allow_caching(None);
            Ok(if agent.as_ref() == Some(&own) { INSTRUCTION.into() } else { String::new() })
        };
        Part::section(&format!("structured-output:{agent}"), 190).register_computed(scope, instruct).await?;
        let requirement = this.clone();
        agent::turn_stopping::listen(scope, async move |cx, turn| requirement.remind(cx, turn).await)?;
        agent::created::listen(scope, hide_from_descendant)?;
        Ok(this)
    }

    async fn accept(&self, cx: &Context, call: Call) -> Result<Outcome> {
        if call.agent()? != self.agent {
            return Err(Error::new("UNKNOWN_TOOL", format!("{NAME} is another agent's; answer in text")));
        }
        let value = self.output_schema.extract_value(serde_json::from_str(&call.arguments)?);
        if let Some(violations) = StructuredOutput::get().validate(cx, &self.output_schema, &value).await? {
            return Err(Error::new("INVALID_ARGS", format!("the answer does not fit its schema:\n{violations}")));
        }
        self.value.replace(Some(value.to_string()));
        Ok(Outcome { concludes_turn: true, ..Outcome::text("The answer has been handed in.") })
    }

    async fn remind(&self, cx: &Context, TurnRef { agent, turn, .. }: TurnRef) -> Result<()> {
        let given = Some(self.reminded.get()).filter(|(last, _)| *last == turn).map_or(0, |(_, given)| given);
        if agent != self.agent
            || self.value.borrow().is_some()
            || given == MAX_REMINDERS_PER_TURN
            || self.has_background_work().await
        {
            return Ok(());
        }
        self.reminded.set((turn, given + 1));
        let source =
            PluginSource { plugin: "structured-output".into(), form: Some("instructions".into()), extra: None };
        let reminder = Message::new(Role::User, Source::Plugin(source), vec![Block::Text(REMINDER.into())]);
        agents::send(cx, agent, reminder, InboxQueue::NextStep, false).await
    }

    /// An agent with work in the background gets another turn, and should not be hurried into answering before it.
    async fn has_background_work(&self) -> bool {
        let canceller = Canceller::new(&self.scope);
        canceller.cancel();
        background::pending::dispatch(&canceller.context(), None, || self.agent.clone()).await != Ok(None)
    }
}

async fn hide_from_descendant(cx: &Context, _: AgentInfo) -> Result<()> {
    let filter = Filter { allow: None, deny: Some(vec![NAME.into()]) };
    match scoping::restrict(cx, filter, Callback::lifetime(cx)?).await {
        Err(error) if error.is("INVALID_FILTER") => Ok(()),
        hidden => hidden,
    }
}
