//! The owner of a run's processes and temp folders.

use std::collections::{BTreeSet, HashMap};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt, io};

use parking_lot::Mutex;

use crate::backend::Probe;
use crate::caches::{self, Env};
use crate::holder::Holder;
use crate::paths::{Layout, Surveyor};
use crate::temp::{self, Temps};
use crate::wire::{Launch, Plan};
use crate::{Backend, Child, Command, Confinement, Enforcement, Error, Mode, Protected, Report, Rules};

/// One for each run. It probes and starts nothing until it is used. Dropping it is a blocking [`Sandbox::shutdown`].
pub struct Sandbox {
    surveyor: Surveyor,
    probe: Arc<Probe>,
    state: Arc<State>,
    /// Dropped whenever what it was made from changes.
    baseline: Mutex<Option<Baseline>>,
}

/// The rules that depend on no workspace.
#[derive(Clone)]
pub struct Baseline {
    /// Those that hold in every mode.
    pub unconfined: Arc<Rules>,
    /// Those of a read-only confinement with no root.
    pub strictest: Arc<Rules>,
}

#[derive(Default)]
struct State {
    /// `None` after shutdown. Locked while a holder starts, so that a shutdown cannot miss one.
    holders: Mutex<Option<HashMap<HolderKey, Arc<Holder>>>>,
    /// `None` after shutdown.
    temps: Mutex<Option<Temps>>,
    /// Roots that commands could write whole, read-only files included.
    exposed: Mutex<BTreeSet<PathBuf>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct HolderKey {
    temp: Option<PathBuf>,
    confined: bool,
}

impl Sandbox {
    /// `home` is the user's home, whose credential stores are hidden too. `DSH_SANDBOX=landlock` in the environment
    /// has the effect of [`Sandbox::without_namespaces`].
    pub fn new(protected: Protected, home: Option<PathBuf>) -> Self {
        let state = State {
            holders: Mutex::new(Some(HashMap::new())),
            temps: Mutex::new(Some(Temps::default())),
            exposed: Mutex::default(),
        };
        let surveyor = Surveyor::new(protected, home);
        let sandbox = Self { surveyor, probe: Arc::default(), state: Arc::new(state), baseline: Mutex::default() };
        if env::var_os("DSH_SANDBOX").is_some_and(|name| name == "landlock") {
            sandbox.without_namespaces()
        } else {
            sandbox
        }
    }

    /// Behaves as on a Linux machine that offers no namespaces. Call it before any other method.
    #[must_use]
    pub fn without_namespaces(mut self) -> Self {
        self.probe = Arc::new(Probe::without_namespaces());
        self
    }

    /// Extends [`Protected::read_only`], for rules built and commands started from now on.
    pub fn add_read_only(&self, path: impl Into<PathBuf>) {
        self.surveyor.add_read_only(path.into());
        self.baseline.lock().take();
    }

    /// Whether a command may have changed this path although it is [read-only](Protected::read_only), which Landlock
    /// alone can't enforce inside a root.
    pub fn was_exposed(&self, path: &Path) -> bool {
        let exposed = self.state.exposed.lock();
        let mut real = path.ancestors().filter_map(|step| step.canonicalize().ok());
        !exposed.is_empty() && real.any(|step| exposed.iter().any(|root| step.starts_with(root)))
    }

    /// Makes a private folder for [`Confinement::temp`], which lasts until it is released or the sandbox shuts down.
    pub fn new_temp(&self) -> io::Result<PathBuf> {
        let temp = self.state.temps.lock().as_mut().ok_or_else(|| io::Error::other(Error::ShutDown))?.create();
        self.baseline.lock().take();
        temp
    }

    /// Ends every process that was started with this temp folder, and removes it.
    pub async fn release_temp(&self, temp: &Path) {
        let (state, temp) = (self.state.clone(), temp.to_owned());
        unblock(move || state.release(&temp)).await;
    }

