//! Secrets by name, from the environment and `.credentials.yaml`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use crate::source::Source;
use crate::yaml::{self, Document, Map, Node, Value, check_keys, field};
use crate::{Environment, Error, Position, Result, Variables, files};

/// Every secret that a run can look up. Load it again to see a changed file.
#[derive(Clone, Debug)]
pub struct Credentials {
    by_name: BTreeMap<String, Credential>,
    stored_names: Vec<String>,
}

/// A secret and where it was found. `Debug` leaves the secret out.
#[derive(Clone)]
pub struct Credential {
    value: String,
    source: CredentialSource,
}

/// Where a secret was found, from the highest precedence to the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CredentialSource {
    /// The process's own environment.
    Process,
    /// `<home>/.credentials.yaml`.
    CredentialsFile,
    /// `<home>/.env`.
    HomeDotenv,
    /// `<cwd>/.env`.
    WorkspaceDotenv,
}

impl Credentials {
    /// Where the credentials file is, or would be.
    pub fn path(env: &Environment) -> PathBuf {
        env.home().join(".credentials.yaml")
    }

    /// The files that secrets come from, or would come from.
    pub fn files(env: &Environment) -> [PathBuf; 3] {
        [Self::path(env), env.home().join(".env"), env.cwd().join(".env")]
    }

    /// Reads the credentials file, which may be absent. Fails if it is malformed or open to other users.
    pub fn load(env: &Environment) -> Result<Self> {
        let path = Self::path(env);
        let stored = refs_of(read_private(&path)?, &secret_file(&path))?;
        let stored_names = stored.iter().map(|(name, _)| name.clone()).collect();
        let layers = [
            (CredentialSource::WorkspaceDotenv, text_pairs(&env.workspace_file)),
            (CredentialSource::HomeDotenv, text_pairs(&env.home_file)),
            (CredentialSource::CredentialsFile, stored),
            (CredentialSource::Process, text_pairs(&env.process)),
        ];
        let mut credentials = BTreeMap::new();
        for (source, pairs) in layers {
            let filled = pairs.into_iter().filter(|(_, value)| !value.is_empty());
            credentials.extend(filled.map(|(name, value)| (name, Credential { value, source })));
        }
        Ok(Self { by_name: credentials, stored_names })
    }

    /// Returns the secret `name` from the first source that has it. An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&Credential> {
        self.by_name.get(name)
    }

    /// The names in the credentials file, whichever source wins for them.
    pub fn stored_names(&self) -> &[String] {
        &self.stored_names
    }

    /// Returns the text of the credentials file with `name` set to `secret`, or without `name` if there is no secret.
    /// Returns `None` if there is no such entry to remove. Fails if the file is malformed.
    pub fn edited(env: &Environment, name: &str, secret: Option<&str>) -> Result<Option<String>> {
        let path = Self::path(env);
        edit(files::read_text(&path)?.unwrap_or_default(), &secret_file(&path), name, secret)
    }

    /// Reads the payload of the record `key`, if that is of the kind `grant`.
    pub fn grant(env: &Environment, key: &str) -> Result<Option<Json>> {
        let path = Self::path(env);
        grant_in(&read_private(&path)?, key)
    }

    /// Like [`Self::edited`], for a record of the kind `grant`.
    pub fn with_grant(env: &Environment, key: &str, payload: Option<Json>) -> Result<Option<String>> {
        let path = Self::path(env);
        edit_grant(files::read_text(&path)?.unwrap_or_default(), &secret_file(&path), key, payload)
    }

    /// Reads every secret in the credentials file, those of its records too. Each comes with a name to show for it.
    pub fn stored_secrets(env: &Environment) -> Result<Vec<(String, String)>> {
        let path = Self::path(env);
        let document = read_private(&path)?;
        let mut secrets = refs_of(document.clone(), &secret_file(&path))?;
        if let Some(records) = document.as_map("the file").ok().and_then(|map| field(map, "records")) {
            for (key, record) in records.as_map("records")? {
                secrets_in_record(key, &record.to_plain_json()?, &mut secrets);
            }
        }
        Ok(secrets)
    }

    /// Whether an entry may have this name.
    pub fn is_name(name: &str) -> bool {
        is_name(name)
    }
}

impl Credential {
    /// The secret itself.
    pub fn expose(&self) -> &str {
        &self.value
    }

    /// Where the secret was found.
    pub fn source(&self) -> CredentialSource {
        self.source
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("source", &self.source).finish_non_exhaustive()
    }
}

impl fmt::Display for CredentialSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Process => "the environment",
            Self::CredentialsFile => "the home's .credentials.yaml",
            Self::WorkspaceDotenv => "the workspace's .env",
            Self::HomeDotenv => "the home's .env",
        })
    }
}

fn text_pairs(variables: &Variables) -> Vec<(String, String)> {
    variables.iter().filter_map(|(name, value)| Some((name.to_str()?.into(), value.to_str()?.into()))).collect()
}

fn read_private(path: &Path) -> Result<Node> {
    let text = files::read_text(path)?;
    #[cfg(unix)]
    text.as_ref().map(|_| check_private(path)).transpose()?;
    yaml::read(&text.unwrap_or_default(), &secret_file(path))
}

