//! Cutting and showing text that came from elsewhere.

use std::borrow::Cow;

/// The longest start of `text` that fits in `bytes`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The first `count` characters of `text`.
pub fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// The longest end of `text` that fits in `bytes`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The start and the end of `text` around `notice`. It fits in `bytes`, unless the notice alone is longer.
pub fn both_ends(text: &str, notice: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let room = bytes.saturating_sub(notice.len());
    [head(text, room.div_ceil(2)), notice, tail(text, room / 2)].concat()
}

/// Appends `line` so that it starts a line.
pub fn add_line(text: &mut String, line: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(line);
}

/// A block of Markdown in which `text` stays text, whatever it holds.
pub fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// Escapes the characters that could control a terminal or reorder its text. Newlines and tabs stay.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    let is_harmful = |c: char| {
        c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_harmful) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_harmful(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_never_split_a_character() {
        assert_eq!((head("aé中", 4), tail("aé中", 4)), ("aé", "中"));
        assert_eq!((head("ab", 9), tail("ab", 9), head("中", 2), tail("中", 2)), ("ab", "ab", "", ""));
    }

    #[test]
    fn both_ends_and_the_notice_fit_in_the_limit() {
        let long = format!("start{}end", "中".repeat(100));
        for bytes in 20..60 {
            let shown = both_ends(&long, "[cut]", bytes);
            assert!(shown.len() <= bytes && shown.starts_with("start") && shown.ends_with("end"), "{shown}");
        }
        assert_eq!([both_ends(&long, "[cut]", 0), both_ends("short", "[cut]", 5)], ["[cut]", "short"]);
    }

    #[test]
    fn a_fence_is_longer_than_any_within() {
        assert_eq!(fenced("", "a\n````\nb"), "`````\na\n````\nb\n`````");
        assert_eq!(fenced("sh", "ls"), "```sh\nls\n```");
    }

    #[test]
    fn control_codes_are_spelled_out() {
        assert_eq!(escape_controls("a\x1b[2J\rb\u{202e}\r\n\tc"), "a\\u{1b}[2J\\rb\\u{202e}\n\tc");
    }
}
