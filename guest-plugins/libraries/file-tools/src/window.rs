//! Picks the lines to show from bytes that arrive in chunks, and holds no more than it will show.

use dsh_sdk::prelude::*;

const MAX_BYTES_IN_CHAR: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub first_line: u64,
    pub max_lines: usize,
    pub max_line_chars: usize,
    /// The first line is shown whatever its size, so that a reader always advances.
    pub max_bytes: usize,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Line {
    pub number: u64,
    pub text: String,
    #[serde(skip)]
    pub is_cut: bool,
}

pub struct Window {
    bounds: Bounds,
    lines: Vec<Line>,
    bytes_shown: usize,
    full: bool,
    lines_ended: u64,
    /// Whether bytes have come since the last newline.
    in_line: bool,
    /// The start of the current line, if it is to be shown.
    current: Vec<u8>,
}

impl Window {
    pub fn new(bounds: Bounds) -> Self {
        let (lines, current) = Default::default();
        Self { bounds, lines, bytes_shown: 0, full: false, lines_ended: 0, in_line: false, current }
    }

    /// Whether all lines to show are known, so that further bytes can change only the line count.
    pub fn is_full(&self) -> bool {
        self.full
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        let Some(&last) = bytes.last() else { return };
        self.in_line = last != b'\n';
        while !self.full {
            let Some(end) = memchr::memchr(b'\n', bytes) else { return self.keep(bytes) };
            self.keep(&bytes[..end]);
            self.current.pop_if(|byte| *byte == b'\r');
            self.end_line();
            bytes = &bytes[end + 1..];
        }
        self.lines_ended += memchr::memchr_iter(b'\n', bytes).count() as u64;
    }

    /// Returns the lines to show and the total number of lines.
    pub fn finish(mut self) -> (Vec<Line>, u64) {
        if self.in_line {
            self.end_line();
        }
        (self.lines, self.lines_ended)
    }

    fn wants_current(&self) -> bool {
        !self.full && self.lines_ended + 1 >= self.bounds.first_line
    }

    /// Keeps enough of the current line to tell that it is too long, even after a final `\r` is removed.
    fn keep(&mut self, bytes: &[u8]) {
        if self.wants_current() {
            let max_kept = self.bounds.max_line_chars.saturating_add(1).saturating_mul(MAX_BYTES_IN_CHAR);
            self.current.extend_from_slice(&bytes[..bytes.len().min(max_kept - self.current.len())]);
        }
    }

    fn end_line(&mut self) {
        if self.wants_current() {
            let whole = String::from_utf8_lossy(&self.current);
            let text = truncate_line(&whole, self.bounds.max_line_chars);
            let is_cut = text != whole;
            self.bytes_shown += text.len() + 1;
            let fits = self.bytes_shown <= self.bounds.max_bytes || self.lines.is_empty();
            self.lines.extend(fits.then_some(Line { number: self.lines_ended + 1, text, is_cut }));
            self.full = !fits || self.lines.len() == self.bounds.max_lines;
            self.current.clear();
        }
        self.lines_ended += 1;
    }
}

fn truncate_line(line: &str, max_chars: usize) -> String {
    match (line.len() > max_chars).then(|| line.char_indices().nth(max_chars)).flatten() {
        Some((end, _)) => format!("{}... [line cut at {max_chars} characters]", &line[..end]),
        None => line.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const WIDE: Bounds = Bounds { first_line: 1, max_lines: 9, max_line_chars: 3, max_bytes: 999 };

    fn show(bytes: &[u8], bounds: Bounds, piece: usize) -> (String, u64) {
        let mut window = Window::new(bounds);
        bytes.chunks(piece).for_each(|piece| window.feed(piece));
        let (lines, total) = window.finish();
        (lines.iter().map(|line| format!("{}:{};", line.number, line.text)).collect(), total)
    }

    #[test]
    fn lines_are_picked_cut_and_counted() {
        for (bytes, bounds, shown, total) in [
            (&b""[..], WIDE, "", 0),
            (b"\n", WIDE, "1:;", 1),
            (b"a\r\nb\nc", WIDE, "1:a;2:b;3:c;", 3),
            (b"a\xffb\n", WIDE, "1:a\u{fffd}b;", 1),
            ("🙂🙂🙂\r\n🙂🙂🙂🙂".as_bytes(), WIDE, "1:🙂🙂🙂;2:🙂🙂🙂... [line cut at 3 characters];", 2),
            (b"a\nb\nc\nd", Bounds { first_line: 2, max_lines: 2, ..WIDE }, "2:b;3:c;", 4),
            (b"a\nb\n", Bounds { first_line: 3, ..WIDE }, "", 2),
            (b"aa\nbbb\nc\n", Bounds { max_bytes: 5, ..WIDE }, "1:aa;", 3),
            (b"aaa\nb\n", Bounds { max_bytes: 1, ..WIDE }, "1:aaa;", 2),
        ] {
            assert_eq!(show(bytes, bounds, 99), (shown.into(), total), "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn an_endless_line_takes_no_more_memory() {
        let mut window = Window::new(WIDE);
        (0..100).for_each(|_| window.feed(&[b'x'; 10_000]));
        assert!(window.current.capacity() < 100);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn pieces_may_end_anywhere(text in "(a|é|🙂|\n|\r\n|\r){0,40}", piece in 1..9usize, first_line in 1..5u64) {
            let bounds = Bounds { first_line, max_lines: 3, ..WIDE };
            let whole = show(text.as_bytes(), bounds, 999);
            prop_assert_eq!(whole.1, text.lines().count() as u64);
            prop_assert_eq!(show(text.as_bytes(), bounds, piece), whole);
        }
    }
}
