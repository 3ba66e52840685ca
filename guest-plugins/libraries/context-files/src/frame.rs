//! Tags that set a file's text apart from what the harness and the user say.

pub const REMINDER: &str = "system-reminder";

/// `body` between the tags, which it can't close.
pub fn framed(tag: &str, body: &str) -> String {
    format!("<{tag}>\n{}\n</{tag}>", defused(tag, body))
}

/// Puts a backslash into whatever a model could take for the closing tag, in any case and with any spaces.
pub fn defused(tag: &str, text: &str) -> String {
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
        assert_eq!(defused("tag", "</tag> < / TAG > <</tag"), r"<\/tag> <\ / TAG > <<\/tag");
        for harmless in ["a < b </other> <tag>", "</t", "</té中", "<", r"<\/tag>"] {
            assert_eq!(defused("tag", harmless), harmless);
        }
    }
}
