//! Lines from bytes that are split anywhere, with a bound on what is kept of each.

pub struct Lines {
    limit: usize,
    /// Absent while the rest of a line that is too long is passed over.
    open: Option<Vec<u8>>,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { limit, open: Some(Vec::new()) }
    }

    /// Those that `bytes` completes, and `None` for one as soon as it is too long.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Option<Vec<u8>>> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.open.iter_mut().for_each(|line| line.extend(piece));
            lines.extend(self.open.take_if(|line| line.len() > self.limit).map(|_| None));
            if piece.ends_with(b"\n") {
                lines.extend(self.open.replace(Vec::new()).map(Some));
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_line_costs_only_itself_however_it_is_split() {
        let stream = b"ab\n0123456789\n\ncd\nopen";
        for size in 1..=stream.len() {
            let mut lines = super::Lines::new(4);
            let read: Vec<_> = stream.chunks(size).flat_map(|piece| lines.feed(piece)).collect();
            assert_eq!(read, [Some(b"ab\n".into()), None, Some(b"\n".into()), Some(b"cd\n".into())]);
        }
    }
}
