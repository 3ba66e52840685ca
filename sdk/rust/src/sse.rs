//! Server-sent events, from bytes split anywhere. Buffers are reused, so an event allocates nothing.

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Default)]
pub struct Events {
    unfinished_line: Vec<u8>,
    /// The last bytes ended in CR, so an LF that follows belongs to it.
    after_cr: bool,
    name: Vec<u8>,
    data: Vec<u8>,
    /// The id of the event that has yet to end.
    id: Option<String>,
    /// The id of the last whole event that had one, from which a broken stream can be resumed.
    pub last_id: Option<String>,
    /// How long the server wants a client to wait before it resumes.
    pub retry_ms: Option<u64>,
}

impl Events {
    /// Calls `on_event` with the name and data of each event that `bytes` completes, unless its data is blank.
    pub fn feed<E>(
        &mut self,
        mut bytes: &[u8],
        on_event: &mut impl FnMut(&[u8], &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        while !bytes.is_empty() {
            bytes = self.feed_one(bytes, on_event)?;
        }
        Ok(())
    }

    /// Like [`Events::feed`], but stops after one event at most, and returns the bytes that it has not read.
    pub fn feed_one<'a, E>(
        &mut self,
        mut bytes: &'a [u8],
        on_event: &mut impl FnMut(&[u8], &[u8]) -> Result<(), E>,
    ) -> Result<&'a [u8], E> {
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) else {
                self.unfinished_line.extend_from_slice(bytes);
                return Ok(&[]);
            };
            if self.unfinished_line.is_empty() {
                self.line(&bytes[..end], on_event)?;
            } else {
                let mut line = std::mem::take(&mut self.unfinished_line);
                line.extend_from_slice(&bytes[..end]);
                self.line(&line, on_event)?;
            }
            self.after_cr = bytes[end..] == *b"\r";
            bytes = &bytes[end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 }..];
            if self.data.is_empty() {
                break;
            }
        }
        Ok(bytes)
    }

    /// Whether the next byte starts an event, so that the caller may handle whole events by itself and leave them out.
    pub fn is_between_events(&self) -> bool {
        self.pending() == 0 && self.name.is_empty() && self.id.is_none() && !self.after_cr
    }

    /// How many bytes wait for their event to end.
    pub fn pending(&self) -> usize {
        self.unfinished_line.len() + self.data.len()
    }

    fn line<E>(&mut self, line: &[u8], on_event: &mut impl FnMut(&[u8], &[u8]) -> Result<(), E>) -> Result<(), E> {
        let line = without_bom(line);
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if line.is_empty() {
            if !self.data.trim_ascii().is_empty() {
                on_event(&self.name, self.data.trim_ascii())?;
            }
            self.last_id = self.id.take().or(self.last_id.take());
            self.name.clear();
            self.data.clear();
        } else if let Some(name) = line.strip_prefix(b"event:") {
            self.name = name.trim_ascii().into();
        } else if let Some(id) = line.strip_prefix(b"id:") {
            self.id = Some(String::from_utf8_lossy(id.trim_ascii()).into());
        } else if let Some(wait) = line.strip_prefix(b"retry:") {
            self.retry_ms = String::from_utf8_lossy(wait.trim_ascii()).parse().ok().or(self.retry_ms);
        } else if let Some(error) = line.strip_prefix(b"error:") {
            // This field is not in the standard, but some versions of llama.cpp report errors with it.
            on_event(b"error", error.trim_ascii())?;
        }
        Ok(())
    }
}

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes)
}

/// Whether a body, perhaps cut short, begins as a stream of events does.
pub fn could_be_events(body: &[u8]) -> bool {
    let starts: [&[u8]; 5] = [b":", b"data:", b"event:", b"id:", b"retry:"];
    starts.iter().any(|start| body.starts_with(start) || start.starts_with(body))
}
