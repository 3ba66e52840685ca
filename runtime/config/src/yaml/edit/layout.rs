//! Finds where each value and comment lies in a YAML text.
//!
//! The parser reports neither comments nor punctuation, and some of its spans run past their value. So a cursor moves
//! through the text, and the parser's events tell it which token comes next.

use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use crate::yaml::Node;

/// The byte offsets of the parts of a text in which every line ends with `\n`.
pub(super) struct Layout<'a> {
    pub text: &'a str,
    pub root: Element,
    /// Each comment, from its `#` to the end of its line.
    pub comments: Vec<Range<usize>>,
    pub anchors: Vec<AnchorMention>,
    pub aliases: Vec<AnchorMention>,
    line_starts: Vec<usize>,
}

/// An `&anchor` or an `*alias`, with the parser's id for the anchor.
pub(super) struct AnchorMention {
    pub offset: usize,
    pub id: usize,
}

/// A value as it is written.
#[derive(Default)]
pub(super) struct Element {
    /// The range includes the value's tag and anchor. It is empty for a value that is left out.
    pub range: Range<usize>,
    /// The parser's id for the value's anchor, or zero.
    pub anchor: usize,
    pub style: Style,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Style {
    /// A value that can only be replaced whole: a scalar, an alias, or a map that lacks its braces or a colon.
    #[default]
    Leaf,
    Block,
    Flow,
}

/// An item of a list, or a key of a map with its value.
pub(super) struct Entry {
    pub start: usize,
    /// The offset after the `-` or `:`. An item of a flow list has neither, and this is its start.
    pub indicator_end: usize,
    pub value: Element,
    /// The offset of the comma that follows the entry in a flow collection.
    pub comma: Option<usize>,
    /// Whether the key is `<<`.
    pub is_merge: bool,
}

impl<'a> Layout<'a> {
    /// `root` is what `text` reads as. Returns `None` if the cursor does not find a token that it expects.
    pub fn of(text: &'a str, root: &Node) -> Option<Self> {
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect();
        let (comments, anchors, aliases) = Default::default();
        let layout = Self { text, root: Element::default(), comments, anchors, aliases, line_starts };
        let mut scanner = Scanner { parser: Parser::new_from_str(text), layout, cursor: 0, token_end: 0 };
        let root = scanner.stream(root.at.line())?;
        Some(Self { root, ..scanner.layout })
    }

    pub fn comment_texts(&self) -> impl Iterator<Item = &'a str> {
        self.comments.iter().map(|comment| &self.text[comment.clone()])
    }

    pub fn line_start(&self, offset: usize) -> usize {
        self.line_starts[self.line_starts.partition_point(|start| *start <= offset) - 1]
    }

    pub fn next_line_start(&self, offset: usize) -> usize {
        let next = self.line_starts.partition_point(|start| *start <= offset);
        self.line_starts.get(next).copied().unwrap_or(self.text.len())
    }

    pub fn column(&self, offset: usize) -> usize {
        offset - self.line_start(offset)
    }
}

struct Scanner<'a> {
    parser: Parser<'a, StrInput<'a>>,
    layout: Layout<'a>,
    cursor: usize,
    /// The end of the last token. The cursor may have passed whitespace and comments since.
    token_end: usize,
}

