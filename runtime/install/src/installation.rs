//! What is installed in one profile: `plugins.lock`, the files that it pins, and the rows that mount them.

use crate::artifact::{digest, is_digest};
use crate::bundle::Bundle;
use crate::offer::is_policy;
use crate::undo::Undo;
use crate::{Artifact, Grant, Location, Offer};
use anyhow::{Context, Result, ensure};
use dsh_config::PatchText;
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
    /// What the user allowed.
    pub grants: Map<String, Value>,
    /// Those of them that the plugin did not ask for, which outlast an update.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
    /// Present for a bundle: the rows that it is known to add.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Vec<String>>,
}

impl Pin {
    /// A path stays one even if nothing is there now.
    pub fn location(&self) -> Result<Location> {
        if self.source.starts_with('/') {
            Ok(Location::Path(self.source.clone().into()))
        } else {
            Location::parse(&self.source)
        }
    }
}

#[derive(Deserialize, Serialize)]
struct Lock {
    version: u32,
    plugins: BTreeMap<String, Pin>,
}

pub struct Installation {
    folder: PathBuf,
    /// The profile's bundles while it has no `package.json`.
    default_bundles: Vec<String>,
    pub pins: BTreeMap<String, Pin>,
    /// Keeps other changes out.
    _turn: File,
}

