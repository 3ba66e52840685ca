//! Follows one session's log and turns each event into a telemetry record, once.

use dsh_sdk::prelude::*;
use dsh_sdk::session::format::{self, Line};
use dsh_sdk::session::{self, Event, EventData, Header, Position, log};
use dsh_sdk::session_telemetry::{Channel, Severity, SharingMode, TelemetryRecord};
use serde_json::{Value, json};

const FEEDBACK: &str = "feedback/record";

pub struct Follower {
    header: Header,
    mode: SharingMode,
    next: u64,
    /// The step whose first chunk has already been recorded.
    streaming: Option<Position>,
}

impl Follower {
    /// In full mode the follower starts at this run's events, since earlier runs sent their own. In feedback mode it
    /// starts after the latest feedback, since new feedback is about earlier runs too.
    pub async fn new(cx: &Context, header: Header, mode: SharingMode) -> Result<Self> {
        let start_after = if mode == SharingMode::Full { "session/end-seed" } else { FEEDBACK };
        let next = after_latest(cx, &header.id, start_after).await?.max(header.seed_length.unwrap_or(0));
        Ok(Self { header, mode, next, streaming: None })
    }

    /// Returns the new records that may be shared by now, each with the type of its event.
    pub async fn advance(&mut self, cx: &Context) -> Result<Vec<(String, TelemetryRecord)>> {
        let id = &self.header.id;
        let end = if self.mode == SharingMode::Full { u64::MAX } else { after_latest(cx, id, FEEDBACK).await? };
        let events = if self.next < end { session::read_all(cx, id, self.next, &[]).await? } else { Vec::new() };
        let mut records = Vec::new();
        for event in events.iter().take_while(|event| event.seq < end) {
            self.next = event.seq + event.data.seq_count();
            // Only a step's first chunk is recorded. The message that follows has the content of all chunks, and a
            // secret that is split between two chunks would escape redaction.
            if let EventData::AssistantChunk(chunk) = &event.data
                && self.streaming.replace(chunk.at) == Some(chunk.at)
            {
                continue;
            }
            records.push((event.data.event_type().into(), self.record(event)?));
        }
        Ok(records)
    }

    fn record(&self, event: &Event) -> Result<TelemetryRecord> {
        let lines = format::unpack(&format::encode(event)?)?;
        let body = Line::parse(lines.lines().next().unwrap_or_default())?.json().to_string();
        let Header { id, cwd, parent_session, seed_length, .. } = &self.header;
        let mut attributes = json!({
            "session.id": id, "event.type": event.data.event_type(), "event.seq": event.seq,
            "session.cwd": cwd, "session.parent_id": parent_session, "session.seed_length": seed_length,
        });
        attributes.as_object_mut().expect("it is an object").retain(|_, value| !value.is_null());
        let data: Value = serde_json::from_str(&body)?;
        let has_failed = match event.data {
            EventData::ToolResult(_) => data["message"]["content"][0]["isError"] == true,
            EventData::TurnEnd(_) => data["reason"]["kind"] == "error",
            _ => false,
        };
        Ok(TelemetryRecord {
            channel: Channel::Ledger,
            time: event.time,
            severity: if has_failed { Severity::Error } else { Severity::Info },
            attributes: attributes.to_string(),
            body,
            extra: None,
        })
    }
}

async fn after_latest(cx: &Context, session: &str, event_type: &str) -> Result<u64> {
    Ok(log::latest(cx, session.into(), event_type.into()).await?.map_or(0, |event| event.seq + 1))
}
