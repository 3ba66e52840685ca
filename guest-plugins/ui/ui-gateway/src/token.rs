//! The secret that every call needs. It lives only in this plugin's memory, in the printed link and in the browser.

use dsh_sdk::{monotonic, random};
use std::cell::RefCell;
use std::time::Duration;

/// A ticket lasts long enough for a browser to start.
const TICKET_LIFETIME: Duration = Duration::from_secs(120);

pub struct Secrets {
    pub token: String,
    /// A browser is started with this single-use ticket instead of the token, since any process can read another's
    /// arguments.
    ticket: RefCell<Option<(String, Duration)>>,
}

fn secret() -> String {
    format!("{:032x}", random())
}

/// The time that this takes does not depend on where the strings differ.
fn constant_time_eq(given: &str, wanted: &str) -> bool {
    let difference = given.bytes().zip(wanted.bytes()).fold(0, |bits, (one, other)| bits | one ^ other);
    given.len() == wanted.len() && std::hint::black_box(difference) == 0
}

impl Secrets {
    pub fn new() -> Self {
        Self { token: secret(), ticket: RefCell::default() }
    }

    /// The first use of the token also revokes the ticket, so no ticket is left by the time that an agent runs.
    pub fn is_token(&self, given: &str) -> bool {
        let is_token = constant_time_eq(given, &self.token);
        self.ticket.borrow_mut().take_if(|_| is_token);
        is_token
    }

    pub fn issue_ticket(&self) -> String {
        self.ticket.borrow_mut().insert((secret(), monotonic() + TICKET_LIFETIME)).0.clone()
    }

    pub fn redeem(&self, given: &str) -> Option<&str> {
        let (_, expiry) = self.ticket.borrow_mut().take_if(|(ticket, _)| constant_time_eq(given, ticket))?;
        (monotonic() < expiry).then_some(&self.token)
    }
}
