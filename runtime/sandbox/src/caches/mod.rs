//! Lets package managers work as they do outside: with the user's settings, less their secrets, and with caches that
//! they can write.

mod proxy;
mod scrub;
mod seed;
mod settings;
mod store;
mod variables;

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use proxy::follow_proxy;
pub(crate) use settings::{SettingsFile, SettingsFiles};
pub(crate) use store::Store;
use variables::Redirection;
pub(crate) use variables::redirect_powershell;

use crate::paths::Layout;
use crate::{Confinement, Rules};

pub(crate) type Env = BTreeMap<OsString, OsString>;

/// Where the caches are in a temp folder, for a confinement that has none of its project's.
pub(crate) const IN_TEMP: &str = ".cache";

/// The part of a layout that package managers need.
#[derive(Default)]
pub(crate) struct Tooling {
    store: Option<Store>,
    workspace: Option<PathBuf>,
    has_own_caches: bool,
    pub settings: Vec<Arc<SettingsFile>>,
    /// The settings that are hidden only for their secrets, with their real paths.
    pub replaced: Vec<(PathBuf, Arc<SettingsFile>)>,
}

/// The folders that this run has prepared. The lock makes a command wait while another prepares them.
#[derive(Default)]
pub(crate) struct Caches(tokio::sync::Mutex<HashSet<PathBuf>>);

impl Caches {
    /// Points a command that can write at its private caches, and fills those that this run has not used yet.
    pub async fn redirect(&self, env: &mut Env, argv: &[OsString], layout: &Layout, rules: &Rules, can_download: bool) {
        let Tooling { store, workspace, has_own_caches, replaced, .. } = &layout.tooling;
        let mut prepared = self.0.lock().await;
        let is_ready = |prepared: &HashSet<PathBuf>, folder: &Path| prepared.contains(folder) && folder.exists();
        let own = store.as_ref().zip(workspace.as_ref()).filter(|_| *has_own_caches).and_then(|(store, workspace)| {
            let folder = store.folder_of(workspace);
            if !is_ready(&prepared, &folder) {
                let failed = |error: &_| tracing::warn!("caches last only for this run: {}: {error}", folder.display());
                store.open(workspace).inspect_err(failed).ok()?;
            }
            Some((folder, Path::new("")))
        });
        let Some((writable, inside)) = own.or_else(|| Some((layout.temp.clone()?, IN_TEMP.as_ref()))) else { return };

        let replaced = Vec::from_iter(replaced.iter().map(|(real, _)| real.clone()));
        let unreadable = if replaced.is_empty() || rules.has_namespaces() { &[][..] } else { &replaced };
        let uses_pnpm = argv.iter().any(|word| word.to_string_lossy().contains("pnpm"))
            || workspace.iter().flat_map(|path| path.ancestors()).any(|folder| folder.join("pnpm-lock.yaml").exists());
        let mut seeds =
            Redirection { rules, writable: &writable, inside, can_download, uses_pnpm, unreadable }.apply(env);
        seeds.retain(|seed| !is_ready(&prepared, &writable.join(&seed.to)));
        prepared.extend(seeds.iter().map(|seed| writable.join(&seed.to)).chain([writable.clone()]));
        if seeds.is_empty() {
            return;
        }
        let (workspace, rules) = (workspace.clone(), rules.clone());
        let install = move || {
            for seed in seeds {
                if let Err(error) = seed.install(&writable, workspace.as_deref(), &rules, &replaced) {
                    tracing::warn!("commands lack the downloads and settings in {}: {error}", seed.from.display());
                }
            }
        };
        let _ = tokio::task::spawn_blocking(install).await;
    }
}

impl Tooling {
    pub fn new(
        store: Option<Store>,
        workspace: Option<&PathBuf>,
        confinement: &Confinement,
        settings: Vec<Arc<SettingsFile>>,
    ) -> Self {
        Self {
            store,
            workspace: workspace.cloned(),
            has_own_caches: confinement.has_own_caches,
            settings,
            replaced: Vec::new(),
        }
    }

    /// The folder of the workspace's caches, if commands may use it.
    pub fn own_caches(&self) -> Option<PathBuf> {
        Some(self.store.as_ref().filter(|_| self.has_own_caches)?.folder_of(self.workspace.as_ref()?))
    }

    /// The folder of the copies of settings, if commands need one.
    pub fn copies(&self) -> Option<PathBuf> {
        self.store.as_ref().filter(|_| !self.replaced.is_empty()).map(Store::settings_folder)
    }

    /// Returns each replaced file with the copy to mount over it. Without mounts, a variable names the copy instead.
    pub fn stand_ins(&self, env: &mut Env, rules: &Rules) -> Vec<(OsString, OsString)> {
        let mut stand_ins = Vec::new();
        for (real, file) in &self.replaced {
            let Some((store, text)) = self.store.as_ref().zip(file.scrubbed.as_ref()) else { continue };
            match (store.copy_of(text), file.variable) {
                (Err(error), _) => tracing::warn!("commands lack the settings in {}: {error}", real.display()),
                (Ok(copy), Some(variable)) if !rules.has_namespaces() => set(env, variable, copy),
                (Ok(copy), _) => stand_ins.push((real.into(), copy.into())),
            }
        }
        stand_ins
    }
}

/// npm reads its variables in any letter case, so no other spelling may remain.
fn set(env: &mut Env, name: &str, value: impl Into<OsString>) {
    if name.starts_with("npm_config_") {
        env.remove(&OsString::from(name.to_ascii_uppercase()));
    }
    env.insert(name.into(), value.into());
}
