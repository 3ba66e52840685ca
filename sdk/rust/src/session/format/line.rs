//! The envelope around an event's data.

use super::read::without_lone_surrogates;
use super::write::MAX_INTEGER;
use super::{DeltaRun, Fields, Node, Parsed, Writer, event, run};
use crate::session::{Event, EventData, SeqRange, SurfaceOp};
use crate::{Error, Other, Result};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::ops::Range;

/// Types that plugins own and that every reader of this version knows.
const PLUGIN_TYPES: &[&str] = &[
    "agent-preset/selected",
    "approval/asked",
    "approval/decided",
    "approval/policy",
    "command/done",
    "command/run",
    "compaction/end",
    "compaction/prune",
    "compaction/start",
    "compaction/summary",
    "feedback/record",
    "goal/change",
    "hook/invoked",
    "hook/result",
    "llm/retry",
    "llm/retry-started",
    "permission/preset",
    "plan/mode",
    "sandbox/mode",
    "schedule/change",
    "session/title",
    "session/title-llm-request",
    "subagent/descriptor",
    "team/member",
    "team/message/delivered",
    "team/message/queued",
    "team/task",
    "tool-workflow/agent-end",
    "tool-workflow/agent-start",
    "tool-workflow/run-end",
    "tool-workflow/run-start",
    "tool/code-dispatch",
    "tool/code-dispatch-start",
    "web/deepseek-search-llm-request",
];

/// No event may have the header's type, the retired `request/header-delta` or an empty type.
const FORBIDDEN_TYPES: [&str; 3] = ["session", "request/header-delta", ""];

/// Events of any other type are written `ignorable`, so that a log opens without the plugin that wrote them.
pub fn is_known_type(event_type: &str) -> bool {
    event::reader(event_type).is_some() || PLUGIN_TYPES.contains(&event_type)
}

/// An event or a packed row, with its data still unparsed. All errors have the code `INVALID_EVENT`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Line<'a> {
    #[serde(rename = "type", borrow)]
    line_type: Cow<'a, str>,
    seq: Option<u64>,
    time: Option<u64>,
    seq0: Option<u64>,
    time0: Option<u64>,
    #[serde(borrow)]
    data: &'a RawValue,
    #[serde(borrow)]
    surface_op: Option<Node<'a>>,
    source_event_seqs: Option<Vec<u64>>,
    ignorable: Option<bool>,
}

// `inline` lets the plugins that read whole logs compile the parsing for speed, and all others for size.
impl<'a> Line<'a> {
    #[inline]
    pub fn parse(text: &'a str) -> Result<Self> {
        serde_json::from_str(text).map_err(|error| invalid(format!("not an event: {error}")))
    }

    /// The event's type, which is `assistant/chunk` for a packed row.
    pub fn event_type(&self) -> &str {
        if self.is_row() { "assistant/chunk" } else { &self.line_type }
    }

    pub fn is_row(&self) -> bool {
        run::is_row_type(&self.line_type)
    }

    /// False for an unknown type that is not marked `ignorable`.
    pub fn is_supported(&self) -> bool {
        self.ignorable == Some(true) || is_known_type(self.event_type())
    }

    /// Whether the line has a place in the history or names sources, which only an event with a message may.
    pub fn has_surface_fields(&self) -> bool {
        self.surface_op.is_some() || self.source_event_seqs.is_some()
    }

    /// The seqs that the line takes. This is much quicker than [`Line::event`], since it checks the envelope and not
    /// the data.
    #[inline]
    pub fn seqs(&self) -> Result<Range<u64>> {
        let count = if self.is_row() { run::row_length(self.data.get()) } else { Ok(1) };
        self.seq_and_time().and_then(|(seq, _)| Ok(seq..seq + count?)).map_err(|why| self.error_for(&why))
    }

    /// The line's data as it was written.
    pub fn json(&self) -> &'a str {
        self.data.get()
    }

    /// Decodes only the data, so it also works for a line without `seq` and `time`.
    #[inline]
    pub fn data(&self) -> Result<EventData> {
        Ok(read_data(&self.line_type, self.json()).map_err(|why| self.error_for(&why))?.0)
    }

    /// A packed row is one event. Unless its deltas share one time, its `extra` has the gaps between them as `dt`.
    #[inline]
    pub fn event(&self) -> Result<Event> {
        self.read_event().map_err(|why| self.error_for(&why))
    }

    fn error_for(&self, why: &str) -> Error {
        invalid(format!("{}: {why}", self.line_type))
    }

    /// Fails if the line's envelope is not valid.
    fn seq_and_time(&self) -> Parsed<(u64, u64)> {
        let is_row = self.is_row();
        let (seq, time) = match (self.seq, self.time, self.seq0, self.time0) {
            (Some(seq), Some(time), None, None) if !is_row => (seq, time),
            (None, None, Some(seq), Some(time)) if is_row => (seq, time),
            _ => return Err("an event must have `seq` and `time`, and a packed row `seq0` and `time0`".into()),
        };
        if seq.max(time) > MAX_INTEGER {
            return Err("its seq or time is too large".into());
        }
        if self.ignorable == Some(false) {
            return Err("`ignorable` must be true or absent".into());
        }
        if self.source_event_seqs.as_ref().is_some_and(Vec::is_empty) && self.line_type != "assistant/message" {
            return Err("`sourceEventSeqs` must not be empty".into());
        }
        Ok((seq, time))
    }

    #[inline]
    fn read_event(&self) -> Parsed<Event> {
        let (seq, time) = self.seq_and_time()?;
        let surface = self.surface_op.as_ref().map(read_surface_op).transpose()?;
        let sources = ranges(self.source_event_seqs.as_deref().unwrap_or_default());
        let (data, extra) = read_data(&self.line_type, self.json())?;
        Ok(Event { seq, time, data, surface, sources, extra })
    }
}

