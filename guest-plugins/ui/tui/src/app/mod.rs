//! The state of the whole surface. It does no I/O: it lists what it wants done, and is told what has happened.

mod builtin;
mod keys;
mod prompts;
#[cfg(test)]
mod tests;
mod view;

pub use builtin::Builtin;

use crate::log::{Conversation, Entry};
use crate::screen::Size;
use crate::text::{BAD, Style};
use crate::widgets::activity::{FRAME_MS, MAX_LISTED};
use crate::widgets::approval::Decision;
use crate::widgets::completion::Completion;
use crate::widgets::composer::Composer;
use crate::widgets::dialog::Dialog;
use crate::widgets::pager::Pager;
use dsh_sdk::jobs::{Job, JobStatus};
use dsh_sdk::llm::CallConfig;
use dsh_sdk::questions::Answer;
use prompts::Prompts;
use std::collections::{BTreeSet, VecDeque};

/// Of a session that is opened, only the end is printed. The pager has all of it.
const REPLAYED_ENTRIES: usize = 100;
/// The end of a shorter turn rings the bell only if the user is known to be elsewhere.
const LONG_TURN_MS: u64 = 10_000;
/// How long the width must hold before the next frame. A frame for a width that has changed again would erase too many
/// rows, and tmux reports a change up to 250 ms late.
const RESIZE_MS: u64 = 300;

/// What the user has entered. Requests are carried out one after another.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Send { text: String, steers: bool },
    Run(Builtin, String),
}

/// What is to be done at once.
#[derive(Debug, PartialEq)]
pub enum Action {
    Stop,
    /// Takes the waiting messages with these ids and texts back into the composer.
    Withdraw(Vec<(String, String)>),
    Decide(u64, Decision),
    Fill(u64, Vec<Answer>),
    CloseDialog(Option<String>),
    SaveInHistory(String),
    /// Tells the user that they are needed.
    Alert(&'static str),
    Edit,
    Suspend,
    Redraw,
    Quit,
}

/// What is to be kept up to date for as long as it is listed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watch {
    /// The output of the call or command with this id.
    Output(String),
    /// A subagent's log, from this seq on.
    Subagent(String, u64),
    /// The cost and the jobs, as of this many milestones.
    Totals(u64),
    Commands,
    Files(String),
    Sessions(String),
}

/// What the status line shows until a session's log says otherwise.
#[derive(Default)]
pub struct Setup {
    /// The model of the next request. It is absent while dsh starts.
    pub model: Option<CallConfig>,
    pub context_window: Option<u64>,
    pub mode: Option<String>,
    pub is_planning: bool,
}

#[derive(Default)]
pub struct App {
    /// Milliseconds since the Unix epoch.
    pub now: u64,
    pub size: Size,
    pub actions: Vec<Action>,
    pub requests: VecDeque<Request>,
    /// It is absent until the first message.
    pub session: Option<String>,
    pub conversation: Conversation,
    pub setup: Setup,
    pub cost_usd: Option<f64>,
    pub jobs: Vec<Job>,
    pub composer: Composer,
    pub completion: Completion,
    pub dialog: Option<Dialog>,
    pub is_stopping: bool,
    /// The text that is being sent, and how many the conversation had received before it.
    sending: Option<(String, u64)>,
    /// How many of the conversation's entries are in the scrollback.
    printed: usize,
    /// Whether the last of them took only one row.
    ends_briefly: bool,
    prompts: Prompts,
    pager: Option<Pager>,
    /// Whether the dialog is the search of the history, which this module answers itself.
    searches_history: bool,
    /// Until when another Ctrl-C exits.
    exits_until: u64,
    resizes_until: u64,
    /// It is absent if the terminal has not said.
    has_focus: Option<bool>,
}

impl App {
    pub fn add(&mut self, entry: Entry) {
        self.conversation.entries.push(entry);
    }

    pub fn notify(&mut self, text: impl Into<String>, style: Style) {
        self.add(Entry::Notice(text.into(), style));
    }

    pub fn resize(&mut self, size: Size) {
        if ![0, size.columns].contains(&self.size.columns) {
            self.resizes_until = self.now + RESIZE_MS;
        }
        self.size = size;
    }

    pub fn is_resizing(&self) -> bool {
        self.now < self.resizes_until
    }

