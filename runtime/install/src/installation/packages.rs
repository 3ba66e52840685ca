//! Puts npm packages into a profile. Each is one folder of `node_modules`, with all of its dependencies inside.

use super::{Installation, PATCH, Pin};
use crate::candidate::is_policy;
use crate::npm::{Offer, Package};
use crate::{Grant, Transaction};
use anyhow::{Context, Result, ensure};
use dsh_config::{PatchFile, Script};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

impl Installation {
    /// A folder from which a rename can move a package into the profile.
    pub fn staging(&self) -> Result<TempDir> {
        let folder = self.nearest_folder();
        TempDir::with_prefix_in(".staging", folder).with_context(|| format!("can't write in {}", folder.display()))
    }

    /// Returns the installed files, or `None` if any is missing or has changed.
    pub fn stored_package(&self, pin: &Pin) -> Option<Package> {
        let versions = pin.npm.clone()?;
        let package = Package::read_installed(&self.bundle_folder(&versions.name), pin.source.clone(), versions);
        package.ok().filter(|package| package.digest() == pin.digest)
    }

    pub fn restore_package(&self, package: &Package) -> Result<()> {
        let (staging, mut transaction) = (self.staging()?, self.begin()?);
        let staged = package.write(staging.path())?;
        transaction.place(&staged, &self.bundle_folder(&package.versions.name)).map(|()| transaction.commit())
    }

    /// Like [`Installation::install`]. The profile's own patch sets the grants of each row, so a bundle's patch can't.
    pub fn install_package(&mut self, offer: Offer, grants: &[Grant]) -> Result<Transaction> {
        let (id, name, former) = (&offer.id, &offer.package.versions.name, self.pins.get(&offer.id).cloned());
        let is_same_kind = |former: &Pin| {
            former.npm.as_ref().is_some_and(|versions| versions.name == *name)
                && former.rows.is_some() == offer.is_bundle()
        };
        ensure!(former.as_ref().is_none_or(is_same_kind), "it is another package than {id} was; remove {id} first");
        let folder = self.bundle_folder(name);
        ensure!(
            former.is_some() || folder.symlink_metadata().is_err(),
            "{} is there already. To mount it again, add a row with `name: {}{name}`",
            folder.display(),
            Script::PREFIX
        );
        let (mut transaction, mut patch) = (self.begin()?, PatchFile::read(&self.folder.join(PATCH))?);
        transaction.place(&offer.folder, &folder)?;

        let known = former.as_ref().map(|former| former.rows.clone().unwrap_or(vec![id.clone()])).unwrap_or_default();
        known.iter().filter(|row| offer.row_ids().all(|kept| kept != *row)).try_for_each(|row| patch.remove(row))?;
        let held = Grant::split(&former.as_ref().map(|former| former.grants.clone()).unwrap_or_default())?;
        let given = Vec::from_iter(grants.iter().filter(|grant| grant.key != Grant::PATCH).cloned());
        for row in &offer.rows {
            if known.contains(&row.id) {
                patch.update(&row.id, "grants", |written| changed_grants(written, &held, &given))?;
                if is_policy(&held) != is_policy(&given) {
                    patch.update(&row.id, "optional", |_| (!is_policy(&given)).into())?;
                }
            } else if offer.is_bundle() {
                patch.append(&json!({"id": row.id, "optional": !is_policy(&given), "grants": Grant::join(&given)}))?;
            } else {
                let name = format!("{}{name}", Script::PREFIX);
                let row =
                    json!({"id": row.id, "name": name, "optional": !is_policy(&given), "grants": Grant::join(&given)});
                patch.append(&json!({"insert": [row]}))?;
            }
            if row.obstacle.is_some() {
                patch.update(&row.id, "disabled", |_| true.into())?;
            }
        }
        if offer.is_bundle() {
            self.set_bundle_listed(&mut transaction, name, true)?;
        }
        let requested = offer.requested_grants();
        let pin = Pin {
            source: offer.package.source.clone(),
            digest: offer.package.digest(),
            grants: Grant::join(grants),
            extra: Grant::join(grants.iter().filter(|grant| !requested.contains(grant))),
            rows: offer.is_bundle().then(|| offer.row_ids().map(String::from).collect()),
            npm: Some(offer.package.versions.clone()),
        };
        self.pins.insert(id.clone(), pin);
        self.finish(transaction, &patch, None)
    }
}

/// Applies only the difference between `held` and `given`, since the user may have changed the row's grants by hand.
fn changed_grants(written: Value, held: &[Grant], given: &[Grant]) -> Value {
    let mut written = Grant::split(written.as_object().unwrap_or(&Map::new())).unwrap_or_default();
    written.retain(|grant| given.contains(grant) || !held.contains(grant));
    written.extend(given.iter().filter(|grant| !held.contains(grant)).cloned());
    Grant::join(&written).into()
}
