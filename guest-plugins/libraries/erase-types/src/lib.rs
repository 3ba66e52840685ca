//! Turns the TypeScript body of an async function into JavaScript with the same lines.
//!
//! The result also tracks its own position, since an engine often can't: each statement begins by setting `__line`, and
//! each iteration of a loop calls `__loop(line)`. The code that runs the result must declare both.

mod edits;
mod eraser;
#[cfg(test)]
mod tests;

use edits::Edits;
use eraser::Eraser;
use oxc_allocator::Allocator;
use oxc_ast_visit::Visit;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;

/// The code does not parse, or it uses TypeScript that can't simply be erased.
#[derive(Debug, PartialEq)]
pub struct EraseError {
    pub message: String,
    /// The line number, counted from 1.
    pub line: Option<u32>,
}

pub fn erase(source: &str) -> Result<String, EraseError> {
    // JavaScript reads both `\r\n` and `\r` as `\n`, even inside a template literal.
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let (allocator, edits) = (Allocator::default(), Edits::new(&source));
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    // The source is parsed as a module, because a module may `await` at its top level.
    let parsed = Parser::new(&allocator, &source, SourceType::ts().with_module(true)).with_options(options).parse();
    if let Some(diagnostic) = parsed.diagnostics.first() {
        let line = diagnostic.labels.first().map(|label| edits.line_of(label.offset()));
        return Err(EraseError { message: diagnostic.message.to_string(), line });
    }
    let mut eraser = Eraser { edits, error: None };
    eraser.visit_program(&parsed.program);
    eraser.error.map_or_else(|| Ok(eraser.edits.apply()), Err)
}
