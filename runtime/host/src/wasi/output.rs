//! Turns a stream of bytes into log lines.

use super::log_info;
use bytes::Bytes;
use dsh_kernel::Instance;
use parking_lot::Mutex;
use std::sync::Arc;
use wasmtime_wasi::async_trait;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

/// A longer line is logged in pieces.
const MAX_LINE_BYTES: usize = 4096;
const MAX_WRITE_BYTES: usize = 64 << 10;

/// Clones share the unfinished line, which is logged when the last is dropped.
#[derive(Clone)]
pub struct Lines(Arc<Mutex<Splitter>>);

impl Lines {
    pub fn logged_by(instance: Arc<Instance>) -> Self {
        Self(Arc::new(Mutex::new(Splitter { line: Vec::new(), emit: Box::new(move |line| log_info(&instance, line)) })))
    }
}

impl OutputStream for Lines {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > MAX_WRITE_BYTES {
            return Err(StreamError::trap("it printed more at once than `check-write` allowed"));
        }
        self.0.lock().push(&bytes);
        Ok(())
    }

    /// A flush does not end the line, since C libraries flush after every write.
    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

#[async_trait]
impl Pollable for Lines {
    async fn ready(&mut self) {}
}

struct Splitter {
    line: Vec<u8>,
    emit: Box<dyn FnMut(&str) + Send>,
}

impl Splitter {
    fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            // A long line is split at the start of a character, unless the bytes are not UTF-8.
            let room = if byte & 0xc0 == 0x80 { MAX_LINE_BYTES } else { MAX_LINE_BYTES - 3 };
            if byte == b'\n' || self.line.len() >= room {
                self.end_line();
            }
            self.line.extend((byte != b'\n').then_some(byte));
        }
    }

    fn end_line(&mut self) {
        let text = String::from_utf8_lossy(&self.line);
        let text = text.trim_end_matches('\r');
        if !text.is_empty() {
            (self.emit)(text);
        }
        self.line.clear();
    }
}

impl Drop for Splitter {
    fn drop(&mut self) {
        self.end_line();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(bytes: &[u8], chunk: usize) -> Vec<String> {
        let (sender, lines) = std::sync::mpsc::channel();
        let mut splitter = Splitter { line: Vec::new(), emit: Box::new(move |line| _ = sender.send(line.into())) };
        bytes.chunks(chunk).for_each(|chunk| splitter.push(chunk));
        drop(splitter);
        lines.iter().collect()
    }

    #[test]
    fn lines_are_whole_however_they_are_written() {
        for chunk in [1, 2, 100] {
            assert_eq!(lines("één\r\n\ntwo\nlast".as_bytes(), chunk), ["één", "two", "last"]);
        }
    }

    #[test]
    fn a_long_line_is_cut_between_characters_and_nothing_is_lost() {
        let text = "a🦀".repeat(3000);
        let pieces = lines(text.as_bytes(), 7);
        assert!(pieces.iter().all(|piece| piece.len() <= MAX_LINE_BYTES));
        assert_eq!(pieces.concat(), text);
        assert_eq!(lines(&[0x80; 2 * MAX_LINE_BYTES], 7).len(), 2);
    }
}
