//! What is installed in one profile: `plugins.lock`, the files that it pins, and the rows that mount them.

mod packages;

use crate::artifact::{digest, is_digest};
use crate::bundle::Bundle;
use crate::candidate::is_policy;
use crate::transaction::Transaction;
use crate::{Artifact, Candidate, Grant, Location};
use anyhow::{Context, Result, ensure};
use dsh_config::PatchFile;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

const LOCK: &str = "plugins.lock";
const PATCH: &str = "cordis.patch.yml";
const MANIFEST: &str = "package.json";
const FORMAT: u32 = 1;

#[derive(Clone, Deserialize, Serialize)]
pub struct Pin {
    pub source: String,
    pub digest: String,
    /// The grants that the user allowed.
    pub grants: Map<String, Value>,
    /// The allowed grants that the plugin did not request. An update keeps them.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
    /// The ids of the rows that a bundle is known to add. A single plugin has `None`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Vec<String>>,
    /// The versions of an npm package and its dependencies. `digest` is then that of all their files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub npm: Option<crate::npm::Versions>,
}

impl Pin {
    /// A source that is a path is read as a path even if nothing is there now.
    pub fn location(&self) -> Result<Location> {
        if self.source.starts_with('/') {
            Ok(Location::Path(self.source.clone().into()))
        } else {
            Location::parse(&self.source)
        }
    }
}

#[derive(Deserialize, Serialize)]
struct Lockfile {
    version: u32,
    plugins: BTreeMap<String, Pin>,
}

pub struct Installation {
    folder: PathBuf,
    /// The profile's bundles while it has no `package.json`.
    default_bundles: Vec<String>,
    pub pins: BTreeMap<String, Pin>,
    /// The lock on the home folder, which makes other installs wait.
    _home_lock: File,
}

/// Returns the path of the component with this digest, relative to the profile's folder.
fn component_name(digest: &str) -> String {
    format!("./plugins/{}.wasm", digest.replace(':', "-"))
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let text = dsh_config::read_text(path)?.filter(|text| !text.trim().is_empty());
    text.map(|text| serde_json::from_str(&text))
        .transpose()
        .with_context(|| format!("{} is damaged; mend or restore it", path.display()))
}

fn pretty(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string_pretty(value)? + "\n").into())
}

