//! Colours code.

use super::{DIM, Line, PLAIN, Span, Style, TAB, span};
use std::cell::RefCell;
use synoptic::{Highlighter, TokOpt};

/// Longer lines and blocks are left plain, since they would take too long.
const MAX_LINE_BYTES: usize = 500;
const MAX_LINES: usize = 2000;

/// The block that was last coloured. A block that streams is asked for again and again, a little longer each time.
struct Block {
    extension: String,
    lines: Vec<String>,
    highlighter: Highlighter,
}

thread_local!(static LAST: RefCell<Option<Block>> = const { RefCell::new(None) });

/// Colours `code`, and gives its lines from the index `first` on. `language` is a name or a file's extension.
pub fn lines(language: &str, code: &[&str], first: usize) -> Vec<Line> {
    let (extension, known) = (extension_of(language), &code[..code.len().min(MAX_LINES)]);
    let reused = LAST.take().filter(|block| {
        // The last line may have grown.
        let settled = &block.lines[..block.lines.len().saturating_sub(1)];
        block.extension == extension && block.lines.len() <= known.len() && settled.iter().eq(&known[..settled.len()])
    });
    let mut block = reused.unwrap_or_else(|| {
        let highlighter =
            synoptic::from_extension(&extension, TAB.len()).unwrap_or_else(|| Highlighter::new(TAB.len()));
        Block { extension, lines: Vec::new(), highlighter }
    });
    block.extend(known);
    let line = |(index, text): (usize, &&str)| match index < MAX_LINES && text.len() <= MAX_LINE_BYTES {
        true => Line::from_iter(block.highlighter.line(index, text).into_iter().map(styled)),
        false => span(text, PLAIN).into(),
    };
    let lines = code.iter().enumerate().skip(first).map(line).collect();
    LAST.set(Some(block));
    lines
}

impl Block {
    fn extend(&mut self, code: &[&str]) {
        for (index, line) in code.iter().enumerate().skip(self.lines.len().saturating_sub(1)) {
            let read = if line.len() <= MAX_LINE_BYTES { line } else { "" };
            match self.lines.get(index) {
                Some(known) if known == line => continue,
                Some(_) => self.highlighter.edit(index, read),
                None => self.highlighter.append(read),
            }
            self.lines.splice(index.., [line.to_string()]);
        }
    }
}

fn styled(token: TokOpt) -> Span {
    let (text, kind) = match &token {
        TokOpt::Some(text, kind) => (text, kind.as_str()),
        TokOpt::None(text) => (text, ""),
    };
    let style = match kind {
        "comment" => DIM,
        "keyword" | "tag" | "heading" => Style::new().magenta(),
        "string" | "character" | "insertion" => Style::new().green(),
        "digit" | "boolean" | "struct" | "type" | "key" | "table" | "attribute" => Style::new().cyan(),
        "function" | "macro" => Style::new().blue(),
        "deletion" => Style::new().red(),
        _ => PLAIN,
    };
    span(text, style)
}

fn extension_of(language: &str) -> String {
    let name = language.split([' ', ',', '{']).next().unwrap_or_default().to_lowercase();
    let extension = match name.as_str() {
        "rust" => "rs",
        "python" | "python3" => "py",
        "javascript" | "jsx" | "mjs" | "cjs" => "js",
        "typescript" => "ts",
        "golang" => "go",
        "csharp" | "c#" => "cs",
        "kotlin" => "kt",
        "haskell" => "hs",
        "perl" => "pm",
        "shell" | "zsh" | "console" => "sh",
        "jsonc" | "jsonl" => "json",
        "patch" => "diff",
        other => other,
    };
    extension.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::{clean, plain};
    use proptest::prelude::*;

    #[test]
    fn a_block_that_grows_is_coloured_as_if_it_came_whole() {
        lines("rust", &["/* a", "b *"], 0);
        let grown = lines("rust", &["/* a", "b */ fn", "x"], 1);
        assert_eq!(grown[0].spans[0], Span::styled("b */", DIM));
        assert!(grown[0].spans.contains(&Span::styled("fn", Style::new().magenta())));
        LAST.take();
        assert_eq!(grown, lines("Rust,ignore", &["/* a", "b */ fn", "x"], 1));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn colouring_keeps_the_text(
            language in "(rs|py|js|sh|yaml|html|md|none)",
            code in "(a|fn| |\t|\n|\"|'|`|\\\\|/\\*|\\*/|#|\\$|\\{|\\}|<|>|\\(|1|漢|e\u{301}|👩‍🔬){0,40}",
        ) {
            let code = Vec::from_iter(code.lines());
            let shown = Vec::from_iter(lines(&language, &code, 0).iter().map(plain));
            prop_assert_eq!(shown, Vec::from_iter(code.into_iter().map(clean)));
        }
    }
}
