//! Drops the frames of a progress bar, which a terminal would have drawn over. Each frame starts with a `\r`.

/// A line with no more frames than this stays as it is.
const MAX_KEPT_FRAMES: usize = 8;
const MAX_HELD_BYTES: usize = 16 << 10;

#[derive(Clone, Default)]
pub struct Frames {
    /// The current line from its first `\r` on, without the frames that were dropped.
    held: Vec<u8>,
    dropped: usize,
    /// Whether the line has text before `held`.
    is_mid_line: bool,
}

impl Frames {
    pub fn push(&mut self, mut bytes: &[u8], emit: &mut impl FnMut(&[u8])) {
        while !bytes.is_empty() {
            if self.held.is_empty() {
                let plain;
                (plain, bytes) = bytes.split_at(memchr::memchr(b'\r', bytes).unwrap_or(bytes.len()));
                self.is_mid_line = plain.last().map_or(self.is_mid_line, |last| *last != b'\n');
                emit(plain);
            }
            let line;
            (line, bytes) = bytes.split_at(memchr::memchr(b'\n', bytes).map_or(bytes.len(), |end| end + 1));
            self.held.extend_from_slice(line);
            if self.held.len() > MAX_HELD_BYTES {
                self.drop_all_but_the_last();
            }
            if line.ends_with(b"\n") || self.held.len() > MAX_HELD_BYTES {
                self.flush(emit);
            }
        }
    }

    /// Emits what is held back.
    pub fn flush(&mut self, emit: &mut impl FnMut(&[u8])) {
        self.drop_all_but_the_last();
        if self.dropped == 0 {
            emit(&self.held);
        } else {
            let start = if self.is_mid_line { "\n" } else { "" };
            emit(format!("{start}[{} progress frames omitted]\n", self.dropped).as_bytes());
            emit(&self.held[1..]);
        }
        let is_mid_line = self.held.last().map_or(self.is_mid_line, |last| *last != b'\n');
        *self = Self { is_mid_line, ..Self::default() };
    }

    fn drop_all_but_the_last(&mut self) {
        let has_text = |start: &usize| {
            self.held[start + 1..].iter().take_while(|byte| **byte != b'\r').any(|byte| !byte.is_ascii_whitespace())
        };
        let starts = Vec::from_iter(memchr::memchr_iter(b'\r', &self.held).filter(has_text));
        if let Some((last, earlier)) = starts.split_last().filter(|_| self.dropped + starts.len() > MAX_KEPT_FRAMES) {
            self.dropped += earlier.len();
            self.held.drain(..*last);
        }
    }
}
