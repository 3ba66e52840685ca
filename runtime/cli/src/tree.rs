//! A profile's rows, mounted in a kernel.

use crate::diagnosis;
use crate::load::{self, located};
use anyhow::{Result, anyhow, bail};
use dsh_config::{Composition, Credentials, Environment, Plugin as Named, Profile, Row};
use dsh_host::{Host, Machine};
use dsh_kernel::{FiberState, Kernel, Status};
use std::path::PathBuf;
use std::sync::Arc;

pub struct Tree {
    pub kernel: Kernel,
    pub machine: Arc<Machine>,
    rows: Vec<Row>,
    /// What has been said about optional rows that are down.
    warned: Vec<String>,
}

pub fn profile(environment: &Environment, name: &str, patches: &[PathBuf]) -> Result<Profile> {
    Ok(Profile::load(&crate::bundled::builtins(), environment, name, patches)?)
}

/// `$XDG_CACHE_HOME/dsh`, or `~/.cache/dsh`.
pub fn compile_cache(environment: &Environment) -> Option<PathBuf> {
    let chosen = environment.trusted().get("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(environment.user_home()?.join(".cache")))?.join("dsh"))
}

impl Tree {
    /// Nothing is mounted yet.
    pub fn new(environment: Environment, profile: &Profile, app_arguments: Vec<String>) -> Result<Self> {
        let Composition { rows, files, warnings } = profile.compose(&environment)?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let (credentials, cache) = (Credentials::load(&environment)?, compile_cache(&environment));
        let machine = Arc::new(Machine::new(environment, credentials, app_arguments, cache.clone()));
        let components =
            rows.iter().filter_map(|row| if let Named::File(path) = &row.plugin { Some(path) } else { None });
        files.iter().chain(components).for_each(|path| machine.sandbox.add_read_only(path));
        let kernel = Kernel::new(Arc::new(Host(machine.clone())), cache.as_deref())?;
        Ok(Self { kernel, machine, rows, warned: Vec::new() })
    }

    /// Mounts every enabled row and waits for them to settle. Fails if a required row does not start.
    pub async fn boot(&mut self) -> Result<()> {
        let enabled = || self.rows.iter().filter(|row| !row.disabled);
        let (kernel, names) = (self.kernel.clone(), Vec::from_iter(enabled().map(|row| row.plugin.clone())));
        let plugins = tokio::task::spawn_blocking(move || load::plugins(&kernel, &names)).await?;
        let (mut mountable, mut refusals) = (Vec::new(), Vec::new());
        for row in enabled() {
            match plugins[&row.plugin].clone().and_then(|plugin| load::kernel_row(row, plugin, self.machine.clone())) {
                Ok(row) => mountable.push(row),
                Err(why) if row.optional => tracing::warn!("skipping {}", located(row, &why)),
                Err(why) => refusals.push(located(row, &why)),
            }
        }
        if !refusals.is_empty() {
            bail!(refusals.join("\ndsh: "));
        }
        // Required rows have first pick of the names in registries, however start-up races.
        let (optional, required): (Vec<_>, Vec<_>) = mountable.into_iter().partition(|row| row.optional);
        for rows in [required, optional] {
            rows.into_iter().for_each(|row| self.kernel.mount(row));
            self.kernel.arrange(&Vec::from_iter(enabled().map(|row| row.id.as_str())));
            self.kernel.settled().await;
        }
        self.review(&self.kernel.statuses())
    }

    /// Returns only when a required row is down for good.
    pub async fn supervise(&mut self) -> anyhow::Error {
        let mut watch = self.kernel.watch();
        loop {
            if let Err(error) = self.review(&watch.next().await) {
                return error;
            }
        }
    }

    fn review(&mut self, statuses: &[Status]) -> Result<()> {
        let troubled = statuses.iter().filter(|status| status.state != FiberState::Active);
        let (optional, required): (Vec<_>, Vec<_>) = troubled.partition(|status| status.optional);
        let warnings = diagnosis::explain(&self.kernel, &self.rows, &optional);
        warnings
            .iter()
            .filter(|new| !self.warned.contains(new))
            .for_each(|warning| tracing::warn!("skipping {warning}"));
        self.warned = warnings;
        match diagnosis::explain(&self.kernel, &self.rows, &required) {
            errors if errors.is_empty() => Ok(()),
            errors => Err(anyhow!(errors.join("\ndsh: "))),
        }
    }

    /// Unloads every row, and ends every process that the run started.
    pub async fn shutdown(&self) {
        self.kernel.shutdown().await;
        self.machine.sandbox.shutdown().await;
    }
}
