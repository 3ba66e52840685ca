//! Tells an answer to a prompt from typing that happens to go on while the prompt appears.
//!
//! A prompt takes no key until it has been there for a moment and the user has paused. Even then, a letter answers only
//! if it stands alone: one that another key follows at once is the start of a word.

/// How long a prompt must have been shown.
const SHOWN_MS: u64 = 400;
/// How long the user must not have typed.
const QUIET_MS: u64 = 1000;
/// How long a letter must stand alone, without and with a message that is half written.
const ALONE_MS: u64 = 250;
const ALONE_IN_DRAFT_MS: u64 = 800;

#[derive(Default)]
pub struct Guard {
    armed_at: u64,
    /// A letter that may be an answer, and when it becomes one.
    held: Option<(char, u64)>,
}

impl Guard {
    /// Someone with a message half written may be looking at their keys, so they count as typing.
    pub fn prompt_appeared(&mut self, has_draft: bool, now: u64) {
        self.armed_at = self.armed_at.max(now + if has_draft { QUIET_MS } else { SHOWN_MS });
    }

    pub fn typed(&mut self, now: u64) {
        self.armed_at = now + QUIET_MS;
    }

    pub fn is_armed(&self, now: u64) -> bool {
        now >= self.armed_at
    }

    pub fn hold(&mut self, letter: char, has_draft: bool, now: u64) {
        self.held = Some((letter, now + if has_draft { ALONE_IN_DRAFT_MS } else { ALONE_MS }));
    }

    pub fn held(&self) -> Option<char> {
        self.held.map(|(letter, _)| letter)
    }

    pub fn release(&mut self) -> Option<char> {
        self.held.take().map(|(letter, _)| letter)
    }

    /// The letter that has stood alone for long enough.
    pub fn take_answer(&mut self, now: u64) -> Option<char> {
        self.held.take_if(|(_, due)| now >= *due).map(|(letter, _)| letter)
    }

    /// When something changes without a key.
    pub fn deadline(&self, now: u64) -> Option<u64> {
        self.held.map(|(_, due)| due).or((now < self.armed_at).then_some(self.armed_at))
    }
}
