//! What an app's plugin says in its manifest about its command line. Only the manual, the completions, `dsh doctor`,
//! `dsh plugin graph` and a run that has failed read this, so a normal start does not pay for it.

use crate::declaration::{AppReference, Command, Declaration};
use crate::{index, load, workspace};
use anyhow::{Context, Result, anyhow};
use dsh_config::{Plugin, Profile};
use serde::Deserialize;
use serde_json::{Map, Value};

/// One of the `apps` of a manifest. `wit/plugin.wit` gives the format.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct App {
    pub help: String,
    pub actions: Vec<String>,
    pub idle_arguments: Vec<String>,
    pub report: Option<BlankReport>,
}

/// The report of a run that fails before its app has reported anything.
#[derive(Deserialize)]
pub struct BlankReport {
    /// The flag that asks the app for a report.
    pub flag: String,
    pub blank: Map<String, Value>,
}

impl App {
    /// The app that gets the arguments when `command` runs `profile`.
    pub fn of_command(command: &Command, profile: &str) -> Result<Option<Self>> {
        match &command.layer {
            Some(layer) => layer.app.as_ref().map(Self::read).transpose(),
            None => Self::of_profile(profile),
        }
    }

    /// A `package.json` that names no app, such as one that `dsh plugin add` wrote, keeps that of the built-in profile.
    pub fn of_profile(profile: &str) -> Result<Option<Self>> {
        let manifests = Profile::list(&workspace::home()?);
        let declaration = manifests.get(profile).map(|manifest| Declaration::read(profile, manifest)).transpose()?;
        match declaration.and_then(|declaration| declaration.app) {
            Some(reference) => Self::read(&reference).map(Some),
            None => Self::of_builtin_profile(profile),
        }
    }

    pub fn of_builtin_profile(profile: &str) -> Result<Option<Self>> {
        let builtin = index::PROFILES.iter().find(|(name, _)| *name == profile);
        builtin.and_then(|(_, declaration)| declaration.app.as_ref()).map(Self::read).transpose()
    }

    /// Reads the manifest without compiling or running the plugin.
    fn read(AppReference { plugin, name, folder }: &AppReference) -> Result<Self> {
        let read = || {
            let plugin = Plugin::parse(plugin, folder).context("name a bundled plugin or a .wasm file")?;
            let source = load::source(&plugin).map_err(|why| anyhow!(why))?;
            let manifest: Value = serde_json::from_slice(source.manifest_json().map_err(|why| anyhow!(why))?)?;
            let app = manifest["apps"].get(name).with_context(|| match manifest["apps"].as_object() {
                Some(apps) => format!("its manifest has only {}", Vec::from_iter(apps.keys().cloned()).join(", ")),
                None => "its manifest describes no apps".into(),
            })?;
            anyhow::Ok(Self::deserialize(app)?)
        };
        read().with_context(|| format!("can't read the app {name:?} of the plugin {plugin}"))
    }
}
