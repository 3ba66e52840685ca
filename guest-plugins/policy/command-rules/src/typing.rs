//! What is typed into a terminal is not always what its shell runs.

/// Ctrl-C and Ctrl-D, which by themselves add nothing to a line.
const INTERRUPTS: [char; 2] = ['\x03', '\x04'];

/// Returns why the shell may run something other than `text`, if it may.
pub fn doubt(text: &str, is_submitted: bool) -> Option<&'static str> {
    let recalls =
        |(at, _): (usize, &str)| text[at + 1..].starts_with(|c: char| !c.is_whitespace() && !"=\"".contains(c));
    if text.chars().all(|c| INTERRUPTS.contains(&c)) {
        None
    } else if !is_submitted && !text.ends_with('\n') || text.trim_end_matches('\n').ends_with('\\') {
        Some("the line is unfinished")
    } else if text.contains(|c: char| c.is_control() && c != '\n') {
        Some("it has keys that can edit the line")
    } else if text.match_indices('!').any(recalls) || text.lines().any(|line| line.starts_with('^')) {
        Some("it may recall an earlier line")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::doubt;

    #[test]
    fn only_whole_plain_lines_are_taken_as_typed() {
        for (text, is_submitted) in [("ls", true), ("ls\n", false), ("\x03", false), ("", true), ("[ a != b ]", true)] {
            assert_eq!(doubt(text, is_submitted), None, "{text:?}");
        }
        for (text, is_submitted) in
            [("r", false), ("r\\", true), ("ls\x15rm x", true), ("a\rrm x", true), ("!!:1 x", true), ("^ls^rm", true)]
        {
            assert!(doubt(text, is_submitted).is_some(), "{text:?}");
        }
    }
}
