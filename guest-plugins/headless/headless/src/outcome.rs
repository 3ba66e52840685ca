//! Reports how a run ended, as text or in the last line of `--json`.

use crate::denials::Denial;
use dsh_agent_control::halt::Cause;
use dsh_sdk::host::console::{self, Channel};
use dsh_sdk::host::launch;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{CancelCause, TurnEndReason};
use dsh_sdk::{text, warn};
use serde_json::{Value, json};
use std::cell::RefCell;

/// The code of an error that is the caller's mistake.
pub use dsh_agent_control::USAGE;

pub enum Ending {
    /// How the last turn ended. A command that started no turn counts as `Completed`.
    Turn(TurnEndReason),
    Halted(Cause),
    Failed(Error),
}

pub enum Answer {
    Text(String),
    /// The answer is already on the terminal that stdout goes to.
    Shown(String),
    Absent,
    Structured(Option<String>),
}

impl Ending {
    fn is_completed(&self) -> bool {
        matches!(self, Self::Turn(TurnEndReason::Completed))
    }

    /// Adds an error to the ending. An earlier failure is kept, and the new error is then only printed.
    pub fn or_failed(self, error: Error) -> Self {
        match &self {
            Self::Turn(TurnEndReason::Error(first)) if first.message == error.message => self,
            Self::Failed(first) if first.message == error.message => self,
            Self::Turn(TurnEndReason::Completed) | Self::Halted(_) => Self::Failed(error),
            _ => {
                print_error(&error.message);
                self
            }
        }
    }
}

pub struct Report {
    pub is_json: bool,
    session: RefCell<Option<String>>,
    denials: RefCell<Vec<Denial>>,
}

impl Report {
    pub fn new(is_json: bool) -> Self {
        Self { is_json, session: RefCell::default(), denials: RefCell::default() }
    }

    /// Each field goes to the launcher as soon as it is known, in case this plugin dies before the run ends.
    pub fn set(&self, field: &str, value: impl Serialize) {
        if self.is_json {
            launch::report(&json!({field: value}).to_string()).expect("it is an object");
        }
    }

    pub fn set_session(&self, id: Option<&str>) {
        self.session.replace(id.map(String::from));
        self.set("sessionId", id);
    }

    pub fn add_denial(&self, denial: Denial) {
        self.denials.borrow_mut().push(denial);
    }

    /// Prints the answer and returns the ending, which a missing answer may change.
    pub fn answer(&self, answer: Answer, ending: Ending) -> Result<Ending> {
        match answer {
            Answer::Text(text) => self.print(text)?,
            Answer::Shown(text) => self.set("text", text),
            Answer::Structured(Some(value)) => {
                self.set("output", serde_json::from_str::<Value>(&value)?);
                self.print(value)?;
            }
            Answer::Structured(None) if ending.is_completed() => {
                let why =
                    "the model gave no answer that fits --output-schema: it made no valid call to structured_output";
                return Err(Error::new("NO_STRUCTURED_OUTPUT", why));
            }
            Answer::Absent if ending.is_completed() => warn!("the model ended its turn without an answer"),
            Answer::Absent | Answer::Structured(None) => {}
        }
        Ok(ending)
    }

    fn print(&self, answer: String) -> Result<()> {
        self.set("text", &answer);
        if self.is_json || answer.is_empty() {
            return Ok(());
        }
        let answer = if console::is_terminal(Channel::Stdout) { text::escape_controls(&answer).into() } else { answer };
        console::print(&(answer + "\n"))
    }

    /// Reports the ending and returns the exit code.
    pub fn end(&self, ending: Ending) -> u8 {
        self.set("denials", &*self.denials.borrow());
        match ending {
            Ending::Halted(cause) => {
                self.set("reason", cause.reason());
                let remedy = self.session.borrow().as_ref().map(|id| format!("; go on with --resume {id}"));
                if let Some(why) = cause.message() {
                    print_error(&(why + &remedy.unwrap_or_default()));
                }
                cause.exit_code()
            }
            Ending::Failed(error) => {
                print_error(&error.message);
                self.fail("error", &error.code, &error.message);
                if error.is(USAGE) { 2 } else { 1 }
            }
            Ending::Turn(reason) => self.end_as_turn(reason),
        }
    }

    fn end_as_turn(&self, reason: TurnEndReason) -> u8 {
        let (kind, why) = match &reason {
            TurnEndReason::Completed => {
                self.set("reason", "completed");
                return 0;
            }
            TurnEndReason::Error(failure) => {
                print_error(&format!("{}: {}", failure.code, failure.message));
                self.fail("error", &failure.code, &failure.message);
                return 1;
            }
            TurnEndReason::MaxTokens => {
                ("max-tokens", "the reply was cut off at the model's token limit; raise `maxTokens`".into())
            }
            TurnEndReason::Blocked => ("blocked", "a plugin blocked the step".into()),
            TurnEndReason::Aborted(CancelCause::Hook(why)) => ("aborted", format!("a hook cancelled the turn: {why}")),
            TurnEndReason::Aborted(_) => ("aborted", "the turn was cancelled".into()),
            TurnEndReason::Interrupted => ("interrupted", "the turn was interrupted".into()),
            TurnEndReason::Other(other) => (other.kind.as_str(), format!("the turn ended as {}", other.kind)),
        };
        print_error(&why);
        self.fail(kind, &kind.to_uppercase().replace('-', "_"), &why);
        1
    }

    fn fail(&self, reason: &str, code: &str, message: &str) {
        self.set("reason", reason);
        self.set("error", json!({"code": code, "message": message}));
    }
}

pub fn print_error(why: &str) {
    console::print_error(&format!("dsh: {}\n", text::escape_controls(why)));
}
