//! The approval or form that waits for the user, and which keys are meant for it.

use super::{Action, App};
use crate::input::Key;
use crate::log::Entry;
use crate::text::{DIM, GOOD};
use crate::widgets::approval::{Approval, Decision};
use crate::widgets::editor::Editor;
use crate::widgets::form::Form;
use crate::widgets::guard::Guard;
use dsh_sdk::approval::Duration;
use dsh_sdk::questions::Answer;
use dsh_sdk::ui::OpenPrompts;

pub enum Prompt {
    Approval(Approval),
    Form(Form),
}

#[derive(Default)]
pub struct Prompts {
    /// One prompt is shown at a time.
    pub open: Option<(u64, Prompt)>,
    /// How many others wait.
    pub others: usize,
    /// How many rows of the scrollback say what the prompt is about.
    pub printed_rows: usize,
    pub guard: Guard,
    /// It may still be listed, since its answer is on the way.
    answered: Option<u64>,
}

impl Prompts {
    /// The prompt's own text field, if text should go there now.
    pub fn field(&mut self, has_no_draft: bool, now: u64) -> Option<&mut Editor> {
        match &mut self.open.as_mut()?.1 {
            Prompt::Approval(approval) => approval.reason.as_mut(),
            Prompt::Form(form) => {
                form.has_focus |= has_no_draft && self.guard.is_armed(now);
                form.has_focus.then_some(&mut form.words)
            }
        }
    }
}

impl App {
    pub fn set_prompts(&mut self, OpenPrompts { mut approvals, mut forms, .. }: OpenPrompts) {
        approvals.retain(|approval| Some(approval.id) != self.prompts.answered);
        forms.retain(|form| Some(form.id) != self.prompts.answered);
        let ids = Vec::from_iter(approvals.iter().map(|it| it.id).chain(forms.iter().map(|it| it.id)));
        self.prompts.others = ids.len().saturating_sub(1);
        if self.prompts.open.as_ref().is_some_and(|(id, _)| ids.contains(id)) {
            return;
        }
        self.abandon_held_letter();
        if let Some(words) = self.prompts.field(false, self.now).map(Editor::take).filter(|words| !words.is_empty()) {
            self.give_back(&words);
        }
        let approval = approvals.into_iter().map(|it| (it.id, Prompt::Approval(Approval::new(it.question))));
        let form = forms.into_iter().filter_map(|it| Some((it.id, Prompt::Form(Form::new(it.form.questions)?))));
        self.prompts.open = approval.chain(form).next();
        let lines = match &self.prompts.open {
            Some((_, Prompt::Approval(approval))) => approval.request(self.session.as_deref(), self.size.columns),
            Some((_, Prompt::Form(form))) => form.details(self.size.columns),
            None => return,
        };
        self.prompts.printed_rows = lines.len();
        self.add(Entry::Lines(lines));
        self.prompts.guard.prompt_appeared(!self.composer.editor.is_empty(), self.now);
        self.actions.push(Action::Alert("dsh needs your answer"));
    }

    /// Call this when the time has moved on.
    pub fn tick(&mut self) {
        if let Some(letter) = self.prompts.guard.take_answer(self.now) {
            self.use_shortcut(letter);
        }
    }

    /// Returns false if the key is not meant for a prompt.
    pub(super) fn press_for_prompt(&mut self, key: Key) -> bool {
        let has_draft = !self.composer.editor.is_empty();
        // Some people end every answer with Enter.
        if let Some(letter) = self.prompts.guard.held().filter(|_| key == Key::Enter && !has_draft) {
            self.prompts.guard.release();
            self.use_shortcut(letter);
            return true;
        }
        self.abandon_held_letter();
        let Prompts { open: Some((_, prompt)), guard, .. } = &mut self.prompts else { return false };
        let (is_armed, width) = (guard.is_armed(self.now), self.size.columns);
        match (prompt, key) {
            (Prompt::Approval(approval), _) if approval.reason.is_some() => {
                approval.press(key, width).into_iter().for_each(|decision| self.decide(decision));
            }
            (Prompt::Approval(approval), Key::Char(letter)) if is_armed && approval.has_shortcut(letter) => {
                guard.hold(letter.to_ascii_lowercase(), has_draft, self.now);
            }
            (Prompt::Approval(_), _) | (_, Key::Escape) => return false,
            (Prompt::Form(form), _) if !form.has_focus && !is_armed => return false,
            (Prompt::Form(form), Key::Tab) => form.has_focus = !form.has_focus,
            (Prompt::Form(form), Key::Char(letter)) if form.has_shortcut(letter) => {
                match form.only_ticks() && (form.has_focus || !has_draft) {
                    true => self.use_shortcut(letter),
                    false => guard.hold(letter, has_draft, self.now),
                }
            }
            (Prompt::Form(form), _) if form.has_focus || !has_draft => {
                form.press(key, width).into_iter().for_each(|answers| self.fill(answers));
            }
            (Prompt::Form(_), _) => return false,
        }
        true
    }

    /// The letter was the start of a word after all.
    pub(super) fn abandon_held_letter(&mut self) {
        let Some(letter) = self.prompts.guard.release() else { return };
        let field = self.prompts.field(self.composer.editor.is_empty(), self.now);
        field.unwrap_or(&mut self.composer.editor).press(Key::Char(letter), self.size.columns);
        self.prompts.guard.typed(self.now);
    }

    fn use_shortcut(&mut self, letter: char) {
        match &mut self.prompts.open {
            Some((_, Prompt::Approval(it))) => it.shortcut(letter).into_iter().for_each(|answer| self.decide(answer)),
            Some((_, Prompt::Form(it))) => it.shortcut(letter).into_iter().for_each(|answers| self.fill(answers)),
            None => {}
        }
    }

    fn decide(&mut self, decision: Decision) {
        match &decision {
            Decision::Allow(None) => {}
            Decision::Allow(Some(Duration::Session)) => self.notify("Allowed for this session", GOOD),
            Decision::Allow(Some(Duration::Project)) => self.notify("Always allowed; see `dsh permissions list`", GOOD),
            Decision::Refuse(_) => self.notify("Refused", DIM),
        }
        self.answer(|id| Action::Decide(id, decision));
    }

    fn fill(&mut self, answers: Vec<Answer>) {
        self.answer(|id| Action::Fill(id, answers));
    }

    fn answer(&mut self, action: impl FnOnce(u64) -> Action) {
        self.prompts.answered = self.prompts.open.take().map(|(id, _)| id);
        self.actions.extend(self.prompts.answered.map(action));
    }
}
