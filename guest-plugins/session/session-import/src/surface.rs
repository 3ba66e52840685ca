//! Takes the other program's system and developer messages out of the history, since they are not sent here.

use crate::remove;
use serde_json::{Value, json};
use std::ops::RangeInclusive;

/// The seqs of the events that the other program's model sees, each with whether ours sees it too.
#[derive(Default)]
pub struct Surface(Vec<(u64, bool)>);

impl Surface {
    /// Makes a replacement, and the record of a compaction, name only the messages that our model sees.
    pub fn place(&mut self, seq: u64, event: &mut Value) {
        if event["type"] == "compaction/summary" || event["type"] == "compaction/prune" {
            return self.narrow_compaction(&mut event["data"]);
        }
        let is_ours = ["user/message", "assistant/message", "tool/result"].iter().any(|kind| event["type"] == *kind);
        let Some(operation) = event.get("surfaceOp") else { return };
        match self.span(operation) {
            None => self.0.push((seq, is_ours)),
            Some(span) => {
                let replaced = self.ours_in(span.clone());
                self.0.splice(span, [(seq, is_ours)]);
                event["surfaceOp"] = match replaced.first().zip(replaced.last()) {
                    Some((start, end)) => json!({"op": "replace", "start": start, "end": end}),
                    None => "append".into(),
                };
                event["sourceEventSeqs"] = replaced.into();
            }
        }
        if !is_ours {
            remove(event, "surfaceOp");
        }
        if !is_ours || event["sourceEventSeqs"] == json!([]) {
            remove(event, "sourceEventSeqs");
        }
    }

    fn narrow_compaction(&self, data: &mut Value) {
        let shadowed = self.span(&data["shadowedRange"]).map(|span| self.ours_in(span)).unwrap_or_default();
        if let Some((start, end)) = shadowed.first().zip(shadowed.last()) {
            data["shadowedRange"] = json!({"start": start, "end": end});
            data["shadowedSeqs"] = shadowed.into();
        }
    }

    /// The positions from one end of `range` to the other, under either name of the ends.
    fn span(&self, range: &Value) -> Option<RangeInclusive<usize>> {
        let position = |keys: [&str; 2]| {
            let wanted = keys.into_iter().find_map(|key| range[key].as_u64())?;
            self.0.iter().position(|(seq, _)| *seq == wanted)
        };
        Some(position(["startSeq", "start"])?..=position(["endSeq", "end"])?).filter(|span| !span.is_empty())
    }

    fn ours_in(&self, span: RangeInclusive<usize>) -> Vec<u64> {
        self.0[span].iter().filter_map(|(seq, is_ours)| is_ours.then_some(*seq)).collect()
    }
}
