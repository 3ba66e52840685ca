//! Where the user writes, with what they wrote before.

use super::View;
use super::editor::Editor;
use crate::input::Key;
use crate::text::{ACCENT, ATTENTION, DIM, span};

#[derive(Default)]
pub struct Composer {
    pub editor: Editor,
    /// The oldest comes first.
    pub history: Vec<String>,
    /// The entry of the history that is shown, and the draft that it replaced.
    browsing: Option<(usize, Editor)>,
}

impl Composer {
    /// Empties the composer. Up brings the text back.
    pub fn take(&mut self) -> String {
        let text = self.editor.take();
        if let Some((_, draft)) = self.browsing.take() {
            self.remember(draft.text());
        }
        self.remember(text.clone());
        text
    }

    /// Puts a text that was not sent before whatever has been typed since.
    pub fn give_back(&mut self, text: &str) {
        let typed = self.editor.text();
        self.editor.set(&if typed.is_empty() { text.into() } else { format!("{text}\n{typed}") });
    }

    pub fn add_earlier(&mut self, texts: Vec<String>) {
        self.browsing.iter_mut().for_each(|(index, _)| *index += texts.len());
        self.history.splice(..0, texts);
    }

    pub fn is_browsing(&self) -> bool {
        self.browsing.as_ref().is_some_and(|(index, _)| self.history[*index] == self.editor.text())
    }

    pub fn press(&mut self, key: Key, width: usize) {
        let is_vertical = matches!(key, Key::Up | Key::Down);
        let is_taken = !(is_vertical && self.is_browsing()) && self.editor.press(key, width);
        if is_vertical && !is_taken {
            self.browse(key == Key::Down);
        }
    }

    pub fn view(&self, placeholder: &str, width: usize, height: usize) -> View {
        let is_shell = self.editor.before_cursor().starts_with('!');
        let mut view = self.editor.view(span("› ", if is_shell { ATTENTION } else { ACCENT }.bold()), width, height);
        if self.editor.is_empty() {
            view.lines[0].push_span(span(placeholder, DIM));
        }
        view
    }

    fn remember(&mut self, text: String) {
        if !text.trim().is_empty() {
            self.history.retain(|other| *other != text);
            self.history.push(text);
        }
    }

    fn browse(&mut self, is_forward: bool) {
        let shown = self.browsing.as_ref().map_or(self.history.len(), |(index, _)| *index);
        let Some(index) = shown.checked_add_signed(if is_forward { 1 } else { -1 }) else { return };
        let draft = self.browsing.take().map_or_else(|| self.editor.clone(), |(_, draft)| draft);
        match self.history.get(index) {
            Some(text) => {
                self.editor.set(text);
                self.browsing = Some((index, draft));
            }
            None => self.editor = draft,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn history_goes_back_and_returns_to_the_draft() {
        let mut composer = Composer { history: vec!["old".into(), "two\nlines".into()], ..Composer::default() };
        composer.editor.set("draft");
        let texts = [Key::Up, Key::Up, Key::Up, Key::Down, Key::Down, Key::Down].map(|key| {
            composer.press(key, 40);
            composer.editor.text()
        });
        assert_eq!(texts, ["two\nlines", "old", "old", "two\nlines", "draft", "draft"]);
    }
}
