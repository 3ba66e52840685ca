//! The commands that fetch plugins and change a profile.

use super::arguments::{InstallCommand, InstallFlags};
use super::{consent, print_escaped, trial};
use crate::load::{self, LoadedPlugins};
use crate::tree::{ProfileSpec, Tree};
use crate::{index, log};
use anyhow::{Context, Result, ensure};
use dsh_config::{Credentials, Environment, Profile};
use dsh_host::Machine;
use dsh_install::consent::describe;
use dsh_install::npm::{self, Fetched};
use dsh_install::{Artifact, Candidate, Grant, Installation, Location, TargetProfile, Transaction};

pub(super) struct Installer {
    /// The profile itself is read only when it is needed, so that these commands can repair a broken one.
    pub machine: Machine,
    pub spec: ProfileSpec,
    pub installation: Installation,
}

pub async fn run(environment: Environment, spec: ProfileSpec, command: InstallCommand) -> Result<()> {
    let builtin = index::BUILTINS.profiles.iter().find(|(name, _)| *name == spec.profile);
    let folder = Profile::folder(&environment, &spec.profile)?;
    if builtin.is_none() && !folder.exists() {
        spec.load(&environment)?;
    }
    let bundles = builtin.into_iter().flat_map(|(_, bundles)| bundles.iter().map(|name| name.to_string())).collect();
    let installation = Installation::open(environment.home(), folder, bundles)?;
    let credentials = Credentials::load(&environment)?;
    let mut installer =
        Installer { machine: Machine::new(environment, credentials, Vec::new(), None), spec, installation };
    match command {
        InstallCommand::Inspect { source } => installer.inspect(&source).await,
        InstallCommand::Add { source, id, flags } => installer.add(&source, id, &flags).await,
        InstallCommand::List { json: true } => {
            print_escaped(&format!("{}\n", serde_json::to_string(&installer.installation.pins)?))
        }
        InstallCommand::List { json: false } => installer.list(),
        InstallCommand::Update { id: Some(id), source, flags } => installer.update(&id, source, &flags).await,
        InstallCommand::Update { id: None, flags, .. } => installer.update_all(&flags).await,
        InstallCommand::Remove { ids } => installer.remove(&ids),
        InstallCommand::Sync => installer.sync().await,
        InstallCommand::Push { source, reference } => installer.push(&source, &reference).await,
    }
}

/// The plugins that a new one would run beside. Rows that fail to load are left out, since they can't affect it.
fn target_profile(tree: &Tree) -> TargetProfile<'_> {
    let loaded = load::plugins(&tree.kernel, tree.plan.enabled().map(|row| &row.plugin), &LoadedPlugins::new());
    let plugins = tree.plan.enabled().filter_map(|row| Some((row.id.clone(), loaded[&row.plugin].clone().ok()?)));
    TargetProfile { kernel: &tree.kernel, machine: &tree.machine, plugins: plugins.collect() }
}

pub(super) fn merge_grants(grants: Vec<Grant>, more: &[Grant]) -> Result<Vec<Grant>> {
    Grant::split(&Grant::join(grants.iter().chain(more)))
}

impl Installer {
    pub fn tree(&self) -> Result<Tree> {
        Tree::new(self.machine.environment.clone(), self.spec.clone(), Vec::new())
    }

    async fn inspect(&self, source: &str) -> Result<()> {
        let pin = self.installation.pins.get(source).filter(|_| !std::path::Path::new(source).exists());
        let (location, artifact) = match pin {
            Some(pin) if pin.npm.is_some() => return self.inspect_package(source, pin).await,
            Some(pin) => {
                let stored = self.installation.stored_artifact(pin);
                (pin.location()?, stored.context("its file is missing or changed; run `dsh plugin sync`")?)
            }
            None => match npm::fetch(&self.machine, source, None).await? {
                Fetched::Component(location, artifact) => (location, artifact),
                Fetched::Package(package) => return self.inspect_new_package(package).await,
            },
        };
        let candidate =
            Candidate::load(location, pin.map(|_| source.into()), artifact, &target_profile(&self.tree()?))?;
        print_escaped(&describe(&candidate, &candidate.requested_grants(), None))
    }

