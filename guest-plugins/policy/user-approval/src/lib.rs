//! The `approval` seam: puts a question to whoever can reach a person, and logs it with its answer.

mod lasting;
mod store;

use dsh_sdk::approval::{Answer, Duration, Policy, Question, approval, permissions, replies, request};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, ApprovalPolicyEvent, EventData, PluginEvent, log};
use dsh_sdk::{uuid, warn};
use lasting::OpenQuestions;

struct UserApproval;
export!(UserApproval: approval, permissions, replies, request);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(extend("x-dsh-trusted" = true))]
struct Config {
    /// For a session that has logged no policy of its own. `never` rejects every request without asking.
    policy: Policy,
}
impl State for Config {}

impl Default for Config {
    fn default() -> Self {
        Self { policy: Policy::Ask }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AskedEvent<'a> {
    id: &'a str,
    tool_name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    call_id: &'a Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: &'a Option<String>,
}

#[derive(Serialize)]
struct DecidedEvent<'a> {
    id: &'a str,
    outcome: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration: Option<Duration>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    remembered: bool,
}

struct Decision {
    answer: Answer,
    /// How long the answer holds, if that is longer than the call.
    duration: Option<Duration>,
    /// Whether it is an earlier answer, so that nobody was asked.
    was_remembered: bool,
}

impl Plugin for UserApproval {
    type Config = Config;

    async fn apply(_: Context, config: Config) -> Result<()> {
        config.install();
        OpenQuestions::default().install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.open(replies::NAME).remote_on_loopback(permissions::NAME);
    }
}

impl approval::Guest for UserApproval {
    async fn policy_of(cx: &Context, agent: String) -> Result<Policy> {
        let logged = ApprovalPolicyEvent::latest(cx, &agent).await?;
        Ok(logged.map_or(Config::get().policy, |event| event.policy))
    }

    async fn ask(cx: &Context, question: Question) -> Result<Answer> {
        let answer = async |policy, question| Decision {
            answer: decide(cx, policy, question).await,
            duration: None,
            was_remembered: false,
        };
        ask_and_log(cx, question, answer).await
    }
}

async fn ask_and_log(
    cx: &Context,
    question: Question,
    answer: impl AsyncFnOnce(Policy, Question) -> Decision,
) -> Result<Answer> {
    // A question that is logged gets its answer logged, also when the turn is cancelled.
    let detached = &cx.detach();
    let (agent, id) = (&question.agent.clone(), &uuid());
    if last_seq(detached, agent, "turn/start").await? <= last_seq(detached, agent, "turn/end").await? {
        return Err(Error::new("NO_OPEN_TURN", "approval can be asked for only during a turn"));
    }
    let policy = <UserApproval as approval::Guest>::policy_of(detached, agent.clone()).await?;
    let Question { tool_name, call_id, reason, .. } = &question;
    let asked = EventData::other("approval/asked", &AskedEvent { id, tool_name, call_id, reason })?;
    session::append(detached, agent, asked).await?;
    let Decision { answer, duration, was_remembered } = answer(policy, question).await;
    let decided = DecidedEvent { id, outcome: name_of(answer), duration, remembered: was_remembered };
    session::append(detached, agent, EventData::other("approval/decided", &decided)?).await?;
    Ok(answer)
}

async fn last_seq(cx: &Context, agent: &str, event_type: &str) -> Result<Option<u64>> {
    Ok(log::latest(cx, agent.into(), event_type.into()).await?.map(|event| event.seq))
}

async fn decide(cx: &Context, policy: Policy, question: Question) -> Answer {
    if cx.is_cancelled() {
        return Answer::Cancelled;
    }
    if policy == Policy::Never {
        return Answer::Rejected;
    }
    match request::dispatch(cx, None, question, async |_, _| Ok(Answer::Unavailable)).await {
        _ if cx.is_cancelled() => Answer::Cancelled,
        Ok(answer) => answer,
        Err(error) => {
            warn!("a request for approval is denied, since asking failed: {error}");
            Answer::Unavailable
        }
    }
}

fn name_of(answer: Answer) -> &'static str {
    match answer {
        Answer::AllowedOnce => "allowed-once",
        Answer::Rejected => "rejected",
        Answer::Cancelled => "cancelled",
        Answer::Unavailable => "unavailable",
    }
}
