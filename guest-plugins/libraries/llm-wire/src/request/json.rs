use serde::Serialize;

/// JSON that is written piece by piece, so that pieces can be cached. Each item of a list is followed by a comma, and
/// `end_list` removes the last one.
#[derive(Clone, Default)]
pub struct Json {
    /// How many bytes come before `bytes`. They count in offsets, but are not here to be changed.
    pub(crate) skipped: usize,
    pub(crate) bytes: Vec<u8>,
}

impl Json {
    /// The offset of the end.
    pub fn end(&self) -> usize {
        self.skipped + self.bytes.len()
    }

    pub fn insert(&mut self, offset: usize, json: &str) {
        let at = offset - self.skipped;
        self.bytes.splice(at..at, json.bytes());
    }

    pub fn truncate(&mut self, end: usize) {
        self.bytes.truncate(end - self.skipped);
    }

    pub fn raw(&mut self, json: impl AsRef<[u8]>) -> &mut Self {
        self.bytes.extend_from_slice(json.as_ref());
        self
    }

    pub fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.bytes, value).expect("plain data serializes");
        self
    }

    /// Writes a comma and a field, so it can't write the first field of an object.
    pub fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> &mut Self {
        self.raw(",").value(name).raw(":").value(value)
    }

    pub fn optional(&mut self, name: &str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.field(name, &value),
            None => self,
        }
    }

    pub fn end_list(&mut self) -> &mut Self {
        self.bytes.pop_if(|last| *last == b',');
        self.raw("]")
    }
}
