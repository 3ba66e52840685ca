//! The installing commands, for an npm package.

use super::arguments::InstallFlags;
use super::install::{Installer, merge_grants};
use super::{consent, print_escaped};
use crate::tree::Tree;
use crate::{bundled, index, load};
use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_config::{Plugin as PluginName, Script};
use dsh_install::npm::{self, Fetched, Offer, Package};
use dsh_install::{Grant, Pin};

/// The installer sets the grants of each row by its id, so a package may not name a row that isn't its `own` already.
fn check_row_ids(offer: &Offer, own: &[String], tree: &Tree) -> Result<()> {
    let mut others = tree.plan.rows.iter().map(|row| &row.id).filter(|id| !own.contains(id));
    let Some(taken) = others.find(|taken| offer.row_ids().any(|id| id == *taken)) else { return Ok(()) };
    bail!("the profile has a row {taken} already{}", if offer.is_bundle() { "" } else { "; choose another with --id" })
}

impl Installer {
    /// Unpacks the package beside the profile, and finds what it asks for. None of its code runs.
    async fn offer(&self, package: Package, id: Option<String>, tree: &Tree) -> Result<Offer> {
        let name = &package.versions.name;
        ensure!(index::BUILTINS.bundles.iter().all(|(builtin, _)| builtin != name), "dsh has its own bundle {name}");
        let rows = Vec::from_iter(tree.plan.enabled().map(|row| row.id.as_str()));
        let mut offer = Offer::new(package, id, self.installation.staging()?, bundled::exists, &rows)?;
        let runner = load::source(&PluginName::Bundled(Script::RUNNER.into()));
        let runner =
            runner.and_then(|source| tree.kernel.load(&source, || eprintln!("Compiling {}, once", Script::RUNNER)));
        offer.compile(&tree.kernel, runner.map_err(|why| anyhow!(why))?, &tree.machine.environment).await;
        Ok(offer)
    }

    pub async fn inspect_new_package(&self, package: Package) -> Result<()> {
        let offer = self.offer(package, None, &self.tree()?).await?;
        print_escaped(&offer.describe(&offer.requested_grants(), None))
    }

    pub async fn inspect_package(&self, id: &str, pin: &Pin) -> Result<()> {
        let package =
            self.installation.stored_package(pin).context("its files are missing or changed; run `dsh plugin sync`")?;
        let offer = self.offer(package, Some(id.into()), &self.tree()?).await?;
        print_escaped(&offer.describe(&Grant::split(&pin.grants)?, None))
    }

    pub async fn add_package(
        &mut self,
        package: Package,
        id: Option<String>,
        flags: &InstallFlags,
        tree: &Tree,
    ) -> Result<()> {
        let offer = self.offer(package, id, tree).await?;
        let id = offer.id.clone();
        ensure!(!self.installation.pins.contains_key(&id), "{id} is installed already; use `dsh plugin update`");
        check_row_ids(&offer, &[], tree)?;
        let grants = merge_grants(offer.requested_grants(), &flags.grant)?;
        offer.check(&grants, &tree.kernel, &tree.machine)?;
        consent::obtain(&offer.describe(&grants, None), &offer.requested_grants(), flags)?;
        self.install_package(offer, &grants, flags)?;
        self.report_added(&id)
    }

    pub async fn update_package(
        &mut self,
        id: &str,
        pin: &Pin,
        source: Option<String>,
        flags: &InstallFlags,
    ) -> Result<()> {
        let fetched =
            npm::fetch(&self.machine, source.as_ref().unwrap_or(&pin.source), flags.digest.as_deref()).await?;
        let Fetched::Package(package) = fetched else {
            bail!("that is no npm package, and {id} is one; remove {id} first")
        };
        let (digest, granted) = (package.digest(), Grant::split(&pin.grants)?);
        let is_same = digest == pin.digest;
        if is_same && package.source == pin.source && flags.change_nothing(&granted) {
            return print_escaped(&format!("{id} is up to date\n"));
        }
        let tree = self.tree()?;
        let offer = self.offer(package, Some(id.into()), &tree).await?;
        check_row_ids(&offer, pin.rows.as_deref().unwrap_or(&[id.into()]), &tree)?;
        let grants = merge_grants(offer.requested_grants(), &merge_grants(Grant::split(&pin.extra)?, &flags.grant)?)?;
        offer.check(&grants, &tree.kernel, &tree.machine)?;
        // A patch can do anything, so a changed one is always a new request.
        let is_new = |grant: &&Grant| !granted.contains(grant) || grant.key == Grant::PATCH && !is_same;
        let wanted: Vec<_> = grants.iter().filter(is_new).cloned().collect();
        if !wanted.is_empty() {
            consent::obtain(&offer.describe(&grants, Some(&granted)), &wanted, flags)?;
        }
        self.install_package(offer, &grants, flags)?;
        print_escaped(&format!("Updated {id} to {digest}\n"))
    }

    fn install_package(&mut self, offer: Offer, grants: &[Grant], flags: &InstallFlags) -> Result<()> {
        let id = offer.id.clone();
        let mut transaction = self.installation.install_package(offer, grants)?;
        self.configure(&mut transaction, &id, flags).map(|()| transaction.commit())
    }
}
