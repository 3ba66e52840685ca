//! Renders Markdown. Rows say where in the source they start, so that a reply that streams can be printed part by part.

use super::{ACCENT, BOLD, DIM, Line, PLAIN, Span, Style, break_rows, clean, highlight, plain, slice, span, table};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};
use std::ops::Range;
use unicode_width::UnicodeWidthStr;

const RULE_WIDTH: usize = 40;
/// Deeper lists and quotes leave at least this much room for their text.
const MIN_TEXT_WIDTH: usize = 10;

pub struct Row {
    pub line: Line,
    /// Where the row starts in the source, if rendering from there gives this row and those after it.
    pub start: Option<usize>,
}

#[derive(Default)]
pub struct Rendered {
    pub rows: Vec<Row>,
    /// Where the blocks at the top level start.
    pub blocks: Vec<usize>,
}

/// Lines of code are not wrapped, so that they can be copied.
pub fn lines(source: &str, width: usize) -> Vec<Line> {
    render(source, 0, width).rows.into_iter().map(|row| row.line).collect()
}

/// Renders what lies at the byte `from` and after it.
pub fn render(source: &str, from: usize, width: usize) -> Rendered {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut renderer, mut depth) = (Renderer { source, from, width, ..Renderer::default() }, 0);
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        if depth == 0 {
            renderer.done.blocks.push(range.start);
        }
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        renderer.add(event, range);
    }
    renderer.done
}

/// What a quote or a list's item puts before its rows.
struct Margin {
    first: Option<Span>,
    rest: Span,
}

#[derive(Default)]
struct Renderer<'a> {
    source: &'a str,
    from: usize,
    width: usize,
    done: Rendered,
    needs_gap: bool,
    margins: Vec<Margin>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    styles: Vec<Style>,
    /// The address to show after each open link.
    links: Vec<Option<String>>,
    line: Line,
    /// Where each span of `line` lies in the source.
    origins: Vec<Range<usize>>,
    /// The language of the open block of code, and its lines with their places in the source.
    code: Option<(String, Vec<(String, usize)>)>,
    table: Option<(Vec<Alignment>, Vec<Vec<Line>>)>,
}

