//! Reading that is lent to plugins, outside any profile.

use std::path::Path;

use serde_json::Value as Json;

use crate::source::Source;
use crate::tree::Tree;
use crate::{Composition, Environment, Error, Result, compose, files, yaml};

/// One YAML document without `!!js`, within the limits of a file. `name` stands for it in messages.
pub fn parse_yaml(text: &str, name: &str) -> Result<Json> {
    let whole = Source::bundle(name, Path::new("/")).whole();
    if text.len() as u64 > files::MAX_FILE_BYTES {
        return Err(Error::at(&whole, format!("this is larger than the limit of {} bytes", files::MAX_FILE_BYTES)));
    }
    yaml::read(text, &whole)?.to_plain_json()
}

/// The rows of a file like those that are included, disabled ones too.
pub fn read_rows(path: &Path, env: &Environment) -> Result<Composition> {
    let text = files::read_text(path)?.ok_or_else(|| files::error(path, "no such file"))?;
    let tree = Tree::from_rows(yaml::read(&text, &Source::file(path).whole())?, "this file")?;
    compose::compose(&tree, env, Composition { files: vec![path.to_owned()], ..Composition::default() })
}
