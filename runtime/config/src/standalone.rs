//! Reads YAML that belongs to no profile, such as the text that a plugin passes to the host.

use std::path::Path;

use serde_json::Value as Json;

use crate::source::Source;
use crate::tree::Tree;
use crate::{Composition, Document, Environment, Error, Result, compose, files, yaml};

/// Parses one YAML document that has no `!!js`, within the limits of a file. Messages call the text `name`.
pub fn parse_yaml(text: &str, name: &str) -> Result<Json> {
    parse_document(text.to_owned(), name)?.root().to_plain_json()
}

/// Parses one YAML document for editing, within the limits of a file. Messages call the text `name`.
pub fn parse_document(text: String, name: &str) -> Result<Document> {
    let whole = Source::bundle(name, Path::new("/")).whole();
    if text.len() as u64 > files::MAX_FILE_BYTES {
        return Err(Error::at(&whole, format!("this is larger than the limit of {} bytes", files::MAX_FILE_BYTES)));
    }
    Document::read(text, whole)
}

/// Reads a file of rows, in the format of an included file. The result has the disabled rows too.
pub fn read_rows(path: &Path, env: &Environment) -> Result<Composition> {
    let text = files::read_text(path)?.ok_or_else(|| files::error(path, "no such file"))?;
    let tree = Tree::from_rows(yaml::read(&text, &Source::file(path).whole())?, "this file")?;
    let initial = Composition { files: vec![path.to_owned()], ..Composition::default() };
    compose::compose(&tree, env, &Default::default(), None, initial)
}
