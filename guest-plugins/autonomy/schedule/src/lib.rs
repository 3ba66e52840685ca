//! Reminders that start a turn of a live, top-level agent at a set time.

mod reminders;
mod rule;
mod scheduler;

use dsh_sdk::agent::{self, AgentInfo, agents};
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Output, Tool};
use dsh_sdk::{PerAgent, background, task, warn};
use reminders::{Instant, Reminder};
use rule::Rule;
use scheduler::Scheduler;
use serde_json::{Map, Value, json};
use std::rc::Rc;

#[derive(Default)]
struct Schedule {
    schedulers: PerAgent<Rc<Scheduler>>,
}
impl State for Schedule {}
export!(Schedule: tools::tool, agent::created, background::pending, background::ending);

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct Delete {
    id: String,
}

/// A reminder as the log has it, with its `state`.
#[derive(Serialize, JsonSchema)]
struct View(Map<String, Value>);

#[derive(Serialize, JsonSchema)]
struct Views(Vec<View>);

#[derive(Serialize, JsonSchema)]
struct Deleted {
    id: String,
    deleted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'static str>,
}

macro_rules! shown_as_json {
    ($($type:ty),+) => {$(
        impl Output for $type {
            fn render(&self) -> String {
                json!(self).to_string()
            }
        }
    )+};
}
shown_as_json!(View, Views, Deleted);

impl View {
    fn of(reminder: &Reminder) -> Result<Self> {
        let mut fields = json!(reminder);
        fields["state"] = if reminder.scheduled_at <= Instant::now() { "overdue" } else { "scheduled" }.into();
        fields["deliveryMode"] = "session-local".into();
        Ok(Self(serde_json::from_value(fields)?))
    }
}

impl Plugin for Schedule {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Self::default().install();
        agent::created::listen(&cx, attach)?;
        background::pending::listen(&cx, pending)?;
        background::ending::listen(&cx, end)?;
        for agent in agents::all(&cx).await? {
            attach(&cx, agent).await?;
        }
        let description = "Set a reminder, when the user wants something done later or repeatedly. Its prompt opens \
            a turn once it is due and you are idle; nothing fires while the session is closed. Give exactly one of \
            after_seconds, every_seconds (300 or more) and at, which needs an offset or a time zone.";
        Tool::new("schedule_create", description).register(&cx, create).await?;
        let description = "List this session's reminders with their ids, such as before you delete one or add its \
            like.";
        Tool::new("schedule_list", description).register(&cx, list).await?;
        let description = "Delete a reminder by its id from schedule_list. A repeating one goes on until it is \
            deleted.";
        Tool::new("schedule_delete", description).register(&cx, delete).await
    }
}

async fn attach(cx: &Context, AgentInfo { header, .. }: AgentInfo) -> Result<()> {
    if header.is_subagent() {
        return Ok(());
    }
    let (own, schedulers) = (agents::context_of(cx, header.id.clone()).await?, &Schedule::get().schedulers);
    let scheduler = Rc::new(Scheduler::open(own, header.id.clone(), header.seed_length.unwrap_or(0)).await?);
    // An agent that is created while this plugin starts is attached twice.
    if let Some(earlier) = schedulers.insert_scoped(&scheduler.cx, &header.id, scheduler.clone()) {
        earlier.stop.cancel();
    }
    scheduler.catch_up().await?;
    task::spawn(async move { scheduler.run_timer().await });
    Ok(())
}

/// A run does not wait for future reminders, but it does wait for one that fell due during its last turn.
async fn pending(cx: &Context, agent: String) -> Result<Option<String>> {
    let Ok(scheduler) = scheduler_of(&agent) else { return Ok(None) };
    Ok(cx.until_cancelled(scheduler.wait_for_delivery()).await?.then(|| "a reminder that was due".into()))
}

async fn end(_: &Context, agent: String) -> Result<()> {
    let Ok(scheduler) = scheduler_of(&agent) else { return Ok(()) };
    scheduler.stop.cancel();
    if let Some(due) = scheduler.reminder_set.borrow().next_due() {
        warn!("a reminder is set for {due}; it is delivered only if this session is open then or is resumed later");
    }
    Ok(())
}

fn scheduler_of(agent: &str) -> Result<Rc<Scheduler>> {
    let scheduler = Schedule::get().schedulers.get(agent);
    scheduler.ok_or_else(|| Error::new("UNAUTHORIZED", "only a top-level agent has reminders"))
}

async fn create(_: &Context, call: &Call, rule: Rule) -> Result<View> {
    View::of(&scheduler_of(call.agent()?)?.create(&rule).await?)
}

async fn list(_: &Context, call: &Call, _: Nothing) -> Result<Views> {
    let scheduler = scheduler_of(call.agent()?)?;
    scheduler.flush().await?;
    scheduler.reminder_set.borrow().reminders.iter().map(View::of).collect::<Result<_>>().map(Views)
}

async fn delete(_: &Context, call: &Call, Delete { id }: Delete) -> Result<Deleted> {
    let deleted = scheduler_of(call.agent()?)?.delete(id.trim()).await?;
    Ok(Deleted { id, deleted, code: (!deleted).then_some("schedule_not_found") })
}
