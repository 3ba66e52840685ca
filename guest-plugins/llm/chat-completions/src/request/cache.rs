use super::transcript::Transcript;
use std::collections::VecDeque;

const MAX_ENTRIES: usize = 256;

/// The provider and the model decide the dialect.
#[derive(PartialEq)]
pub struct Key {
    pub generation: u64,
    pub start: u32,
    pub provider: String,
    pub model: String,
}

/// Encoded histories, the least recently used first. The latest stays whatever its size.
pub struct Cache {
    entries: VecDeque<(Key, Transcript)>,
    max_bytes: usize,
}

impl Cache {
    pub const fn new(max_bytes: usize) -> Self {
        Self { entries: VecDeque::new(), max_bytes }
    }

    /// Lends out a transcript of at most `count` messages. Another request for it meanwhile starts its own.
    pub fn take(&mut self, key: &Key, count: u32) -> Option<Transcript> {
        let found = self.entries.iter().rposition(|(other, history)| other == key && history.count() <= count)?;
        self.entries.remove(found).map(|(_, history)| history)
    }

    pub fn put(&mut self, key: Key, history: Transcript) {
        self.entries.retain(|(other, _)| *other != key);
        let mut bytes = history.size() + self.entries.iter().map(|(_, kept)| kept.size()).sum::<usize>();
        while (bytes > self.max_bytes || self.entries.len() >= MAX_ENTRIES)
            && let Some((_, oldest)) = self.entries.pop_front()
        {
            bytes -= oldest.size();
        }
        self.entries.push_back((key, history));
    }
}
