//! Wraps a program's source for the engine, and maps the engine's positions back to the program's lines.

use crate::failure;
use dsh_sdk::code::Failure;

/// The program's name in stack traces.
pub const PATH: &str = "program";
/// The wrapper's opening shares the program's first line, so that every line keeps its number.
const WRAPPER_PREFIX: &str =
    r#"(__loop => {let __line = 1; return {line: () => __line, main: async function () {"use strict";"#;

pub struct WrappedSource(pub String);

impl WrappedSource {
    pub fn new(source: &str) -> Result<Self, Failure> {
        let body = dsh_erase_types::erase(source).map_err(|error| failure("syntax", error.message, error.line))?;
        Ok(Self(format!("{WRAPPER_PREFIX}{body}\n}}}}}})")))
    }

    /// Returns the line of the program's innermost frame in `trace`. When the engine has no position it points at the
    /// brace that opens the function, which is no help, so that case returns `None`.
    pub fn line_in(&self, trace: &str) -> Option<u32> {
        let position = trace.split_once(&format!("({PATH}:"))?.1.split_once(')')?.0;
        let (line, column) = parse_position(position, ":")?;
        let found = self.0.lines().nth(line.checked_sub(1)?)?.chars().nth(column.checked_sub(1)?)?;
        (found != '{').then_some(line as u32)
    }
}

/// Converts one of the few errors that only the engine's parser finds, such as a name that is declared twice.
pub fn syntax_failure(message: &str) -> Failure {
    let (message, position) = message.rsplit_once(" at line ").unwrap_or((message, ""));
    let position =
        parse_position(position, ", col ").filter(|(line, column)| *line > 1 || *column > WRAPPER_PREFIX.len());
    failure("syntax", message, position.map(|(line, _)| line as u32))
}

fn parse_position(text: &str, separator: &str) -> Option<(usize, usize)> {
    let (first, second) = text.split_once(separator)?;
    Some((first.parse().ok()?, second.parse().ok()?))
}
