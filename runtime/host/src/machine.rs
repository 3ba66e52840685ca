use crate::http::{AddressScope, Network};
use crate::secrets::SecretRules;
use crate::{App, ChangeRequest, ProfileRow};
use dsh_config::{Credentials, Environment};
use dsh_kernel::{Confinement, SandboxMode};
use dsh_sandbox::{Mode, Protected, Sandbox, Stamp};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use tokio::sync::mpsc;

/// The state that all of a run's plugins share.
pub struct Machine {
    pub environment: Environment,
    /// With the state of their files before they were last read.
    credentials: Mutex<(Arc<Credentials>, Option<[Stamp; 3]>)>,
    pub sandbox: Sandbox,
    pub app: App,
    pub profile_rows: Mutex<Vec<ProfileRow>>,
    /// Why the profile's files were refused when they were last read.
    pub profile_trouble: Mutex<Option<String>>,
    /// Where `dsh:host/operator` sends changes, while a launcher is there to make them.
    pub change_requests: OnceLock<mpsc::UnboundedSender<ChangeRequest>>,
    pub(crate) named_services: crate::named_services::Offers,
    pub(crate) network: Network,
    pub(crate) forwards: crate::process::Forwards,
    /// Names that the credentials file or some grant uses for a secret. No command inherits such a variable.
    pub(crate) secret_names: Mutex<BTreeSet<String>>,
    pub(crate) secrets: crate::secrets::Workspaces,
}

impl Machine {
    /// `arguments` are the app's part of the command line. `compile_cache` is kept from plugins and commands.
    pub fn new(
        environment: Environment,
        credentials: Credentials,
        arguments: Vec<String>,
        compile_cache: Option<PathBuf>,
    ) -> Self {
        let protected = Protected {
            hidden: vec![environment.home().into()],
            sealed: compile_cache.into_iter().chain([Credentials::path(&environment)]).collect(),
            read_only: Vec::new(),
        };
        let sandbox = Sandbox::new(protected, environment.user_home().map(Into::into));
        sandbox.store_git_records_in(&environment.home().join("git"));
        let sandbox = sandbox.with_caches(&environment.home().join("caches"));
        let network = Network::new(environment.trusted().clone());
        let secret_names = Mutex::new(credentials.stored_names().iter().cloned().collect());
        Self {
            network,
            forwards: Default::default(),
            named_services: Default::default(),
            environment,
            credentials: Mutex::new((credentials.into(), None)),
            change_requests: OnceLock::new(),
            sandbox,
            app: App::new(arguments),
            secret_names,
            secrets: Default::default(),
            profile_rows: Mutex::default(),
            profile_trouble: Mutex::default(),
        }
    }

    /// The secrets as their files have them now, so that a key works as soon as it is stored. While a file is broken,
    /// the last good secrets stay.
    pub fn credentials(&self) -> Arc<Credentials> {
        let now = Credentials::files(&self.environment).map(|path| Stamp::of(&path));
        let (credentials, read_at) = &mut *self.credentials.lock();
        if !read_at.is_some_and(|then| then.iter().zip(&now).all(|(then, now)| then.holds_at(now))) {
            *read_at = Some(now);
            match self.environment.reloaded().and_then(|environment| Credentials::load(&environment)) {
                Ok(loaded) => *credentials = loaded.into(),
                Err(error) => tracing::warn!("keeping the keys as they were: {error}"),
            }
            self.secret_names.lock().extend(credentials.stored_names().iter().cloned());
        }
        credentials.clone()
    }

    /// The user's variables that a command gets, which leaves out the secret ones.
    pub fn command_variables(&self) -> Vec<(std::ffi::OsString, std::ffi::OsString)> {
        crate::process::for_child(self.environment.trusted(), &self.secret_names.lock(), &[], Vec::new())
    }

    /// Replaces a leading `~` with the user's home. Any other path stays as it is.
    pub(crate) fn expand_home(&self, path: &str) -> PathBuf {
        expand_home(self.environment.user_home(), path)
    }

    /// A request of the launcher's own, with the proxies and roots that plugins get. No redirect is followed.
    pub async fn exchange(&self, request: reqwest::Request) -> Result<reqwest::Response, dsh_kernel::Error> {
        self.network.exchange(request, AddressScope::Anywhere).await
    }
}

pub(crate) fn expand_home(home: Option<&Path>, path: &str) -> PathBuf {
    let inside = home.zip(Path::new(path).strip_prefix("~").ok());
    inside.map_or(path.into(), |(home, rest)| home.iter().chain(rest).collect())
}

/// A context's confinement in the sandbox's terms.
pub(crate) fn for_sandbox(confinement: &Confinement) -> dsh_sandbox::Confinement {
    #[derive(Default, serde::Deserialize)]
    #[serde(default)]
    struct Downloads {
        caches: bool,
        hosts: Vec<serde::de::IgnoredAny>,
    }
    let downloads = confinement.extra.as_deref().and_then(|extra| serde_json::from_str(extra).ok());
    let Downloads { caches, hosts } = downloads.unwrap_or_default();
    // Rules that are not understood hide everything.
    let hidden = SecretRules::of(confinement).map_or(vec!["/".into()], |rules| rules.hidden);
    dsh_sandbox::Confinement {
        mode: match confinement.mode {
            SandboxMode::ReadOnly => Mode::ReadOnly,
            SandboxMode::WorkspaceWrite => Mode::WorkspaceWrite,
            SandboxMode::DangerFullAccess => Mode::DangerFullAccess,
        },
        roots: confinement.roots.iter().map(Into::into).collect(),
        temp: confinement.temp.as_ref().map(Into::into),
        network: confinement.network,
        open_ports: Vec::new(),
        limits: Default::default(),
        readable: confinement.readable.iter().map(Into::into).collect(),
        hidden,
        has_own_caches: caches,
        has_hosts: !hosts.is_empty(),
    }
}
