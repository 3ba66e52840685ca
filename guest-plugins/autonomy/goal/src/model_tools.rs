//! `get_goal`, `create_goal` and `update_goal`. The model may end a goal by itself, but not set or extend one.

use crate::Goals;
use crate::agent_goal::{AgentGoal, no_goal};
use crate::goal_log::Round;
use crate::record::{Record, Snapshot};
use dsh_sdk::agent::agents;
use dsh_sdk::goal::{Blocker, Change, Terms};
use dsh_sdk::llm::{Message, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, InboxQueue, log};
use dsh_sdk::tools::{Call, Output, Tool};

const GET: &str = "Read the session's goal, with the id and revision that update_goal needs. It is null if there is \
    none.";
const CREATE: &str = "Set a goal, only when the user wants long work seen through without them. New turns, called \
    rounds, then start until it is complete or blocked. Say in the objective how to tell that it is met. It fails \
    while another goal is unfinished, and in a turn that the user did not begin.";
const UPDATE: &str = "Change the goal: complete once verified, or blocked, with blocked_reason, if stuck for several \
    rounds. Edit, pause or resume only when the user asks; objective and max_goal_rounds go only with edit. An \
    outdated revision is refused, so call get_goal first.";
const FINAL_NOTICE: &str =
    "No more rounds will follow. Call no more tools, and tell the user what was done and what is left.";

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct Create {
    objective: String,
    max_goal_rounds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
struct Update {
    goal_id: String,
    revision: u32,
    action: Action,
    objective: Option<String>,
    max_goal_rounds: Option<u32>,
    blocked_reason: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Edit,
    Pause,
    Resume,
    Complete,
    Blocked,
}

#[derive(Serialize, JsonSchema)]
struct View {
    goal: Option<Progress>,
    #[serde(skip_serializing_if = "Option::is_none")]
    activation: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Progress {
    #[serde(flatten)]
    goal: Snapshot,
    rounds_started: u32,
}

impl View {
    fn of(agent_goal: &AgentGoal, record: Option<Record>) -> Self {
        let activation = record.is_some().then_some(if agent_goal.armed.get() { "armed" } else { "disarmed" });
        Self { goal: record.map(|Record { goal, rounds_started, .. }| Progress { goal, rounds_started }), activation }
    }
}

impl Output for View {
    fn render(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

pub async fn register(cx: &Context) -> Result<()> {
    Tool::new("get_goal", GET).register(cx, get).await?;
    Tool::new("create_goal", CREATE).register(cx, create).await?;
    Tool::new("update_goal", UPDATE).register(cx, update).await
}

async fn get(cx: &Context, call: &Call, _: Nothing) -> Result<View> {
    let agent_goal = AgentGoal::of(cx, call.agent()?).await?;
    Ok(View::of(&agent_goal, agent_goal.current().await?))
}

async fn create(cx: &Context, call: &Call, Create { objective, max_goal_rounds }: Create) -> Result<View> {
    let agent_goal = AgentGoal::of(cx, call.agent()?).await?;
    if !is_user_prompted(cx, &agent_goal.agent, &turn_input(cx, &agent_goal.agent).await?).await? {
        return Err(unauthorised());
    }
    let terms =
        Terms { objective: Some(objective), max_rounds: max_goal_rounds.filter(|rounds| *rounds > 0), extra: None };
    Ok(View::of(&agent_goal, Some(agent_goal.create(terms).await?)))
}

async fn update(cx: &Context, call: &Call, update: Update) -> Result<View> {
    let agent_goal = AgentGoal::of(cx, call.agent()?).await?;
    let (change, input) = (update.change()?, turn_input(cx, &agent_goal.agent).await?);
    let is_user_prompted = is_user_prompted(cx, &agent_goal.agent, &input).await?;
    if !is_user_prompted {
        allow_in_round(&change, &agent_goal.current().await?.ok_or_else(no_goal)?, &input)?;
    }
    let record = agent_goal.update(&update.goal_id, update.revision, change).await?;
    if !is_user_prompted {
        let notice = Message::notice("tool-goal", "the goal has ended", FINAL_NOTICE);
        agents::send(cx, agent_goal.agent.clone(), notice, InboxQueue::NextStep, false).await?;
    }
    Ok(View::of(&agent_goal, record))
}

impl Update {
    /// Some models fill in every parameter, so an empty string or a zero counts as left out.
    fn change(&self) -> Result<Change> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let terms = Terms {
            objective: given(&self.objective),
            max_rounds: self.max_goal_rounds.filter(|n| *n > 0),
            extra: None,
        };
        let has_terms = terms.objective.is_some() || terms.max_rounds.is_some();
        let invalid = |why| Err(Error::new("GOAL_TOOL_INVALID_UPDATE", why));
        match (self.action, given(&self.blocked_reason)) {
            (Action::Edit, None) => Ok(Change::Edit(terms)),
            (Action::Pause | Action::Resume | Action::Complete | Action::Blocked, _) if has_terms => {
                invalid("objective and max_goal_rounds go only with the action edit")
            }
            (Action::Blocked, Some(message)) => Ok(Change::Block(Blocker { code: "model-reported".into(), message })),
            (Action::Blocked, None) => invalid("say what blocks the goal in blocked_reason"),
            (_, Some(_)) => invalid("blocked_reason goes only with the action blocked"),
            (Action::Pause, None) => Ok(Change::Pause),
            (Action::Resume, None) => Ok(Change::Resume),
            (Action::Complete, None) => Ok(Change::Complete),
        }
    }
}

fn allow_in_round(change: &Change, record: &Record, input: &[Message]) -> Result<()> {
    let round = Some(Round::numbered(record.rounds_started, record));
    let earliest = Goals::get().config.blocked_after_consecutive_rounds.get();
    match change {
        _ if !input.iter().any(|message| Round::of(message) == round) => Err(unauthorised()),
        Change::Block(_) if record.rounds_started < earliest => {
            let why = format!("a goal can be blocked from round {earliest} on; try another way until then");
            Err(Error::new("GOAL_TOOL_BLOCK_THRESHOLD", why))
        }
        Change::Complete | Change::Block(_) => Ok(()),
        _ => Err(unauthorised()),
    }
}

async fn turn_input(cx: &Context, agent: &str) -> Result<Vec<Message>> {
    let start = log::latest(cx, agent.into(), "turn/start".into()).await?.map_or(0, |event| event.seq);
    let events = session::read_all(cx, agent, start, &["user/message"]).await?;
    Ok(events.iter().filter_map(|event| event.data.message().cloned()).collect())
}

/// Whether a person prompted this turn. A subagent's prompt was written by a model, whatever its source says.
async fn is_user_prompted(cx: &Context, agent: &str, input: &[Message]) -> Result<bool> {
    let header = log::header_of(cx, agent.into()).await?;
    Ok(!header.is_subagent() && input.iter().any(|message| message.source == Source::User))
}

fn unauthorised() -> Error {
    Error::new("GOAL_TOOL_AUTHORITY_REQUIRED", "only the user can ask for this, in this turn of a top-level agent")
}
