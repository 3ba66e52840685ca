//! A fast path for consecutive events, which mostly differ only in their text. Comparing the stream's bytes with an
//! earlier event is many times quicker than finding its lines and parsing its frame, and gives the same delta.

use super::frame::Frame;
use crate::replay::ReasoningField;
use memchr::arch::all::is_prefix;
use std::borrow::Cow;

/// The bytes before and after the text of an event that held nothing but that text.
pub struct Template {
    before: Vec<u8>,
    after: Vec<u8>,
    /// Absent if the text is content.
    pub reasoning: Option<ReasoningField>,
}

impl Template {
    /// Makes a template from `frame`, which must have been parsed from `data`.
    pub fn from_frame(frame: &Frame, data: &[u8]) -> Option<Self> {
        let choice = frame.choices.as_ref()?.0.as_ref().filter(|choice| choice.finish_reason.0.is_empty())?;
        let delta = choice.delta.as_ref().filter(|delta| delta.has_only_text() && frame.usage.is_none())?;
        let fields = [
            (&delta.content.text.0, None),
            (&delta.refusal.0, None),
            (&delta.reasoning_content.0, Some(ReasoningField::default())),
            (&delta.reasoning.0, Some(ReasoningField::Reasoning)),
        ];
        let mut filled = fields.into_iter().filter(|(text, _)| !text.is_empty());
        let (Some((Cow::Borrowed(text), reasoning)), None) = (filled.next(), filled.next()) else { return None };
        // Data that came in several lines would need a field name on each.
        let start = data.element_offset(text.first()?).filter(|_| !data.contains(&b'\n'))?;
        let (before, after) = (&data[..start], &data[start + text.len()..]);
        Some(Self { before: [b"data: ", before].concat(), after: after.into(), reasoning })
    }

    /// If `stream` starts with a whole event like the template's, returns its text and what follows the event. Text with
    /// an escape is left to the parser.
    pub fn read<'a>(&self, stream: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let rest = strip_prefix(stream, &self.before)?;
        let (text, rest) = rest.split_at(rest.iter().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\'))?);
        match strip_prefix(rest, &self.after)? {
            [b'\n', b'\n', rest @ ..] | [b'\r', b'\n', b'\r', b'\n', rest @ ..] => Some((text, rest)),
            _ => None,
        }
    }
}

/// On this target, the standard library compares byte by byte.
fn strip_prefix<'a>(bytes: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    is_prefix(bytes, prefix).then(|| &bytes[prefix.len()..])
}
