//! Writes to stdout and stderr.

use dsh_sdk::host::console::{self, Channel};
use dsh_sdk::{Result, text};

pub fn is_terminal() -> bool {
    console::is_terminal(Channel::Stdout)
}

/// The caller must have escaped the control codes in `text`.
pub fn print(text: &str) -> Result<()> {
    console::print(text)
}

/// JSON may hold some control codes unescaped. They are escaped only if stdout is a terminal.
pub fn print_json(lines: &str) -> Result<()> {
    if is_terminal() { print(&text::escape_controls(lines)) } else { print(lines) }
}

pub fn print_error(why: &str) {
    console::print_error(&format!("dsh: {}\n", text::escape_controls(why)));
}
