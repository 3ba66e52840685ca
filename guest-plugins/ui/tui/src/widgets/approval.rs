//! A question whether a call may go ahead.

use super::editor::Editor;
use super::{View, card};
use crate::input::Key;
use crate::log::card::{diff_sections, text};
use crate::text::{ACCENT, ATTENTION, BOLD, DIM, Line, PLAIN, Span, marked, span};
use dsh_sdk::approval::{Duration, Question};
use dsh_sdk::extra;

#[derive(Debug, PartialEq)]
pub enum Decision {
    Allow(Option<Duration>),
    /// The reason may be empty.
    Refuse(String),
}

pub struct Approval {
    question: Question,
    /// Present while the user writes why they refuse.
    pub reason: Option<Editor>,
}

/// Spells out the characters that take no room, since they can hide what a command does.
fn reveal(text: &str) -> String {
    let is_invisible = |it: char| matches!(it, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    text.chars().map(|it| if is_invisible(it) { it.escape_unicode().to_string() } else { it.into() }).collect()
}

impl Approval {
    pub fn new(question: Question) -> Self {
        Self { question, reason: None }
    }

    /// All that would happen. It goes into the scrollback, so that none of it has to be left out.
    pub fn request(&self, session: Option<&str>, width: usize) -> Vec<Line> {
        let Question { agent, tool_name, reason, detail, extra, .. } = &self.question;
        let by = if session == Some(agent) { "" } else { " of a subagent" };
        let mut lines = marked(span("? ", ATTENTION.bold()), &format!("{tool_name}{by} needs approval"), BOLD, width);
        let indented = |text: &str, style| marked("  ".into(), &reveal(text), style, width);
        lines.extend(indented(reason.as_deref().unwrap_or_default(), PLAIN));
        let preview = extra::get(extra, "preview");
        let mut hunks = diff_sections(&preview);
        for value in hunks.iter_mut().filter_map(|hunk| hunk.as_object_mut()).flat_map(|hunk| hunk.values_mut()) {
            *value = reveal(&text(value)).into();
        }
        if hunks.is_empty() || preview["truncated"] == true || preview["note"].is_string() {
            lines.extend(indented(detail.as_deref().unwrap_or_default(), ACCENT));
        }
        lines.extend(card::indent(card::sections(&hunks, "", width.saturating_sub(2), false).lines));
        lines.extend(indented(&text(&preview["note"]), ATTENTION));
        lines
    }

    fn choices(&self) -> Vec<(char, &'static str)> {
        let lasting = [('s', "this session"), ('a', "always in this project")];
        let lasting = lasting.into_iter().filter(|_| self.question.can_be_remembered());
        [('y', "yes")].into_iter().chain(lasting).chain([('n', "no"), ('r', "no, with a reason")]).collect()
    }

    pub fn has_shortcut(&self, letter: char) -> bool {
        self.choices().iter().any(|(key, _)| *key == letter.to_ascii_lowercase())
    }

    pub fn shortcut(&mut self, letter: char) -> Option<Decision> {
        match letter.to_ascii_lowercase() {
            'y' => Some(Decision::Allow(None)),
            's' => Some(Decision::Allow(Some(Duration::Session))),
            'a' => Some(Decision::Allow(Some(Duration::Project))),
            'n' => Some(Decision::Refuse(String::new())),
            _ => {
                self.reason = Some(Editor::default());
                None
            }
        }
    }

    /// A key for the reason.
    pub fn press(&mut self, key: Key, width: usize) -> Option<Decision> {
        match key {
            Key::Enter => return self.reason.take().map(|reason| Decision::Refuse(reason.text())),
            Key::Escape => self.reason = None,
            _ => _ = self.reason.as_mut()?.press(key, width),
        }
        None
    }

    pub fn view(&self, is_armed: bool, held: Option<char>, width: usize) -> View {
        let heading = |text: &str| View::from(marked(span("? ", ATTENTION.bold()), text, BOLD, width));
        if let Some(reason) = &self.reason {
            let mut view = heading("Why not? Enter refuses, and Esc goes back.");
            view.add(reason.view(span("› ", ATTENTION.bold()), width, 5));
            return view;
        }
        let mut rows = vec![Line::default()];
        for (key, meaning) in self.choices() {
            let [key_style, style] = if is_armed { [ACCENT.bold(), PLAIN] } else { [DIM; 2] };
            let style = if held == Some(key) { style.reversed() } else { style };
            let choice = [Span::styled(format!("  {key} "), key_style), Span::styled(meaning, style)];
            match rows.last_mut().filter(|row| row.width() + choice.iter().map(Span::width).sum::<usize>() <= width) {
                Some(row) => row.extend(choice),
                None => rows.push(Line::from_iter(choice)),
            }
        }
        let mut view = heading(&format!("Allow this call of {}?", self.question.tool_name));
        view.add(rows);
        view
    }
}
