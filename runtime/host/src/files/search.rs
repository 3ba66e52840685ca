//! Finding lines by content.

use super::errors::WithPath;
use super::open::open_in;
use super::skipped::{Reason, Skipped};
use super::tree::{Entry, MAX_RESULT_BYTES, Tree};
use super::{Error, FileKind, MatchedFile, MatchedLine, SearchQuery, SearchResult, long_line, options, read};
use crate::secrets::{Secrets, Table};
use cap_std::fs::OpenOptions;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::WalkState;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// The buffer of each thread. A file that needs more, for a long line or a multiline search, waits for its turn.
const THREAD_BUFFER_BYTES: usize = 512 << 10;
/// Such a file is read whole up to this size, since a buffer that grows in steps takes several times as much.
const WHOLE_FILE_BYTES: u64 = 16 << 20;
/// A file that needs more than this is skipped.
const MAX_BUFFER_BYTES: usize = 64 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    context: usize,
    multiline: bool,
    counts_only: bool,
    include_ignored: bool,
    max_bytes: Option<usize>,
}

pub fn search(tree: Tree, query: &SearchQuery, secrets: Option<(Arc<Table>, Secrets)>) -> Result<SearchResult, Error> {
    let (stop, skipped, options) = (tree.stop.clone(), tree.skipped.clone(), options(&query.extra)?);
    let search = &Search {
        query,
        root: tree.root.real.clone(),
        secrets,
        options,
        stop,
        skipped,
        found: Mutex::default(),
        large_buffer: Mutex::default(),
    };
    let matcher = matcher(&query.pattern, search.options.multiline)?;
    if read::stat(&tree.root)?.is_some_and(|root| root.kind == FileKind::Directory) {
        Tree { skip_ignored: !search.options.include_ignored, ..tree }.visit(|| {
            let (mut searcher, matcher) = (search.searcher(THREAD_BUFFER_BYTES), matcher.clone());
            move |entry: Entry<'_>| {
                let file = open_in(entry.folder, entry.name, OpenOptions::new().read(true));
                if file.and_then(|file| search.file(&mut searcher, &matcher, &file, entry.relative)).is_err() {
                    search.skipped.add(Reason::Unreadable, entry.relative, false);
                }
                WalkState::Continue
            }
        })?;
    } else {
        let ((file, _), mut searcher) = (read::open(&tree.root)?, search.searcher(THREAD_BUFFER_BYTES));
        search.file(&mut searcher, &matcher, &file, Path::new("")).at(tree.root.as_ref())?;
    }
    let Results { mut files, truncated, .. } = std::mem::take(&mut *search.found.lock());
    files.sort_unstable_by(|a, b| a.0.path.cmp(&b.0.path));
    let (files, details): (_, Vec<_>) = files.into_iter().unzip();
    let extra = Some(json!({"files": details, "skipped": search.skipped.to_json()}).to_string());
    Ok(SearchResult { files, truncated, extra })
}

fn matcher(pattern: &str, is_multiline: bool) -> Result<RegexMatcher, Error> {
    // `crlf` lets `$` match before `\r\n`; lines are still split at `\n`.
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true).dot_matches_new_line(is_multiline);
    // `read` hides the `\r` of a line ending, so a pattern can't be expected to name it.
    let pattern = if is_multiline { allow_crlf(pattern) } else { pattern.into() };
    builder.line_terminator((!is_multiline).then_some(b'\n')).build(&pattern).map_err(|error| {
        let remedy = "a literal ( [ { . * + ? needs a \\ before it, and only a multiline match can span lines";
        Error::new("SEARCH_INVALID_PATTERN", format!("{error}\n{remedy}"))
    })
}

/// Lets each line break outside a character class match `\r\n` too.
fn allow_crlf(pattern: &str) -> String {
    let (mut widened, mut chars, mut class_depth) = (String::new(), pattern.chars(), 0u32);
    while let Some(c) = chars.next() {
        let escaped = (c == '\\').then(|| chars.next()).flatten();
        class_depth = (class_depth + u32::from(c == '[')).saturating_sub(u32::from(c == ']'));
        if class_depth == 0 && (c == '\n' || escaped == Some('n')) {
            widened += r"(?:\r?\n)";
        } else {
            widened.extend([c].into_iter().chain(escaped));
        }
    }
    widened
}

struct Search<'a> {
    query: &'a SearchQuery,
    root: PathBuf,
    secrets: Option<(Arc<Table>, Secrets)>,
    options: Options,
    stop: CancellationToken,
    skipped: Arc<Skipped>,
    found: Mutex<Results>,
    /// Locked while a thread needs more than its own buffer.
    large_buffer: Mutex<Vec<u8>>,
}

#[derive(Default)]
struct Results {
    files: Vec<(MatchedFile, Details)>,
    counts: Counts,
    truncated: bool,
}

#[derive(Default, Serialize)]
struct Details {
    /// How many lines match.
    matches: u64,
    /// The numbers of the lines that are only context.
    context: Vec<u64>,
}

#[derive(Default)]
struct Counts {
    items: u64,
    bytes: usize,
}

