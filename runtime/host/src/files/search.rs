//! Finding lines by content.

use super::errors::WithPath;
use super::open::open_in;
use super::tree::{Entry, MAX_RESULT_BYTES, Tree};
use super::{Error, FileKind, MatchedFile, MatchedLine, SearchQuery, SearchResult, read};
use cap_std::fs::OpenOptions;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use ignore::WalkState;
use parking_lot::Mutex;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use tokio_util::sync::CancellationToken;

/// The search of a file stops at the first line that is longer than this.
const MAX_BUFFER_BYTES: usize = 64 << 20;
const TRUNCATION_MARK: &str = "... [line cut]";

pub fn search(tree: Tree, query: &SearchQuery) -> Result<SearchResult, Error> {
    let search = &Search { query, stop: tree.stop.clone(), found: Mutex::default() };
    let matcher = matcher(&query.pattern)?;
    if read::stat(&tree.root)?.is_some_and(|root| root.kind == FileKind::Directory) {
        tree.visit(|| {
            let (mut searcher, matcher) = (searcher(), matcher.clone());
            move |entry: Entry<'_>| {
                if let Ok(file) = open_in(entry.folder, entry.name, OpenOptions::new().read(true)) {
                    _ = search.file(&mut searcher, &matcher, file, entry.relative);
                }
                WalkState::Continue
            }
        })?;
    } else {
        let (file, _) = read::open(&tree.root)?;
        search.file(&mut searcher(), &matcher, file, Path::new("")).at(tree.root.as_ref())?;
    }
    let Results { mut files, truncated, .. } = std::mem::take(&mut *search.found.lock());
    files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(SearchResult { files, truncated, extra: None })
}

fn matcher(pattern: &str) -> Result<RegexMatcher, Error> {
    // `crlf` lets `$` match before `\r\n`; lines are still split at `\n`.
    let built = RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(pattern);
    built.map_err(|error| {
        let remedy = "a match lies within one line, and a literal ( [ { . * + ? needs a \\ before it";
        Error::new("SEARCH_INVALID_PATTERN", format!("{error}\n{remedy}"))
    })
}

fn searcher() -> Searcher {
    SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_BUFFER_BYTES)).build()
}

struct Search<'a> {
    query: &'a SearchQuery,
    stop: CancellationToken,
    found: Mutex<Results>,
}

#[derive(Default)]
struct Results {
    files: Vec<MatchedFile>,
    counts: Counts,
    truncated: bool,
}

#[derive(Default)]
struct Counts {
    lines: u64,
    bytes: usize,
}

impl Counts {
    /// Counts a line, and says whether it is still within the limits.
    fn try_add(&mut self, line: &MatchedLine, query: &SearchQuery) -> bool {
        self.lines += 1;
        self.bytes += line.text.len();
        self.lines <= query.limit.into() && self.bytes <= MAX_RESULT_BYTES
    }
}

impl Search<'_> {
    fn file(&self, searcher: &mut Searcher, matcher: &RegexMatcher, file: File, relative: &Path) -> io::Result<()> {
        let mut sink = LineSink { query: self.query, lines: Vec::new(), counts: Counts::default() };
        let searched = searcher.search_reader(matcher, CancellableReader(file, &self.stop), &mut sink);
        let mut lines = sink.lines;
        if !lines.is_empty() {
            let (path, mut found) = (relative.to_string_lossy().into_owned(), self.found.lock());
            found.counts.bytes += path.len();
            let fitting = lines.iter().take_while(|line| found.counts.try_add(line, self.query)).count();
            if fitting < lines.len() {
                lines.truncate(fitting);
                found.truncated = true;
                self.stop.cancel();
            }
            found.files.extend((fitting > 0).then_some(MatchedFile { path, lines }));
        }
        searched
    }
}

/// Collects the matches in one file. It takes one line more than the limit, which is how the total is known to be
/// truncated.
struct LineSink<'a> {
    query: &'a SearchQuery,
    lines: Vec<MatchedLine>,
    counts: Counts,
}

impl Sink for LineSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let text = format_line(found.bytes(), self.query.max_line_bytes as usize);
        let line = MatchedLine { number: found.line_number().unwrap_or_default(), text };
        let more = self.counts.try_add(&line, self.query);
        self.lines.push(line);
        Ok(more)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.lines.clear();
        Ok(false)
    }
}

fn format_line(line: &[u8], max_bytes: usize) -> String {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let text = String::from_utf8_lossy(&line[..line.len().min(max_bytes.saturating_add(4))]);
    if text.len() <= max_bytes {
        text.into()
    } else {
        [&text[..text.floor_char_boundary(max_bytes)], TRUNCATION_MARK].concat()
    }
}

/// Lets a search end in the middle of a huge file.
struct CancellableReader<'a>(File, &'a CancellationToken);

impl Read for CancellableReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("the search was stopped")) } else { self.0.read(buffer) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_loses_its_ending_and_is_cut_between_characters() {
        for (line, expected) in [
            (&b"abcd\r\n"[..], "abcd"),
            (b"a\xff\n", "a\u{fffd}"),
            (b"abcde", "abcd... [line cut]"),
            ("ab中文".as_bytes(), "ab... [line cut]"),
        ] {
            assert_eq!(format_line(line, 4), expected);
        }
    }
}
