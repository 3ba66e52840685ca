//! A profile's rows, mounted in a kernel.

use crate::declaration::Command;
use crate::load::{self, LoadedPlugins, with_position};
pub use crate::plan::{Plan, ProfileSpec};
use crate::watch::Watcher;
use crate::{bundled, diagnosis};
use anyhow::{Context, Result, anyhow, bail};
use dsh_config::{Credentials, Environment, Profile, Row};
use dsh_host::{Change, ChangeRequest, Host, Machine};
use dsh_install::Transaction;
use dsh_kernel::{FiberState, Kernel, ReconcileError, Status};
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::mpsc;

/// A row as it was written, and as the kernel mounts it.
type Prepared = (Arc<Row>, Arc<dsh_kernel::Row>);

pub struct Tree {
    pub kernel: Kernel,
    pub machine: Arc<Machine>,
    pub plan: Plan,
    spec: ProfileSpec,
    mounted: Vec<Prepared>,
    /// The optional rows that are down and that the user has been warned of.
    warned: Vec<(String, FiberState)>,
}

/// `$XDG_CACHE_HOME/dsh`, or `~/.cache/dsh`.
pub fn compile_cache(environment: &Environment) -> Option<PathBuf> {
    let chosen = environment.trusted().get("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(environment.user_home()?.join(".cache")))?.join("dsh"))
}

impl Tree {
    /// Composes the rows and makes the kernel, but mounts nothing yet.
    pub fn new(environment: Environment, spec: ProfileSpec, app_arguments: Vec<String>) -> Result<Self> {
        Self::make(environment, spec, app_arguments, false)
    }

    /// Like `new`, for a caller that boots the tree at once. Its plugins start to load while the profile is read.
    pub fn prefetched(environment: Environment, spec: ProfileSpec, app_arguments: Vec<String>) -> Result<Self> {
        Self::make(environment, spec, app_arguments, true)
    }

    fn make(environment: Environment, spec: ProfileSpec, app_arguments: Vec<String>, prefetches: bool) -> Result<Self> {
        let (credentials, cache) = (Credentials::load(&environment)?, compile_cache(&environment));
        let machine = Arc::new(Machine::new(environment, credentials, app_arguments, cache.clone()));
        let kernel = Kernel::new(Arc::new(Host(machine.clone())), bundled::plugin, cache.as_deref())?;
        if prefetches {
            kernel.prefetch(&format!("{} {:?}", spec.profile, spec.command.as_ref().map(Command::invocation)));
        }
        let plan = spec.compose(&machine.environment)?;
        plan.protected_files().for_each(|path| machine.sandbox.add_read_only(path));
        plan.publish_rows(&machine);
        Ok(Self { kernel, machine, plan, spec, mounted: Vec::new(), warned: Vec::new() })
    }

    /// Mounts every enabled row and waits for them to settle. Fails if a required row does not start.
    pub async fn boot(&mut self) -> Result<()> {
        self.mount_early().await?;
        self.mount().await?;
        self.check_statuses(&self.kernel.statuses())
    }

    /// Starts the required rows that are marked `early`. They go on while the plugins of the others load.
    async fn mount_early(&mut self) -> Result<()> {
        let early = Vec::from_iter(self.plan.enabled().filter(|row| row.early && !row.optional));
        if !early.is_empty() {
            self.mounted = self.prepare(early).await?;
            self.mounted.iter().for_each(|(_, row)| self.kernel.mount(row.clone()));
            self.kernel.settled().await;
        }
        Ok(())
    }

    /// Like `boot`, but leaves rows that don't start to the caller.
    pub async fn mount(&mut self) -> Result<()> {
        self.mounted = self.prepare(self.plan.enabled().collect()).await?;
        self.kernel.note_rows(self.mounted.iter().map(|(row, made)| (load::reference(&row.plugin), &**made)));
        let order: Vec<_> = self.mounted.iter().map(|(row, _)| row.id.as_str()).collect();
        // Required rows settle first, so that an optional row can never beat one to a name in a registry.
        for optional in [false, true] {
            self.mounted
                .iter()
                .filter(|(row, _)| row.optional == optional)
                .for_each(|(_, row)| self.kernel.mount(row.clone()));
            self.kernel.reorder(&order);
            self.kernel.settled().await;
        }
        Ok(())
    }

    pub fn loaded(&self) -> LoadedPlugins {
        self.mounted.iter().map(|(row, mounted)| (row.plugin.clone(), Ok(mounted.plugin.clone()))).collect()
    }

    /// The rows with their plugins loaded. A row that has not changed keeps its `Arc`.
    async fn prepare(&self, rows: Vec<&Arc<Row>>) -> Result<Vec<Prepared>> {
        let plugins = load::plugins_async(&self.kernel, rows.iter().map(|row| &row.plugin), self.loaded()).await?;
        let (mut prepared, mut errors) = (Vec::new(), Vec::new());
        for row in rows {
            let previous = self.mounted.iter().find(|(previous, _)| previous.id == row.id);
            let made = plugins[&row.plugin].clone().and_then(|plugin| match previous {
                Some((previous, mounted)) if previous == row && Arc::ptr_eq(&mounted.plugin, &plugin) => {
                    Ok(mounted.clone())
                }
                _ => load::kernel_row(row, plugin, self.machine.clone()).map(Arc::new),
            });
            match made {
                Ok(made) => prepared.push((row.clone(), made)),
                Err(why) if row.optional && previous.is_none() => {
                    tracing::warn!("skipping {}", with_position(row, &why))
                }
                Err(why) => errors.push(with_position(row, &why)),
            }
        }
        if errors.is_empty() { Ok(prepared) } else { Err(join_errors(&errors)) }
    }

    /// Applies the operator's requests, and changes to the files if there is a watcher. Returns only when a required
    /// row is down for good.
    pub async fn supervise(&mut self, mut watcher: Option<Watcher>) -> anyhow::Error {
        let (mut fibers, (sender, mut orders)) = (self.kernel.watch(), mpsc::unbounded_channel());
        _ = self.machine.change_requests.set(sender);
        loop {
            tokio::select! {
                statuses = fibers.next() => {
                    if let Err(error) = self.check_statuses(&statuses) {
                        return error;
                    }
                }
                Some(ChangeRequest { change, outcome }) = orders.recv() => {
                    let applied = self.apply_change(change, watcher.as_mut()).await;
                    _ = outcome.send(applied.map_err(|error| format!("{error:#}")));
                }
                Some(watcher) = async { Some(watcher.as_mut()?.changed().await) } => self.follow_files(watcher).await,
            }
        }
    }

    async fn follow_files(&mut self, watcher: &mut Watcher) {
        match self.reload(Some(watcher), None).await {
            Ok(()) => {
                tracing::info!("reloaded");
                if let Some(id) = self.spec.layer().and_then(|layer| layer.restart_on_reload.as_ref()) {
                    self.kernel.restart(id);
                }
            }
            Err(error) => {
                tracing::warn!("keeping the plugins as they were: {error:#}");
                *self.machine.profile_trouble.lock() = Some(format!("{error:#}"));
            }
        }
    }

    async fn apply_change(&mut self, change: Change, watcher: Option<&mut Watcher>) -> Result<()> {
        match change {
            Change::Reload { row } | Change::SetDisabled { row, .. } | Change::SaveDisabled { row, .. }
                if self.plan.rows.iter().all(|known| known.id != row) =>
            {
                bail!("the profile has no row {row}; a child goes with its parent")
            }
            Change::Reload { row } => {
                self.reload(watcher, None).await?;
                self.kernel.restart_if_stateless(&row).await.map_err(|why| anyhow!("{row}: {why}"))
            }
            Change::SetDisabled { row, disabled } => self.set_disabled(row, disabled, watcher).await,
            Change::SaveDisabled { row, disabled } => self.save_disabled(row, disabled, watcher).await,
            Change::ApplySettings { text } => self.reload(watcher, text.as_deref()).await,
        }
    }

    async fn set_disabled(&mut self, id: String, disabled: bool, watcher: Option<&mut Watcher>) -> Result<()> {
        let previous = self.spec.disabled_overrides.clone();
        self.spec.disabled_overrides.insert(id, disabled);
        self.reload(watcher, None).await.inspect_err(|_| self.spec.disabled_overrides = previous)
    }

    /// Saves nothing before the rows have shown that they run that way.
    async fn save_disabled(&mut self, id: String, disabled: bool, watcher: Option<&mut Watcher>) -> Result<()> {
        let machine = self.machine.clone();
        let mut profile = self.spec.load(&machine.environment)?;
        if let Some(at) = profile.fixed_at(&id) {
            bail!(
                "{at} decides whether {id} is disabled, and the command line outranks a saved choice; change it there"
            );
        }
        // A choice that only returns the row to what the patches say is not kept, so that they decide again.
        profile.switch(&id, None);
        let unswitched = profile.compose(&machine.environment);
        let is_usual = unswitched.is_ok_and(|it| it.rows.iter().any(|row| row.id == id && row.disabled == disabled));
        let choice = (!is_usual).then_some(disabled);
        let (path, text) = Profile::saved_switch(&machine.environment, &self.spec.profile, &id, choice)?;

        self.set_disabled(id.clone(), disabled, watcher).await?;
        let write = || {
            let mut transaction = Transaction::new(dsh_host::keys::private_home(&machine.environment)?)?;
            transaction.write(&path, text.as_bytes()).map(|()| transaction.commit())
        };
        write().context("the change holds only until dsh stops")?;
        self.spec.disabled_overrides.remove(&id);
        Ok(())
    }

    /// Composes the rows afresh, so that deleting an override reverts it. `settings` stand in for the file's.
    async fn reload(&mut self, mut watcher: Option<&mut Watcher>, settings: Option<&str>) -> Result<()> {
        let compose = || {
            let mut profile = self.spec.load(&self.machine.environment)?;
            settings.map(|text| profile.propose_settings(&self.machine.environment, text)).transpose()?;
            self.spec.plan(&profile, &self.machine.environment)
        };
        let mut plan = compose().inspect_err(|error| {
            // The faulty file may be newly included. Watch it too, so that a fix to it is noticed.
            let faulty = error.downcast_ref().and_then(dsh_config::Error::file).map(PathBuf::from);
            _ = watcher.as_mut().map(|watcher| watcher.watch(faulty.filter(|path| path.is_absolute()).as_slice()));
        })?;
        for path in plan.protected_files() {
            self.machine.sandbox.add_read_only(path);
        }
        watcher.map(|watcher| watcher.watch(&plan.files)).transpose()?;
        if let Some(path) = plan.protected_files().find(|path| self.machine.sandbox.was_exposed(path)) {
            bail!(
                "commands have been able to change {}, since this machine has no namespaces; start dsh again",
                path.display()
            );
        }
        let mut prepared = self.prepare(plan.enabled().collect()).await?;
        plan.deferred = self.defer_settings(&mut prepared).await?;
        match self.kernel.reconcile(prepared.iter().map(|(_, row)| row.clone()).collect()).await {
            Ok(()) => {
                for id in plan.deferred.iter().filter(|id| !self.plan.deferred.contains(id)) {
                    tracing::warn!(
                        "the new settings of {id} wait for the next start, since a restart would lose live state"
                    );
                }
                plan.publish_rows(&self.machine);
                *self.machine.profile_trouble.lock() = None;
                (self.plan, self.mounted) = (plan, prepared);
            }
            Err(ReconcileError::Invalid(id, why)) => {
                let row = plan.rows.iter().chain(&self.plan.rows).find(|row| row.id == id);
                bail!(row.map_or(why.clone(), |row| with_position(row, &why)));
            }
            Err(ReconcileError::RolledBack(inactive)) => {
                return Err(join_errors(&diagnosis::explain(
                    &self.kernel,
                    &self.loaded(),
                    &plan.rows,
                    &Vec::from_iter(&inactive),
                )));
            }
        }
        Ok(())
    }

    /// Leaves each row as it runs if only its settings changed and it can't restart, and returns the ids of those rows.
    /// Refusing them would hold up every later change to the settings too.
    async fn defer_settings(&self, prepared: &mut [Prepared]) -> Result<Vec<String>> {
        let (all, mut deferred) = (Vec::from_iter(prepared.iter().map(|(_, row)| row.clone())), Vec::new());
        for wanted in prepared {
            let (row, made) = &*wanted;
            if let Some(running) = self.mounted.iter().find(|(running, _)| running.id == row.id)
                && row.differs_only_in_section(&running.0)
                && self.kernel.dependence(&row.id).holds_state.is_some()
            {
                self.kernel.check_row(made, &all).await.map_err(|why| anyhow!(with_position(row, &why)))?;
                deferred.push(row.id.clone());
                *wanted = running.clone();
            }
        }
        Ok(deferred)
    }

    /// Warns of optional rows that have gone down, and fails if a required one is down.
    fn check_statuses(&mut self, statuses: &[Status]) -> Result<()> {
        // A child that waits for a service is left for its parent to report.
        let is_waiting_child = |status: &Status| status.state == FiberState::Pending && status.id.contains('/');
        let inactive = statuses.iter().filter(|status| status.state != FiberState::Active && !is_waiting_child(status));
        let (optional, required): (Vec<_>, Vec<_>) = inactive.partition(|status| status.optional);
        let down = optional.iter().map(|status| (status.id.clone(), status.state.clone())).collect();
        let known = std::mem::replace(&mut self.warned, down);
        let newly_down = optional
            .into_iter()
            .filter(|status| !known.iter().any(|(id, state)| (id, state) == (&status.id, &status.state)));
        for warning in diagnosis::explain(&self.kernel, &self.loaded(), &self.plan.rows, &Vec::from_iter(newly_down)) {
            tracing::warn!("skipping {warning}");
        }
        match diagnosis::explain(&self.kernel, &self.loaded(), &self.plan.rows, &required) {
            errors if errors.is_empty() => Ok(()),
            errors => Err(join_errors(&errors)),
        }
    }

    /// Unloads every row, and ends every process that the run started.
    pub async fn shutdown(&self) {
        self.kernel.shutdown().await;
        self.end_processes().await;
    }

    /// Ends every process that the run started. What they left in a repository is reported here, since no row can.
    pub async fn end_processes(&self) {
        self.machine.sandbox.shutdown().await;
        for change in self.machine.sandbox.collect_taken_back(None) {
            tracing::warn!("the sandbox took back {change}, because git could run a program by it");
        }
    }
}

fn join_errors(messages: &[String]) -> anyhow::Error {
    anyhow!(messages.join("\ndsh: "))
}