impl Counts {
    /// Counts a line or a file, and says whether it is still within the limits.
    fn try_add(&mut self, text: &str, search: &Search) -> bool {
        self.items += 1;
        self.bytes += text.len();
        let max_bytes = search.options.max_bytes.unwrap_or(usize::MAX).min(MAX_RESULT_BYTES);
        self.items <= search.query.limit.into() && self.bytes <= max_bytes
    }
}

impl Search<'_> {
    fn searcher(&self, buffer_bytes: usize) -> Searcher {
        let context = if self.options.counts_only { 0 } else { self.options.context };
        let mut builder = SearcherBuilder::new();
        builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(buffer_bytes));
        builder.multi_line(self.options.multiline).before_context(context).after_context(context).build()
    }

    fn file(
        &self,
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
        mut file: &File,
        relative: &Path,
    ) -> io::Result<()> {
        let table = self.secrets.as_ref().map(|(table, secrets)| {
            let real = if relative.as_os_str().is_empty() { self.root.clone() } else { self.root.join(relative) };
            secrets.with_those_in(&real).unwrap_or_else(|| table.clone())
        });
        let lacks_room = |error: &io::Error| error.raw_os_error().is_none() && !self.stop.is_cancelled();
        let stream = |searcher: &mut Searcher, file| {
            self.scan(matcher, &table, |sink| {
                searcher.search_reader(matcher, CancellableReader(file, &self.stop), sink)
            })
        };
        let mut searched = stream(searcher, file);
        if searched.as_ref().is_err_and(lacks_room) {
            let (mut whole, size) = (self.large_buffer.lock(), file.metadata()?.len());
            let mut searcher = self.searcher(MAX_BUFFER_BYTES);
            file.rewind()?;
            searched = if size > WHOLE_FILE_BYTES {
                stream(&mut searcher, file)
            } else {
                whole.clear();
                whole.reserve_exact(size as usize);
                file.take(size).read_to_end(&mut whole)?;
                self.scan(matcher, &table, |sink| searcher.search_slice(matcher, &whole, sink))
            };
        }
        match searched {
            Ok(sink) if sink.is_binary => self.skipped.add(Reason::Binary, relative, false),
            Ok(sink) if sink.details.matches > 0 => self.add(relative, sink),
            Err(error) if lacks_room(&error) => self.skipped.add(Reason::TooLarge, relative, false),
            Err(error) if !self.stop.is_cancelled() => return Err(error),
            _ => {}
        }
        Ok(())
    }

    fn scan<'a>(
        &'a self,
        matcher: &'a RegexMatcher,
        table: &Option<Arc<Table>>,
        search: impl FnOnce(&mut LineSink<'a>) -> io::Result<()>,
    ) -> io::Result<LineSink<'a>> {
        let (lines, details, counts) = Default::default();
        let mut sink =
            LineSink { search: self, matcher, table: table.clone(), lines, details, counts, is_binary: false };
        search(&mut sink).map(|()| sink)
    }

    fn add(&self, relative: &Path, LineSink { mut lines, details, .. }: LineSink) {
        let (path, mut found) = (relative.to_string_lossy().into_owned(), self.found.lock());
        let is_whole = if self.options.counts_only {
            found.counts.try_add(&path, self)
        } else {
            found.counts.bytes += path.len();
            let fitting = lines.iter().take_while(|line| found.counts.try_add(&line.text, self)).count();
            lines.split_off(fitting).is_empty()
        };
        if !is_whole {
            found.truncated = true;
            self.stop.cancel();
        }
        found.files.extend((is_whole || !lines.is_empty()).then_some((MatchedFile { path, lines }, details)));
    }
}

/// Collects the matches in one file. It takes one line more than the limit, which is how the total is known to be
/// truncated.
struct LineSink<'a> {
    search: &'a Search<'a>,
    matcher: &'a RegexMatcher,
    /// The secrets to mask.
    table: Option<Arc<Table>>,
    lines: Vec<MatchedLine>,
    details: Details,
    counts: Counts,
    is_binary: bool,
}

impl LineSink<'_> {
    fn push(&mut self, number: u64, line: &[u8]) -> bool {
        if self.search.options.counts_only {
            return true;
        }
        let find = |line: &[u8]| self.matcher.find(line).ok().flatten().map_or(0, |found| found.start());
        let line = self.table.as_ref().map_or(line.into(), |table| table.mask(line));
        let text = long_line::shown(&line, self.search.query.max_line_bytes as usize, find);
        let has_room = self.counts.try_add(&text, self.search);
        self.lines.push(MatchedLine { number, text });
        has_room
    }
}

impl Sink for LineSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        Ok((found.line_number().unwrap_or_default()..).zip(found.lines()).all(|(number, line)| {
            self.details.matches += 1;
            self.push(number, line)
        }))
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        let number = context.line_number().unwrap_or_default();
        self.details.context.push(number);
        Ok(self.push(number, context.bytes()))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(false)
    }
}

/// Lets a search end in the middle of a huge file.
struct CancellableReader<'a>(&'a File, &'a CancellationToken);

impl Read for CancellableReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("the search was stopped")) } else { self.0.read(buffer) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_line_break_outside_a_class_is_widened() {
        assert_eq!(super::allow_crlf("a\\n+[^\\n]\\\\n\\[\n"), r"a(?:\r?\n)+[^\n]\\n\[(?:\r?\n)");
    }
}
