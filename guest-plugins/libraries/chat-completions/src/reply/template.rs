//! A fast path for consecutive frames, which mostly differ only in their text. Comparing a frame's bytes with the
//! previous frame is several times quicker than parsing it, and gives the same delta.

use super::frame::{Delta, Frame};
use dsh_llm_wire::reply::Text;
use std::borrow::Cow;

type Field = for<'a, 'b> fn(&'a mut Delta<'b>) -> &'a mut Text<'b>;

const FIELDS: [Field; 4] =
    [|d| &mut d.content.text, |d| &mut d.reasoning_content, |d| &mut d.reasoning, |d| &mut d.refusal];

/// The bytes before and after the quoted text of a frame that held nothing but that text.
pub struct Template {
    before: Vec<u8>,
    after: Vec<u8>,
    field: Field,
}

impl Template {
    /// Makes a template from `frame`, which must have been parsed from `data`.
    pub fn from_frame(frame: &mut Frame, data: &[u8]) -> Option<Self> {
        let choice = frame.choices.as_mut()?.0.as_mut().filter(|choice| choice.finish_reason.0.is_empty())?;
        let delta = choice.delta.as_mut().filter(|delta| delta.has_only_text() && frame.usage.is_none())?;
        let mut filled = FIELDS.into_iter().filter(|field| !field(delta).0.is_empty());
        let (Some(field), None) = (filled.next(), filled.next()) else { return None };
        let Cow::Borrowed(text) = field(delta).0 else { return None };
        let start = data.element_offset(text.first()?)?;
        Some(Self { before: data[..start - 1].into(), after: data[start + text.len() + 1..].into(), field })
    }

    pub fn read<'a>(&self, data: &'a [u8]) -> Option<Delta<'a>> {
        let (before, rest) = data.split_at_checked(self.before.len())?;
        let (json, after) = rest.split_at_checked(rest.len().checked_sub(self.after.len())?)?;
        if !is_same(before, &self.before) || !is_same(after, &self.after) {
            return None;
        }
        let mut delta = Delta::default();
        *(self.field)(&mut delta) = match json {
            [b'"', text @ .., b'"'] if !text.iter().any(|byte| matches!(byte, b'"' | b'\\')) => Text(text.into()),
            _ => serde_json::from_slice(json).ok()?,
        };
        Some(delta)
    }
}

/// Compares two slices of the same length a word at a time, since this target's `memcmp` goes byte by byte.
fn is_same(a: &[u8], b: &[u8]) -> bool {
    let ((a_words, a_rest), (b_words, b_rest)) = (a.as_chunks(), b.as_chunks());
    a_words.iter().zip(b_words).all(|(a, b)| u64::from_ne_bytes(*a) == u64::from_ne_bytes(*b)) && a_rest == b_rest
}
