//! Turns a profile's name and patches into the plan of a run: the rows to mount and the files to watch.

use crate::declaration::{Command, Layer};
use crate::{bundled, dependencies, index, load};
use anyhow::{Result, bail};
use dsh_config::{Composition, Environment, Plugin as PluginName, Profile, Row};
use dsh_host::{Declared, Machine, ProfileRow};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

/// A row with this name mounts no plugin. Where it is enabled, the launcher watches files without `--watch`.
const HOT_RELOAD: &str = "@deepseek-ai/cordis-plugin-hmr";

/// Says which profile to run, and how to change it.
#[derive(Clone, Default)]
pub struct ProfileSpec {
    pub profile: String,
    pub patches: Vec<PathBuf>,
    /// The command whose layer, if it has one, is applied last.
    pub command: Option<Command>,
    /// A row to leave out, since a build of the same plugin takes its place.
    pub superseded: Option<String>,
    /// Whether each of these rows is disabled, whatever the layers say.
    pub disabled_overrides: BTreeMap<String, bool>,
}

impl ProfileSpec {
    pub fn load(&self, environment: &Environment) -> Result<Profile> {
        let mut profile = Profile::load(&index::BUILTINS, environment, &self.profile, &self.patches)?;
        if let Some((command, layer)) = self.command.as_ref().zip(self.layer()) {
            match &command.folder {
                Some(folder) => profile.patch_from_file(folder, layer.file.as_ref())?,
                None => profile.patch(environment, &command.invocation(), index::file(&layer.file))?,
            }
        }
        self.disabled_overrides.iter().for_each(|(id, disabled)| profile.switch(id, Some(*disabled)));
        Ok(profile)
    }

    pub(crate) fn layer(&self) -> Option<&Layer> {
        self.command.as_ref()?.layer.as_ref()
    }

    pub fn compose(&self, environment: &Environment) -> Result<Plan> {
        self.plan(&self.load(environment)?, environment)
    }

    pub(crate) fn plan(&self, profile: &Profile, environment: &Environment) -> Result<Plan> {
        let Composition { mut rows, mut files, settings_file, warnings } = profile.compose(environment)?;
        match self.layer().and_then(|layer| layer.only.as_ref()) {
            Some(id) if rows.iter().all(|row| row.id != *id) => {
                bail!("the command's `only` names the row \"{id}\", which neither the profile nor the layer has")
            }
            // Only a run of the whole profile warns of skipped patches.
            Some(id) => dependencies::keep_only(&mut rows, id),
            None => warnings.iter().for_each(|warning| tracing::warn!("{warning}")),
        }
        rows.retain(|row| Some(&row.id) != self.superseded.as_ref());
        let folder = Profile::folder(environment, &self.profile)?;
        files.extend(dsh_install::npm::prepare_rows(&mut rows, &folder, bundled::exists, |id| profile.is_switched(id)));
        let hot_reload_rows: Vec<_> = rows.extract_if(.., |row| row.name == HOT_RELOAD).collect();
        files.extend(
            rows.iter()
                .filter_map(|row| if let PluginName::File(path) = &row.plugin { Some(path.clone()) } else { None }),
        );
        files.extend(settings_file.clone());
        let hot_reload = hot_reload_rows.iter().any(|row| !row.disabled);
        let rows = rows.into_iter().map(Arc::new).collect();
        Ok(Plan { rows, files, settings_file, installed: folder.join("plugins"), hot_reload, deferred: Vec::new() })
    }
}

pub struct Plan {
    /// All rows, including the disabled ones.
    pub rows: Vec<Arc<Row>>,
    /// The patches, settings and components that the rows come from, or would come from if the files existed.
    pub files: Vec<PathBuf>,
    settings_file: Option<PathBuf>,
    /// The folder of the profile's installed plugins.
    installed: PathBuf,
    pub hot_reload: bool,
    /// The rows whose changed settings wait for the next start.
    pub(crate) deferred: Vec<String>,
}

impl Plan {
    pub fn enabled(&self) -> impl Iterator<Item = &Arc<Row>> {
        self.rows.iter().filter(|row| !row.disabled)
    }

    /// The files that nothing in the run may change. The settings file is left out, since a plugin may write it
    /// and the home is hidden from commands anyway. If it is a link, which may lead out of the home, it is included.
    ///
    /// The folder of the installed plugins stands for all of them, since each path costs every file check and command.
    pub(crate) fn protected_files(&self) -> impl Iterator<Item = &Path> {
        let files = self.files.iter().filter(|path| self.settings_file.as_ref() != Some(path) || path.is_symlink());
        files.map(|path| path.parent().filter(|it| *it == self.installed && !path.is_symlink()).unwrap_or(path))
    }

    pub(crate) fn publish_rows(&self, machine: &Arc<Machine>) {
        let present = self.rows.iter().map(|row| {
            // The machine holds these rows, so they must not hold it.
            let (written, machine) = (row.clone(), Arc::downgrade(machine));
            let declared = move || machine.upgrade().and_then(|it| load::declared(&written, &it.environment));
            ProfileRow {
                id: row.id.clone(),
                plugin: Some(row.plugin.clone()),
                optional: row.optional,
                disabled: row.disabled,
                namespace: row.namespace.clone(),
                waits_for_start: self.deferred.contains(&row.id),
                declared: LazyLock::new(Box::new(move || declared().unwrap_or_default())),
            }
        });
        let omitted = index::BUILTINS.omitted_rows.iter().map(|id| ProfileRow {
            id: id.to_string(),
            plugin: None,
            optional: true,
            disabled: true,
            namespace: None,
            waits_for_start: false,
            declared: LazyLock::new(Box::new(Declared::default)),
        });
        *machine.profile_rows.lock() = present.chain(omitted).collect();
    }
}
