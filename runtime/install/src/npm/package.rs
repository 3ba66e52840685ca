//! An npm package with its dependencies, in memory.

use super::manifest::{self, MANIFEST, is_package_name, split_version};
use super::registry::Registry;
use super::{dependencies, patch};
use crate::artifact::{self, check_digest};
use crate::{Artifact, Location, Pin, bundle};
use anyhow::{Context, Result, bail, ensure};
use dsh_config::Script;
use dsh_host::Machine;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The most files in one package. With its dependencies, it may have as many again.
pub const MAX_FILES: usize = 20_000;

pub type Files = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Clone, Deserialize, Serialize)]
pub struct Release {
    pub name: String,
    pub version: String,
    /// The registry's hash of the archive.
    pub integrity: String,
}

/// What `plugins.lock` holds of a package, so that the same files can be fetched again.
#[derive(Clone, Deserialize, Serialize)]
pub struct Versions {
    pub name: String,
    pub version: String,
    /// Absent unless the package itself came from a registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub integrity: Option<String>,
    /// Each by its folder in the package's own.
    pub dependencies: BTreeMap<PathBuf, Release>,
}

impl Versions {
    pub fn is_valid(&self) -> bool {
        is_package_name(&self.name) && self.dependencies.keys().all(|path| bundle::inner_path(path).is_some())
    }
}

pub struct Package {
    pub source: String,
    pub versions: Versions,
    pub(super) manifest: Value,
    pub(super) files: Files,
}

pub enum Fetched {
    /// A component, or a bundle of components.
    Component(Location, Artifact),
    Package(Package),
}

/// Gets what a user named, with the dependencies of an npm package.
pub async fn fetch(machine: &Machine, source: &str, digest: Option<&str>) -> Result<Fetched> {
    let mut package = if let Some(spec) = source.strip_prefix(Script::PREFIX) {
        let ((name, range), mut registry) = (split_version(spec), Registry::new(machine)?);
        let fetched = async {
            let release = registry.find(name, range).await?;
            Package::from_registry(source, &mut registry, release).await
        };
        fetched.await.with_context(|| format!("can't get {source}"))?
    } else {
        match fetch_from(machine, Location::parse(source)?, digest).await? {
            Fetched::Package(package) => package,
            Fetched::Component(location, artifact) => {
                check_expected(&artifact.digest, digest).with_context(|| format!("can't get {location}"))?;
                return Ok(Fetched::Component(location, artifact));
            }
        }
    };
    dependencies::resolve(&mut package, &mut Registry::new(machine)?).await?;
    check_expected(&package.digest(), digest).map(|()| Fetched::Package(package))
}

fn check_expected(found: &str, expected: Option<&str>) -> Result<()> {
    ensure!(expected.is_none_or(artifact::is_digest), "a digest is `sha256:` and 64 hex digits");
    expected.map_or(Ok(()), |expected| check_digest(found, expected))
}

async fn fetch_from(machine: &Machine, location: Location, digest: Option<&str>) -> Result<Fetched> {
    let is_plugin = |files: &Files| patch::has_javascript_plugin(files);
    let source = location.to_string();
    if let Location::Path(folder) = &location
        && folder.join(MANIFEST).is_file()
        && !folder.join("plugin.yml").exists()
        && let Some(files) = read_folder(folder, true).ok().filter(is_plugin)
    {
        return Package::new(source, files, None).map(Fetched::Package);
    }
    // An OCI registry has only components, and finds one by its digest.
    let is_oci = matches!(location, Location::Registry(_));
    let artifact = location.fetch(machine, digest.filter(|_| is_oci)).await?;
    let files = (artifact.is_bundle() && !is_oci).then(|| bundle::unpack(&artifact.bytes, MAX_FILES).ok()).flatten();
    match files.filter(is_plugin) {
        Some(files) => Package::new(source, files, None).map(Fetched::Package),
        None => Ok(Fetched::Component(location, artifact)),
    }
}

