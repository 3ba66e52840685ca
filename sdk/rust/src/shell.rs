//! Running one shell command.

use crate::text::add_line;
pub use crate::wit::shell::{types::*, *};

/// What the model is told before the output of a command that was cancelled.
pub const INTERRUPTED: &str =
    "the command began and was then cancelled, so it may have done part of its work. Its output until then:";

/// A command's two streams as the model is shown them.
pub fn render(stdout: &Captured, stderr: &Captured) -> String {
    let mut shown = String::new();
    for (heading, stream) in [("", stdout), ("[stderr]\n", stderr)] {
        if !stream.text.is_empty() {
            add_line(&mut shown, &format!("{heading}{}", stream.text));
        }
        if stream.truncated {
            add_line(&mut shown, &truncation_notice(stream.spill_path.as_deref()));
        }
    }
    if shown.is_empty() { "(no output)".into() } else { shown }
}

pub fn truncation_notice(spill_path: Option<&str>) -> String {
    match spill_path {
        Some(path) => format!("[output truncated; full output: {path}]"),
        None => "[output truncated; the rest was not saved]".into(),
    }
}
