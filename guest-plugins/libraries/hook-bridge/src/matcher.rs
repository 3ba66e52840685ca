//! Says which tools, or other subjects, a group of hooks is for. Letter case is ignored.

use crate::Dialect;
use regress::Regex;

#[derive(Clone)]
pub struct Matcher {
    /// As the file has it.
    pub text: Option<String>,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Any,
    Names(Vec<String>),
    Pattern(Regex),
}

impl Matcher {
    pub fn new(text: Option<String>, dialect: Dialect) -> Result<Self, String> {
        let separators: &[char] = if dialect == Dialect::Codex { &['|'] } else { &['|', ','] };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_- ".contains(c) || separators.contains(&c);
        let kind = match text.as_deref().unwrap_or_default().trim() {
            "" | "*" => Kind::Any,
            list if list.chars().all(is_plain) => {
                Kind::Names(list.split(separators).map(|name| name.trim().into()).collect())
            }
            pattern => Kind::Pattern(
                Regex::with_flags(pattern, "i")
                    .map_err(|why| format!("the matcher {pattern:?} is no regular expression: {why}"))?,
            ),
        };
        Ok(Self { text, kind })
    }

    /// `names` are the subject's names in the hook's own product. `own_name` is its name in dsh, which only a list can
    /// name: a pattern such as `^(?!Read$)` would match it by accident.
    pub fn matches(&self, names: &[&str], own_name: &str) -> bool {
        match &self.kind {
            Kind::Any => true,
            Kind::Names(listed) => {
                names.iter().chain([&own_name]).any(|name| listed.iter().any(|other| other.eq_ignore_ascii_case(name)))
            }
            Kind::Pattern(pattern) => names.iter().any(|name| pattern.find(name).is_some()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matcher_is_a_list_or_a_javascript_pattern() {
        for (text, expected) in [
            ("Bash, Write", [true, false]),
            ("read|Edit", [false, true]),
            ("str_replace_editor", [false, true]),
            ("Bas", [false, false]),
            ("^(?!Read$)", [true, false]),
            ("*", [true, true]),
        ] {
            let matcher = Matcher::new(Some(text.into()), Dialect::ClaudeCode).unwrap();
            let subjects = [("Bash", "bash"), ("Read", "str_replace_editor")];
            assert_eq!(subjects.map(|(name, own_name)| matcher.matches(&[name], own_name)), expected, "{text}");
        }
        assert!(Matcher::new(Some("(Bash".into()), Dialect::Codex).is_err());
    }
}
