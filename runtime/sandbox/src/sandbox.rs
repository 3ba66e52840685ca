//! The owner of a run's processes and temp folders.

use std::collections::{BTreeSet, HashMap};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt, io};

use parking_lot::Mutex;
use tokio::net::TcpSocket;

use crate::backend::Probe;
use crate::caches::{self, Caches, Env};
use crate::child::PendingChild;
use crate::fork_server::ForkServer;
use crate::git::{Guard, Lease, Scope};
use crate::paths::{Layout, LayoutBuilder};
use crate::temp::TempFolders;
use crate::wire::{Launch, Plan};
use crate::{Backend, Child, Command, Confinement, Enforcement, Error, Mode, Protected, Report, Rules, TakenBack};

/// A run has one sandbox. It probes and starts nothing until it is used. Dropping it is a blocking
/// [`Sandbox::shutdown`].
pub struct Sandbox {
    layout_builder: LayoutBuilder,
    caches: Caches,
    probe: Arc<Probe>,
    newest_landlock: u32,
    guards_repositories: bool,
    state: Arc<State>,
    /// The cached baseline, which is cleared whenever its inputs change.
    baseline: Mutex<Option<Baseline>>,
}

/// The rules that depend on no workspace.
#[derive(Clone)]
pub struct Baseline {
    /// The rules that hold in every mode.
    pub unconfined: Arc<Rules>,
    /// The rules of a read-only confinement with no root.
    pub strictest: Arc<Rules>,
}

