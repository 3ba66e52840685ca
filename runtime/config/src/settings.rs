//! `<home>/settings.yaml`: a map of sections, each merged over the config of the rows that name it.

use std::path::{Path, PathBuf};

use serde_json::{Map as JsonMap, Value as Json};

use crate::schema::{self, Mismatch, Step};
use crate::source::Source;
use crate::yaml::{self, Map, Node, field};
use crate::{Environment, Error, Result, files};

/// Each skipped key costs another check of the whole config.
const MAX_SKIPPED_KEYS: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    sections: Map,
    /// What the file has, if `sections` are only proposed.
    saved: Option<Map>,
}

#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub node: Node,
    /// The section as the file has it. Only its keys can be another program's.
    saved: Option<Node>,
}

impl PartialEq for Section {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node
    }
}

impl Settings {
    pub fn path(env: &Environment) -> PathBuf {
        env.home().join("settings.yaml")
    }

    /// A file that is absent or empty has no sections.
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self { sections: parse(&files::read_text(path)?.unwrap_or_default(), path)?, saved: None })
    }

    /// A text that is to replace the file at `path`, which may be broken.
    pub fn proposed(text: &str, path: &Path) -> Result<Self> {
        let saved = Self::load(path).map(|saved| saved.sections).unwrap_or_default();
        Ok(Self { sections: parse(text.trim_start_matches('\u{feff}'), path)?, saved: Some(saved) })
    }

    /// Sections that no row names belong to other programs, and are not looked at.
    pub fn section(&self, namespace: &str) -> Result<Option<Section>> {
        if let Some(misspelling) = self.misspelling(namespace) {
            return Err(misspelling);
        }
        let Some(section) = field(&self.sections, namespace) else { return Ok(None) };
        section.as_map(&format!("the section {namespace:?}"))?;
        section.to_plain_json()?;
        let saved = field(self.saved.as_ref().unwrap_or(&self.sections), namespace).cloned();
        Ok(Some(Section { node: section.clone(), saved }))
    }

    /// Reports a section whose name differs from `namespace` only in case, or in having `_` for `-`.
    fn misspelling(&self, namespace: &str) -> Option<Error> {
        let is_misspelt = |name: &str| name != namespace && name.replace('_', "-").eq_ignore_ascii_case(namespace);
        let (name, node) = self.sections.iter().find(|(name, _)| is_misspelt(name))?;
        Some(Error::at(&node.at, format!("unknown section {name:?}; did you mean {namespace:?}?")))
    }
}

fn parse(text: &str, path: &Path) -> Result<Map> {
    let document = yaml::read(text, &Source::file(path).whole())?;
    if document.is_null() { Ok(Map::new()) } else { document.into_map("a settings file") }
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
pub(crate) fn skip_foreign_keys(config: &mut Json, section: &Section, schema: &Json, env: &Environment) -> Vec<String> {
    let mut warnings = Vec::new();
    while warnings.len() < MAX_SKIPPED_KEYS
        && let Err(mismatch) = schema::conform(&mut config.clone(), schema, env)
        && mismatch.is_foreign_key()
        && let Some(node) = section.node.descendant(&mismatch.path)
        && section.saved.as_ref().is_some_and(|saved| saved.descendant(&mismatch.path).is_some())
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
