//! Stdout and stderr.

use dsh_sdk::host::console::{self, Channel};
use dsh_sdk::{Result, text};

pub fn is_terminal() -> bool {
    console::is_terminal(Channel::Stdout)
}

/// `text` must be harmless already.
pub fn print(text: &str) -> Result<()> {
    console::print(text)
}

/// JSON may hold some control codes unescaped. Only a terminal needs to be kept from them.
pub fn print_json(lines: &str) -> Result<()> {
    if is_terminal() { print(&text::harmless(lines)) } else { print(lines) }
}

pub fn complain(why: &str) {
    console::print_error(&format!("dsh: {}\n", text::harmless(why)));
}