impl<'a> Scanner<'a> {
    /// Scans every document, and returns the one that starts on `root_line`, or the first if all of them are null.
    fn stream(&mut self, root_line: Option<usize>) -> Option<Element> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamStart | Event::DocumentEnd, _) => {}
                (Event::DocumentStart(is_explicit), _) => {
                    self.skip_document_prefix();
                    if is_explicit {
                        self.expect("---")?;
                    }
                }
                (Event::StreamEnd, _) => {
                    self.skip_document_prefix();
                    return Some(root.unwrap_or(Element { range: self.cursor..self.cursor, ..Element::default() }));
                }
                (event, span) => {
                    let mut element = self.element(event, span, false)?;
                    if element.range.is_empty() {
                        // New content goes after the comments of an empty document.
                        self.skip_trivia();
                        element.range = self.cursor..self.cursor;
                    }
                    if root.is_none() || root_line == Some(span.start.line()) {
                        root = Some(element);
                    }
                }
            }
        }
    }

    fn element(&mut self, event: Event<'a>, span: Span, in_flow: bool) -> Option<Element> {
        let (anchor, has_tag) = match &event {
            Event::Scalar(text, ScalarStyle::Plain, 0, None) if text.is_empty() => {
                return Some(Element { range: self.token_end..self.token_end, ..Element::default() });
            }
            Event::Scalar(.., anchor, tag) | Event::SequenceStart(anchor, tag) | Event::MappingStart(anchor, tag) => {
                (*anchor, tag.is_some())
            }
            _ => (0, false),
        };
        let start = self.skip_trivia();
        if anchor != 0 {
            self.layout.anchors.push(AnchorMention { offset: start, id: anchor });
        }
        for _ in 0..usize::from(anchor != 0) + usize::from(has_tag) {
            self.word()?;
        }
        let (style, entries) = match event {
            Event::Scalar(text, style, ..) => self.scalar(&text, style, span).map(|()| Default::default())?,
            Event::Alias(id) => {
                self.layout.aliases.push(AnchorMention { offset: start, id });
                self.word().map(|_| Default::default())?
            }
            Event::SequenceStart(..) => self.list()?,
            Event::MappingStart(..) => self.map(in_flow)?,
            _ => return None,
        };
        Some(Element { range: start..self.token_end, anchor, style, entries })
    }

    fn list(&mut self) -> Option<(Style, Vec<Entry>)> {
        let is_flow = self.eat("[").is_some();
        let mut entries = Vec::new();
        loop {
            let (event, span) = match self.next()? {
                (Event::SequenceEnd, _) if is_flow => return self.expect("]").map(|()| (Style::Flow, entries)),
                (Event::SequenceEnd, _) => return Some((Style::Block, entries)),
                next => next,
            };
            let start = self.skip_trivia();
            if !is_flow {
                self.expect("-")?;
            }
            let indicator_end = self.cursor;
            let value = self.element(event, span, is_flow)?;
            let comma = if is_flow { self.eat(",") } else { None };
            entries.push(Entry { start, indicator_end, value, comma, is_merge: false });
        }
    }

    fn map(&mut self, in_flow: bool) -> Option<(Style, Vec<Entry>)> {
        let has_braces = self.eat("{").is_some();
        let mut style = match (has_braces, in_flow) {
            (true, _) => Style::Flow,
            (false, false) => Style::Block,
            // The map is the pair in `[key: value]`.
            (false, true) => Style::Leaf,
        };
        let mut entries = Vec::new();
        loop {
            let (event, span) = match self.next()? {
                (Event::MappingEnd, _) if has_braces => return self.expect("}").map(|()| (style, entries)),
                (Event::MappingEnd, _) => return Some((style, entries)),
                next => next,
            };
            let start = self.skip_trivia();
            if self.rest().strip_prefix('?').is_some_and(|rest| rest.starts_with(is_whitespace)) {
                self.advance(1)?;
            }
            let is_merge = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<");
            self.element(event, span, in_flow || has_braces)?;
            if self.eat(":").is_none() {
                style = Style::Leaf;
            }
            let indicator_end = self.token_end;
            let (event, span) = self.next()?;
            let value = self.element(event, span, in_flow || has_braces)?;
            let comma = if has_braces { self.eat(",") } else { None };
            entries.push(Entry { start, indicator_end, value, comma, is_merge });
        }
    }

    fn scalar(&mut self, value: &str, style: ScalarStyle, span: Span) -> Option<()> {
        if style == ScalarStyle::Plain && value.is_empty() {
            return Some(());
        }
        self.skip_trivia();
        let length = match style {
            // A plain scalar has no escapes, so its text differs from its value only in whitespace.
            ScalarStyle::Plain => {
                let count = value.chars().filter(|c| !is_whitespace(*c)).count();
                let mut visible = self.rest().char_indices().filter(|(_, c)| !is_whitespace(*c));
                visible.nth(count.checked_sub(1)?).map(|(offset, last)| offset + last.len_utf8())?
            }
            ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => quoted_length(self.rest())?,
            ScalarStyle::Literal | ScalarStyle::Folded => {
                let keeps_blank_lines = self.word()?.contains('+');
                self.skip_line_trivia();
                // The span ends on the first line after the scalar.
                let end = *self.layout.line_starts.get(span.end.line() - 1)?;
                let body = self.layout.text.get(self.cursor..end)?;
                if keeps_blank_lines { body.strip_suffix('\n')?.len() } else { body.trim_end_matches('\n').len() }
            }
        };
        self.advance(length).map(drop)
    }

    /// Takes a tag, an anchor, an alias or the header of a block scalar.
    fn word(&mut self) -> Option<&'a str> {
        self.skip_trivia();
        let rest = self.rest();
        if rest.starts_with("!<") {
            return self.advance(rest.find('>')? + 1);
        }
        self.advance(rest.find(|c| is_whitespace(c) || ",[]{}".contains(c))?)
    }

    /// Skips the `...` markers and the directives that may come before a document.
    fn skip_document_prefix(&mut self) {
        loop {
            self.skip_trivia();
            let line = self.rest().lines().next().unwrap_or_default();
            if self.layout.column(self.cursor) != 0 {
                return;
            }
            match line.split(is_whitespace).next() {
                Some("...") => self.cursor += "...".len(),
                _ if line.starts_with('%') => self.cursor += line.len(),
                _ => return,
            }
        }
    }

    /// Skips whitespace and comments, and returns the offset of the next token.
    fn skip_trivia(&mut self) -> usize {
        self.skip_line_trivia();
        while self.rest().starts_with('\n') {
            self.cursor += 1;
            self.skip_line_trivia();
        }
        self.cursor
    }

    fn skip_line_trivia(&mut self) {
        self.cursor = self.layout.text.len() - self.rest().trim_start_matches([' ', '\t']).len();
        if self.rest().starts_with('#') {
            let end = self.layout.next_line_start(self.cursor) - 1;
            self.layout.comments.push(self.cursor..end);
            self.cursor = end;
        }
    }

    /// Takes `token` if it comes next, and returns its offset.
    fn eat(&mut self, token: &str) -> Option<usize> {
        let start = self.skip_trivia();
        self.rest().strip_prefix(token)?;
        self.advance(token.len()).map(|_| start)
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).map(drop)
    }

    fn advance(&mut self, length: usize) -> Option<&'a str> {
        let token = self.rest().get(..length)?;
        self.cursor += length;
        self.token_end = self.cursor;
        Some(token)
    }

    fn rest(&self) -> &'a str {
        &self.layout.text[self.cursor..]
    }

    fn next(&mut self) -> Option<(Event<'a>, Span)> {
        self.parser.next_event()?.ok()
    }
}

fn is_whitespace(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n')
}

/// The length of the quoted scalar that `text` starts with, quotes included.
fn quoted_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (quote, mut offset) = (*bytes.first()?, 1);
    loop {
        match (quote, bytes.get(offset..)?) {
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => offset += 2,
            (_, [byte, ..]) if *byte == quote => return Some(offset + 1),
            _ => offset += 1,
        }
    }
}