    async fn add(&mut self, source: &str, id: Option<String>, flags: &InstallFlags) -> Result<()> {
        let tree = self.tree()?;
        let (location, artifact) = match npm::fetch(&self.machine, source, flags.digest.as_deref()).await? {
            Fetched::Component(location, artifact) => (location, artifact),
            Fetched::Package(package) => return self.add_package(package, id, flags, &tree).await,
        };
        let profile = target_profile(&tree);
        let candidate = Candidate::load(location, id, artifact, &profile)?;
        ensure!(
            !self.installation.pins.contains_key(&candidate.id),
            "{} is installed already; use `dsh plugin update`, or --id",
            candidate.id
        );
        for id in candidate.row_ids() {
            ensure!(
                tree.plan.rows.iter().all(|row| row.id != id),
                "the profile has a row {id} already; choose another with --id"
            );
        }
        let grants = self.grants(&candidate, &flags.grant, &profile)?;
        consent::obtain(&describe(&candidate, &grants, None), &candidate.requested_grants(), flags)?;
        self.install(&candidate, &grants, flags).await?;
        self.report_added(&candidate.id)
    }

    pub fn report_added(&self, id: &str) -> Result<()> {
        print_escaped(&format!("Added {id} to the profile {}\n", self.spec.profile))?;
        if self.spec.profile == index::INDEX.default_profile {
            let others =
                index::BUILTINS.profiles.iter().map(|(name, _)| *name).filter(|name| *name != self.spec.profile);
            log::show(&format!(
                "each profile has its own plugins; --profile adds it to {}",
                Vec::from_iter(others).join(", ")
            ));
        }
        Ok(())
    }

    fn grants(&self, candidate: &Candidate, given: &[Grant], profile: &TargetProfile) -> Result<Vec<Grant>> {
        let grants = if candidate.is_bundle() {
            candidate.requested_grants()
        } else {
            merge_grants(candidate.requested_grants(), given)?
        };
        candidate.check(&grants, profile).map(|()| grants)
    }

    async fn install(&mut self, candidate: &Candidate, grants: &[Grant], flags: &InstallFlags) -> Result<()> {
        let mut transaction = self.installation.install(candidate, grants)?;
        self.configure(&mut transaction, &candidate.id, flags)?;
        if !flags.no_start && !candidate.waits_for_a_row() {
            let ids = Vec::from_iter(candidate.row_ids());
            trial::start(&self.machine.environment, &self.spec, &ids).await?;
        }
        transaction.commit();
        Ok(())
    }

    /// Sets what `--config` gives, and checks that the profile can still be read.
    pub fn configure(&self, transaction: &mut Transaction, id: &str, flags: &InstallFlags) -> Result<()> {
        if !flags.config.is_empty() {
            let is_bundle = self.installation.pin(id)?.rows.is_some();
            ensure!(!is_bundle, "--config is for a single plugin; configure a bundle's rows in cordis.patch.yml");
            self.installation.configure(transaction, id, &flags.config)?;
        }
        self.spec.compose(&self.machine.environment).map(drop).context("the profile stays as it was")
    }

