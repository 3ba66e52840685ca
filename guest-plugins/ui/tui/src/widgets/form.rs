//! The model's questions, one after another. A plan's review is one of them.

use super::View;
use super::editor::Editor;
use crate::input::Key;
use crate::text::{ACCENT, ATTENTION, BOLD, DIM, Line, PLAIN, hang, markdown, marked, paragraph, span};
use dsh_sdk::questions::{Answer, Choice, Question};
use std::collections::BTreeSet;

/// The question whose choices are a yes and a no.
const PLAN_REVIEW: &str = "plan-review";

pub struct Form {
    /// It is never empty.
    questions: Vec<Question>,
    answers: Vec<Answer>,
    /// Whether keys go here rather than to the composer.
    pub has_focus: bool,
    /// The choice that the user has moved to. Until then Enter takes the first, unless there are words.
    moved_to: Option<usize>,
    ticked: BTreeSet<usize>,
    pub words: Editor,
}

impl Form {
    pub fn new(questions: Vec<Question>) -> Option<Self> {
        let (answers, ticked, words) = Default::default();
        (!questions.is_empty()).then_some(Self { questions, answers, has_focus: false, moved_to: None, ticked, words })
    }

    fn question(&self) -> &Question {
        &self.questions[self.answers.len().min(self.questions.len() - 1)]
    }

    /// What the questions are about. It goes into the scrollback, so that none of it has to be left out.
    pub fn details(&self, width: usize) -> Vec<Line> {
        let details = self.questions.iter().filter_map(|question| question.detail.as_deref());
        markdown::lines(&Vec::from_iter(details).join("\n\n"), width)
    }

    fn choice_of(&self, letter: char) -> Option<usize> {
        let index = match letter {
            'y' | 'n' if self.question().id == PLAN_REVIEW => usize::from(letter == 'n'),
            _ => letter.to_digit(10)?.checked_sub(1)? as usize,
        };
        (index < self.question().choices.len() && self.words.is_empty()).then_some(index)
    }

    pub fn has_shortcut(&self, letter: char) -> bool {
        self.choice_of(letter).is_some()
    }

    /// Whether its shortcuts only tick a choice, and so need no care.
    pub fn only_ticks(&self) -> bool {
        self.question().multi_select
    }

    pub fn shortcut(&mut self, letter: char) -> Option<Vec<Answer>> {
        self.moved_to = Some(self.choice_of(letter)?);
        self.press(if self.only_ticks() { Key::Char(' ') } else { Key::Enter }, usize::MAX)
    }

    /// Gives the answers once the last question has one.
    pub fn press(&mut self, key: Key, width: usize) -> Option<Vec<Answer>> {
        let (count, at) = (self.question().choices.len(), self.highlighted());
        self.has_focus = true;
        match key {
            Key::Up if count > 0 => self.moved_to = Some(at.map_or(0, |at| (at + count - 1) % count)),
            Key::Down if count > 0 => self.moved_to = Some(at.map_or(0, |at| (at + 1) % count)),
            Key::Char(' ') if self.words.is_empty() => {
                if let Some(at) = at.filter(|_| self.only_ticks())
                    && !self.ticked.remove(&at)
                {
                    self.ticked.insert(at);
                }
            }
            Key::Enter => return self.answer(),
            _ => _ = self.words.press(key, width),
        }
        None
    }

    fn highlighted(&self) -> Option<usize> {
        self.moved_to.or((self.words.is_empty() && !self.question().choices.is_empty()).then_some(0))
    }

    fn answer(&mut self) -> Option<Vec<Answer>> {
        let (question, custom) = (self.question(), Some(self.words.text()).filter(|words| !words.trim().is_empty()));
        let chosen = match self.only_ticks() && (!self.ticked.is_empty() || custom.is_some()) {
            true => Vec::from_iter(self.ticked.iter().copied()),
            false => Vec::from_iter(self.highlighted()),
        };
        let selected = Vec::from_iter(chosen.into_iter().map(|index| question.choices[index].label.clone()));
        if selected.is_empty() && custom.is_none() {
            return None;
        }
        self.answers.push(Answer { id: question.id.clone(), selected, custom });
        (self.moved_to, self.ticked, self.words) = Default::default();
        (self.answers.len() == self.questions.len()).then(|| self.answers.clone())
    }

    pub fn view(&self, is_armed: bool, has_draft: bool, width: usize, height: usize) -> View {
        let Question { header, text, choices, multi_select, .. } = self.question();
        let place =
            (self.questions.len() > 1).then(|| format!("({} of {}) ", self.answers.len() + 1, self.questions.len()));
        let header = header.as_ref().map(|header| format!("{header}: "));
        let heading = format!("{}{}{text}", place.unwrap_or_default(), header.unwrap_or_default());
        let mut view = View::from(marked(span("? ", ATTENTION.bold()), &heading, BOLD, width));
        let choice = |(index, Choice { label, description }): (usize, &Choice)| {
            let is_highlighted = is_armed && self.highlighted() == Some(index);
            let (arrow, style) =
                if is_highlighted { ('❯', ACCENT.bold()) } else { (' ', if is_armed { PLAIN } else { DIM }) };
            let tick = if !multi_select {
                ""
            } else if self.ticked.contains(&index) {
                "[x] "
            } else {
                "[ ] "
            };
            let text = [span(label, style), "  ".into(), span(description.as_deref().unwrap_or_default(), DIM)];
            hang(span(&format!("{arrow} {} {tick}", index + 1), style), [Line::from_iter(text)], width)
        };
        let shown = (height / 3).max(3);
        let first = (self.highlighted().unwrap_or(0) + 1).saturating_sub(shown);
        view.add(Vec::from_iter(choices.iter().enumerate().skip(first).take(shown).flat_map(choice)));
        if self.has_focus {
            view.add(self.words.view(span("› ", ATTENTION.bold()), width, 5));
        }
        let hint = match (choices.is_empty(), multi_select) {
            _ if has_draft && !self.has_focus => "Tab comes here from your message",
            (true, _) => "Type your answer, then Enter",
            (_, true) => "A number or Space ticks · type to add words · Enter answers",
            _ => "A number, or arrows and Enter · or type your own words",
        };
        view.add(paragraph(hint, DIM, width));
        view
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(multi_select: bool, keys: &[Key]) -> Option<(String, Option<String>)> {
        let choices = ["A", "B"].map(|label| Choice { label: label.into(), description: None }).into();
        let (id, text) = Default::default();
        let question = Question { id, header: None, text, detail: None, choices, multi_select, extra: None };
        let mut form = Form::new(vec![question]).unwrap();
        let answer = keys.iter().chain(&[Key::Enter]).find_map(|key| form.press(*key, 40))?.remove(0);
        Some((answer.selected.concat(), answer.custom))
    }

    #[test]
    fn words_go_with_a_choice_only_if_the_user_made_one() {
        use Key::*;
        assert_eq!(answer(false, &[]), Some(("A".into(), None)));
        assert_eq!(answer(false, &[Char('x')]), Some((String::new(), Some("x".into()))));
        assert_eq!(answer(false, &[Down, Char('x')]), Some(("B".into(), Some("x".into()))));
        assert_eq!(answer(true, &[Char(' '), Down, Char(' '), Char('x')]), Some(("AB".into(), Some("x".into()))));
        assert_eq!(answer(false, &[Newline]), None);
    }
}
