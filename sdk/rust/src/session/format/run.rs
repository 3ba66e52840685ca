//! Runs of deltas, and the packed rows that hold them.

use super::event::{read_position, write_position};
use super::line::{encode_one, invalid};
use super::read::{missing, without_lone_surrogates};
use super::{Fields, Line, Parsed, Writer};
use crate::Result;
use crate::llm::{CallDeltas, Chunk, Deltas};
use crate::session::{AssistantChunk, Event, EventData, Position};
use serde::Deserialize;
use serde::de::IgnoredAny;

const TEXT_ROW: &str = "text-chunks";
const REASONING_ROW: &str = "reasoning-chunks";
const CALL_ROW: &str = "tool-call-chunks";
const MIN_ROW_LENGTH: usize = 3;
/// Room for the fields of a row besides its lists.
const ROW_HEAD_BYTES: usize = 256;

/// Consecutive deltas of one block, each with its own seq and time.
pub struct DeltaRun {
    seq: u64,
    at: Position,
    kind: Kind,
    deltas: Deltas,
    times: Vec<u64>,
    /// Unknown fields, which a row has no place for.
    extra: Option<String>,
}

#[derive(Clone, PartialEq)]
enum Kind {
    Text,
    Reasoning,
    Call { id: String, name: Option<String> },
}

impl Kind {
    fn chunk(self, deltas: Deltas) -> Chunk {
        match self {
            Self::Text => Chunk::TextDeltas(deltas),
            Self::Reasoning => Chunk::ReasoningDeltas(deltas),
            Self::Call { id, name } => Chunk::ToolCallDeltas(CallDeltas { id, name, arguments: deltas }),
        }
    }
}

impl DeltaRun {
    /// Fails with `INVALID_EVENT` unless the event holds well-formed deltas.
    pub fn of(event: &Event) -> Result<Self> {
        Self::read(event).map_err(|why| invalid(format!("{}: {why}", event.data.event_type())))
    }

    fn read(event: &Event) -> Parsed<Self> {
        let EventData::AssistantChunk(AssistantChunk { at, chunk }) = &event.data else {
            return Err("it is not a chunk".into());
        };
        let (kind, deltas) = match chunk {
            Chunk::TextDeltas(deltas) => (Kind::Text, deltas),
            Chunk::ReasoningDeltas(deltas) => (Kind::Reasoning, deltas),
            Chunk::ToolCallDeltas(call) => {
                (Kind::Call { id: call.id.clone(), name: call.name.clone() }, &call.arguments)
            }
            _ => return Err("it holds no deltas".into()),
        };
        if !deltas.is_well_cut() {
            return Err("`ends` does not cut the text into deltas".into());
        }
        let count = deltas.ends.len();
        let (mut times, mut extra) = (vec![event.time; count], None);
        if let Some(json) = &event.extra {
            let json = without_lone_surrogates(json);
            let mut fields = Fields::parse(&json).map_err(|why| format!("extra{why}"))?;
            for (index, gap) in (1..).zip(read_gaps(&mut fields, count).map_err(|why| format!("extra{why}"))?) {
                times[index] = times[index - 1].checked_add_signed(gap).ok_or("a delta's time is out of range")?;
            }
            extra = fields.extra();
        }
        Ok(Self { seq: event.seq, at: *at, kind, deltas: deltas.clone(), times, extra })
    }

    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// Roughly the bytes that the run takes in memory.
    pub fn size(&self) -> usize {
        self.deltas.text.len() + 12 * self.times.len()
    }

