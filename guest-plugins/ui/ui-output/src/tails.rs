//! The ends of one session's output streams, in bounded memory.

use std::collections::VecDeque;

pub const MAX_TAIL_BYTES: usize = 32 << 10;
const MAX_STREAMS: usize = 256;

/// The stream that was written to last comes last.
#[derive(Default)]
pub struct Tails(VecDeque<Tail>);

struct Tail {
    id: String,
    bytes: VecDeque<u8>,
    written: u64,
}

impl Tails {
    /// Adds `bytes`, which follow `skipped` others that were too many to keep.
    pub fn push(&mut self, id: String, skipped: u64, bytes: &[u8]) {
        let known = self.0.iter().rposition(|tail| tail.id == id).and_then(|index| self.0.remove(index));
        let mut tail = known.unwrap_or(Tail { id, bytes: VecDeque::new(), written: 0 });
        tail.written += skipped + bytes.len() as u64;
        tail.bytes.extend(bytes);
        tail.bytes.drain(..tail.bytes.len().saturating_sub(MAX_TAIL_BYTES));
        self.0.push_back(tail);
        self.0.drain(..self.0.len().saturating_sub(MAX_STREAMS));
    }

    fn find(&self, id: &str) -> Option<&Tail> {
        self.0.iter().rfind(|tail| tail.id == id)
    }

    pub fn written(&self, id: &str) -> u64 {
        self.find(id).map_or(0, |tail| tail.written)
    }

    /// The text as a terminal would have left it, and whether its start is missing.
    pub fn shown(&self, id: &str) -> (String, bool) {
        let Some(tail) = self.find(id) else { return Default::default() };
        let (bytes, is_cut) = (Vec::from(tail.bytes.clone()), tail.written > tail.bytes.len() as u64);
        let text = String::from_utf8_lossy(&bytes);
        let whole_lines = text.split_once('\n').map(|(_, rest)| rest).filter(|rest| is_cut && !rest.is_empty());
        (Vec::from_iter(whole_lines.unwrap_or(&text).split('\n').map(last_frame)).join("\n"), is_cut)
    }
}

fn last_frame(line: &str) -> String {
    // The library drops tabs along with the other control characters.
    let plain = |frame: &str| Vec::from_iter(frame.split('\t').map(strip_ansi_escapes::strip_str)).join("\t");
    line.rsplit('\r').map(plain).find(|frame| !frame.is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_and_earlier_frames_are_dropped() {
        let mut tails = Tails::default();
        tails.push("a".into(), 0, b"\x1b[31mred\x1b[0m\tx\r\n1%\r2");
        tails.push("b".into(), 0, b"other");
        tails.push("a".into(), 0, b"%\r\x1b[K");
        assert_eq!(tails.shown("a"), ("red\tx\n2%".into(), false));
    }

    #[test]
    fn a_long_stream_keeps_its_last_whole_lines_and_old_streams_make_room() {
        let mut tails = Tails::default();
        (0..20_000).for_each(|line| tails.push("long".into(), 0, format!("{line:06}\n").as_bytes()));
        let (text, is_cut) = tails.shown("long");
        assert!(is_cut && text.ends_with("019999\n") && text.len() <= MAX_TAIL_BYTES && text.len() % 7 == 0);
        (0..MAX_STREAMS).for_each(|id| tails.push(id.to_string(), 0, b"x"));
        assert_eq!((tails.written("long"), tails.written("0")), (0, 1));
    }
}