    /// The file rules that commands under `confinement` are held to.
    ///
    /// Under [`Mode::DangerFullAccess`] commands are held to none, but these rules still refuse process state and
    /// writes to sealed and loaded files.
    pub fn rules(&self, confinement: &Confinement) -> Rules {
        self.rules_for(&self.survey(confinement))
    }

    /// Costs no I/O, except after a path was protected or a temp folder made.
    pub fn baseline(&self) -> Baseline {
        let rules = |mode| Arc::new(self.rules(&Confinement { mode, ..Confinement::default() }));
        let make = || Baseline { unconfined: rules(Mode::DangerFullAccess), strictest: rules(Mode::ReadOnly) };
        self.baseline.lock().get_or_insert_with(make).clone()
    }

    /// What this machine enforces. The first call may block for a few milliseconds to find out.
    pub fn report(&self) -> &Report {
        self.probe.report()
    }

    /// How well [`Sandbox::spawn`] would hold a program to `confinement`. It starts the helper that a spawn needs
    /// anyway, so asking first costs nothing.
    pub async fn enforcement(&self, confinement: &Confinement) -> Result<Enforcement, Error> {
        Ok(self.holder_for(confinement).await?.1)
    }

    /// Starts a program in a new session and process group, with no terminal but its own, no descriptors but its three standard
    /// ones, and default signal handling.
    pub async fn spawn(&self, command: Command, confinement: &Confinement) -> Result<Child, Error> {
        command.validate().map_err(Error::Invalid)?;
        let (holder, enforcement) = self.holder_for(confinement).await?;
        if confinement.mode == Mode::WorkspaceWrite && matches!(self.report().backend, Some((Backend::Landlock, _))) {
            self.state.exposed.lock().extend(confinement.roots.iter().filter_map(|root| root.canonicalize().ok()));
        }
        let stdin = command.stdin;
        Child::start(&holder, self.prepare(command, confinement).await, stdin, enforcement).await
    }

    /// Kills every process that this sandbox started, detached ones too, and removes the temp folders. All are gone
    /// when it returns, and later spawns are refused.
    pub async fn shutdown(&self) {
        if !self.state.close_if_unused() {
            let state = self.state.clone();
            unblock(move || state.close()).await;
        }
    }

    async fn holder_for(&self, confinement: &Confinement) -> Result<(Arc<Holder>, Enforcement), Error> {
        let confined = confinement.mode != Mode::DangerFullAccess;
        let holder = self.holder(HolderKey { temp: confinement.temp.clone(), confined }).await?;
        let enforcement = match confined.then(|| self.report().backend.as_ref()).flatten() {
            Some((_, enforcement)) => enforcement.clone(),
            None => Enforcement::Unconfined,
        };
        Ok((holder, enforcement))
    }

    async fn holder(&self, key: HolderKey) -> Result<Arc<Holder>, Error> {
        let running = self.state.holders.try_lock().and_then(|holders| holders.as_ref()?.get(&key).cloned());
        if let Some(holder) = running.filter(|holder| holder.is_alive()) {
            return Ok(holder);
        }
        let (state, probe) = (self.state.clone(), self.probe.clone());
        unblock(move || state.start_holder(key, &probe)).await.unwrap_or(Err(Error::ShutDown))
    }

