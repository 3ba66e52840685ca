//! Splits a byte stream into lines, however the bytes are chunked, and limits how much of each line is kept.

pub struct Lines {
    limit: usize,
    /// The unfinished line. It is `None` while the rest of an overlong line is skipped.
    current: Option<Vec<u8>>,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { limit, current: Some(Vec::new()) }
    }

    /// Returns the lines that `bytes` completes. An overlong line yields `None` as soon as it exceeds the limit.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Option<Vec<u8>>> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.current.iter_mut().for_each(|line| line.extend(piece));
            lines.extend(self.current.take_if(|line| line.len() > self.limit).map(|_| None));
            if piece.ends_with(b"\n") {
                lines.extend(self.current.replace(Vec::new()).map(Some));
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_overlong_line_is_dropped_however_the_stream_is_split() {
        let stream = b"ab\n0123456789\n\ncd\nopen";
        for size in 1..=stream.len() {
            let mut lines = super::Lines::new(4);
            let read: Vec<_> = stream.chunks(size).flat_map(|piece| lines.feed(piece)).collect();
            assert_eq!(read, [Some(b"ab\n".into()), None, Some(b"\n".into()), Some(b"cd\n".into())]);
        }
    }
}
