//! The commands that fetch plugins and change a profile.

use super::arguments::{Answer, Installing};
use super::{consent, say};
use crate::load::{self, Loaded};
use crate::tree::{Recipe, Tree};
use crate::{bundled, log};
use anyhow::{Context, Result, ensure};
use dsh_config::{Credentials, Environment, Profile};
use dsh_host::Machine;
use dsh_install::consent::describe;
use dsh_install::{Artifact, Grant, Installation, Location, Neighbours, Offer, Pin};

struct Installer {
    /// The profile itself is read only when it is needed, so that a broken one can be mended.
    machine: Machine,
    recipe: Recipe,
    installation: Installation,
}

pub async fn run(environment: Environment, recipe: Recipe, command: Installing) -> Result<()> {
    let builtin = bundled::builtins().profiles.iter().find(|(name, _)| *name == recipe.profile);
    let folder = Profile::folder(&environment, &recipe.profile)?;
    if builtin.is_none() && !folder.exists() {
        recipe.load(&environment)?;
    }
    let bundles = builtin.into_iter().flat_map(|(_, bundles)| bundles.iter().map(|name| name.to_string())).collect();
    let installation = Installation::open(environment.home(), folder, bundles)?;
    let credentials = Credentials::load(&environment)?;
    let mut installer =
        Installer { machine: Machine::new(environment, credentials, Vec::new(), None), recipe, installation };
    match command {
        Installing::Inspect { source } => installer.inspect(&source).await,
        Installing::Add { source, id, answer } => installer.add(&source, id, &answer).await,
        Installing::List { json: true } => say(&format!("{}\n", serde_json::to_string(&installer.installation.pins)?)),
        Installing::List { json: false } => installer.list(),
        Installing::Update { id: Some(id), source, answer } => installer.update(&id, source, &answer).await,
        Installing::Update { id: None, answer, .. } => installer.update_all(&answer).await,
        Installing::Remove { ids } => installer.remove(&ids),
        Installing::Sync => installer.sync().await,
        Installing::Push { source, reference } => installer.push(&source, &reference).await,
    }
}

/// Rows that don't load are no business of a new one's.
fn neighbours(tree: &Tree) -> Neighbours<'_> {
    let loaded = load::plugins(&tree.kernel, tree.plan.enabled().map(|row| &row.plugin), &Loaded::new());
    let plugins = tree.plan.enabled().filter_map(|row| Some((row.id.clone(), loaded[&row.plugin].clone().ok()?)));
    Neighbours { kernel: &tree.kernel, machine: &tree.machine, plugins: plugins.collect() }
}

fn merged(grants: Vec<Grant>, more: &[Grant]) -> Result<Vec<Grant>> {
    Grant::split(&Grant::join(grants.iter().chain(more)))
}

impl Installer {
    fn tree(&self) -> Result<Tree> {
        Tree::new(self.machine.environment.clone(), self.recipe.clone(), Vec::new())
    }

    async fn inspect(&self, source: &str) -> Result<()> {
        let pin = self.installation.pins.get(source).filter(|_| !std::path::Path::new(source).exists());
        let location = pin.map_or_else(|| Location::parse(source), Pin::location)?;
        let artifact = match pin {
            Some(pin) => {
                self.installation.kept_artifact(pin).context("its file is missing or changed; run `dsh plugin sync`")?
            }
            None => location.fetch(&self.machine, None).await?,
        };
        let offer = Offer::of(location, pin.map(|_| source.into()), artifact, &neighbours(&self.tree()?))?;
        say(&describe(&offer, &offer.asked(), None))
    }

    async fn add(&mut self, source: &str, id: Option<String>, answer: &Answer) -> Result<()> {
        let (location, tree) = (Location::parse(source)?, self.tree()?);
        let (artifact, profile) = (location.fetch(&self.machine, answer.digest.as_deref()).await?, neighbours(&tree));
        let offer = Offer::of(location, id, artifact, &profile)?;
        ensure!(
            !self.installation.pins.contains_key(&offer.id),
            "{} is installed already; use `dsh plugin update`, or --id",
            offer.id
        );
        for id in offer.row_ids() {
            ensure!(
                tree.plan.rows.iter().all(|row| row.id != id),
                "the profile has a row {id} already; choose another with --id"
            );
        }
        let grants = self.grants(&offer, &answer.grant, &profile)?;
        consent::obtain(&describe(&offer, &grants, None), &offer.asked(), answer)?;
        self.install(&offer, &grants)?;
        say(&format!("Added {} to the profile {}\n", offer.id, self.recipe.profile))
    }

