//! What a profile tells the launcher: which plugin describes its app, and which commands it adds to `dsh`.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;
use std::path::{Path, PathBuf};

/// `dsh.profile` in the `package.json` of a user's profile, or an entry of `profiles` in `profiles/index.yml`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Declaration {
    pub bundles: Option<Vec<String>>,
    pub app: Option<AppReference>,
    pub commands: Vec<Command>,
}

/// Names one of the `apps` in a plugin's manifest.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AppReference {
    /// A bundled plugin or a `.wasm` file, as in the `name` of a row.
    pub plugin: String,
    pub name: String,
    /// The folder that a relative `plugin` starts from.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// `dsh NAME …` runs the profile that declares the command, unless `--profile` names another.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Command {
    /// One or more words. A built-in command with an empty name is the one that runs when no command is typed.
    pub name: String,
    /// What follows the name in `dsh --help`. A command without it is left out of the help, manual and completions.
    pub usage: Option<String>,
    /// What follows the name in each of its examples in `dsh --help`.
    #[serde(default)]
    pub examples: Vec<String>,
    pub layer: Option<Layer>,
    /// The profile that declares the command.
    #[serde(skip)]
    pub profile: String,
    /// That profile's folder, unless the command is built in.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

/// A patch that a command applies after all others, so that the command sees the configuration as a run would.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Layer {
    pub file: String,
    /// The app that the patch mounts, which takes the place of the profile's app.
    pub app: Option<AppReference>,
    /// If set, only this row is mounted, with the rows that it depends on.
    pub only: Option<String>,
    /// A row to start again after each hot reload.
    pub restart_on_reload: Option<String>,
}

impl Declaration {
    /// Reads the `package.json` of a user's profile.
    pub fn read(profile: &str, manifest: &Path) -> Result<Self> {
        let text = dsh_config::read_text(manifest)?.unwrap_or_default();
        let parse = || match serde_json::from_str::<Value>(&text).context("invalid JSON")?.pointer("/dsh/profile") {
            Some(declared) => Self::parse(profile, declared, manifest.parent()).context("dsh.profile"),
            None => Ok(Self::default()),
        };
        parse().with_context(|| manifest.display().to_string())
    }

    /// `folder` is absent for a built-in profile.
    pub fn parse(profile: &str, declared: &Value, folder: Option<&Path>) -> Result<Self> {
        let mut declaration = Self::deserialize(declared)?;
        for command in &mut declaration.commands {
            (command.profile, command.folder) = (profile.into(), folder.map(PathBuf::from));
        }
        let layer_apps = declaration.commands.iter_mut().filter_map(|command| command.layer.as_mut()?.app.as_mut());
        for app in layer_apps.chain(&mut declaration.app) {
            app.folder = folder.map(PathBuf::from).unwrap_or_default();
        }
        Ok(declaration)
    }
}

impl Command {
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.name.split_whitespace()
    }

    /// The command as the user types it, such as `dsh sessions replay`.
    pub fn invocation(&self) -> String {
        self.words().fold("dsh".into(), |line, word| line + " " + word)
    }
}