    async fn update(&mut self, id: &str, source: Option<String>, flags: &InstallFlags) -> Result<()> {
        let pin = self.installation.pin(id)?.clone();
        if pin.npm.is_some() {
            return self.update_package(id, &pin, source, flags).await;
        }
        let location = source.map_or_else(|| pin.location(), |source| Location::parse(&source))?;
        let (artifact, granted) =
            (location.fetch(&self.machine, flags.digest.as_deref()).await?, Grant::split(&pin.grants)?);
        let is_same = artifact.digest == pin.digest;
        if is_same && location.to_string() == pin.source && flags.change_nothing(&granted) {
            return print_escaped(&format!("{id} is up to date\n"));
        }
        let tree = self.tree()?;
        let profile = target_profile(&tree);
        let candidate = Candidate::load(location, Some(id.into()), artifact, &profile)?;
        let grants = self.grants(&candidate, &merge_grants(Grant::split(&pin.extra)?, &flags.grant)?, &profile)?;
        // A patch can do anything, so a changed one is always a new request.
        let is_new = |grant: &Grant| !granted.contains(grant) || grant.key == Grant::PATCH && !is_same;
        let wanted: Vec<_> = grants.iter().filter(|grant| is_new(grant)).cloned().collect();
        if !wanted.is_empty() {
            consent::obtain(&describe(&candidate, &grants, Some(&granted)), &wanted, flags)?;
        }
        self.install(&candidate, &grants, flags).await?;
        print_escaped(&format!("Updated {id} to {}\n", candidate.artifact.digest))
    }

    async fn update_all(&mut self, flags: &InstallFlags) -> Result<()> {
        let is_for_one = !flags.change_nothing(&[]) || flags.digest.is_some();
        ensure!(!is_for_one, "--grant, --config and --digest are for one plugin; name it");
        let mut failed = Vec::new();
        for (id, pin) in self.installation.pins.clone() {
            if let Err(error) = self.update(&id, None, flags).await {
                // The next update writes every pin.
                self.installation.pins.insert(id.clone(), pin);
                log::show(&format!("{id}: {error:#}").replace('\n', "\n  "));
                failed.push(id);
            }
        }
        ensure!(failed.is_empty(), "not updated: {}", failed.join(", "));
        Ok(())
    }

    fn remove(&mut self, ids: &[String]) -> Result<()> {
        ids.iter().try_for_each(|id| self.installation.pin(id).map(drop))?;
        ids.iter()
            .try_for_each(|id| self.installation.remove(id).and_then(|()| print_escaped(&format!("Removed {id}\n"))))
    }

    fn list(&self) -> Result<()> {
        if self.installation.pins.is_empty() {
            log::show(&format!("no plugins are installed in the profile {}", self.spec.profile));
        }
        for (id, pin) in &self.installation.pins {
            let grants =
                Vec::from_iter(Grant::split(&pin.grants)?.iter().map(|grant| grant.to_string().replace('\n', "\\n")));
            let grants = if grants.is_empty() { "no grants".into() } else { grants.join("  ") };
            let state =
                if self.installation.is_intact(id, pin) { "" } else { "  (missing or changed; run `dsh plugin sync`)" };
            print_escaped(&format!("{id}  {}  {}{state}\n  {grants}\n", pin.source, &pin.digest[..19]))?;
        }
        Ok(())
    }

    async fn sync(&self) -> Result<()> {
        for (id, pin) in self.installation.pins.iter().filter(|(id, pin)| !self.installation.is_intact(id, pin)) {
            if pin.npm.is_some() {
                self.installation.restore_package(&npm::fetch_pinned(&self.machine, pin).await?)?;
            } else {
                let artifact = match self.installation.stored_artifact(pin) {
                    Some(kept) => kept,
                    None => pin.location()?.fetch(&self.machine, Some(&pin.digest)).await?,
                };
                self.installation.restore(id, &artifact)?;
            }
            print_escaped(&format!("Restored {id}\n"))?;
        }
        Ok(())
    }

    /// Publishes a plugin or a bundle, after checking that it would load.
    async fn push(&self, source: &str, reference: &str) -> Result<()> {
        let location = Location::parse(source)?;
        let artifact: Artifact = location.fetch(&self.machine, None).await?;
        let id = (!artifact.is_bundle()).then(|| "plugin".into());
        let candidate = Candidate::load(location, id, artifact, &target_profile(&self.tree()?))?;
        print_escaped(&format!("Pushed {}\n", Location::push(&self.machine, reference, &candidate.artifact).await?))
    }
}
