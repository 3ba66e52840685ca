//! The last bytes of a stream, in bounded memory.

pub struct Tail {
    limit: usize,
    /// The buffer grows to twice the limit before it is cut, so that a byte is moved at most once.
    buffer: Vec<u8>,
}

impl Tail {
    pub fn new(limit: usize) -> Self {
        Self { limit, buffer: Vec::new() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() / 2 >= self.limit {
            self.buffer.drain(..self.buffer.len() - self.limit);
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.buffer.len().saturating_sub(self.limit)..]
    }

    /// Removes the start of a character whose other bytes have not come yet.
    pub fn split_off_unfinished(&mut self) -> Vec<u8> {
        self.buffer.drain(..self.buffer.len().saturating_sub(self.limit));
        let last = self.buffer.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let is_unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
        let length = if is_unfinished { last.len() } else { 0 };
        self.buffer.split_off(self.buffer.len() - length)
    }

    /// Returns the bytes as text. If the stream was `cut`, the remains of a character at the cut are left out.
    pub fn text(&self, cut: bool) -> String {
        let bytes = self.bytes();
        let remnant = bytes.iter().take(3).take_while(|byte| cut && **byte & 0xc0 == 0x80).count();
        String::from_utf8_lossy(&bytes[remnant..]).into_owned()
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
        fn keeps_the_end_however_the_stream_is_split(text in "[aé中🙂]{0,60}", step in 1..40usize, limit in 1..50usize) {
            let mut tail = Tail::new(limit);
            for chunk in text.as_bytes().chunks(step) {
                tail.push(chunk);
                prop_assert!(tail.buffer.len() < 2 * limit);
            }
            prop_assert_eq!(tail.text(text.len() > limit), dsh_sdk::text::tail(&text, limit));
        }
    }

    #[test]
    fn bytes_that_are_not_text_are_marked() {
        let mut tail = Tail::new(10);
        tail.push(b"\x80a\xff");
        assert_eq!(tail.text(false), "\u{fffd}a\u{fffd}");
    }
}
