//! A program as the engine reads it, and the way back from the engine's positions to its lines.

use crate::failure;
use dsh_sdk::code::Failure;

/// Its name in stack traces.
pub const PATH: &str = "program";
/// On the program's first line, so that the lines keep their numbers.
const OPENING: &str =
    r#"(__loop => {let __line = 1; return {line: () => __line, main: async function () {"use strict";"#;

pub struct Wrapped(pub String);

impl Wrapped {
    pub fn new(source: &str) -> Result<Self, Failure> {
        let body = dsh_erase_types::erase(source).map_err(|refusal| failure("syntax", refusal.message, refusal.line))?;
        Ok(Self(format!("{OPENING}{body}\n}}}}}})")))
    }

    /// The line of the program's innermost frame. Where the engine has no position, it gives the brace that opens
    /// the function, which is no help.
    pub fn line_in(&self, trace: &str) -> Option<u32> {
        let position = trace.split_once(&format!("({PATH}:"))?.1.split_once(')')?.0;
        let (line, column) = numbers(position, ":")?;
        let found = self.0.lines().nth(line.checked_sub(1)?)?.chars().nth(column.checked_sub(1)?)?;
        (found != '{').then_some(line as u32)
    }
}

/// For the few faults that only the engine's parser finds, such as a name that is declared twice.
pub fn syntax_failure(message: &str) -> Failure {
    let (message, position) = message.rsplit_once(" at line ").unwrap_or((message, ""));
    let position = numbers(position, ", col ").filter(|(line, column)| *line > 1 || *column > OPENING.len());
    failure("syntax", message, position.map(|(line, _)| line as u32))
}

fn numbers(text: &str, separator: &str) -> Option<(usize, usize)> {
    let (first, second) = text.split_once(separator)?;
    Some((first.parse().ok()?, second.parse().ok()?))
}
