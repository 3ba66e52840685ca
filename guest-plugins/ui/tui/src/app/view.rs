//! Puts the frame together.

use super::prompts::{Prompt, Prompts};
use super::{App, Request};
use crate::log::Entry;
use crate::screen::{Frame, Size};
use crate::text::{ATTENTION, DIM, Line, last, paragraph, span, wrap};
use crate::widgets::status::Status;
use crate::widgets::{View, activity, entry};
use dsh_transcript::humanize::grouped;

const MAX_COMPOSER_ROWS: usize = 12;
/// The composer and the status line, with the blank rows around them.
const OTHER_CONTROL_ROWS: usize = 5;

pub fn left_out(count: usize) -> Entry {
    Entry::Notice(format!("{} earlier messages and calls are left out; Ctrl-O has them", grouped(count as u64)), DIM)
}

/// Adds a block of rows, after a blank one.
fn add_block(view: &mut View, block: impl Into<View>) {
    let block = block.into();
    if !block.lines.is_empty() {
        view.add(Line::default());
        view.add(block);
    }
}

impl App {
    pub fn frame(&mut self) -> Frame {
        if let Some(pager) = &mut self.pager {
            let live = pager.view(&self.conversation.entries, self.size);
            return Frame { live, is_full_screen: true, ..Frame::default() };
        }
        let finished = self.take_finished();
        let (mut view, controls) = (self.activity(), self.controls());
        view.lines = last(view.lines, self.size.rows.saturating_sub(controls.lines.len() + 1));
        view.add(controls);
        Frame { finished, live: view.lines, cursor: view.cursor, is_full_screen: false }
    }

    /// The frame that stays on the screen after the exit.
    pub fn last_frame(&mut self, farewell: Vec<Line>) -> Frame {
        self.conversation.reply.end(&mut self.conversation.entries);
        self.add(Entry::Lines(farewell));
        Frame { finished: self.take_finished(), ..Frame::default() }
    }

    fn take_finished(&mut self) -> Vec<Line> {
        let (mut finished, width) = (Vec::new(), self.size.columns);
        for entry in &self.conversation.entries[self.printed..] {
            let lines = entry::render(entry, width, true);
            let is_brief = lines.len() == 1 && matches!(entry, Entry::Call(_));
            let continues =
                matches!(entry, Entry::Reply(stream) if stream.has_printed()) || is_brief && self.ends_briefly;
            if !lines.is_empty() {
                finished.extend((!continues).then(Line::default).into_iter().chain(lines));
                self.ends_briefly = is_brief;
            }
        }
        self.printed = self.conversation.entries.len();
        let stream = &mut self.conversation.reply.text;
        let (had_printed, settled) = (stream.has_printed(), stream.take_settled(width));
        finished.extend((!had_printed && !settled.is_empty()).then(Line::default).into_iter().chain(settled));
        finished
    }

    fn activity(&self) -> View {
        let (Self { conversation, .. }, Size { columns: width, rows: height }) = (self, self.size);
        let stream = &conversation.reply.text;
        let unsettled = &stream.unsettled()[stream.unsettled().len().saturating_sub(height / 2)..];
        let gap = (!stream.has_printed() && !unsettled.is_empty()).then(Line::default);
        let mut view =
            View::from(Vec::from_iter(gap.into_iter().chain(unsettled.iter().flat_map(|row| wrap(row, width)))));
        let mut rows = Vec::new();
        if self.prompts.open.is_none() {
            add_block(&mut view, activity::unfinished(conversation, width));
            rows.extend(
                (self.is_busy() || self.is_stopping)
                    .then(|| activity::progress(conversation, self.is_stopping, self.now)),
            );
        }
        rows.extend(activity::background(&conversation.subagents, &self.running_jobs(), width));
        let unsent = self
            .requests
            .iter()
            .filter_map(|it| if let Request::Send { text, .. } = it { Some(&**text) } else { None });
        rows.extend(activity::waiting(
            conversation,
            &Vec::from_iter(self.in_flight().into_iter().chain(unsent)),
            width,
        ));
        add_block(&mut view, rows);
        view
    }

    fn controls(&self) -> View {
        let (Size { columns: width, rows: height }, mut view) = (self.size, View::default());
        let (is_armed, has_draft) = (self.prompts.guard.is_armed(self.now), !self.composer.editor.is_empty());
        let mut prompt = match &self.prompts.open {
            _ if let Some(dialog) = &self.dialog => dialog.view(width, height.saturating_sub(4)),
            Some((_, Prompt::Approval(approval))) => approval.view(is_armed, self.prompts.guard.held(), width),
            Some((_, Prompt::Form(form))) => form.view(is_armed, has_draft, width, height),
            None => View::default(),
        };
        if let Prompts { open: Some(_), others, printed_rows, .. } = self.prompts {
            if printed_rows + prompt.lines.len() + OTHER_CONTROL_ROWS > height && printed_rows > 0 {
                prompt.add(paragraph("  Scroll up to read it from its start.", ATTENTION, width));
            }
            if others > 0 {
                prompt.add(Line::from(span(&format!("  {others} more after this"), DIM)));
            }
        }
        let has_own_field = prompt.cursor.is_some();
        add_block(&mut view, prompt);
        if !has_own_field {
            add_block(&mut view, self.composer.view(self.placeholder(), width, (height / 3).min(MAX_COMPOSER_ROWS)));
        }
        match self.completion.is_open() && !has_own_field {
            true => view.add(self.completion.menu.view(width, height.saturating_sub(view.lines.len() + 3))),
            false => view.add(Line::default()),
        }
        match self.exits_until > self.now {
            true => view.add(paragraph("  Press Ctrl-C again to exit", ATTENTION, width)),
            false => view.add(self.status().view(width)),
        }
        view
    }

    fn placeholder(&self) -> &'static str {
        if self.prompts.open.is_some() {
            ""
        } else if self.conversation.turn_began.is_some() {
            "Enter steers this turn, Tab queues"
        } else if self.conversation.has_failed {
            "Type /retry, or another message"
        } else {
            "Type a message, or /help"
        }
    }

    fn status(&self) -> Status<'_> {
        Status {
            model: self.setup.model.as_ref(),
            mode: self.conversation.mode.as_deref().or(self.setup.mode.as_deref()),
            is_planning: self.is_planning(),
            context_used: self.conversation.context_used.unwrap_or(0),
            context_window: self.setup.context_window.or(self.conversation.context_window),
            cost_usd: self.cost_usd,
        }
    }
}