    /// Adds the deltas of `next`, if they continue this run.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let continues = next.seq == self.seq + self.times.len() as u64
            && (self.at, self.deltas.index) == (next.at, next.deltas.index)
            && (&self.kind, &self.extra) == (&next.kind, &next.extra);
        if continues {
            let offset = self.deltas.text.len() as u32;
            self.deltas.text.push_str(&next.deltas.text);
            self.deltas.ends.extend(next.deltas.ends.iter().map(|end| offset + end));
            self.times.extend(&next.times);
        }
        continues
    }

    /// Drops the deltas before `seq`, but always keeps the last one.
    pub fn starting_at(mut self, seq: u64) -> Self {
        let skipped = seq.saturating_sub(self.seq).min(self.times.len() as u64 - 1) as usize;
        let offset = self.deltas.ends.drain(..skipped).next_back().unwrap_or(0);
        self.deltas.text.drain(..offset as usize);
        self.deltas.ends.iter_mut().for_each(|end| *end -= offset);
        self.times.drain(..skipped);
        self.seq += skipped as u64;
        self
    }

    pub fn into_event(self) -> Event {
        let gaps: Vec<i64> = self.gaps().collect();
        let extra = gaps_as_extra(&gaps).or(self.extra);
        let data = EventData::AssistantChunk(AssistantChunk { at: self.at, chunk: self.kind.chunk(self.deltas) });
        Event { seq: self.seq, time: self.times[0], data, surface: None, sources: Vec::new(), extra }
    }

    /// One row if `pack` allows it and the run is long enough, else one line a delta.
    pub fn encode(&self, pack: bool) -> Result<String> {
        if pack && self.times.len() >= MIN_ROW_LENGTH && self.extra.is_none() {
            return self.row().map_err(invalid);
        }
        let lines = self.deltas.parts().zip(self.seq..).zip(&self.times).map(|((part, seq), &time)| {
            let chunk = self.kind.clone().chunk(Deltas::new(self.deltas.index, part));
            let data = EventData::AssistantChunk(AssistantChunk { at: self.at, chunk });
            encode_one(&Event { seq, time, data, surface: None, sources: Vec::new(), extra: self.extra.clone() })
        });
        lines.collect()
    }

    fn row(&self) -> Parsed<String> {
        let (row_type, key) = match self.kind {
            Kind::Text => (TEXT_ROW, "texts"),
            Kind::Reasoning => (REASONING_ROW, "texts"),
            Kind::Call { .. } => (CALL_ROW, "args"),
        };
        // Each delta adds a gap, two quotes and two commas.
        let mut out = Writer::with_capacity(self.deltas.text.len() + 5 * self.times.len() + ROW_HEAD_BYTES);
        out.object(|out| {
            out.text("type", row_type).field("seq0", &self.seq).field("time0", &self.times[0]);
            out.key("data").object(|out| {
                write_position(&self.at, out).field("index", &self.deltas.index);
                if let Kind::Call { id, name } = &self.kind {
                    out.field("id", id).optional("name", name);
                }
                out.key("dt").list(self.gaps(), Writer::integer);
                out.key(key).list(self.deltas.parts(), |out, part| out.string(part));
            });
        });
        out.raw("\n");
        out.finish()
    }

    fn gaps(&self) -> impl Iterator<Item = i64> {
        self.times.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) as i64)
    }
}

#[inline]
pub fn is_row_type(line_type: &str) -> bool {
    [TEXT_ROW, REASONING_ROW, CALL_ROW].contains(&line_type)
}

/// How many deltas a row's data holds.
#[inline]
pub fn row_length(json: &str) -> Parsed<u64> {
    #[derive(Deserialize)]
    struct Row {
        dt: Vec<IgnoredAny>,
        #[serde(alias = "args")]
        texts: Vec<IgnoredAny>,
    }
    let Row { dt, texts } = serde_json::from_str(json).map_err(|error| format!("data is not a packed row: {error}"))?;
    if dt.len() + 1 != texts.len() {
        return Err("data.dt must have one entry fewer than there are deltas".into());
    }
    Ok(texts.len() as u64)
}

/// A row's data and the `extra` of its event.
pub fn read_row(row_type: &str, mut data: Fields) -> Parsed<(EventData, Option<String>)> {
    let (kind, key) = match row_type {
        TEXT_ROW => (Kind::Text, "texts"),
        REASONING_ROW => (Kind::Reasoning, "texts"),
        _ => (Kind::Call { id: data.take("id")?, name: data.optional("name")? }, "args"),
    };
    let (at, index, parts) = (read_position(&mut data)?, data.take("index")?, data.take::<Vec<String>>(key)?);
    let Some((first, rest)) = parts.split_first() else { return Err(format!(".{key} must not be empty")) };
    if data.get("dt").is_none() {
        return Err(missing("dt"));
    }
    let gaps = read_gaps(&mut data, parts.len())?;
    if let Some((unknown, _)) = data.0.first() {
        return Err(format!(".{unknown} has no place in a packed row"));
    }
    let mut deltas = Deltas::new(index, first);
    rest.iter().for_each(|part| deltas.push(part));
    Ok((EventData::AssistantChunk(AssistantChunk { at, chunk: kind.chunk(deltas) }), gaps_as_extra(&gaps)))
}

fn read_gaps(data: &mut Fields, deltas: usize) -> Parsed<Vec<i64>> {
    match data.optional::<Vec<i64>>("dt")? {
        Some(gaps) if gaps.len() + 1 != deltas => Err(".dt must have one entry fewer than there are deltas".into()),
        gaps => Ok(gaps.unwrap_or_default()),
    }
}

fn gaps_as_extra(gaps: &[i64]) -> Option<String> {
    gaps.iter().any(|gap| *gap != 0).then(|| {
        let mut out = Writer::default();
        out.object(|out| out.key("dt").list(gaps, |out, gap| out.scalar(gap)));
        out.finish().expect("plain numbers are never refused")
    })
}

/// The same lines with each packed row expanded, one event a line.
pub fn unpack(lines: &str) -> Result<String> {
    let mut unpacked = String::with_capacity(lines.len());
    for text in lines.split_inclusive('\n') {
        let line = Line::parse(text)?;
        if line.is_row() {
            unpacked += &DeltaRun::of(&line.event()?)?.encode(false)?;
        } else {
            unpacked += text;
        }
    }
    Ok(unpacked)
}
