//! `<profile>/disabled.yml`: the rows that the user has disabled or enabled from an app.
//!
//! A patch would not do, since it can't reach a row of an included file or of a later layer, nor enable one row of a
//! disabled group.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::source::Source;
use crate::{Document, Result, files};

const HEADING: &str = "# The rows that were disabled (true) or enabled (false) on the Plugins page.\n";

/// Whether each of these rows is disabled, by id.
pub(crate) type Switches = BTreeMap<String, bool>;

pub(crate) fn path(profile_dir: &Path) -> PathBuf {
    profile_dir.join("disabled.yml")
}

/// A file that is absent or empty has no switches. An id that no row has is no error, since rows come and go.
pub(crate) fn parse(text: String, path: &Path) -> Result<Switches> {
    let document = Document::read(text, Source::file(path).whole())?;
    if document.root().is_null() {
        return Ok(Switches::new());
    }
    let entries = document.root().as_map("this file")?.iter();
    entries.map(|(id, disabled)| Ok((id.clone(), disabled.as_bool(&format!("{id:?}"))?))).collect()
}

/// Returns the text of the file with the switch of the row `id` set, or without it.
pub(crate) fn edited(path: &Path, id: &str, disabled: Option<bool>) -> Result<String> {
    let text = files::read_text(path)?.unwrap_or_else(|| HEADING.into());
    let mut document = Document::read(text, Source::file(path).whole())?;
    match disabled {
        Some(disabled) => document.set(&[id], &disabled.into())?,
        None => document.remove(&[id])?,
    }
    // The last switch leaves no `{}` behind, so that the user can add one by adding a line.
    if document.root().as_map("this file").is_ok_and(|switches| switches.is_empty()) {
        document.set(&[] as &[&str], &serde_json::Value::Null)?;
    }
    Ok(document.text().to_owned())
}
