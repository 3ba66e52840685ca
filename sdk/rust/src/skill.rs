//! Instructions that a model loads when it needs them.

use crate::extra;
pub use crate::wit::skill::{types::*, *};

/// `text` in the form of a skill's name: in lower case, with a `-` between its runs of letters and digits.
pub fn normal_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-").to_ascii_lowercase()
}

impl Listing {
    /// The skill that a person calls up by typing `word` after a slash.
    pub fn invoked_by(&self, word: &str) -> Option<&Skill> {
        let is_name = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:.".contains(c));
        let (name, skills) =
            (is_name.then(|| normal_name(word))?, || self.skills.iter().filter(|skill| skill.user_invocable));
        skills()
            .find(|skill| skill.name == name)
            .or_else(|| skills().find(|skill| extra::get(&skill.extra, "alias") == name))
    }
}
