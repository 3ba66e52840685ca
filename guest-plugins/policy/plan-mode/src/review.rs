//! `exit_plan_mode`. It is listed outside the mode too, so that a switch keeps the request's tools as they are.

use crate::PlanMode;
use dsh_sdk::plan::mode::Guest;
use dsh_sdk::prelude::*;
use dsh_sdk::questions::{Answer, Choice, Form, Question, questions};
use dsh_sdk::tools::{Call, Output, Tool, ToolKind};
use dsh_sdk::{available, warn};
use std::sync::Once;

const APPROVE: &str = "Approve";

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// All of it, in Markdown, under a # title.
    plan: String,
}

#[derive(Serialize, JsonSchema)]
struct Approved {
    approved: bool,
    /// What the user wrote beside their approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl Output for Approved {
    fn render(&self) -> String {
        let note = self.note.as_ref().map(|note| format!(" They add: {note}")).unwrap_or_default();
        format!("The user approved the plan, and plan mode is off. Carry it out.{note}")
    }
}

pub async fn register(cx: &Context) -> Result<()> {
    let description = "In plan mode only: ask the user to approve your plan. Once they do, you can change \
        files. If they don't, revise the plan by what they said.";
    let tool = Tool::new("exit_plan_mode", description);
    tool.kind(ToolKind::SwitchMode).asks_user().register(cx, review).await
}

async fn review(cx: &Context, call: &Call, Arguments { plan }: Arguments) -> Result<Approved> {
    let agent = call.agent()?;
    if !PlanMode::is_on(cx, agent.into()).await? {
        return Err(Error::new("NOT_IN_PLAN_MODE", "you are not in plan mode, so there is nothing to leave"));
    }
    if !has_title(&plan) {
        return Err(Error::new("INVALID_ARGS", "start the plan with a line such as `# Add a cache`"));
    }
    if !available(questions::NAME) {
        return Err(nobody_to_ask());
    }
    let form = Form { agent: agent.into(), questions: vec![question(plan)], extra: None };
    let filled = questions::ask(cx, form).await.map_err(|e| if e.is("NO_PROVIDER") { nobody_to_ask() } else { e })?;
    let why = match &filled.answers[..] {
        [Answer { selected, custom, .. }] if *selected == [APPROVE] => {
            return PlanMode::set(cx, agent.into(), false)
                .await
                .map(|_| Approved { approved: true, note: custom.clone() });
        }
        [Answer { custom: Some(feedback), .. }] => format!("plan mode stays on; the user says: {feedback}"),
        _ => "the user did not approve, and plan mode stays on; ask what should change".into(),
    };
    Err(Error::new("PLAN_NOT_APPROVED", why))
}

fn has_title(plan: &str) -> bool {
    let title = plan.trim().lines().next().and_then(|line| line.strip_prefix("# "));
    title.is_some_and(|title| !title.trim().is_empty())
}

fn question(plan: String) -> Question {
    let choices = [(APPROVE, "leave plan mode and carry it out"), ("Keep planning", "or type what should change")];
    Question {
        id: "plan-review".into(),
        header: Some("Plan".into()),
        text: "Go ahead with this plan?".into(),
        detail: Some(plan),
        choices: choices.map(|(label, does)| Choice { label: label.into(), description: Some(does.into()) }).into(),
        multi_select: false,
        extra: None,
    }
}

fn nobody_to_ask() -> Error {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        warn!(
            "there is nobody to approve the plan; to carry it out, resume with the task `/plan off`, or on a terminal"
        )
    });
    Error::new("NO_PROVIDER", "nobody can be asked, so plan mode stays on; give the whole plan as your answer")
}