fn secret_file(path: &Path) -> Position {
    Source { secret: true, ..Source::file(path) }.whole()
}

fn edit(text: String, file: &Position, name: &str, secret: Option<&str>) -> Result<Option<String>> {
    let mut document = Document::read(text, file.clone())?;
    let refs = refs_of(document.root().clone(), file)?;
    let is_flat = is_flat(document.root());
    let path: &[&str] = if is_flat { &[name] } else { &["refs", name] };
    match secret {
        Some(secret) => {
            if !is_flat {
                document.set(&["version"], &json!(1))?;
            }
            document.set(path, &json!(secret))?;
        }
        None if refs.iter().any(|(stored, _)| stored == name) => document.remove(path)?,
        None => return Ok(None),
    }
    // In a flat file, a name such as `version` would make the whole file unreadable.
    refs_of(document.root().clone(), file)
        .map_err(|_| Error::at(file, "this entry can't be stored; use another name"))?;
    Ok(Some(document.text().to_owned()))
}

/// A file without a version has its entries at the top level.
fn is_flat(document: &Node) -> bool {
    document.as_map("the file").is_ok_and(|map| !map.is_empty() && !map.contains_key("version"))
}

fn grant_in(document: &Node, key: &str) -> Result<Option<Json>> {
    let payload =
        ["records", key, "payload"].into_iter().try_fold(document, |node, key| field(node.as_map(key).ok()?, key));
    payload.map(Node::to_plain_json).transpose()
}

fn edit_grant(text: String, file: &Position, key: &str, payload: Option<Json>) -> Result<Option<String>> {
    let mut document = Document::read(text, file.clone())?;
    let refs = refs_of(document.root().clone(), file)?;
    let Some(payload) = payload else {
        let was_stored = grant_in(document.root(), key)?.is_some();
        return document.remove(&["records", key]).map(|()| was_stored.then(|| document.text().into()));
    };
    if is_flat(document.root()) {
        let lines = document.text().trim_start_matches('\u{feff}').lines().filter(|line| line.trim_end() != "---");
        let text = lines.fold(String::from("version: 1\nrefs:\n"), |text, line| format!("{text}  {line}\n"));
        let keeps_all = |moved: &Document| refs_of(moved.root().clone(), file).is_ok_and(|moved| moved == refs);
        document = Document::read(text, file.clone()).ok().filter(keeps_all).ok_or_else(|| {
            Error::at(file, "to hold a login, start the file with \"version: 1\" and put the keys under \"refs:\"")
        })?;
    }
    document.set(&["version"], &json!(1))?;
    document.set(&["records", key], &json!({"kind": "grant", "payload": payload}))?;
    Ok(Some(document.text().into()))
}

/// The names and secrets in a credentials file.
fn refs_of(document: Node, file: &Position) -> Result<Vec<(String, String)>> {
    if document.is_null() || document.as_map("the file")?.is_empty() {
        return Ok(Vec::new());
    }
    let document = document.into_map("the file")?;
    match field(&document, "version") {
        Some(version) if version.value == Value::Number(1.into()) => {}
        Some(version) => return Err(Error::at(&version.at, "unknown version; this build reads \"version: 1\"")),
        None if !document.contains_key("refs") && !document.contains_key("records") => return secrets(&document),
        None => return Err(Error::at(file, "start the file with \"version: 1\" and put the keys under \"refs:\"")),
    }
    check_keys(&document, &["version", "refs", "records"])?;
    if let Some(records) = field(&document, "records") {
        records.as_map("records")?.iter().try_for_each(|(key, record)| check_record(key, record))?;
    }
    named_secrets(&document, "refs")
}

#[cfg(unix)]
fn check_private(path: &Path) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let metadata = path.metadata().map_err(|cause| files::error(path, format!("cannot read this file: {cause}")))?;
    let mode = metadata.permissions().mode() & 0o777;
    if mode & 0o077 != 0 {
        let message = format!("other users have permission to use this file (mode {mode:o}); run chmod 600 on it");
        return Err(files::error(path, message));
    }
    Ok(())
}

fn named_secrets(parent: &Map, key: &str) -> Result<Vec<(String, String)>> {
    field(parent, key).map_or(Ok(Vec::new()), |section| secrets(section.as_map(key)?))
}

fn secrets(by_name: &Map) -> Result<Vec<(String, String)>> {
    let pairs = by_name.iter().map(|(name, node)| {
        let shown = node.at.source.quote(name);
        if !is_name(name) {
            return Err(Error::at(&node.at, "write each entry as \"NAME: value\", with a variable's name as NAME"));
        }
        Ok((name.clone(), secret(node, &shown)?.to_owned()))
    });
    pairs.collect()
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn secret<'a>(node: &'a Node, name: &str) -> Result<&'a str> {
    match &node.value {
        Value::String(text) if !text.is_empty() => Ok(text),
        Value::String(_) | Value::Null => Err(Error::at(&node.at, format!("{name} is empty; fill it or remove it"))),
        _ => Err(node.expected(&format!("the value of {name}"), "a string in quotes")),
    }
}

