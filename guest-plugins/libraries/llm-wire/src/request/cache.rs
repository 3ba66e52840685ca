use std::any::Any;
use std::collections::VecDeque;

const MAX_ENTRIES: usize = 256;

/// The key includes the provider and the model, because they decide the encoding.
#[derive(PartialEq)]
pub struct Key {
    pub generation: u64,
    pub start: u32,
    pub provider: String,
    pub model: String,
}

/// Encoded histories, least recently used first. The latest one is kept whatever its size.
pub struct Cache {
    entries: VecDeque<Entry>,
    max_bytes: usize,
}

struct Entry {
    key: Key,
    count: u32,
    size: usize,
    transcript: Box<dyn Any>,
}

impl Cache {
    pub const fn new(max_bytes: usize) -> Self {
        Self { entries: VecDeque::new(), max_bytes }
    }

    /// Removes and returns a transcript of at most `count` messages. Until it is put back, another request for the same
    /// history starts a new transcript.
    pub fn take(&mut self, key: &Key, count: u32) -> Option<Box<dyn Any>> {
        let found = self.entries.iter().rposition(|entry| entry.key == *key && entry.count <= count)?;
        self.entries.remove(found).map(|entry| entry.transcript)
    }

    pub fn put(&mut self, key: Key, count: u32, size: usize, transcript: Box<dyn Any>) {
        self.entries.retain(|entry| entry.key != key);
        let mut bytes = size + self.entries.iter().map(|entry| entry.size).sum::<usize>();
        while (bytes > self.max_bytes || self.entries.len() >= MAX_ENTRIES)
            && let Some(oldest) = self.entries.pop_front()
        {
            bytes -= oldest.size;
        }
        self.entries.push_back(Entry { key, count, size, transcript });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_entry_is_evicted_and_a_longer_transcript_is_not_returned() {
        let key = |generation| Key { generation, start: 0, provider: "p".into(), model: "m".into() };
        let mut cache = Cache::new(20);
        (1..=3).for_each(|generation| cache.put(key(generation), 2, 10, Box::new(())));
        assert!(cache.take(&key(1), 2).is_none() && cache.take(&key(2), 1).is_none());
        assert!(cache.take(&key(2), 2).is_some() && cache.take(&key(3), 9).is_some());
    }
}