/// Relative to the profile's folder.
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
        let turn = File::open(home)?;
        turn.lock()?;
        let lock = read_json(&folder.join(LOCK))?.unwrap_or(Lock { version: FORMAT, plugins: BTreeMap::new() });
        ensure!(lock.version == FORMAT, "{} is from a later dsh; use that one", folder.join(LOCK).display());
        let is_sound = |(id, pin): (&String, &Pin)| {
            is_digest(&pin.digest)
                && crate::bundle::inner_path(id.as_ref()).is_some_and(|path| path.file_name().is_some())
        };
        ensure!(
            lock.plugins.iter().all(is_sound),
            "{} has a bad name or digest; mend or restore it",
            folder.join(LOCK).display()
        );
        Ok(Self { folder, default_bundles, pins: lock.plugins, _turn: turn })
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

    /// Where the file that has the pinned digest is kept. For a bundle that is its archive.
    fn kept(&self, pin: &Pin) -> PathBuf {
        self.folder.join(component_name(&pin.digest)).with_extension(if pin.rows.is_some() { "tgz" } else { "wasm" })
    }

    /// Absent if it is missing or has changed.
    pub fn kept_artifact(&self, pin: &Pin) -> Option<Artifact> {
        fs::read(self.kept(pin)).ok().filter(|bytes| digest(bytes) == pin.digest).map(Artifact::new)
    }

    pub fn is_intact(&self, id: &str, pin: &Pin) -> bool {
        let is_unpacked = |bundle: Bundle| {
            bundle
                .files
                .iter()
                .all(|(name, bytes)| fs::read(self.bundle_folder(id).join(name)).is_ok_and(|found| found == *bytes))
        };
        self.kept_artifact(pin)
            .is_some_and(|kept| pin.rows.is_none() || Bundle::read(&kept.bytes).is_ok_and(is_unpacked))
    }

    /// Adds the offer, or puts it in the place of its former version. `check` sees the result, and an error undoes it.
    pub fn install(&mut self, offer: &Offer, grants: &[Grant], check: impl FnOnce() -> Result<()>) -> Result<()> {
        let (id, asked, former) = (&offer.id, offer.asked(), self.pins.get(&offer.id).cloned());
        ensure!(
            former.as_ref().is_none_or(|former| former.rows.is_some() == offer.is_bundle()),
            "a plugin and a bundle can't replace each other; remove {id} first"
        );
        let pin = Pin {
            source: offer.location.to_string(),
            digest: offer.artifact.digest.clone(),
            grants: Grant::join(grants),
            extra: Grant::join(grants.iter().filter(|grant| !asked.contains(grant))),
            rows: offer.is_bundle().then(|| offer.row_ids().map(String::from).collect()),
        };
        let (mut undo, mut patch) = (self.begin()?, PatchText::read(&self.folder.join(PATCH))?);
        let is_taken = offer.is_bundle() && former.is_none() && self.bundle_folder(id).exists();
        ensure!(!is_taken, "{} is there already; move it away first", self.bundle_folder(id).display());
        self.write_files(&mut undo, id, &pin, &offer.artifact)?;
        match &former {
            _ if offer.is_bundle() => {
                let known = former.as_ref().and_then(|former| former.rows.clone()).unwrap_or_default();
                known
                    .iter()
                    .filter(|row| offer.row_ids().all(|kept| kept != *row))
                    .try_for_each(|row| patch.remove(row))?;
                for part in offer.parts.iter().filter(|part| !known.contains(&part.id) || is_policy(&part.grants)) {
                    patch.append(&json!({"id": part.id, "optional": !is_policy(&part.grants)}))?;
                }
                self.list_bundle(&mut undo, id, true)?;
            }
            None => {
                let row = json!({"id": id, "name": component_name(&pin.digest), "optional": !is_policy(grants), "grants": pin.grants});
                patch.append(&json!({"insert": [row]}))?;
            }
            Some(former) => {
                patch.set(id, "name", &component_name(&pin.digest).into())?;
                if former.grants != pin.grants {
                    // Only the difference, since the user may have changed the row's grants by hand.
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
        self.finish(undo, &patch, former, check)
    }

    pub fn remove(&mut self, id: &str) -> Result<()> {
        let (pin, mut undo) = (self.pin(id)?.clone(), self.begin()?);
        let mut patch = PatchText::read(&self.folder.join(PATCH))?;
        pin.rows.clone().unwrap_or(vec![id.into()]).iter().try_for_each(|row| patch.remove(row))?;
        if pin.rows.is_some() {
            self.list_bundle(&mut undo, id, false)?;
            undo.remove(&self.bundle_folder(id))?;
        }
        self.pins.remove(id);
        self.finish(undo, &patch, Some(pin), || Ok(()))
    }

    /// Writes the files of what is pinned again.
    pub fn restore(&self, id: &str, artifact: &Artifact) -> Result<()> {
        let mut undo = self.begin()?;
        self.write_files(&mut undo, id, self.pin(id)?, artifact).map(|()| undo.keep())
    }

    fn begin(&self) -> Result<Undo> {
        Undo::new(self.folder.ancestors().find(|folder| folder.exists()).unwrap_or(&self.folder))
    }

    fn write_files(&self, undo: &mut Undo, id: &str, pin: &Pin, artifact: &Artifact) -> Result<()> {
        undo.write(&self.kept(pin), &artifact.bytes)?;
        if pin.rows.is_some() {
            undo.remove(&self.bundle_folder(id))?;
            for (name, bytes) in Bundle::read(&artifact.bytes)?.files {
                undo.write(&self.bundle_folder(id).join(name), &bytes)?;
            }
        }
        Ok(())
    }

    fn list_bundle(&self, undo: &mut Undo, name: &str, is_listed: bool) -> Result<()> {
        let path = self.folder.join(MANIFEST);
        let blank = json!({"private": true, "dsh": {"profile": {"bundles": self.default_bundles}}});
        let mut manifest: Value = read_json(&path)?.unwrap_or(blank);
        let bundles = manifest.pointer_mut("/dsh/profile/bundles").and_then(Value::as_array_mut);
        let bundles = bundles.with_context(|| format!("{} must list dsh.profile.bundles", path.display()))?;
        bundles.retain(|listed| is_listed || listed != name);
        if is_listed && !bundles.contains(&name.into()) {
            bundles.push(name.into());
        }
        undo.write(&path, &pretty(&manifest)?)
    }

    fn finish(
        &self,
        mut undo: Undo,
        patch: &PatchText,
        former: Option<Pin>,
        check: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        undo.write(&self.folder.join(LOCK), &pretty(&Lock { version: FORMAT, plugins: self.pins.clone() })?)?;
        let text = patch.text();
        undo.write(&self.folder.join(PATCH), text.as_bytes())?;
        // The user may have mounted the same file under a second id.
        let is_used = |old: &Pin| {
            self.pins.values().any(|pin| pin.digest == old.digest) || text.contains(&old.digest.replace(':', "-"))
        };
        former.filter(|former| !is_used(former)).map_or(Ok(()), |former| undo.remove(&self.kept(&former)))?;
        check().map(|()| undo.keep())
    }
}
