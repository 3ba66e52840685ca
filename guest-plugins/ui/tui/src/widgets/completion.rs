//! Offers commands and skills after `/`, and files after `@`.

use super::editor::Editor;
use super::menu::{Item, Menu};

#[derive(Default)]
pub struct Completion {
    /// Each value starts with its slash.
    pub commands: Vec<Item>,
    pub menu: Menu,
    /// The word that the menu is for.
    word: Option<String>,
    is_dismissed: bool,
}

/// The `/command` or `@file` that ends at the cursor.
fn word_at(before_cursor: &str) -> Option<&str> {
    let word = before_cursor.rsplit(char::is_whitespace).next()?;
    let is_command = word == before_cursor && word.strip_prefix('/').is_some_and(|name| !name.contains('/'));
    (is_command || word.starts_with('@')).then_some(word)
}

/// How a message names a file.
pub fn mention(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@{}", serde_json::json!(path)) } else { format!("@{path}") }
}

/// The paths that a message names.
pub fn mentions(text: &str) -> impl Iterator<Item = String> {
    let starts = text.match_indices('@').filter(|(at, _)| !text[..*at].ends_with(|it: char| !it.is_whitespace()));
    starts.filter_map(|(at, _)| match &text[at + 1..] {
        rest if rest.starts_with('"') => serde_json::Deserializer::from_str(rest).into_iter().next()?.ok(),
        rest => {
            Some(rest.split(char::is_whitespace).next()?.trim_end_matches([',', '.', ';', ':', '?', '!', ')']).into())
        }
    })
}

impl Completion {
    pub fn is_open(&self) -> bool {
        !self.is_dismissed && !self.menu.items.is_empty()
    }

    /// It stays closed until the word changes.
    pub fn dismiss(&mut self) {
        self.is_dismissed = true;
    }

    /// What follows the `@` at the cursor.
    pub fn file_query(&self) -> Option<&str> {
        self.word.as_ref()?.strip_prefix('@')
    }

    pub fn is_for_command(&self) -> bool {
        self.word.as_ref().is_some_and(|word| word.starts_with('/'))
    }

    pub fn follow(&mut self, editor: &Editor) {
        let word = word_at(editor.before_cursor());
        if word != self.word.as_deref() {
            (self.word, self.is_dismissed) = (word.map(String::from), false);
            // The files of the last word stay until the new ones come, so that the list does not flicker.
            if self.file_query().is_none_or(str::is_empty) {
                self.list_commands();
            }
        }
    }

    pub fn set_commands(&mut self, commands: Vec<Item>) {
        if std::mem::replace(&mut self.commands, commands) != self.commands && self.is_for_command() {
            self.list_commands();
        }
    }

    pub fn set_files(&mut self, paths: Vec<String>) {
        if self.file_query().is_some() {
            self.menu = Menu::new(paths.into_iter().map(|path| Item::new(mention(&path), "").labelled(path)).collect());
        }
    }

    /// Whether the selected item is what has been typed already.
    pub fn is_typed_out(&self) -> bool {
        self.menu.selected().is_some_and(|item| Some(&item.value) == self.word.as_ref())
    }

    pub fn accept(&mut self, editor: &mut Editor) {
        if let Some((item, word)) = self.menu.selected().zip(self.word.as_ref()) {
            editor.replace_before_cursor(word.len(), &format!("{} ", item.value));
        }
    }

    /// The match is not fuzzy, so that a typing mistake does not turn into another command.
    fn list_commands(&mut self) {
        let name = self.word.as_ref().and_then(|word| word.strip_prefix('/')).map(str::to_lowercase);
        let rank =
            |item: &Item| name.as_ref().and_then(|name| Some((item.value.find(name)?, item.value[1..] != *name)));
        let mut items = Vec::from_iter(self.commands.iter().filter(|item| rank(item).is_some()).cloned());
        items.sort_by_key(rank);
        self.menu = Menu::new(items);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_first_slash_or_a_leading_at_sign_completes() {
        let words = ["/mo", "see @src/ma", "a /mo", "/etc/hosts", "me@host", "/model "].map(word_at);
        assert_eq!(words, [Some("/mo"), Some("@src/ma"), None, None, None, None]);
    }

    #[test]
    fn a_mention_gives_its_path_back() {
        let text = format!("{} and {}, not me@host.png", mention("my \"a\".png"), mention("b.png"));
        assert_eq!(Vec::from_iter(mentions(&text)), ["my \"a\".png", "b.png"]);
    }
}