struct State {
    /// This is `None` after shutdown. It stays locked while a fork server starts, so that a shutdown cannot miss one.
    servers: Mutex<Option<HashMap<ServerKey, Arc<ForkServer>>>>,
    /// `None` after shutdown.
    temps: Mutex<Option<TempFolders>>,
    /// Roots in which commands could write everything, read-only files included.
    exposed: Mutex<BTreeSet<PathBuf>>,
    git: Arc<Guard>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ServerKey {
    temp: Option<PathBuf>,
    confined: bool,
}

impl Sandbox {
    /// `home` is the user's home, whose credential stores are hidden too. `DSH_SANDBOX=landlock` in the environment
    /// has the effect of [`Sandbox::without_namespaces`].
    pub fn new(protected: Protected, home: Option<PathBuf>) -> Self {
        let state = State {
            servers: Mutex::new(Some(HashMap::new())),
            temps: Mutex::new(Some(TempFolders::default())),
            exposed: Mutex::default(),
            git: Arc::new(Guard::new(home.clone())),
        };
        let layout_builder = LayoutBuilder::new(protected, home);
        let sandbox = Self {
            layout_builder,
            caches: Caches::default(),
            probe: Arc::default(),
            newest_landlock: u32::MAX,
            guards_repositories: true,
            state: Arc::new(state),
            baseline: Mutex::default(),
        };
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

    /// Uses nothing that came after this version of Landlock, so that tests can cover older kernels.
    #[must_use]
    pub fn with_landlock_up_to(mut self, version: u32) -> Self {
        self.newest_landlock = version;
        self
    }

    /// Takes nothing back. A test whose roots hold the whole machine would otherwise undo what everyone else does to
    /// their repositories meanwhile.
    #[must_use]
    pub fn without_git_guard(mut self) -> Self {
        self.guards_repositories = false;
        self
    }

    /// Keeps each workspace's package caches in this folder, which must be hidden. Call it before any other method.
    #[must_use]
    pub fn with_caches(mut self, folder: &Path) -> Self {
        self.layout_builder.keep_caches_in(folder);
        self
    }

    /// Extends [`Protected::read_only`], for rules built and commands started from now on.
    pub fn add_read_only(&self, path: impl Into<PathBuf>) {
        self.layout_builder.add_read_only(path.into());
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

    /// Like [`Sandbox::new_temp`], for a folder whose files outlast the run. Its parent must be hidden from commands.
    pub fn open_temp(&self, folder: &Path) -> io::Result<PathBuf> {
        self.state.temps.lock().as_mut().ok_or_else(|| io::Error::other(Error::ShutDown))?.open(folder)
    }

    /// Ends every process that was started with this temp folder, and removes what need not last of it.
    pub async fn release_temp(&self, temp: &Path) {
        let (state, temp) = (self.state.clone(), temp.to_owned());
        run_blocking(move || state.release(&temp)).await;
    }

    /// Kills the processes that were started with this temp folder, or only those outside the sandbox. The folder stays.
    pub async fn end_commands(&self, temp: &Path, only_unconfined: bool) {
        let (state, temp) = (self.state.clone(), temp.to_owned());
        let is_meant = move |key: &ServerKey| key.temp.as_ref() == Some(&temp) && !(only_unconfined && key.confined);
        run_blocking(move || stop_where(&mut state.servers.lock(), is_meant)).await;
    }

    /// The file rules that commands under `confinement` are held to.
    ///
    /// Under [`Mode::DangerFullAccess`] commands are held to none, but these rules still refuse process state and
    /// writes to sealed and loaded files.
    pub fn rules(&self, confinement: &Confinement) -> Rules {
        self.rules_for(&self.layout(confinement))
    }

    /// Rules that allow the same reads as [`Sandbox::rules`], and are quicker to build. They may refuse any write.
    pub fn rules_for_reading(&self, confinement: &Confinement) -> Rules {
        self.rules_for(&self.layout_builder.build_for_reading(confinement, self.state.temp_parent()))
    }

    /// Returns the rules that depend on no workspace. This does no I/O, except after a path was protected or a temp
    /// folder made.
    pub fn baseline(&self) -> Baseline {
        let rules = |mode| Arc::new(self.rules(&Confinement { mode, ..Confinement::default() }));
        let make = || Baseline { unconfined: rules(Mode::DangerFullAccess), strictest: rules(Mode::ReadOnly) };
        self.baseline.lock().get_or_insert_with(make).clone()
    }

    /// What this machine enforces. The first call may block for a few milliseconds to find out.
    pub fn report(&self) -> &Report {
        self.probe.report()
    }

    /// How well [`Sandbox::spawn`] would enforce `confinement`. This starts the helper that a spawn needs anyway, so
    /// asking first costs nothing.
    pub async fn enforcement(&self, confinement: &Confinement) -> Result<Enforcement, Error> {
        Ok(self.server_for(confinement).await?.1)
    }

    /// Whether commands without the network have a loopback that is not the machine's.
    pub fn has_own_loopback(&self) -> bool {
        self.probe.has_namespaces()
    }

    /// A new socket in the network of the commands under `confinement`, which must not have the network open. With it,
    /// this process can serve those commands, or reach their servers.
    pub async fn socket(&self, confinement: &Confinement, is_ipv6: bool) -> Result<TcpSocket, Error> {
        let (server, _) = self.server_for(confinement).await?;
        let socket = match (self.has_own_loopback(), is_ipv6) {
            (true, _) => server.socket(is_ipv6).await.map(|socket| TcpSocket::from_std_stream(socket.into())),
            (false, true) => TcpSocket::new_v6(),
            (false, false) => TcpSocket::new_v4(),
        };
        socket.map_err(Error::broken)
    }

    /// Starts a program in a new session and process group, with no terminal but its own, no descriptors but its three
    /// standard ones, and default signal handling.
    pub async fn spawn(&self, command: Command, confinement: &Confinement) -> Result<Child, Error> {
        command.validate().map_err(Error::Invalid)?;
        let (server, enforcement) = self.server_for(confinement).await?;
        if confinement.mode == Mode::WorkspaceWrite && matches!(self.report().backend, Some((Backend::Landlock, _))) {
            self.state.exposed.lock().extend(confinement.roots.iter().filter_map(|root| root.canonicalize().ok()));
        }
        let stdin = command.stdin;
        let new_call =
            || PendingChild::new(&server, stdin, confinement.limits, enforcement.clone()).map_err(Error::broken);
        let child = new_call()?;
        let launch = self.prepare(command, confinement).await;
        let mut child = child.confine(&launch).await?;
        let is_exact = || !matches!(self.report().backend, Some((Backend::Landlock, _)));
        let lease = match self.begin_lease(confinement, || Scope::new(confinement, &launch.plan.zones, is_exact())) {
            Some(begin) => run_blocking(begin).await.ok_or(Error::ShutDown)?,
            None => Lease::default(),
        };
        // Replacing a file also removes the mount that was to protect it.
        if lease.took_back {
            child = new_call()?.confine(&launch).await?;
        }
        child.start(launch, lease).await
    }

    /// Runs `write`, by which this process changes files under a confinement, and then checks the repositories as after
    /// a command. This blocks.
    pub fn guarding_repositories<T>(&self, confinement: &Confinement, write: impl FnOnce() -> T) -> T {
        let scope = || Scope::new(confinement, &self.layout(confinement).zones, true);
        let lease = self.begin_lease(confinement, scope).map(|begin| begin()).unwrap_or_default();
        let result = write();
        lease.end();
        result
    }

    /// Names a hidden folder for what the guard on repositories stores. Without one, a file that is taken back is kept
    /// beside the original, and neither another run nor a later one knows of this run's commands.
    pub fn store_git_records_in(&self, folder: &Path) {
        self.state.git.store_in(folder);
    }

    /// Checks the repositories of the confinements whose first root is `workspace`, even while their commands run.
    pub async fn check_repositories(&self, workspace: &Path) {
        // The last command's own check usually leaves nothing to check.
        self.state.git.wait_for_endings().await;
        if self.state.git.has_commands() {
            let (git, workspace) = (self.state.git.clone(), workspace.to_owned());
            run_blocking(move || git.check_workspace(&workspace)).await;
        }
    }

    /// Whether [`Sandbox::recover_repositories`] may have anything to do. This only lists a small folder.
    pub fn has_repositories_to_recover(&self) -> bool {
        self.state.git.has_abandoned_records()
    }

    /// Checks the repositories in which a run was killed.
    pub async fn recover_repositories(&self) -> Vec<TakenBack> {
        let git = self.state.git.clone();
        run_blocking(move || git.recover()).await.unwrap_or_default()
    }

    /// Returns what was taken back in a workspace, or else in any, since the last call.
    pub fn collect_taken_back(&self, workspace: Option<&Path>) -> Vec<TakenBack> {
        self.state.git.collect(workspace)
    }

    /// Kills every process that this sandbox started, detached ones too, and removes the temp folders. All are gone
    /// when it returns, and later spawns are refused.
    pub async fn shutdown(&self) {
        if !self.state.close_if_unused() {
            let state = self.state.clone();
            run_blocking(move || state.close()).await;
        }
    }

    async fn server_for(&self, confinement: &Confinement) -> Result<(Arc<ForkServer>, Enforcement), Error> {
        let confined = confinement.mode != Mode::DangerFullAccess;
        let server = self.server(ServerKey { temp: confinement.temp.clone(), confined }).await?;
        let enforcement = match confined.then(|| self.report().backend.as_ref()).flatten() {
            Some((_, enforcement)) => enforcement.clone(),
            None => Enforcement::Unconfined,
        };
        Ok((server, enforcement))
    }

    async fn server(&self, key: ServerKey) -> Result<Arc<ForkServer>, Error> {
        let running = self.state.servers.try_lock().and_then(|servers| servers.as_ref()?.get(&key).cloned());
        if let Some(server) = running.filter(|server| server.is_alive()) {
            return Ok(server);
        }
        let (state, probe) = (self.state.clone(), self.probe.clone());
        run_blocking(move || state.start_server(key, &probe)).await.unwrap_or(Err(Error::ShutDown))
    }

    async fn prepare(&self, command: Command, confinement: &Confinement) -> Launch {
        let layout = self.layout_builder.build_for_command(confinement, self.state.temp_parent());
        let rules = self.rules_for(&layout);
        let writes = confinement.mode == Mode::WorkspaceWrite;
        for folder in layout.required.iter().filter(|_| writes) {
            // Where this fails, a command could not create the folder either.
            let _ = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        }
        let mut env: Env = command.env.into_iter().collect();
        if writes {
            // As root, tar tries to restore owners and fails if it can't, which is always the case in a confined
            // command.
            let options = env.entry("TAR_OPTIONS".into()).or_default();
            options.push(if options.is_empty() { "--no-same-owner" } else { " --no-same-owner" });
        }
        if let Some(temp) = &layout.temp {
            env.insert("TMPDIR".into(), rules.to_visible(temp).as_os_str().into());
            if writes && command.argv.first().is_some_and(|program| Path::new(program).ends_with("pwsh")) {
                caches::redirect_powershell(&mut env, &rules.to_visible(temp));
            }
        }
        if writes {
            let can_download = confinement.network || confinement.has_hosts;
            self.caches.redirect(&mut env, &command.argv, &layout, &rules, can_download).await;
        }
        if confinement.mode != Mode::DangerFullAccess && !confinement.network {
            caches::follow_proxy(&mut env, &layout.tooling.settings);
        }
        let plan = Plan {
            stand_ins: layout.tooling.stand_ins(&mut env, &rules),
            tmp: rules.temp_at_tmp().map(Into::into),
            zones: layout.zones,
            pins: layout.pins.into_iter().map(Into::into).collect(),
            writes,
            network: confinement.network,
            open_ports: confinement.open_ports.clone(),
            landlock_abi: self.probe.landlock_abi().min(self.newest_landlock),
        };
        let cwd = rules.to_visible(&command.cwd).as_os_str().into();
        Launch { argv: command.argv, cwd, env: env.into_iter().collect(), plan }
    }

    /// Returns the blocking work that begins a lease, if one is needed.
    fn begin_lease(
        &self,
        confinement: &Confinement,
        scope: impl FnOnce() -> Scope,
    ) -> Option<Box<dyn FnOnce() -> Lease + Send>> {
        let git = self.state.git.clone();
        match confinement.mode {
            Mode::WorkspaceWrite if self.guards_repositories => {
                let scope = scope();
                Some(Box::new(move || git.begin(scope)))
            }
            Mode::DangerFullAccess if git.has_commands() => {
                let roots = confinement.roots.clone();
                Some(Box::new(move || git.begin_unconfined(&roots)))
            }
            Mode::WorkspaceWrite | Mode::DangerFullAccess | Mode::ReadOnly => None,
        }
    }

    fn layout(&self, confinement: &Confinement) -> Layout {
        self.layout_builder.build(confinement, self.state.temp_parent())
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
    fn temp_parent(&self) -> Option<PathBuf> {
        self.temps.lock().as_ref()?.parent().map(Into::into)
    }

    fn start_server(&self, key: ServerKey, probe: &Probe) -> Result<Arc<ForkServer>, Error> {
        let mut servers = self.servers.lock();
        let servers = servers.as_mut().ok_or(Error::ShutDown)?;
        if let Some(server) = servers.get(&key).filter(|server| server.is_alive()) {
            return Ok(server.clone());
        }
        if let Some(temp) = key.temp.as_ref().filter(|temp| !temp.is_dir()) {
            return Err(Error::Broken(format!("the temp folder {} is gone", temp.display())));
        }
        let server = Arc::new(if key.confined {
            probe.start_server()?
        } else {
            ForkServer::start(None).map_err(Error::broken)?
        });
        servers.insert(key, server.clone());
        Ok(server)
    }

    fn release(&self, temp: &Path) {
        let mut servers = self.servers.lock();
        if self.temps.lock().as_mut().is_some_and(|temps| temps.leave(temp)) {
            return;
        }
        stop_where(&mut servers, |key| key.temp.as_deref() == Some(temp));
        self.git.close(Some(temp));
        self.temps.lock().iter_mut().for_each(|temps| temps.clean(temp));
    }

    /// Closes the sandbox if it started nothing, which spares such a run the switch to a blocking thread.
    fn close_if_unused(&self) -> bool {
        let Some(mut servers) = self.servers.try_lock() else { return false };
        let mut temps = self.temps.lock();
        let unused =
            servers.as_ref().is_none_or(HashMap::is_empty) && temps.as_ref().is_none_or(TempFolders::is_unused);
        if unused {
            (*servers, *temps) = (None, None);
        }
        unused
    }

    /// Kills all processes and removes the temp folders. The lock is held throughout, so that a second caller also
    /// returns only when everything is gone.
    fn close(&self) {
        let mut servers = self.servers.lock();
        stop_all(servers.take().into_iter().flat_map(HashMap::into_values).collect());
        self.git.close(None);
        let temps = self.temps.lock().take();
        temps.into_iter().for_each(TempFolders::clean_all);
    }
}

fn stop_where(servers: &mut Option<HashMap<ServerKey, Arc<ForkServer>>>, is_meant: impl Fn(&ServerKey) -> bool) {
    let meant = servers.iter_mut().flat_map(|all| all.extract_if(|key, _| is_meant(key)));
    stop_all(meant.map(|(_, server)| server).collect());
}

fn stop_all(servers: Vec<Arc<ForkServer>>) {
    servers.iter().for_each(|server| server.request_stop());
    servers.iter().for_each(|server| server.stop());
}

/// Runs `work` on a blocking thread. Returns `None` if the runtime is shutting down.
async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    tokio::task::spawn_blocking(work).await.ok()
}