/// Gets the very files that a pin names.
pub async fn fetch_pinned(machine: &Machine, pin: &Pin) -> Result<Package> {
    let fetched = async {
        let (versions, mut registry) = (pin.npm.clone().context("it is no npm package")?, Registry::new(machine)?);
        let mut package = if let Some(integrity) = versions.integrity.clone() {
            let release = Release { name: versions.name.clone(), version: versions.version.clone(), integrity };
            Package::from_registry(&pin.source, &mut registry, release).await?
        } else if let Fetched::Package(package) = fetch_from(machine, pin.location()?, None).await? {
            package
        } else {
            bail!("it is no longer an npm package");
        };
        for (folder, release) in versions.dependencies {
            let files =
                registry.download(&release).await.with_context(|| format!("its dependency {}", release.name))?;
            package.add(folder, release, files)?;
        }
        check_digest(&package.digest(), &pin.digest).map(|()| package)
    };
    fetched.await.with_context(|| format!("can't get {}", pin.source))
}

/// Of a project, it leaves out hidden files and the packages that its author has installed.
fn read_folder(folder: &Path, is_project: bool) -> Result<Files> {
    let (mut files, mut unvisited, mut size) = (Files::new(), vec![PathBuf::new()], 0);
    while let Some(inner) = unvisited.pop() {
        for entry in folder.join(&inner).read_dir()? {
            let (entry, is_left_out) = (entry?, |name: &str| name.starts_with('.') || name == "node_modules");
            let (path, found) = (inner.join(entry.file_name()), entry.metadata()?);
            if is_project && is_left_out(&entry.file_name().to_string_lossy()) {
                continue;
            }
            if found.is_dir() {
                unvisited.push(path);
                continue;
            }
            ensure!(found.is_file(), "{} is a link or a device; a package holds only files", path.display());
            size += found.len() as usize;
            bundle::check_size(files.len(), 2 * MAX_FILES, size)?;
            files.insert(path, fs::read(entry.path())?);
        }
    }
    Ok(files)
}

pub(super) fn manifest_in(files: &Files, folder: &Path) -> Result<Value> {
    let bytes = files.get(&folder.join(MANIFEST)).with_context(|| format!("it has no {MANIFEST}"))?;
    manifest::parse(bytes).context(MANIFEST)
}

impl Package {
    fn new(source: String, files: Files, integrity: Option<String>) -> Result<Self> {
        let manifest = manifest_in(&files, "".as_ref())?;
        let [name, version] = ["name", "version"].map(|key| manifest[key].as_str().unwrap_or_default().to_string());
        ensure!(is_package_name(&name), "{name:?} can't be a package's name; use NAME or @SCOPE/NAME");
        Ok(Self {
            source,
            versions: Versions { name, version, integrity, dependencies: BTreeMap::new() },
            manifest,
            files,
        })
    }

    async fn from_registry(source: &str, registry: &mut Registry<'_>, release: Release) -> Result<Self> {
        let mut package = Self::new(source.into(), registry.download(&release).await?, Some(release.integrity))?;
        ensure!(package.versions.name == release.name, "its archive holds the package {}", package.versions.name);
        package.versions.version = release.version;
        Ok(package)
    }

    pub(crate) fn read_installed(folder: &Path, source: String, versions: Versions) -> Result<Self> {
        Ok(Self { versions, ..Self::new(source, read_folder(folder, false)?, None)? })
    }

    pub(super) fn add(&mut self, folder: PathBuf, release: Release, files: Files) -> Result<()> {
        self.files.extend(files.into_iter().map(|(path, bytes)| (folder.join(path), bytes)));
        self.versions.dependencies.insert(folder, release);
        bundle::check_size(self.files.len(), 2 * MAX_FILES, self.files.values().map(Vec::len).sum())
    }

    /// The digest of every file's name and content.
    pub fn digest(&self) -> String {
        let lines = self.files.iter().map(|(path, bytes)| format!("{} {}\0", artifact::digest(bytes), path.display()));
        artifact::digest(String::from_iter(lines).as_bytes())
    }

    /// Writes the package into the `node_modules` of an empty folder, and returns where it is.
    pub(crate) fn write(&self, empty: &Path) -> Result<PathBuf> {
        let folder = empty.canonicalize()?.join("node_modules").join(&self.versions.name);
        for (name, bytes) in &self.files {
            let path = folder.join(name);
            let written = fs::create_dir_all(path.parent().unwrap_or(&folder)).and_then(|()| fs::write(&path, bytes));
            written.with_context(|| format!("can't unpack {}", name.display()))?;
        }
        Ok(folder)
    }
}
