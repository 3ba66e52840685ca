use serde::Serialize;

/// JSON that is written piece by piece, so that pieces can be cached. Each item of a list is followed by a comma, and
/// `end_list` removes the last one.
#[derive(Clone, Default)]
pub struct Json(pub Vec<u8>);

impl Json {
    pub fn raw(&mut self, json: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(json.as_ref());
        self
    }

    pub fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.0, value).expect("plain data serializes");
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
        self.0.pop_if(|last| *last == b',');
        self.raw("]")
    }
}