impl Installation {
    pub fn open(home: &Path, folder: PathBuf, default_bundles: Vec<String>) -> Result<Self> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(home)
            .with_context(|| format!("can't make {}", home.display()))?;
        let home_lock = File::open(home)?;
        home_lock.lock()?;
        let lock = read_json(&folder.join(LOCK))?.unwrap_or(Lockfile { version: FORMAT, plugins: BTreeMap::new() });
        ensure!(lock.version == FORMAT, "{} is from a later dsh; use that one", folder.join(LOCK).display());
        let is_valid = |(id, pin): (&String, &Pin)| {
            is_digest(&pin.digest)
                && pin.npm.as_ref().is_none_or(crate::npm::Versions::is_valid)
                && crate::bundle::inner_path(id.as_ref()).is_some_and(|path| path.file_name().is_some())
        };
        ensure!(
            lock.plugins.iter().all(is_valid),
            "{} has a bad name or digest; mend or restore it",
            folder.join(LOCK).display()
        );
        Ok(Self { folder, default_bundles, pins: lock.plugins, _home_lock: home_lock })
    }

    pub fn pin(&self, id: &str) -> Result<&Pin> {
        self.pins.get(id).with_context(|| match dsh_config::nearest(id, self.pins.keys().map(String::as_str)) {
            Some(near) => format!("{id} is not installed in this profile; did you mean {near}?"),
            None => format!("{id} is not installed in this profile; see `dsh plugin list`"),
        })
    }

    fn bundle_folder(&self, name: &str) -> PathBuf {
        self.folder.join("node_modules").join(name)
    }

    /// The path of the file that has the pinned digest. For a bundle, that file is its archive.
    fn stored_path(&self, pin: &Pin) -> PathBuf {
        self.folder.join(component_name(&pin.digest)).with_extension(if pin.rows.is_some() { "tgz" } else { "wasm" })
    }

    /// Returns the pinned file, or `None` if it is missing or has changed.
    pub fn stored_artifact(&self, pin: &Pin) -> Option<Artifact> {
        fs::read(self.stored_path(pin)).ok().filter(|bytes| digest(bytes) == pin.digest).map(Artifact::new)
    }

    pub fn is_intact(&self, id: &str, pin: &Pin) -> bool {
        if pin.npm.is_some() {
            return self.stored_package(pin).is_some();
        }
        let is_unpacked = |bundle: Bundle| {
            bundle
                .files
                .iter()
                .all(|(name, bytes)| fs::read(self.bundle_folder(id).join(name)).is_ok_and(|found| found == *bytes))
        };
        self.stored_artifact(pin)
            .is_some_and(|stored| pin.rows.is_none() || Bundle::read(&stored.bytes).is_ok_and(is_unpacked))
    }

    /// Adds the candidate, or replaces its former version. The change is rolled back unless the caller commits it.
    pub fn install(&mut self, candidate: &Candidate, grants: &[Grant]) -> Result<Transaction> {
        let (id, requested, former) =
            (&candidate.id, candidate.requested_grants(), self.pins.get(&candidate.id).cloned());
        ensure!(
            former.as_ref().is_none_or(|former| former.rows.is_some() == candidate.is_bundle()),
            "a plugin and a bundle can't replace each other; remove {id} first"
        );
        let pin = Pin {
            source: candidate.location.to_string(),
            digest: candidate.artifact.digest.clone(),
            grants: Grant::join(grants),
            extra: Grant::join(grants.iter().filter(|grant| !requested.contains(grant))),
            npm: None,
            rows: candidate.is_bundle().then(|| candidate.row_ids().map(String::from).collect()),
        };
        let (mut transaction, mut patch) = (self.begin()?, PatchFile::read(&self.folder.join(PATCH))?);
        let is_taken = candidate.is_bundle() && former.is_none() && self.bundle_folder(id).exists();
        ensure!(!is_taken, "{} is there already; move it away first", self.bundle_folder(id).display());
        self.write_files(&mut transaction, id, &pin, &candidate.artifact)?;
        match &former {
            _ if candidate.is_bundle() => {
                let known = former.as_ref().and_then(|former| former.rows.clone()).unwrap_or_default();
                known
                    .iter()
                    .filter(|row| candidate.row_ids().all(|kept| kept != *row))
                    .try_for_each(|row| patch.remove(row))?;
                for row in candidate.rows.iter().filter(|row| !known.contains(&row.id) || is_policy(&row.grants)) {
                    patch.append(&json!({"id": row.id, "optional": !is_policy(&row.grants)}))?;
                }
                self.set_bundle_listed(&mut transaction, id, true)?;
            }
            None => {
                let mut row = json!({"id": id, "name": component_name(&pin.digest), "optional": !is_policy(grants), "grants": pin.grants});
                if candidate.has_config() {
                    // With the prefix, no plugin can choose an id that gives it another row's section.
                    row["settings"] = format!("plugin-{id}").into();
                }
                patch.append(&json!({"insert": [row]}))?;
            }
            Some(former) => {
                patch.set(id, "name", &component_name(&pin.digest).into())?;
                if former.grants != pin.grants {
                    // Only the difference is applied, since the user may have changed the row's grants by hand.
                    let held = Grant::split(&former.grants)?;
                    let mut written = Grant::split(patch.get(id, "grants")?.as_object().unwrap_or(&Map::new()))?;
                    written.retain(|grant| grants.contains(grant) || !held.contains(grant));
                    written.extend(grants.iter().filter(|grant| !held.contains(grant)).cloned());
                    patch.set(id, "grants", &Grant::join(&written).into())?;
                }
                if is_policy(&Grant::split(&former.grants)?) != is_policy(grants) {
                    patch.set(id, "optional", &(!is_policy(grants)).into())?;
                }
            }
        }
        self.pins.insert(id.clone(), pin);
        self.finish(transaction, &patch, former)
    }

    pub fn remove(&mut self, id: &str) -> Result<()> {
        let (pin, mut transaction) = (self.pin(id)?.clone(), self.begin()?);
        let mut patch = PatchFile::read(&self.folder.join(PATCH))?;
        pin.rows.clone().unwrap_or(vec![id.into()]).iter().try_for_each(|row| patch.remove(row))?;
        if pin.rows.is_some() {
            self.set_bundle_listed(&mut transaction, id, false)?;
            transaction.remove(&self.bundle_folder(id))?;
        } else if let Some(versions) = &pin.npm {
            transaction.remove(&self.bundle_folder(&versions.name))?;
        }
        self.pins.remove(id);
        self.finish(transaction, &patch, Some(pin)).map(Transaction::commit)
    }

    /// Sets fields in the config of a row that the profile's patch inserts.
    pub fn configure(&self, transaction: &mut Transaction, id: &str, fields: &[(String, Value)]) -> Result<()> {
        let mut patch = PatchFile::read(&self.folder.join(PATCH))?;
        patch.update(id, "config", |config| {
            config.as_object().cloned().into_iter().flatten().chain(fields.iter().cloned()).collect()
        })?;
        transaction.write(&self.folder.join(PATCH), patch.text().as_bytes())
    }

    /// Writes the files of a pinned plugin or bundle again.
    pub fn restore(&self, id: &str, artifact: &Artifact) -> Result<()> {
        let mut transaction = self.begin()?;
        self.write_files(&mut transaction, id, self.pin(id)?, artifact).map(|()| transaction.commit())
    }

    fn begin(&self) -> Result<Transaction> {
        Transaction::new(self.nearest_folder())
    }

    /// The profile's folder, or what exists of the way to it.
    fn nearest_folder(&self) -> &Path {
        self.folder.ancestors().find(|folder| folder.exists()).unwrap_or(&self.folder)
    }

    fn write_files(&self, transaction: &mut Transaction, id: &str, pin: &Pin, artifact: &Artifact) -> Result<()> {
        transaction.write(&self.stored_path(pin), &artifact.bytes)?;
        if pin.rows.is_some() {
            transaction.remove(&self.bundle_folder(id))?;
            for (name, bytes) in Bundle::read(&artifact.bytes)?.files {
                transaction.write(&self.bundle_folder(id).join(name), &bytes)?;
            }
        }
        Ok(())
    }

    fn set_bundle_listed(&self, transaction: &mut Transaction, name: &str, is_listed: bool) -> Result<()> {
        let path = self.folder.join(MANIFEST);
        let blank = json!({"private": true, "dsh": {"profile": {"bundles": self.default_bundles}}});
        let mut manifest: Value = read_json(&path)?.unwrap_or(blank);
        let bundles = manifest.pointer_mut("/dsh/profile/bundles").and_then(Value::as_array_mut);
        let bundles = bundles.with_context(|| format!("{} must list dsh.profile.bundles", path.display()))?;
        bundles.retain(|listed| is_listed || listed != name);
        if is_listed && !bundles.contains(&name.into()) {
            bundles.push(name.into());
        }
        transaction.write(&path, &pretty(&manifest)?)
    }

    fn finish(&self, mut transaction: Transaction, patch: &PatchFile, former: Option<Pin>) -> Result<Transaction> {
        transaction
            .write(&self.folder.join(LOCK), &pretty(&Lockfile { version: FORMAT, plugins: self.pins.clone() })?)?;
        let text = patch.text();
        transaction.write(&self.folder.join(PATCH), text.as_bytes())?;
        // The user may have mounted the same file under a second id.
        let is_used = |old: &Pin| {
            self.pins.values().any(|pin| pin.digest == old.digest) || text.contains(&old.digest.replace(':', "-"))
        };
        former
            .filter(|former| !is_used(former))
            .map_or(Ok(()), |former| transaction.remove(&self.stored_path(&former)))?;
        Ok(transaction)
    }
}
