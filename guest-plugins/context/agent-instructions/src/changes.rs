//! Compares the files on disk with those that the model has been sent. The logged records have the reference's format.

use crate::scan::{Content, File, Folder};
use dsh_sdk::prelude::*;
use std::collections::BTreeMap;
use std::rc::Rc;

const HOME_SCOPE: &str = "user-global";
const CLAUDE_SCOPE: &str = "user-claude";

#[derive(Deserialize, Serialize)]
pub struct Source {
    form: String,
    pub changes: Vec<Change>,
}

#[derive(Deserialize, Serialize)]
pub struct Change {
    pub action: Action,
    /// The folder, a NUL and the file's name.
    scope: String,
    /// The path as the model sees it.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Set,
    Replace,
    Remove,
}

pub struct Update {
    pub change: Change,
    pub content: Option<Rc<Content>>,
}

impl Source {
    pub fn of(updates: Vec<Update>) -> Self {
        Self { form: "instructions".into(), changes: updates.into_iter().map(|update| update.change).collect() }
    }
}

impl Update {
    pub fn new(action: Action, folder: &Folder, name: &str, content: Option<Rc<Content>>) -> Self {
        let (scope, path) = match folder {
            Folder::ClaudeHome => (CLAUDE_SCOPE, format!("~/.claude/{name}")),
            Folder::Home => (HOME_SCOPE, format!("$DSH_HOME/{name}")),
            Folder::Project(relative_path) if relative_path.is_empty() => (".", name.into()),
            Folder::Project(relative_path) => (relative_path.as_str(), format!("{relative_path}/{name}")),
        };
        let digest = content.as_ref().map(|content| content.digest.clone());
        Self { change: Change { action, scope: format!("{scope}\0{name}"), path, digest }, content }
    }
}

/// The digest of each file that the model has, by folder and name.
#[derive(Default)]
pub struct SentFiles(BTreeMap<Folder, BTreeMap<String, String>>);

impl SentFiles {
    pub fn folders(&self) -> Vec<Folder> {
        self.0.keys().cloned().collect()
    }

    pub fn apply(&mut self, changes: Vec<Change>) {
        for Change { action, scope, path, digest } in changes {
            let Some((relative_path, name)) = scope.split_once('\0') else { continue };
            let folder = match relative_path {
                HOME_SCOPE if !path.starts_with(HOME_SCOPE) => Folder::Home,
                CLAUDE_SCOPE if !path.starts_with(CLAUDE_SCOPE) => Folder::ClaudeHome,
                "." => Folder::Project(String::new()),
                // A log may come from elsewhere, so a path that leaves the project is ignored.
                _ if relative_path.split('/').any(|step| step == "..") => continue,
                _ => Folder::Project(relative_path.into()),
            };
            let files = self.0.entry(folder).or_default();
            match action {
                Action::Set | Action::Replace => files.insert(name.into(), digest.unwrap_or_default()),
                Action::Remove => files.remove(name),
            };
        }
    }

    /// A file that could not be read gives no update, so the model keeps the version that it has.
    pub fn compare(&self, folder: &Folder, files: Vec<File>) -> Vec<Update> {
        let mut unseen = self.0.get(folder).cloned().unwrap_or_default();
        let mut updates = Vec::new();
        for File { name, content } in files {
            let action = match (unseen.remove(&name), &content) {
                (None, Some(_)) => Action::Set,
                (Some(digest), Some(content)) if digest != content.digest => Action::Replace,
                _ => continue,
            };
            updates.push(Update::new(action, folder, &name, content));
        }
        updates.extend(unseen.keys().map(|name| Update::new(Action::Remove, folder, name, None)));
        updates
    }
}

#[cfg(test)]
mod tests {
    use super::Action::{Remove, Replace, Set};
    use super::*;

    #[test]
    fn each_change_is_reported_once_and_a_failed_read_is_no_change() {
        for folder in
            [Folder::ClaudeHome, Folder::Home, Folder::Project(String::new()), Folder::Project(HOME_SCOPE.into())]
        {
            let mut sent = SentFiles::default();
            for (found, expected) in [
                (Some(Some("one")), Some(Set)),
                (Some(Some("one")), None),
                (Some(None), None),
                (Some(Some("two")), Some(Replace)),
                (None, Some(Remove)),
                (None, None),
                (Some(Some("two")), Some(Set)),
            ] {
                let file =
                    |text: Option<&str>| File { name: "A.md".into(), content: text.map(Content::new).map(Rc::new) };
                let source = Source::of(sent.compare(&folder, found.map(file).into_iter().collect()));
                assert_eq!(Vec::from_iter(source.changes.iter().map(|change| change.action)), expected.as_slice());
                sent.apply(source.changes);
            }
        }
    }
}