    async fn prepare(&self, command: Command, confinement: &Confinement) -> Launch {
        let layout = self.survey(confinement);
        let rules = self.rules_for(&layout);
        let writes = confinement.mode == Mode::WorkspaceWrite;
        for folder in layout.required.iter().filter(|_| writes) {
            // Where this fails, a command could not create the folder either.
            let _ = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        }
        let mut env: Env = command.env.into_iter().collect();
        if writes {
            // As root, tar restores owners and fails if it can't, and a confined command can't.
            let options = env.entry("TAR_OPTIONS".into()).or_default();
            options.push(if options.is_empty() { "--no-same-owner" } else { " --no-same-owner" });
        }
        if let Some(temp) = &layout.temp {
            env.insert("TMPDIR".into(), rules.to_visible(temp).as_os_str().into());
            if writes && command.argv.first().is_some_and(|program| Path::new(program).ends_with("pwsh")) {
                caches::house_powershell(&mut env, &rules.to_visible(temp));
            }
            let seed = writes.then(|| caches::redirect(&mut env, &rules, temp, confinement.network)).flatten();
            if let Some((seed, staging)) = seed.zip(self.state.all_temps())
                && let Some(Err(error)) = unblock(move || seed.plant(&staging)).await
            {
                tracing::debug!("cargo starts without the user's downloads: {error}");
            }
        }
        let plan = Plan {
            tmp: rules.temp_at_tmp().map(Into::into),
            zones: layout.zones,
            pins: layout.pins.into_iter().map(Into::into).collect(),
            writes,
            network: confinement.network,
        };
        let cwd = rules.to_visible(&command.cwd).as_os_str().into();
        Launch { argv: command.argv, cwd, env: env.into_iter().collect(), plan }
    }

    fn survey(&self, confinement: &Confinement) -> Layout {
        self.surveyor.survey(confinement, self.state.all_temps())
    }

    fn rules_for(&self, layout: &Layout) -> Rules {
        let probe = self.probe.clone();
        Rules::new(layout, move || probe.has_namespaces())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.state.close();
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").finish_non_exhaustive()
    }
}

impl State {
    fn all_temps(&self) -> Option<PathBuf> {
        self.temps.lock().as_ref()?.parent().map(Into::into)
    }

    fn start_holder(&self, key: HolderKey, probe: &Probe) -> Result<Arc<Holder>, Error> {
        let mut holders = self.holders.lock();
        let holders = holders.as_mut().ok_or(Error::ShutDown)?;
        if let Some(holder) = holders.get(&key).filter(|holder| holder.is_alive()) {
            return Ok(holder.clone());
        }
        if let Some(temp) = key.temp.as_ref().filter(|temp| !temp.is_dir()) {
            return Err(Error::Broken(format!("the temp folder {} is gone", temp.display())));
        }
        let holder =
            Arc::new(if key.confined { probe.start_holder()? } else { Holder::start(None).map_err(Error::broken)? });
        holders.insert(key, holder.clone());
        Ok(holder)
    }

    fn release(&self, temp: &Path) {
        let mut holders = self.holders.lock();
        let released = holders.iter_mut().flat_map(|all| all.extract_if(|key, _| key.temp.as_deref() == Some(temp)));
        stop_all(released.map(|(_, holder)| holder).collect());
        if self.temps.lock().as_ref().is_some_and(|temps| temps.owns(temp)) {
            temp::remove(temp);
        }
    }

    /// Spares a run that started nothing the trip to a blocking thread.
    fn close_if_unused(&self) -> bool {
        let Some(mut holders) = self.holders.try_lock() else { return false };
        let mut temps = self.temps.lock();
        let unused = holders.as_ref().is_none_or(HashMap::is_empty) && temps.as_ref().and_then(Temps::parent).is_none();
        if unused {
            (*holders, *temps) = (None, None);
        }
        unused
    }

    /// Holds the lock throughout, so that a second caller also returns only when all is gone.
    fn close(&self) {
        let mut holders = self.holders.lock();
        stop_all(holders.take().into_iter().flat_map(HashMap::into_values).collect());
        let temps = self.temps.lock().take();
        if let Some(parent) = temps.as_ref().and_then(Temps::parent) {
            temp::remove(parent);
        }
    }
}

fn stop_all(holders: Vec<Arc<Holder>>) {
    holders.iter().for_each(|holder| holder.cut_lifeline());
    holders.iter().for_each(|holder| holder.stop());
}

/// `None` if the runtime is shutting down.
async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    tokio::task::spawn_blocking(work).await.ok()
}