/// A record also has addresses and scopes, so its secrets are told by the names of their fields.
fn secrets_in_record(record: &str, fields: &Json, secrets: &mut Vec<(String, String)>) {
    for (name, value) in fields.as_object().into_iter().flatten() {
        let is_secret = ["key", "token", "secret", "password", "access", "refresh"];
        let is_secret = is_secret.iter().any(|ending| name.to_lowercase().ends_with(ending));
        match value {
            Json::String(text) if is_secret => secrets.push((format!("{record}.{name}"), text.clone())),
            Json::Object(variables) if name == "env" => {
                secrets.extend(variables.iter().filter_map(|(name, text)| Some((name.clone(), text.as_str()?.into()))));
            }
            inner => secrets_in_record(record, inner, secrets),
        }
    }
}

/// Records hold sign-ins by provider. They are checked so that a damaged file fails at launch.
fn check_record(key: &str, record: &Node) -> Result<()> {
    let is_segment = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_lowercase())
            && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    if !key.split_once('/').is_some_and(|(scope, id)| is_segment(scope) && is_segment(id)) {
        return Err(Error::at(&record.at, "a record's key must be \"scope/id\", in lower case"));
    }
    let fields = record.as_map("a record")?;
    match field(fields, "kind").map(|kind| kind.as_str("kind")).transpose()? {
        Some("api-key") => {
            check_keys(fields, &["kind", "key", "env"])?;
            fields.get("key").map(|key| secret(key, "\"key\"")).transpose()?;
            named_secrets(fields, "env").map(drop)
        }
        Some("grant") => {
            check_keys(fields, &["kind", "payload"])?;
            let payload = fields.get("payload").ok_or_else(|| Error::at(&record.at, "this grant has no payload"))?;
            payload.to_plain_json().map(drop)
        }
        _ => Err(Error::at(&record.at, "a record needs \"kind: api-key\" or \"kind: grant\"")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn file() -> Position {
        secret_file(Path::new("/c.yaml"))
    }

    fn edited(text: &str, secret: Option<&str>) -> String {
        edit(text.into(), &file(), "KEY", secret).unwrap().unwrap()
    }

    #[test]
    fn setting_keeps_the_other_entries_and_the_comments() {
        for (before, after) in [
            ("", "version: 1\nrefs:\n  KEY: new\n"),
            ("# mine", "# mine\nversion: 1\nrefs:\n  KEY: new\n"),
            ("{}\n", "version: 1\nrefs:\n  KEY: new\n"),
            ("version: 1\nrefs: # none\n", "version: 1\nrefs: # none\n  KEY: new\n"),
            ("A: 'a' # flat\n", "A: 'a' # flat\nKEY: new\n"),
            ("version: 1\nrefs:\n KEY: 'o #ld' # work\n B: b\n", "version: 1\nrefs:\n KEY: new # work\n B: b\n"),
            ("version: 1\nrefs: {A: a, KEY: old} # c\n", "version: 1\nrefs: {A: a, KEY: \"new\"} # c\n"),
        ] {
            assert_eq!(edited(before, Some("new")), after, "{before:?}");
        }
    }

    #[test]
    fn removing_takes_only_the_entry() {
        let records = "records:\n  a/b: {kind: api-key, key: k}\n";
        let text = format!("version: 1\nrefs:\n  # why\n  KEY: old\n  A: a\n{records}");
        assert_eq!(edited(&text, None), text.replace("  KEY: old\n", ""));
        assert_eq!(edit("A: a\n".into(), &file(), "KEY", None).unwrap(), None);
    }

    #[test]
    fn a_grant_is_stored_beside_the_keys_of_either_form() {
        for text in ["", "\u{feff}---\r\nA: a # mine\r\n", "version: 1\nrefs: {A: a} # mine\n"] {
            let root = |text: &str| Document::read(text.into(), file()).unwrap().root().clone();
            let with = edit_grant(text.into(), &file(), "a/b", Some(json!({"token": "t: #"}))).unwrap().unwrap();
            assert_eq!(grant_in(&root(&with), "a/b").unwrap(), Some(json!({"token": "t: #"})));
            let without = edit_grant(with, &file(), "a/b", None).unwrap().unwrap();
            assert_eq!(refs_of(root(&without), &file()).unwrap(), refs_of(root(text), &file()).unwrap());
            assert_eq!(without.contains("# mine"), text.contains("# mine"));
            assert_eq!(edit_grant(without, &file(), "a/b", None).unwrap(), None);
        }
    }

    #[test]
    fn a_file_that_is_or_would_become_malformed_is_refused() {
        assert!(edit("version: 2\n".into(), &file(), "KEY", Some("new")).is_err());
        assert!(edit("A: a\n".into(), &file(), "version", Some("new")).is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_secret_reads_back(secret in "[!-~]{1,12}") {
            let text = edited("version: 1\nrefs:\n  KEY: old # note\n", Some(&secret));
            prop_assert_eq!(refs_of(yaml::read(&text, &file()).unwrap(), &file()).unwrap(), [("KEY".into(), secret)]);
        }
    }
}