    fn grants(&self, offer: &Offer, given: &[Grant], profile: &Neighbours) -> Result<Vec<Grant>> {
        let grants = if offer.is_bundle() { offer.asked() } else { merged(offer.asked(), given)? };
        offer.check(&grants, profile).map(|()| grants)
    }

    fn install(&mut self, offer: &Offer, grants: &[Grant]) -> Result<()> {
        let composes =
            || self.recipe.compose(&self.machine.environment).map(drop).context("the profile stays as it was");
        self.installation.install(offer, grants, composes)
    }

    async fn update(&mut self, id: &str, source: Option<String>, answer: &Answer) -> Result<()> {
        let pin = self.installation.pin(id)?.clone();
        let location = source.map_or_else(|| pin.location(), |source| Location::parse(&source))?;
        let (artifact, held) =
            (location.fetch(&self.machine, answer.digest.as_deref()).await?, Grant::split(&pin.grants)?);
        let is_same = artifact.digest == pin.digest;
        if is_same && location.to_string() == pin.source && answer.grant.iter().all(|grant| held.contains(grant)) {
            return say(&format!("{id} is up to date\n"));
        }
        let tree = self.tree()?;
        let profile = neighbours(&tree);
        let offer = Offer::of(location, Some(id.into()), artifact, &profile)?;
        let grants = self.grants(&offer, &merged(Grant::split(&pin.extra)?, &answer.grant)?, &profile)?;
        // A patch can do anything, so a changed one is always a new request.
        let is_new = |grant: &Grant| !held.contains(grant) || grant.key == Grant::PATCH && !is_same;
        let wanted: Vec<_> = grants.iter().filter(|grant| is_new(grant)).cloned().collect();
        if !wanted.is_empty() {
            consent::obtain(&describe(&offer, &grants, Some(&held)), &wanted, answer)?;
        }
        self.install(&offer, &grants)?;
        say(&format!("Updated {id} to {}\n", offer.artifact.digest))
    }

    async fn update_all(&mut self, answer: &Answer) -> Result<()> {
        ensure!(answer.grant.is_empty() && answer.digest.is_none(), "--grant and --digest are for one plugin; name it");
        let mut failed = Vec::new();
        for id in Vec::from_iter(self.installation.pins.keys().cloned()) {
            if let Err(error) = self.update(&id, None, answer).await {
                log::show(&format!("{id}: {error:#}").replace('\n', "\n  "));
                failed.push(id);
            }
        }
        ensure!(failed.is_empty(), "not updated: {}", failed.join(", "));
        Ok(())
    }

    fn remove(&mut self, ids: &[String]) -> Result<()> {
        ids.iter().try_for_each(|id| self.installation.pin(id).map(drop))?;
        ids.iter().try_for_each(|id| self.installation.remove(id).and_then(|()| say(&format!("Removed {id}\n"))))
    }

    fn list(&self) -> Result<()> {
        if self.installation.pins.is_empty() {
            log::show(&format!("no plugins are installed in the profile {}", self.recipe.profile));
        }
        for (id, pin) in &self.installation.pins {
            let grants =
                Vec::from_iter(Grant::split(&pin.grants)?.iter().map(|grant| grant.to_string().replace('\n', "\\n")));
            let grants = if grants.is_empty() { "no grants".into() } else { grants.join("  ") };
            let state =
                if self.installation.is_intact(id, pin) { "" } else { "  (missing or changed; run `dsh plugin sync`)" };
            say(&format!("{id}  {}  {}{state}\n  {grants}\n", pin.source, &pin.digest[..19]))?;
        }
        Ok(())
    }

    async fn sync(&self) -> Result<()> {
        for (id, pin) in self.installation.pins.iter().filter(|(id, pin)| !self.installation.is_intact(id, pin)) {
            let artifact = match self.installation.kept_artifact(pin) {
                Some(kept) => kept,
                None => pin.location()?.fetch(&self.machine, Some(&pin.digest)).await?,
            };
            self.installation.restore(id, &artifact)?;
            say(&format!("Restored {id}\n"))?;
        }
        Ok(())
    }

    /// What would not load is not published.
    async fn push(&self, source: &str, reference: &str) -> Result<()> {
        let location = Location::parse(source)?;
        let artifact: Artifact = location.fetch(&self.machine, None).await?;
        let id = (!artifact.is_bundle()).then(|| "plugin".into());
        let offer = Offer::of(location, id, artifact, &neighbours(&self.tree()?))?;
        say(&format!("Pushed {}\n", Location::push(&self.machine, reference, &offer.artifact).await?))
    }
}
