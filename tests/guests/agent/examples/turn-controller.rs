//! Drives the agent through its seams and events. It has tools that the scripted model calls to steer, cancel and wait
//! for parallel calls, and policies that react to words in a call's arguments.

use dsh_sdk::agent::{self, StepDecision, agents};
use dsh_sdk::llm::{Content, Message};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{CancelCause, InboxQueue};
use dsh_sdk::task::{self, Signal};
use dsh_sdk::tools::{self, Call, Filter, Outcome, Permission, Review, Tool, Verdict, scoping};
use serde_json::json;
use std::cell::Cell;
use std::time::Duration;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// Tools to hide from each agent.
    deny: Option<Vec<String>>,
    /// Sent once, when the turn is about to stop.
    encore: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Say {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Meet {
    /// The call returns once this many have begun.
    quorum: u32,
}

#[derive(Default)]
struct TurnController {
    begun: Cell<u32>,
    running: Cell<u32>,
    arrived: Signal,
}

impl State for TurnController {}
export!(
    TurnController: tools::tool, tools::pre_execute, tools::guard, tools::post_execute,
    agent::created, agent::pre_step, agent::turn_stopping,
);

impl Plugin for TurnController {
    type Config = Config;

    async fn apply(cx: Context, Config { deny, encore }: Config) -> Result<()> {
        Self::default().install();
        register_tools(&cx).await?;
        register_policies(&cx)?;
        agent::created::listen(&cx, async move |cx, _| match deny.clone() {
            None => Ok(()),
            deny => scoping::restrict(cx, Filter { allow: None, deny }, Callback::lifetime(cx)?).await,
        })?;
        let encore = Cell::new(encore);
        agent::turn_stopping::listen(&cx, async move |cx, turn| match encore.take() {
            Some(text) => agents::send(cx, turn.agent, Message::user(text), InboxQueue::NextStep, true).await,
            None => Ok(()),
        })?;
        Ok(())
    }
}

async fn register_tools(cx: &Context) -> Result<()> {
    for (name, queue) in [("steer", InboxQueue::NextStep), ("follow_up", InboxQueue::NextTurn)] {
        let send = async move |cx: &Context, call: &Call, say: Say| {
            agents::send(cx, call.agent()?.into(), Message::user(say.text), queue, true)
                .await
                .map(|()| "sent".to_string())
        };
        Tool::new(name, "").register(cx, send).await?;
    }
    let cancel = async |cx: &Context, call: &Call, say: Say| {
        agents::cancel(cx, call.agent()?.into(), CancelCause::Hook(say.text), false).await.map(|()| "done".to_string())
    };
    Tool::new("cancel", "").register(cx, cancel).await?;
    Tool::new("echo", "").register(cx, async |_: &Context, _: &Call, say: Say| Ok(say.text)).await?;
    Tool::new("meet", "").parallel().register(cx, meet).await?;
    let stall = async |cx: &Context, _: &Call, _: NoConfig| cx.until_cancelled(std::future::pending::<String>()).await;
    Tool::new("stall", "").timeout(Duration::from_millis(20)).register(cx, stall).await?;
    let raw = async |_: &Context, call: Call| {
        let wanted: serde_json::Value = serde_json::from_str(&call.arguments)?;
        let text = |field: &str| wanted[field].as_str().map(String::from);
        let contexts = text("note").map(Message::user).into_iter().collect();
        let concludes_turn = wanted["conclude"] == true;
        Ok(Outcome { value: text("value"), meta: text("meta"), contexts, concludes_turn, ..Outcome::text("raw") })
    };
    let (object, null) = (json!({"type": "object"}), json!({"type": "null"}));
    Tool::new("ungranted_raw", "").register_untyped(cx, object.clone(), null.clone(), raw).await?;
    let (definition, tool) = Tool::new("raw", "").define(cx, object, null, raw)?;
    scoping::shadow(cx, definition, tool, None).await
}

/// Waits until `quorum` calls have begun, and reports how many were running when this one began.
async fn meet(_: &Context, _: &Call, Meet { quorum }: Meet) -> Result<String> {
    let this = TurnController::get();
    this.begun.update(|begun| begun + 1);
    let company = this.running.replace(this.running.get() + 1);
    this.arrived.notify();
    this.arrived.until(|| this.begun.get() >= quorum).await;
    task::sleep(Duration::from_millis(1)).await;
    this.running.update(|running| running - 1);
    Ok(format!("quorum {quorum}, company {company}"))
}

fn register_policies(cx: &Context) -> Result<()> {
    tools::pre_execute::listen(cx, async |cx, call, next| match &call.arguments {
        text if text.contains("#allow") => Ok(Permission::Allow),
        text if text.contains("#deny") => Ok(Permission::Deny("denied by policy".into())),
        text if text.contains("#ask") => Ok(Permission::Ask(Some("it looks risky".into()))),
        text if text.contains("#break") => Err(Error::new("BROKEN", "the policy broke")),
        _ => next.run(cx, call).await,
    })?;
    tools::guard::listen(cx, async |_, call| {
        Ok(call.arguments.contains("#guard").then(|| "stopped by a guard".into()))
    })?;
    tools::post_execute::listen(cx, async |cx, finished, next| match &finished.call.arguments {
        text if text.contains("#block") => Ok(Review::of(Verdict::Block("blocked after the fact".into()))),
        text if text.contains("#redact") => {
            Ok(Review::of(Verdict::ReplaceContent(vec![Content::Text("redacted".into())])))
        }
        text if text.contains("#lengthen") => {
            Ok(Review::of(Verdict::ReplaceContent(vec![Content::Text("long\n".repeat(20_000))])))
        }
        text if text.contains("#revalue") => Ok(Review::of(Verdict::ReplaceValue("\"another\"".into()))),
        text if text.contains("#misvalue") => Ok(Review::of(Verdict::ReplaceValue("7".into()))),
        _ => next.run(cx, finished).await,
    })?;
    agent::pre_step::listen(cx, async |cx, step, next| {
        match step.messages.iter().any(|m| m.text().contains("#reject")) {
            true => Ok(StepDecision::Reject),
            false => next.run(cx, step).await,
        }
    })?;
    Ok(())
}
