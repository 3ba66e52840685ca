//! From a profile's name and patches to the rows that it should have.

use crate::{bundled, needs};
use anyhow::Result;
use dsh_config::{Composition, Environment, Plugin as Named, Profile, Row};
use dsh_host::{Machine, ProfileRow};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The launcher's own row: where it is enabled, files are watched without `--watch`.
const HOT_RELOAD: &str = "@deepseek-ai/cordis-plugin-hmr";

/// Where the rows come from.
#[derive(Clone, Default)]
pub struct Recipe {
    pub profile: String,
    pub patches: Vec<PathBuf>,
    pub app: Option<&'static bundled::App>,
    /// A row to leave out, since a build of the same plugin takes its place.
    pub superseded: Option<String>,
    /// Whether each of these rows is disabled, whatever the layers say.
    pub switched: BTreeMap<String, bool>,
}

impl Recipe {
    pub fn load(&self, environment: &Environment) -> Result<Profile> {
        let mut profile = Profile::load(&bundled::builtins(), environment, &self.profile, &self.patches)?;
        if let Some(app) = self.app {
            profile.patch(environment, &format!("dsh {}", app.words.join(" ")), app.layer)?;
        }
        Ok(profile)
    }

    pub fn compose(&self, environment: &Environment) -> Result<Plan> {
        let Composition { mut rows, mut files, settings_file, warnings } =
            self.load(environment)?.compose(environment)?;
        match self.app.and_then(|app| app.only) {
            // A skipped patch is for a run of the whole profile to report.
            Some(id) => needs::keep_only(&mut rows, id),
            None => warnings.iter().for_each(|warning| tracing::warn!("{warning}")),
        }
        rows.retain(|row| Some(&row.id) != self.superseded.as_ref());
        rows.iter_mut().for_each(|row| row.disabled = self.switched.get(&row.id).copied().unwrap_or(row.disabled));
        let switches: Vec<_> = rows.extract_if(.., |row| row.name == HOT_RELOAD).collect();
        files.extend(
            rows.iter().filter_map(|row| if let Named::File(path) = &row.plugin { Some(path.clone()) } else { None }),
        );
        files.extend(settings_file.clone());
        Ok(Plan { rows, files, settings_file, reloads: switches.iter().any(|row| !row.disabled) })
    }
}

pub struct Plan {
    /// Disabled ones too.
    pub rows: Vec<Row>,
    /// The patches, settings and components that it was, or would be, made from.
    pub files: Vec<PathBuf>,
    settings_file: Option<PathBuf>,
    pub reloads: bool,
}

impl Plan {
    pub fn enabled(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| !row.disabled)
    }

    /// The files that nothing in the run may change. The home hides the settings, which a plugin may write, unless
    /// they are a link out of it.
    pub(crate) fn guarded_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().filter(|path| self.settings_file.as_ref() != Some(path) || path.is_symlink())
    }

    pub(crate) fn publish_rows(&self, machine: &Machine) {
        let present = self.rows.iter().map(|Row { id, plugin, optional, disabled, .. }| ProfileRow {
            id: id.clone(),
            plugin: Some(plugin.clone()),
            optional: *optional,
            disabled: *disabled,
        });
        let omitted = bundled::builtins().omitted_rows.iter();
        let omitted = omitted.map(|id| ProfileRow { id: id.to_string(), plugin: None, optional: true, disabled: true });
        *machine.profile_rows.lock() = present.chain(omitted).collect();
    }
}
