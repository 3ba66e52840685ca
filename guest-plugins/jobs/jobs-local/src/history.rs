//! The jobs in a session's log. A resumed session has lost its jobs, so it must not reuse their ids or count on them.

use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Draft, EventData, log, store};

const STARTED: &str = "job/started";
/// The model knows that the job is over.
const ENDED: &str = "job/ended";
const MAX_NAMED: usize = 20;

#[derive(Serialize, Deserialize)]
struct JobEvent {
    id: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    title: String,
}

pub async fn log_start(cx: &Context, agent: &str, id: String, title: String) -> Result<()> {
    session::append(cx, agent, EventData::other(STARTED, &JobEvent { id, title })?).await.map(drop)
}

pub async fn log_ends(cx: &Context, agent: &str, ids: Vec<String>) -> Result<()> {
    let drafts =
        ids.into_iter().map(|id| EventData::other(ENDED, &JobEvent { id, title: String::new() }).map(Draft::from));
    store::append(cx, agent.into(), drafts.collect::<Result<_>>()?).await.map(drop)
}

/// The seq, the type and the data of each event of these types.
async fn events(cx: &Context, agent: &str, types: &[&str]) -> Result<Vec<(u64, String, JobEvent)>> {
    let events = session::read_all(cx, agent, 0, types).await?.into_iter().filter_map(|event| match event.data {
        EventData::Other(other) => Some((event.seq, other.kind, serde_json::from_str(&other.data).ok()?)),
        _ => None,
    });
    Ok(events.collect())
}

pub async fn used_ids(cx: &Context, agent: &str) -> Result<Vec<String>> {
    Ok(events(cx, agent, &[STARTED]).await?.into_iter().map(|(.., job)| job.id).collect())
}

/// A message that names the jobs which the model believes to be running, but which are not among `live`.
pub async fn note_on_lost_jobs(cx: &Context, agent: &str, live: impl Fn(&str) -> bool) -> Result<Option<Message>> {
    let mut lost: Vec<(u64, JobEvent)> = Vec::new();
    for (seq, kind, job) in events(cx, agent, &[STARTED, ENDED]).await? {
        lost.retain(|(_, other)| other.id != job.id);
        lost.extend((kind == STARTED).then_some((seq, job)));
    }
    lost.retain(|(_, job)| !live(&job.id));
    if !lost.is_empty() {
        // The jobs in a subagent's copy of its parent's log are still the parent's.
        let header = log::header_of(cx, agent.into()).await?;
        lost.retain(|(seq, _)| !header.is_subagent() || Some(*seq) >= header.seed_length);
    }
    if lost.is_empty() {
        return Ok(None);
    }
    let titles: String = lost.iter().take(MAX_NAMED).map(|(_, job)| format!("\n- {}", job.title)).collect();
    log_ends(cx, agent, lost.into_iter().map(|(_, job)| job.id).collect()).await?;
    let text = format!(
        "These background jobs were ended with the run that started them, and their output is gone. Start again any \
         that you still need.{titles}"
    );
    Ok(Some(Message::notice("jobs-local", "Background jobs of the earlier run are gone", text)))
}
