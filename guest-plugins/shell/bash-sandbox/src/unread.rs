//! What a stream has written since it was last read, in bounded memory.

use crate::tail::Tail;

pub struct Unread {
    limit: usize,
    tail: Tail,
    size: u64,
    /// Whether any read has skipped bytes.
    pub has_skipped: bool,
}

impl Unread {
    pub fn new(limit: usize) -> Self {
        Self { limit, tail: Tail::new(limit), size: 0, has_skipped: false }
    }

    /// Records a write of `size` bytes. `end` holds either the whole write or at least its last `limit` bytes.
    pub fn push(&mut self, end: &[u8], size: u64) {
        self.tail.push(end);
        self.size += size;
    }

    /// Returns the unread text. While the stream `is_open`, an incomplete character is kept for the next read.
    pub fn take(&mut self, is_open: bool) -> String {
        let mut tail = std::mem::replace(&mut self.tail, Tail::new(self.limit));
        let skipped = std::mem::take(&mut self.size) - tail.bytes().len() as u64;
        if is_open {
            let unfinished = tail.split_off_unfinished();
            self.push(&unfinished, unfinished.len() as u64);
        }
        if skipped == 0 {
            return tail.text(false);
        }
        self.has_skipped = true;
        format!("[{skipped} earlier bytes skipped]\n{}", tail.text(true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn reads_add_up_to_the_stream_wherever_they_fall(text in "[aé中🙂]{0,60}", step in 1..12usize) {
            let (mut unread, mut read) = (Unread::new(16), String::new());
            for chunk in text.as_bytes().chunks(step) {
                unread.push(chunk, chunk.len() as u64);
                read += &unread.take(true);
            }
            prop_assert_eq!(read + &unread.take(false), text);
        }
    }

    #[test]
    fn a_late_read_says_how_much_it_missed() {
        let mut unread = Unread::new(4);
        unread.push(b"abcdef", 10);
        assert_eq!(unread.take(true), "[6 earlier bytes skipped]\ncdef");
        unread.push(b"gh\xff\xe4", 4);
        assert_eq!([unread.take(true), unread.take(false)], ["gh\u{fffd}", "\u{fffd}"]);
    }
}
