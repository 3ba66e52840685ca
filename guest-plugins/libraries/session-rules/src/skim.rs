//! Places the lines that make up most of a log, without parsing them. After a summary, nothing else is needed of those
//! that it replaced. This knows only the form in which dsh writes them, and does not show that a line is valid.

use dsh_sdk::session::format::LineStart;
use std::ops::Range;

const CHUNK: &str = "assistant/chunk";

#[derive(Debug, PartialEq)]
pub struct Skimmed<'a> {
    pub event_type: &'a str,
    pub seqs: Range<u64>,
    /// Whether it joins the end of the history.
    pub is_message: bool,
}

/// `None` if the line has to be parsed.
pub fn skim(line: &str) -> Option<Skimmed<'_>> {
    let start = LineStart::read(line)?;
    let (LineStart { line_type, seq, .. }, rest) = (start, start.after_position()?);
    if start.is_row {
        // A row has one gap fewer than deltas. A quote inside a string is escaped, so this finds the key.
        let (before, rest) = split_at_byte(rest, b'[')?;
        let (gaps, _) = split_at_byte(rest, b']')?;
        let deltas = gaps.bytes().filter(|byte| *byte == b',').count() as u64 + 2;
        let is_usual = before.ends_with(r#","dt":"#) && !gaps.is_empty() && line.ends_with("]}}");
        return is_usual.then_some(Skimmed { event_type: CHUNK, seqs: seq..seq + deltas, is_message: false });
    }
    let is_message = match line_type {
        CHUNK | "step/start" | "step/end" | "tool/call" if rest.ends_with("}}") => false,
        "assistant/message" | "tool/result"
            if rest.starts_with(r#","message":"#) && rest.ends_with(r#","surfaceOp":"append"}"#) =>
        {
            true
        }
        _ => return None,
    };
    Some(Skimmed { event_type: line_type, seqs: seq..seq + 1, is_message })
}

fn split_at_byte(text: &str, ascii: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == ascii)?;
    Some((&text[..at], &text[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::session::SurfaceOp;
    use dsh_sdk::session::format::Line;

    const SAMPLES: &str = include_str!("../../../../sdk/rust/src/session/format/samples.jsonl");

    #[test]
    fn it_agrees_with_the_parser_on_the_lines_that_it_knows() {
        let tricky = r#"{"type":"tool-call-chunks","seq0":9,"time0":5,"data":{"turn":1,"step":2,"index":1,"id":"\",\"dt\":[1,1,1]","dt":[0,1],"args":["a","b","c"]}}"#;
        let mut known = std::collections::BTreeSet::new();
        for (text, skimmed) in SAMPLES.lines().chain([tricky]).filter_map(|text| Some((text, skim(text)?))) {
            let line = Line::parse(text).unwrap();
            let is_message = line.event().unwrap().surface == Some(SurfaceOp::Append);
            assert_eq!(skimmed, Skimmed { event_type: line.event_type(), seqs: line.seqs().unwrap(), is_message });
            known.insert((skimmed.event_type, skimmed.seqs.count()));
        }
        let each = ["assistant/message", "step/end", "step/start", "tool/call", "tool/result"].map(|kind| (kind, 1));
        assert_eq!(Vec::from_iter(known), [&[(CHUNK, 1), (CHUNK, 3)], &each[..]].concat());
    }

    #[test]
    fn a_line_that_is_cut_short_never_gets_other_seqs() {
        for text in SAMPLES.lines() {
            for cut in text.char_indices().filter_map(|(end, _)| skim(&text[..end])) {
                assert_eq!(cut.seqs, Line::parse(text).unwrap().seqs().unwrap());
            }
        }
    }
}
