//! Converts a file to the text that `read` shows, with `\n` for `\r\n` and U+FFFD for invalid UTF-8, and maps that text
//! back to the file's bytes.

use std::borrow::Cow;

pub const REPLACEMENT_CHAR: &str = "\u{fffd}";

pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\r') => text.into(),
        _ => runs(bytes).map(|(shown, _)| shown).collect(),
    }
}

/// Returns the bytes that each U+FFFD in the shown text stands for.
pub fn replaced_bytes(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let literal = chunk.valid().matches(REPLACEMENT_CHAR).map(str::as_bytes);
        literal.chain(Some(chunk.invalid()).filter(|invalid| !invalid.is_empty()))
    })
}

/// Turns offsets in the shown text, given in ascending order, into offsets in `bytes`.
pub fn byte_offsets(bytes: &[u8]) -> impl FnMut(usize) -> usize {
    let mut runs = runs(bytes).peekable();
    let (mut shown_start, mut byte_start) = (0, 0);
    move |offset| {
        while let Some((shown, length)) = runs.next_if(|(shown, _)| shown_start + shown.len() <= offset) {
            shown_start += shown.len();
            byte_start += length;
        }
        byte_start + offset - shown_start
    }
}

/// Splits the shown text into runs, each with the number of file bytes that it stands for. The two lengths differ only
/// for runs of a single character.
fn runs(bytes: &[u8]) -> impl Iterator<Item = (&str, usize)> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let lines = chunk.valid().split_inclusive('\n').flat_map(|line| match line.strip_suffix("\r\n") {
            Some(content) => [(content, content.len()), ("\n", 2)],
            None => [(line, line.len()), ("", 0)],
        });
        lines.chain([(REPLACEMENT_CHAR, chunk.invalid().len())]).filter(|(_, length)| *length > 0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shown_offsets_lead_back_to_bytes() {
        let bytes = b"a\r\n\xe9\rb\n\xef\xbf\xbd";
        let shown = text(bytes);
        assert_eq!(shown, "a\n\u{fffd}\rb\n\u{fffd}");
        let starts = shown.char_indices().map(|(start, _)| start).chain([shown.len()]);
        assert_eq!(starts.map(byte_offsets(bytes)).collect::<Vec<_>>(), [0, 1, 3, 4, 5, 6, 7, 10]);
        assert_eq!(replaced_bytes(bytes).collect::<Vec<_>>(), [&b"\xe9"[..], REPLACEMENT_CHAR.as_bytes()]);
    }
}
