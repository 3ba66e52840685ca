//! `<home>/settings.yaml`: a map of sections, each merged over the config of the rows that name it.

use std::path::{Path, PathBuf};

use serde_json::{Map as JsonMap, Value as Json};

use crate::schema::{self, Mismatch, Step};
use crate::source::Source;
use crate::yaml::{self, Map, Node, field};
use crate::{Environment, Error, Result, files};

/// Each skipped key costs another check of the whole config.
const MAX_SKIPPED_KEYS: usize = 32;

pub(crate) struct Settings(Map);

impl Settings {
    pub fn path(env: &Environment) -> PathBuf {
        env.home().join("settings.yaml")
    }

    /// A file that is absent or empty has no sections.
    pub fn load(path: &Path) -> Result<Self> {
        let document = yaml::read(&files::read_text(path)?.unwrap_or_default(), &Source::file(path).whole())?;
        Ok(Self(if document.is_null() { Map::new() } else { document.into_map("a settings file")? }))
    }

    /// Sections that no row names belong to other programs, and are not looked at.
    pub fn section(&self, namespace: &str) -> Result<Option<Node>> {
        if let Some(misspelling) = self.misspelling(namespace) {
            return Err(misspelling);
        }
        let Some(section) = field(&self.0, namespace) else { return Ok(None) };
        section.as_map(&format!("the section {namespace:?}"))?;
        section.to_plain_json()?;
        Ok(Some(section.clone()))
    }

    /// Reports a section whose name differs from `namespace` only in case, or in having `_` for `-`.
    fn misspelling(&self, namespace: &str) -> Option<Error> {
        let is_misspelt = |name: &str| name != namespace && name.replace('_', "-").eq_ignore_ascii_case(namespace);
        let (name, node) = self.0.iter().find(|(name, _)| is_misspelt(name))?;
        Some(Error::at(&node.at, format!("unknown section {name:?}; did you mean {namespace:?}?")))
    }
}

/// Maps merge key by key, a key that is left empty changes nothing, and any other value replaces.
pub(crate) fn merge(config: &mut Json, settings: Json) {
    match settings {
        Json::Null => {}
        Json::Object(settings) => {
            if !config.is_object() {
                *config = JsonMap::new().into();
            }
            for (key, value) in settings.into_iter().filter(|(_, value)| !value.is_null()) {
                merge(&mut config[key], value);
            }
        }
        value => *config = value,
    }
}

/// Removes from `config` the keys of `section` that the schema lacks, with a warning for each. The reference
/// implementation shares the file and knows more keys. A key that looks like a typo stays, so that it is refused.
pub(crate) fn skip_foreign_keys(config: &mut Json, section: &Node, schema: &Json, env: &Environment) -> Vec<String> {
    let mut warnings = Vec::new();
    while warnings.len() < MAX_SKIPPED_KEYS
        && let Err(mismatch) = schema::conform(&mut config.clone(), schema, env)
        && mismatch.is_foreign_key()
        && let Some(node) = section.descendant(&mismatch.path)
        && remove(config, &mismatch).is_some()
    {
        warnings.push(Error::at(&node.at, format!("skipped a setting: {mismatch}")).into_warning());
    }
    warnings
}

fn remove(config: &mut Json, mismatch: &Mismatch) -> Option<Json> {
    let (Step::Key(key), parent_path) = mismatch.path.split_last()? else { return None };
    let parent = parent_path.iter().try_fold(config, |json, step| match step {
        Step::Key(key) => json.get_mut(key),
        Step::Index(index) => json.get_mut(*index),
    });
    parent?.as_object_mut()?.remove(key)
}
