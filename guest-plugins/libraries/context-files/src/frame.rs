//! Tags that set a file's text apart from what the harness and the user say.

pub const REMINDER: &str = "system-reminder";

/// Wraps `body` in the tag, escaped so that it can't close the tag.
pub fn framed(tag: &str, body: &str) -> String {
    format!("<{tag}>\n{}\n</{tag}>", escape_closing_tag(tag, body))
}

/// Puts a backslash into anything that a model could take for the closing tag, whatever its letter case and spacing.
pub fn escape_closing_tag(tag: &str, text: &str) -> String {
    let closes = |rest: &str| {
        let name = rest.trim_start().strip_prefix('/').and_then(|rest| rest.trim_start().get(..tag.len()));
        name.is_some_and(|name| name.eq_ignore_ascii_case(tag))
    };
    let mut pieces = text.split('<');
    let first = pieces.next().unwrap_or_default().to_string();
    pieces.fold(first, |text, rest| text + if closes(rest) { "<\\" } else { "<" } + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_closing_tags_change() {
        assert_eq!(escape_closing_tag("tag", "</tag> < / TAG > <</tag"), r"<\/tag> <\ / TAG > <<\/tag");
        for harmless in ["a < b </other> <tag>", "</t", "</té中", "<", r"<\/tag>"] {
            assert_eq!(escape_closing_tag("tag", harmless), harmless);
        }
    }
}