impl Renderer<'_> {
    fn add(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag, range),
            Event::Text(text) if let Some((_, code)) = &mut self.code => {
                let mut at = range.start;
                for piece in text.split_inclusive('\n') {
                    match code.last_mut().filter(|(line, _)| !line.ends_with('\n')) {
                        Some((line, _)) => line.push_str(piece),
                        None => code.push((piece.into(), at)),
                    }
                    at += piece.len();
                }
            }
            Event::Text(text) => self.text(&text, PLAIN, range),
            Event::Code(text) => {
                let ticks = self.source[range.clone()].bytes().take_while(|byte| *byte == b'`').count();
                self.text(&text, ACCENT, range.start + ticks..range.end);
            }
            Event::Html(text) => {
                self.text(text.trim_end(), PLAIN, range);
                self.end_line();
            }
            Event::InlineHtml(text) if self.table.is_some() && text.starts_with("<br") => self.text(" ", PLAIN, range),
            Event::InlineHtml(text) => self.text(&text, PLAIN, range),
            // Models mean their line breaks.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.end_block();
                self.whole([Span::styled("─".repeat(self.room().min(RULE_WIDTH)), DIM).into()], range);
                self.end_block();
            }
            Event::TaskListMarker(is_done) => {
                self.text(if is_done { "[x] " } else { "[ ] " }, DIM, range.start..range.end + 1);
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { level, .. } => {
                self.end_block();
                self.styles.push(if level <= HeadingLevel::H2 { BOLD.underlined() } else { BOLD });
            }
            Tag::BlockQuote(_) => {
                self.end_line();
                self.margins.push(Margin { first: None, rest: Span::styled("│ ", DIM) });
            }
            Tag::CodeBlock(kind) => {
                self.end_line();
                let language = if let CodeBlockKind::Fenced(language) = kind { language.into() } else { String::new() };
                self.code = Some((language, Vec::new()));
            }
            Tag::List(first) => {
                self.end_line();
                self.lists.push(first);
            }
            Tag::Item => {
                let number =
                    self.lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                let marker = number.map_or("• ".into(), |number| format!("{number}. "));
                self.margins.push(Margin { rest: " ".repeat(marker.width()).into(), first: Some(marker.into()) });
            }
            Tag::Table(alignments) => {
                self.end_line();
                self.table = Some((alignments, Vec::new()));
            }
            Tag::TableHead | Tag::TableRow => self.table.iter_mut().for_each(|(_, rows)| rows.push(Vec::new())),
            Tag::Emphasis => self.styles.push(Style::new().italic()),
            Tag::Strong => self.styles.push(BOLD),
            Tag::Strikethrough => self.styles.push(Style::new().crossed_out()),
            Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. } => {
                self.styles.push(Style::new().underlined());
                self.links.push((!matches!(link_type, LinkType::Autolink | LinkType::Email)).then(|| dest_url.into()));
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, range: Range<usize>) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_block();
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                self.margins.pop();
            }
            TagEnd::CodeBlock => self.end_code(range),
            TagEnd::List(_) => {
                self.lists.pop();
                self.needs_gap |= self.lists.is_empty();
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line);
                self.origins.clear();
                self.table.iter_mut().filter_map(|(_, rows)| rows.last_mut()).for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => {
                let (alignments, rows) = self.table.take().unwrap_or_default();
                self.whole(table::layout(rows, &alignments, self.room()), range);
                self.end_block();
            }
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => _ = self.styles.pop(),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                // The address is always shown, so that a link can't pass for another.
                let is_new = |url: &String| self.line.spans.last().is_none_or(|text| text.content != *url);
                if let Some(url) = self.links.pop().flatten().filter(is_new) {
                    let text_end = self.source[range.clone()].rfind(']').map_or(range.end, |at| range.start + at);
                    self.text(&format!(" ({url})"), DIM, text_end..range.end);
                }
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str, style: Style, origin: Range<usize>) {
        let printed = self.from.saturating_sub(origin.start);
        if printed > 0 {
            self.margin();
        }
        if origin.end > self.from {
            let style = self.styles.iter().fold(PLAIN, |sum, style| sum.patch(*style)).patch(style);
            let text = clean(text).replace('\n', " ");
            self.line.push_span(Span::styled(text[text.floor_char_boundary(printed)..].to_string(), style));
            self.origins.push(origin.start + printed..origin.end);
        }
    }

    fn end_line(&mut self) {
        let (line, origins) = (std::mem::take(&mut self.line), std::mem::take(&mut self.origins));
        let text = plain(&line);
        // Such a line may turn out to be a part of a table.
        let may_change = text.contains('|');
        let origin_of = |mut offset: usize| {
            for (span, origin) in line.spans.iter().zip(&origins) {
                match offset.checked_sub(span.content.len()) {
                    Some(rest) => offset = rest,
                    None => return Some(origin.start + offset).filter(|at| origin.contains(at) && !may_change),
                }
            }
            None
        };
        for row in break_rows(&text, self.room(), str::width).into_iter().filter(|row| !row.is_empty()) {
            let end = row.start + text[row.clone()].trim_end_matches(' ').len();
            self.push(slice(&line, row.start..end), origin_of(row.start));
        }
    }

    fn end_block(&mut self) {
        self.end_line();
        self.needs_gap = true;
    }

    fn end_code(&mut self, range: Range<usize>) {
        let (language, code) = self.code.take().unwrap_or_default();
        if range.start < self.from {
            self.margin();
        }
        if range.end > self.from {
            self.whole([span(&format!("```{language}"), DIM).into()], range.start..range.start + 1);
            let first = code.partition_point(|(_, start)| *start < self.from);
            let texts = Vec::from_iter(code.iter().map(|(line, _)| line.trim_end_matches(['\r', '\n'])));
            for (line, (_, start)) in highlight::lines(&language, &texts, first).into_iter().zip(&code[first..]) {
                self.push(line, Some(*start));
            }
            self.push(Span::styled("```", DIM).into(), None);
        }
        self.end_block();
    }

    /// Adds rows that can only be printed together.
    fn whole(&mut self, lines: impl IntoIterator<Item = Line>, origin: Range<usize>) {
        let mut start = Some(origin.start);
        match origin.end > self.from {
            true => lines.into_iter().for_each(|line| self.push(line, start.take())),
            false => _ = self.margin(),
        }
    }

    fn push(&mut self, line: Line, start: Option<usize>) {
        if std::mem::take(&mut self.needs_gap) && !self.done.rows.is_empty() {
            self.done.rows.push(Row { line: Line::default(), start: None });
        }
        let line = Line::from_iter(self.margin().into_iter().chain(line.spans));
        self.done.rows.push(Row { line, start });
    }

    /// The margin of the next row. An item's marker is given only once.
    fn margin(&mut self) -> Vec<Span> {
        self.margins.iter_mut().map(|margin| margin.first.take().unwrap_or_else(|| margin.rest.clone())).collect()
    }

    fn room(&self) -> usize {
        self.width.saturating_sub(self.margins.iter().map(|margin| margin.rest.width()).sum()).max(MIN_TEXT_WIDTH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::shown;

    #[test]
    fn blocks_have_their_margins_and_gaps() {
        let source = "# Title\nSome **bold** and `code`, in a [link](http://x).\n\n\
                      1. one\n   - nested and long enough to wrap\n2. two\n\n> quoted\n\n```rs\nlet long = \"a line that is left whole\";\n```";
        let expected = "Title\n\nSome bold and code, in a link\n(http://x).\n\n\
                        1. one\n   • nested and long enough to\n     wrap\n2. two\n\n│ quoted\n\n\
                        ```rs\nlet long = \"a line that is left whole\";\n```";
        assert_eq!(shown(&lines(source, 30)), expected);
    }

    #[test]
    fn a_table_fits_the_width() {
        let source = "| Name | N |\n|---|--:|\n| 漢字 | 1 |\n| a long name here | 200 |";
        assert_eq!(
            shown(&lines(source, 40)),
            "Name             │   N\n─────────────────┼────\n漢字             │   1\na long name here │ 200"
        );
        assert!(shown(&lines(source, 18)).ends_with("a long name  │ 200\nhere         │"));
        assert!(shown(&lines(source, 14)).starts_with("• Name: 漢字\n  N: 1\n"));
    }

    #[test]
    fn control_codes_stay_text_even_as_entities() {
        assert_eq!(
            shown(&lines("\x1b[2J &#27;c\n```\x07\n\x1bc\n```", 40)),
            "\\u{1b}[2J \\u{1b}c\n\n```\\u{7}\n\\u{1b}c\n```"
        );
    }
}
