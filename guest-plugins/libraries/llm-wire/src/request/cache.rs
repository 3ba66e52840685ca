use std::any::Any;
use std::collections::VecDeque;

const MAX_ENTRIES: usize = 256;

/// The provider and the model decide the encoding.
#[derive(PartialEq)]
pub struct Key {
    pub generation: u64,
    pub start: u32,
    pub provider: String,
    pub model: String,
}

/// Encoded histories, the least recently used first. The latest stays whatever its size.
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

    /// Lends out a transcript of at most `count` messages. Another request for it meanwhile starts its own.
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
    fn it_drops_the_oldest_and_lends_nothing_too_long() {
        let key = |generation| Key { generation, start: 0, provider: "p".into(), model: "m".into() };
        let mut cache = Cache::new(20);
        (1..=3).for_each(|generation| cache.put(key(generation), 2, 10, Box::new(())));
        assert!(cache.take(&key(1), 2).is_none() && cache.take(&key(2), 1).is_none());
        assert!(cache.take(&key(2), 2).is_some() && cache.take(&key(3), 9).is_some());
    }
}
