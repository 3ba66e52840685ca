//! Turns the TypeScript body of an async function into JavaScript with the same lines.
//!
//! The result also says where it is, since an engine often can't: each statement begins by setting `__line`, and
//! each turn of a loop calls `__loop(line)`. Whoever runs it declares both.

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

/// Code that doesn't parse, or that needs more than erasing.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub message: String,
    /// From 1.
    pub line: Option<u32>,
}

pub fn erase(source: &str) -> Result<String, Refusal> {
    // JavaScript reads both as `\n`, even inside a template.
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let (allocator, edits) = (Allocator::default(), Edits::new(&source));
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    // As a module, because that may `await` at its top level.
    let parsed = Parser::new(&allocator, &source, SourceType::ts().with_module(true)).with_options(options).parse();
    if let Some(fault) = parsed.diagnostics.first() {
        let line = fault.labels.first().map(|label| edits.line_of(label.offset()));
        return Err(Refusal { message: fault.message.to_string(), line });
    }
    let mut eraser = Eraser { edits, refusal: None };
    eraser.visit_program(&parsed.program);
    eraser.refusal.map_or_else(|| Ok(eraser.edits.apply()), Err)
}
