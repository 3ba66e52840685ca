//! Splits a byte stream into messages, however the bytes are chunked.

use crate::{json, message};
use serde_json::Value;

pub const MAX_MESSAGE_BYTES: usize = 100 << 20;
const MAX_HEADER_BYTES: usize = 8 << 10;

#[derive(Clone, Copy)]
pub enum Framing {
    /// Each message is one line. Lines that are not JSON objects are skipped, since programs print banners.
    Lines,
    /// Each message follows a `Content-Length` header.
    Headers,
}

impl Framing {
    pub fn wrap(self, message: &Value) -> String {
        let json = message.to_string();
        match self {
            Self::Lines => json + "\n",
            Self::Headers => format!("Content-Length: {}\r\n\r\n{json}", json.len()),
        }
    }
}

pub struct Reader {
    framing: Framing,
    buffer: Vec<u8>,
}

impl Reader {
    pub fn new(framing: Framing) -> Self {
        Self { framing, buffer: Vec::new() }
    }

    /// Returns the messages that `bytes` completes. After an error, the rest of the stream can't be read.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Vec<Value>, &'static str> {
        let (known, mut messages, mut start) = (self.buffer.len(), Vec::new(), 0);
        self.buffer.extend(bytes);
        match self.framing {
            Framing::Lines => {
                for end in memchr::memchr_iter(b'\n', bytes).map(|at| known + at) {
                    let line = &self.buffer[start..end];
                    let parsed = json::parse(line).map_or_else(|error| message::unreadable(line, &error), Some);
                    messages.extend(parsed.filter(Value::is_object));
                    start = end + 1;
                }
            }
            Framing::Headers => {
                while let Some((body, length)) = next_body(&self.buffer[start..])? {
                    messages.push(json::parse(body).map_err(|_| "sent a message that is not JSON")?);
                    start += length;
                }
            }
        }
        self.buffer.drain(..start);
        if self.buffer.len() > MAX_MESSAGE_BYTES { Err("sent a message of over 100 MiB") } else { Ok(messages) }
    }
}

/// Returns the body of the first complete frame, and the length of the whole frame.
fn next_body(bytes: &[u8]) -> Result<Option<(&[u8], usize)>, &'static str> {
    const MISSING_HEADER: &str = "sent something without a Content-Length header";
    let Some(end) = memchr::memmem::find(&bytes[..bytes.len().min(MAX_HEADER_BYTES)], b"\r\n\r\n") else {
        return if bytes.len() < MAX_HEADER_BYTES { Ok(None) } else { Err(MISSING_HEADER) };
    };
    let headers = String::from_utf8_lossy(&bytes[..end]).to_ascii_lowercase();
    let size = headers.lines().find_map(|line| line.strip_prefix("content-length:")?.trim().parse::<usize>().ok());
    let length = size.ok_or(MISSING_HEADER)?.saturating_add(end + 4);
    Ok(bytes.get(end + 4..length).map(|body| (body, length)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn messages_survive_any_split() {
        let messages = [json!({"a": "é\r\n\r\n"}), json!({"b": [1]})];
        for (framing, noise) in [(Framing::Lines, "a banner\r\n7\n"), (Framing::Headers, "Content-Type: x\r\n")] {
            let stream: String = messages.iter().map(|message| noise.to_string() + &framing.wrap(message)).collect();
            for size in 1..=stream.len() {
                let mut reader = Reader::new(framing);
                let read: Vec<_> =
                    stream.as_bytes().chunks(size).flat_map(|piece| reader.feed(piece).unwrap()).collect();
                assert_eq!(read, messages);
            }
        }
    }

    #[test]
    fn junk_between_headers_ends_the_stream() {
        for junk in ["hello\r\n\r\n", "Content-Length: 1\r\n\r\n{", &"x".repeat(MAX_HEADER_BYTES)] {
            assert!(Reader::new(Framing::Headers).feed(junk.as_bytes()).is_err());
        }
    }
}
