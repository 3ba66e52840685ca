//! Reads the start of a line without a JSON parser, for those who go through whole logs.

use super::run::is_row_type;

/// What comes before a line's data, in the form in which dsh writes it. This does not show that the line is valid.
#[derive(Clone, Copy)]
pub struct LineStart<'a> {
    /// For a packed row, this is the kind of row.
    pub line_type: &'a str,
    pub is_row: bool,
    /// For a packed row, the seq of its first delta.
    pub seq: u64,
    /// The data, and all that follows it.
    pub rest: &'a str,
}

impl<'a> LineStart<'a> {
    /// `None` if the line has another form, and needs [`Line::parse`](super::Line::parse).
    #[inline]
    pub fn read(line: &'a str) -> Option<Self> {
        let rest = line.strip_prefix(r#"{"type":""#)?;
        let (line_type, rest) = rest.split_at(rest.bytes().position(|byte| matches!(byte, b'"' | b'\\'))?);
        let is_row = is_row_type(line_type);
        let [seq_key, time_key] =
            if is_row { [r#"","seq0":"#, r#","time0":"#] } else { [r#"","seq":"#, r#","time":"#] };
        let (seq, rest) = number(rest, seq_key)?;
        let (_, rest) = number(rest, time_key)?;
        Some(Self { line_type, is_row, seq, rest: rest.strip_prefix(r#","data":"#)? })
    }

    /// What follows `turn` and `step`, if the data starts with those.
    #[inline]
    pub fn after_position(&self) -> Option<&'a str> {
        let (_, rest) = number(self.rest, r#"{"turn":"#)?;
        Some(number(rest, r#","step":"#)?.1)
    }
}

/// The number that follows `key`, and the rest. It has at most 15 digits, so that it is a valid seq or time.
#[inline]
fn number<'a>(text: &'a str, key: &str) -> Option<(u64, &'a str)> {
    let rest = text.strip_prefix(key)?;
    let (digits, rest) = rest.split_at(rest.bytes().take(15).take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest)).filter(|_| rest.starts_with([',', '}']))
}
