/// The text of one block. A character may be split between deltas, as UTF-8 or as two `\u` escapes.
#[derive(Default)]
pub struct TextBuffer {
    pub text: String,
    unfinished: Vec<u8>,
}

impl TextBuffer {
    /// Returns what `delta` added. Half of a surrogate pair is three bytes, as `serde_json` decodes it.
    pub fn push(&mut self, delta: &[u8]) -> &str {
        let start = self.text.len();
        if self.unfinished.is_empty() {
            self.decode(delta);
        } else {
            let joined = [&std::mem::take(&mut self.unfinished), delta].concat();
            self.decode(&joined);
        }
        &self.text[start..]
    }

    fn decode(&mut self, mut bytes: &[u8]) {
        loop {
            let error = match str::from_utf8(bytes) {
                Ok(text) => return self.text.push_str(text),
                Err(error) => error,
            };
            let (valid, rest) = bytes.split_at(error.valid_up_to());
            self.text.push_str(&String::from_utf8_lossy(valid));
            let ten_bits = |high: u8, low: u8| u32::from(high & 0xf) << 6 | u32::from(low & 0x3f);
            let (decoded, length) = match (rest, error.error_len()) {
                (&[0xed, a @ 0xa0..=0xaf, b, 0xed, c @ 0xb0..=0xbf, d, ..], _) => {
                    (char::from_u32(0x10000 + (ten_bits(a, b) << 10 | ten_bits(c, d))), 6)
                }
                ([0xed, 0xa0..=0xaf, _], _) | (_, None) => return self.unfinished = rest.into(),
                ([0xed, 0xa0..=0xbf, 0x80..=0xbf, ..], _) => (None, 3),
                (_, Some(length)) => (None, length),
            };
            self.text.push(decoded.unwrap_or(char::REPLACEMENT_CHARACTER));
            bytes = &rest[length..];
        }
    }
}
