//! Shortens a line that is too long to show to the text around its match.

/// How much of a long line is shown at most. Such a line is seldom prose, and there are often thousands of them.
const EXCERPT_BYTES: usize = 400;

/// Returns the line without its ending. `find` gives the offset of the match, and is called only for a long line.
pub fn shown(line: &[u8], max_bytes: usize, find: impl FnOnce(&[u8]) -> usize) -> String {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.len() <= max_bytes {
        return String::from_utf8_lossy(line).into();
    }
    let length = max_bytes.min(EXCERPT_BYTES);
    let is_inside_character = |at: &usize| line.get(*at).is_some_and(|byte| byte & 0xc0 == 0x80);
    let boundary = |at: usize| (at.saturating_sub(3)..=at).rfind(|at| !is_inside_character(at)).unwrap_or(at);
    let start = boundary(find(line).saturating_sub(length / 4).min(line.len() - length));
    let end = boundary(start + length).max(start);
    let before = if start > 0 { format!("[line cut, from byte {}] ...", start + 1) } else { String::new() };
    let after = if end < line.len() { "... [line cut]" } else { "" };
    format!("{before}{}{after}", String::from_utf8_lossy(&line[start..end]))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_loses_its_ending_and_is_cut_around_its_match_between_characters() {
        for (line, found, expected) in [
            (&b"abcd\r\n"[..], 0, "abcd"),
            (b"a\xff\n", 0, "a\u{fffd}"),
            (b"abcde", 0, "abcd... [line cut]"),
            ("ab中文".as_bytes(), 0, "ab... [line cut]"),
            (b"0123456789", 5, "[line cut, from byte 5] ...4567... [line cut]"),
            (b"0123456789", 9, "[line cut, from byte 7] ...6789"),
        ] {
            assert_eq!(super::shown(line, 4, |_| found), expected);
        }
    }
}