#[inline]
fn read_data(kind: &str, json: &str) -> Parsed<(EventData, Option<String>)> {
    let json = &*without_lone_surrogates(json);
    let data = match event::reader(kind) {
        Some(read) => Fields::parse(json).and_then(|mut data| Ok((read(&mut data)?, data.extra()))),
        None if run::is_row_type(kind) => Fields::parse(json).and_then(|data| run::read_row(kind, data)),
        None if FORBIDDEN_TYPES.contains(&kind) => return Err("no event may have this type".into()),
        None => Ok((EventData::Other(Other { kind: kind.into(), data: json.into() }), None)),
    };
    data.map_err(|why| format!("data{why}"))
}

/// Decodes one line of a log. Code: `INVALID_EVENT`.
pub fn decode(line: &str) -> Result<Event> {
    Line::parse(line)?.event()
}

/// The event's line, with its newline. Three or more deltas make a packed row, and two make two lines.
/// Refuses, as `INVALID_EVENT`, whatever could not be read back.
pub fn encode(event: &Event) -> Result<String> {
    match &event.data {
        EventData::AssistantChunk(chunk) if chunk.chunk.deltas().is_some() => DeltaRun::of(event)?.encode(true),
        _ => encode_one(event),
    }
}

/// Like [`encode`], with a line for each delta, so that a reader meets one kind of line.
pub fn encode_unpacked(event: &Event) -> Result<String> {
    match &event.data {
        EventData::AssistantChunk(chunk) if chunk.chunk.deltas().is_some() => DeltaRun::of(event)?.encode(false),
        _ => encode_one(event),
    }
}

pub fn encode_one(event: &Event) -> Result<String> {
    let kind = event.data.event_type();
    let (mut out, mut data) = (Writer::default(), 0..0);
    out.object(|out| {
        out.text("type", kind).field("seq", &event.seq).field("time", &event.time);
        if let EventData::Other(other) = &event.data {
            if event::reader(kind).is_some() || run::is_row_type(kind) || FORBIDDEN_TYPES.contains(&kind) {
                out.refuse("a plugin's own event can't have this type");
            }
            out.json("data", Some(&other.data));
        } else {
            data.start = out.key("data").len();
            out.object(|out| {
                event::write_data(&event.data, out);
                out.extra(event.extra.as_deref());
            });
            data.end = out.len();
        }
        write_surface(event, out);
        out.optional("ignorable", &(!is_known_type(kind)).then_some(true));
    });
    out.raw("\n");
    let has_merged = out.has_merged;
    let refused = |why| invalid(format!("{kind}: {why}"));
    let line = out.finish().map_err(refused)?;
    if has_merged {
        read_data(kind, &line[data]).map_err(refused)?;
    }
    Ok(line)
}

fn write_surface(event: &Event, out: &mut Writer) {
    if event.sources.iter().any(|range| range.first > range.last || range.last >= event.seq) {
        out.refuse("its sources must be earlier events");
    } else if !event.sources.is_empty() {
        let seqs = event.sources.iter().flat_map(|range| range.first..=range.last);
        out.key("sourceEventSeqs").list(seqs, |out, seq| out.integer(seq as i64));
    }
    match &event.surface {
        None => {}
        Some(SurfaceOp::Append) => out.key("surfaceOp").string("append"),
        Some(SurfaceOp::Replace(range)) => out.key("surfaceOp").object(|out| {
            out.text("op", "replace").field("start", &range.first).field("end", &range.last);
        }),
    }
}

fn read_surface_op(op: &Node) -> Parsed<SurfaceOp> {
    let replacement = || {
        let mut op = Fields::new(op.clone()).ok()?;
        let range = SeqRange { first: op.take("start").ok()?, last: op.take("end").ok()? };
        (op.take::<String>("op").ok()? == "replace" && op.0.is_empty()).then_some(range)
    };
    match op.text() {
        Some("append") => Ok(SurfaceOp::Append),
        None if let Some(range) = replacement() => Ok(SurfaceOp::Replace(range)),
        _ => Err(r#"`surfaceOp` must be "append" or {"op": "replace", "start": seq, "end": seq}"#.into()),
    }
}

/// Groups seqs into ranges. It keeps their order, and joins only consecutive ones.
fn ranges(seqs: &[u64]) -> Vec<SeqRange> {
    let runs = seqs.chunk_by(|seq, next| seq.checked_add(1) == Some(*next));
    runs.map(|run| SeqRange { first: run[0], last: run[run.len() - 1] }).collect()
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new("INVALID_EVENT", message)
}
