//! What keys and pastes do.

use super::{Action, App, Builtin, Request};
use crate::input::{Input, Key};
use crate::text::BAD;
use crate::widgets::completion::mention;
use crate::widgets::dialog::Dialog;
use crate::widgets::menu::Item;
use crate::widgets::pager::Pager;
use dsh_sdk::attachments::media_type_of;

/// How soon a second Ctrl-C must follow the first.
const EXIT_WINDOW_MS: u64 = 2000;
/// A turn starts only with a message, so a retry is one.
const RETRY: &str = "Try again.";

impl App {
    pub fn take(&mut self, input: Input) {
        match input {
            Input::Focus(has_focus) => return self.has_focus = Some(has_focus),
            Input::Key(key) => self.press(key),
            Input::Paste(text) => self.paste(&text),
        }
        self.completion.follow(&self.composer.editor);
        if self.composer.is_browsing() {
            self.completion.dismiss();
        }
    }

    /// Takes a line as if the user had sent it.
    pub fn submit(&mut self, text: String, steers: bool) {
        match Builtin::parse(&text) {
            Some((builtin, input)) if !input.is_empty() && !builtin.takes_input() => {
                let name = text.split_whitespace().next().unwrap_or_default();
                self.notify(format!("{name} takes nothing after its name"), BAD);
                self.give_back(&text);
            }
            Some((Builtin::Quit, _)) => self.actions.push(Action::Quit),
            Some((Builtin::Retry, _)) if self.conversation.has_failed => self.submit(RETRY.into(), false),
            Some((builtin, input)) => self.requests.push_back(Request::Run(builtin, input.into())),
            None => self.requests.push_back(Request::Send { text, steers }),
        }
    }

    fn press(&mut self, key: Key) {
        let may_exit = std::mem::take(&mut self.exits_until) > self.now;
        match key {
            Key::Ctrl('z') => self.actions.push(Action::Suspend),
            Key::Ctrl('l') => self.actions.push(Action::Redraw),
            _ if let Some(pager) = &mut self.pager => {
                self.prompts.guard.typed(self.now);
                if !pager.press(key, self.size) {
                    self.pager = None;
                }
            }
            Key::Ctrl('o') => self.pager = Some(Pager::default()),
            Key::Ctrl('c') if may_exit => self.actions.push(Action::Quit),
            Key::Ctrl('c') => self.cancel(),
            _ if let Some(dialog) = &mut self.dialog => {
                self.prompts.guard.typed(self.now);
                if let Some(answer) = dialog.press(key, self.size.columns) {
                    self.close_dialog(answer);
                }
            }
            _ if self.press_for_prompt(key) => {}
            _ => {
                self.prompts.guard.typed(self.now);
                if !(self.completion.is_open() && self.press_for_completion(key)) {
                    self.press_for_composer(key);
                }
            }
        }
    }

    fn paste(&mut self, text: &str) {
        self.abandon_held_letter();
        match (&mut self.dialog, self.prompts.field(self.composer.editor.is_empty(), self.now)) {
            _ if self.pager.is_some() => {}
            (Some(dialog), _) => dialog.paste(text),
            (None, Some(field)) => field.paste(text),
            (None, None) => self.composer.editor.paste(&dropped_image(text).unwrap_or_else(|| text.into())),
        }
        self.prompts.guard.typed(self.now);
    }

    /// Ctrl-C undoes the nearest thing: a dialog, then the message, then the turn.
    fn cancel(&mut self) {
        self.exits_until = self.now + EXIT_WINDOW_MS;
        self.prompts.guard.release();
        if self.dialog.is_some() {
            self.close_dialog(None);
        } else if self.composer.take().is_empty() {
            self.stop();
        }
    }

    fn close_dialog(&mut self, answer: Option<String>) {
        self.dialog = None;
        match std::mem::take(&mut self.searches_history) {
            true => answer.into_iter().for_each(|text| {
                self.composer.take();
                self.give_back(&text);
            }),
            false => self.actions.push(Action::CloseDialog(answer)),
        }
    }

    /// Shows a dialog of the driver's. Its answer comes as [`Action::CloseDialog`].
    pub fn ask(&mut self, dialog: Dialog) {
        (self.dialog, self.searches_history) = (Some(dialog), false);
    }

    fn press_for_completion(&mut self, key: Key) -> bool {
        match key {
            Key::Escape => self.completion.dismiss(),
            Key::Enter if self.completion.is_typed_out() => return false,
            Key::Tab | Key::Enter => {
                self.completion.accept(&mut self.composer.editor);
                // A plugin's command may change files, so it runs only once its whole name has been seen.
                return key == Key::Tab || Builtin::parse(&self.composer.editor.text()).is_none();
            }
            _ => return self.completion.menu.press(key),
        }
        true
    }

    fn press_for_composer(&mut self, key: Key) {
        let is_empty = self.composer.editor.is_empty();
        match key {
            Key::Escape => self.stop(),
            Key::Enter if self.composer.editor.before_cursor().ends_with('\\') => {
                self.composer.editor.replace_before_cursor(1, "\n");
            }
            Key::Enter => self.send(true),
            Key::Tab if self.is_busy() => self.send(false),
            Key::BackTab => self.submit(if self.is_planning() { "/plan off" } else { "/plan" }.into(), false),
            Key::Ctrl('d') if is_empty => self.actions.push(Action::Quit),
            Key::Ctrl('g') => self.actions.push(Action::Edit),
            Key::Ctrl('r') => {
                let items = self.composer.history.iter().rev().map(|text| Item::new(text, ""));
                (self.dialog, self.searches_history) = (Some(Dialog::pick("Earlier messages", items.collect())), true);
            }
            Key::Up if is_empty && let Some(last) = self.waiting().pop() => {
                self.actions.push(Action::Withdraw(vec![last]))
            }
            _ => self.composer.press(key, self.size.columns),
        }
    }

    fn send(&mut self, steers: bool) {
        let text = self.composer.take().trim_end().to_string();
        if !text.is_empty() {
            self.actions.push(Action::SaveInHistory(text.clone()));
            self.submit(text, steers && self.is_busy());
        }
    }

    /// What waited goes back into the composer, since the user may now want to say something else.
    fn stop(&mut self) {
        if self.is_busy() || !self.conversation.subagents.is_empty() {
            (self.is_stopping, self.sending) = (true, None);
            self.actions.extend([Action::Stop, Action::Withdraw(self.waiting())]);
        }
        while let Some(request) = self.requests.pop_back() {
            if let Request::Send { text, .. } = request {
                self.give_back(&text);
            }
        }
    }

    fn waiting(&self) -> Vec<(String, String)> {
        self.conversation.waiting().map(|(message, _)| (message.id.clone(), message.text())).collect()
    }

    pub(super) fn is_planning(&self) -> bool {
        self.conversation.is_planning || self.setup.is_planning
    }
}

/// A file that is dropped on a terminal arrives as a paste of its path, quoted for a shell.
fn dropped_image(pasted: &str) -> Option<String> {
    let path = pasted.trim().trim_matches(['\'', '"']).replace("\\ ", " ");
    (path.starts_with('/') && !path.contains('\n') && media_type_of(&path).is_some()).then(|| mention(&path) + " ")
}
