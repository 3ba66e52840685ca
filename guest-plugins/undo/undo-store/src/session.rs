//! What undo reads in a session's log, and what it adds there. The session may be live or stored.

use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::LoadedLog;
use dsh_sdk::session::format::Line;
use dsh_sdk::session::{self, EventData, Header, archive, custody, log, store};
use serde_json::Value;

const JOB_STARTED: &str = "job/started";
const JOB_ENDED: &str = "job/ended";

pub struct Job {
    pub id: String,
    pub started_at: u64,
    pub ended_at: Option<u64>,
}

/// The session that a live agent works for: its own, or that of the outermost live agent above it.
pub async fn top_level(cx: &Context, agent: &str) -> Result<Header> {
    let mut header = log::header_of(cx, agent.into()).await?;
    while let Some(parent) = header.parent_agent()
        && let Ok(parent) = log::header_of(cx, parent.into()).await
        && parent.delegation_depth < header.delegation_depth
    {
        header = parent;
    }
    Ok(header)
}

pub async fn latest_turn(cx: &Context, session: &str) -> Result<Option<u32>> {
    Ok(log::latest(cx, session.into(), "turn/start".into()).await?.and_then(|event| turn_of(event.data)))
}

fn turn_of(data: EventData) -> Option<u32> {
    match data {
        EventData::TurnStart(turn) => Some(turn),
        EventData::TurnEnd(end) => Some(end.turn),
        _ => None,
    }
}

pub async fn jobs(cx: &Context, agent: &str) -> Result<Vec<Job>> {
    let mut jobs = Vec::<Job>::new();
    for event in session::read_all(cx, agent, 0, &[JOB_STARTED, JOB_ENDED]).await? {
        let EventData::Other(other) = event.data else { continue };
        let id: String = serde_json::from_str::<Value>(&other.data)?["id"].as_str().unwrap_or_default().into();
        if other.kind == JOB_STARTED {
            jobs.push(Job { id, started_at: event.time, ended_at: None });
        } else if let Some(job) = jobs.iter_mut().rfind(|job| job.id == id) {
            job.ended_at = Some(event.time);
        }
    }
    Ok(jobs)
}

pub struct Session {
    pub header: Header,
    pub is_live: bool,
}

/// The right to add to a session's log. No other process can resume the session meanwhile.
pub struct Writer<'a> {
    session: &'a Session,
    stored: Option<(LoadedLog, Callback)>,
}

impl Session {
    pub async fn find(cx: &Context, id: &str) -> Result<Self> {
        Ok(match log::header_of(cx, id.into()).await {
            Ok(header) => Self { header, is_live: true },
            Err(_) => Self { header: archive::resolve(cx, id.into()).await?.header, is_live: false },
        })
    }

    pub async fn require_turn(&self, cx: &Context, turn: u32) -> Result<()> {
        let id = &self.header.id;
        let last = if self.is_live {
            latest_turn(cx, id).await?
        } else {
            let lines = archive::inspect(cx, id.clone()).await?.lines;
            let mut starts = lines.lines().rev().filter(|line| line.contains(r#""turn/start""#));
            starts.find_map(|line| turn_of(Line::parse(line).ok()?.data().ok()?))
        };
        if turn <= last.unwrap_or(0) {
            return Ok(());
        }
        let known = last.map_or("it has no turns".into(), |last| format!("its turns are 1 to {last}"));
        Err(Error::new("INVALID_BOUNDARY", format!("{id} has no turn {turn}; {known}")))
    }

    /// Fails while the session is in a turn, or open in another process.
    pub async fn writer(&self, cx: &Context) -> Result<Writer<'_>> {
        let id = &self.header.id;
        if self.is_live {
            let ended = log::latest(cx, id.clone(), "turn/end".into()).await?.and_then(|event| turn_of(event.data));
            return match latest_turn(cx, id).await? {
                Some(turn) if ended != Some(turn) => Err(still_running(turn)),
                _ => Ok(Writer { session: self, stored: None }),
            };
        }
        let claim = Callback::lifetime(cx)?;
        let loaded =
            custody::load(cx, id.clone(), claim.clone()).await.map_err(|error| match error.is("SESSION_LOCKED") {
                true => Error::new(
                    &error.code,
                    format!("{id} is open in another dsh; end that, or use /undo and /redo there"),
                ),
                false => error,
            })?;
        Ok(Writer { session: self, stored: Some((loaded, claim)) })
    }
}

pub fn still_running(turn: u32) -> Error {
    Error::new("OPEN_TURN", format!("turn {turn} or one of its subagents is still running; wait for it, or stop it"))
}

impl Writer<'_> {
    /// Adds a message that the model sees in its next request.
    pub async fn tell_model(self, cx: &Context, summary: &str, text: String) -> Result<()> {
        let (id, notice) = (&self.session.header.id, EventData::UserMessage(Message::notice("undo", summary, text)));
        let Some((loaded, claim)) = self.stored else { return session::append(cx, id, notice).await.map(drop) };
        store::create(cx, loaded.session.header, Some(loaded.seed), claim.clone()).await?;
        let appended = session::append(cx, id, notice).await;
        appended.and(store::close(cx, id.clone()).await)
    }
}
