//! Edits to a text that keep everything on its original line.

pub struct Edits<'a> {
    source: &'a str,
    newlines: Vec<u32>,
    edits: Vec<(u32, u32, String)>,
}

impl<'a> Edits<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, newlines: source.match_indices('\n').map(|(at, _)| at as u32).collect(), edits: Vec::new() }
    }

    pub fn line_of(&self, offset: u32) -> u32 {
        self.newlines.partition_point(|newline| *newline < offset) as u32 + 1
    }

    /// Replaces a range with `text`. The range's newlines are kept, before `text`. Later edits inside the range are
    /// ignored.
    pub fn replace(&mut self, start: u32, end: u32, text: impl Into<String>) {
        self.edits.push((start, end, text.into()));
    }

    pub fn remove(&mut self, start: u32, end: u32) {
        self.replace(start, end, "");
    }

    /// Inserts `text` after anything that was inserted at the same offset earlier.
    pub fn insert(&mut self, at: u32, text: impl Into<String>) {
        self.replace(at, at, text);
    }

    pub fn apply(mut self) -> String {
        self.edits.sort_by_key(|(start, ..)| *start);
        let (mut result, mut done) = (String::with_capacity(self.source.len()), 0);
        for (start, end, text) in &self.edits {
            let (start, end) = (*start as usize, *end as usize);
            if start >= done {
                result += &self.source[done..start];
                result.extend(self.source[start..end].matches('\n'));
                result += text;
                done = end;
            }
        }
        result + &self.source[done..]
    }
}