    /// Turns to another session, whose log so far is `lines`. Without one, the next message starts a session.
    pub fn open(&mut self, session: Option<String>, lines: &str) {
        let mut conversation = Conversation::default();
        conversation.read(lines);
        let left_out = conversation.entries.len().saturating_sub(REPLAYED_ENTRIES);
        self.conversation.reply.end(&mut self.conversation.entries);
        let mut earlier = std::mem::replace(&mut self.conversation, conversation).entries;
        let mut unprinted = earlier.split_off(self.printed);
        unprinted.extend((left_out > 0).then(|| view::left_out(left_out)));
        self.conversation.entries.splice(left_out..left_out, unprinted);
        (self.session, self.printed, self.cost_usd, self.jobs) = (session, left_out, None, Vec::new());
        (self.sending, self.pager, self.setup.is_planning) = (None, None, false);
    }

    pub fn read(&mut self, lines: &str) {
        let began = self.conversation.turn_began;
        self.conversation.read(lines);
        if let Some(began) = began.filter(|_| !self.is_busy() && !self.is_stopping)
            && self.has_focus.map_or(self.now.saturating_sub(began) >= LONG_TURN_MS, |has_focus| !has_focus)
        {
            self.actions.push(Action::Alert("The turn has ended"));
        }
    }

    pub fn has_focus(&self) -> Option<bool> {
        self.has_focus
    }

    pub fn begin_sending(&mut self, text: &str) {
        self.sending = Some((text.into(), self.conversation.received));
    }

    /// Nothing that was typed is lost: the text goes back into the composer.
    pub fn fail_sending(&mut self, why: &str) {
        self.notify(why, BAD);
        if let Some((text, _)) = self.sending.take() {
            self.give_back(&text);
        }
    }

    pub fn give_back(&mut self, text: &str) {
        self.composer.give_back(text);
        self.completion.follow(&self.composer.editor);
        self.completion.dismiss();
    }

    /// The text that is on its way, until the log shows it.
    fn in_flight(&self) -> Option<&str> {
        self.sending.as_ref().filter(|(_, received)| *received == self.conversation.received).map(|(text, _)| &**text)
    }

    pub fn is_busy(&self) -> bool {
        self.conversation.turn_began.is_some() || !self.conversation.commands.is_empty() || self.in_flight().is_some()
    }

    pub fn running_jobs(&self) -> Vec<&Job> {
        self.jobs.iter().filter(|job| !matches!(job.status, JobStatus::Ended(_))).collect()
    }

    pub fn set_output(&mut self, id: &str, text: String) {
        let calls = self.conversation.calls.iter_mut().map(|call| (&call.id, &mut call.output));
        let commands = self.conversation.commands.iter_mut().map(|command| (&command.id, &mut command.output));
        if let Some((_, output)) = calls.chain(commands).find(|(other, _)| *other == id) {
            *output = text;
        }
    }

    pub fn watches(&self) -> BTreeSet<Watch> {
        if self.setup.model.is_none() {
            return BTreeSet::new();
        }
        let Conversation { calls, commands, subagents, milestones, .. } = &self.conversation;
        let running = calls.iter().take(MAX_LISTED).map(|call| &call.id).chain(commands.iter().map(|it| &it.id));
        let mut watches = BTreeSet::from_iter(running.cloned().map(Watch::Output));
        watches.extend(subagents.iter().take(MAX_LISTED).map(|it| Watch::Subagent(it.id.clone(), it.first_seq)));
        watches.extend(self.session.is_some().then_some(Watch::Totals(*milestones)));
        watches.extend(self.completion.is_for_command().then_some(Watch::Commands));
        watches.extend(self.completion.file_query().map(|query| Watch::Files(query.into())));
        let search = self.dialog.as_ref().filter(|dialog| dialog.searches_sessions).map(Dialog::query);
        watches.extend(search.filter(|query| !query.is_empty()).map(Watch::Sessions));
        watches
    }

    /// When the screen changes next without any event. An idle screen never does.
    pub fn deadline(&self) -> Option<u64> {
        let is_moving = (self.is_busy() || self.is_stopping) && self.prompts.open.is_none() && self.pager.is_none();
        let next_frame = is_moving.then(|| (self.now / FRAME_MS + 1) * FRAME_MS);
        let guard = self.prompts.open.as_ref().and_then(|_| self.prompts.guard.deadline(self.now));
        let ends = [self.exits_until, self.resizes_until].into_iter().filter(|until| *until > self.now);
        next_frame.into_iter().chain(guard).chain(ends).min()
    }
}
