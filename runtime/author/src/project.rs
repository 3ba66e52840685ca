//! A project's `plugin.yml`, and the steps that all languages share.

use crate::last_build::LastBuild;
use crate::toolchain::{RunConfined, Toolchains};
use crate::{c, embedded, js, other, python, rust, wit};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub(crate) const SETTINGS: &str = "plugin.yml";
const PLACEHOLDER: &str = "my-plugin";
const WITHOUT_SDK: &str = "For any other, write a plugin.yml with `language: other` and a `build` command";
const GITIGNORE: &str = "/.dsh\n/plugin.wasm\n/target\n__pycache__\nnode_modules\n";

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub enum Language {
    Rust,
    Python,
    Js,
    C,
    /// A language without an SDK. The project gives its own `build` command.
    Other,
}

impl TryFrom<String> for Language {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.to_lowercase().as_str() {
            "rust" | "rs" => Ok(Self::Rust),
            "python" | "py" => Ok(Self::Python),
            "js" | "javascript" | "ts" | "typescript" => Ok(Self::Js),
            "c" => Ok(Self::C),
            "other" => Ok(Self::Other),
            _ => Err(format!("there is no SDK for {name:?}; choose rust, python, js or c. {WITHOUT_SDK}")),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Project {
    #[serde(skip)]
    pub folder: PathBuf,
    pub name: String,
    pub language: Language,
    pub description: Option<String>,
    #[serde(default)]
    pub grants: Map<String, Value>,
    /// The interfaces that the plugin uses without a grant: callbacks, open services and the host's free capabilities.
    #[serde(default)]
    pub(crate) uses: Vec<String>,
    #[serde(default)]
    pub(crate) optional: Vec<String>,
    #[serde(default)]
    services: Map<String, Value>,
    #[serde(default)]
    apps: Map<String, Value>,
    /// The command and the config's schema of a project without an SDK.
    pub(crate) build: Option<String>,
    pub(crate) config: Option<Value>,
    #[serde(default)]
    pub test_config: Map<String, Value>,
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
    ensure!(
        is_plain && name.len() <= 64 && name.starts_with(|first: char| first.is_ascii_lowercase()),
        "{name:?} can't be a plugin's name; use up to 64 of a-z, 0-9, - and _, starting with a letter"
    );
    Ok(())
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

impl Project {
    /// Creates a project in `folder`. The last part of the path is the plugin's name.
    pub fn create(folder: &Path, language: Language) -> Result<Self> {
        let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy();
        check_name(&name)?;
        ensure!(language != Language::Other, "only rust, python, js and c have a template. {WITHOUT_SDK}");
        let is_free = !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "{} exists already; choose another name, or remove it", folder.display());
        let own = format!("sdk/templates/{language:?}").to_lowercase();
        for (file, text) in embedded::files("sdk/templates/common").chain(embedded::files(&own)) {
            // Templates have a suffix, because tools would take a manifest with its real name for a package of this
            // repository.
            let file = file.strip_suffix(".template").unwrap_or(file);
            embedded::write(&folder.join(file), text.replace(PLACEHOLDER, &name).as_bytes())?;
        }
        embedded::write(&folder.join(".gitignore"), GITIGNORE.as_bytes())?;
        let project = Self::open(folder)?;
        // The SDK is unpacked now, so that an editor finds it before the first build.
        project.unpack()?;
        Ok(project)
    }

    pub fn is_in(folder: &Path) -> bool {
        folder.join(SETTINGS).is_file()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(SETTINGS);
        let Some(text) = dsh_config::read_text(&path)? else {
            bail!("there is no {}; name a plugin's folder, or make one with `dsh plugin new`", path.display());
        };
        let mut settings = dsh_config::parse_yaml(&text, &path.to_string_lossy())?;
        let fields = settings.as_object_mut();
        fields
            .with_context(|| format!("{} must give a `name` and a `language`", path.display()))?
            .retain(|_, value| !value.is_null());
        let project = Self::deserialize(settings).map_err(|error| anyhow!("{}: {error}", path.display()))?;
        check_name(&project.name).with_context(|| path.display().to_string())?;
        let has_sdk = project.language != Language::Other;
        ensure!(
            !has_sdk || project.build.is_none() && project.config.is_none(),
            "{}: `build` and `config` are only for `language: other`",
            path.display()
        );
        Ok(Self { folder: folder.canonicalize()?, ..project })
    }

    pub fn component(&self) -> PathBuf {
        self.folder.join("plugin.wasm")
    }

    pub fn tests(&self) -> PathBuf {
        self.folder.join("tests.yml")
    }

    /// The folder for generated files. A build can recreate everything in it.
    pub fn scratch(&self) -> PathBuf {
        self.folder.join(".dsh")
    }

    /// Whether a change to this path calls for a new build.
    pub fn is_source(&self, path: &Path) -> bool {
        let Ok(inner) = path.strip_prefix(&self.folder) else { return false };
        let is_generated = |part: &str| {
            part.starts_with('.')
                || ["target", "node_modules", "__pycache__", "plugin.wasm", "Cargo.lock"].contains(&part)
        };
        inner != Path::new("") && !inner.iter().any(|part| is_generated(&part.to_string_lossy()))
    }

    /// Whether `plugin.wasm` is newer than all that it is built from.
    pub fn is_built(&self) -> bool {
        self.is_newer_than_sources(&[self.tests()])
    }

    pub(crate) fn is_newer_than_sources(&self, ignored: &[PathBuf]) -> bool {
        modified(&self.component()) > self.newest_source(&self.folder, ignored)
    }

    fn newest_source(&self, folder: &Path, ignored: &[PathBuf]) -> Option<SystemTime> {
        let entries = folder.read_dir().ok()?.flatten();
        let sources = entries.filter(|entry| self.is_source(&entry.path()) && !ignored.contains(&entry.path()));
        let changed = |entry: fs::DirEntry| match entry.file_type().ok()?.is_dir() {
            true => self.newest_source(&entry.path(), ignored),
            false => modified(&entry.path()),
        };
        sources.filter_map(changed).max()
    }

    fn unpack(&self) -> Result<()> {
        match self.language {
            Language::Rust => rust::unpack(self),
            Language::Python => embedded::unpack("sdk/python", &self.scratch()),
            Language::Js => js::unpack(self).map(drop),
            Language::C => embedded::unpack("sdk/c", &self.scratch().join("sdk")),
            Language::Other => wit::unpack(self).map(drop),
        }
    }

    /// Builds `plugin.wasm` and returns its size. A failure leaves the previous file as it was. Toolchains are stored
    /// in `toolchains`.
    pub fn build(&self, toolchains: &Path, run: RunConfined) -> Result<u64> {
        self.refuse_links()?;
        self.unpack()?;
        let lock = File::create(self.scratch().join("lock"))?;
        lock.lock()?;
        let toolchains = Toolchains(toolchains.into(), run);
        let last = LastBuild::of(self)?;
        let (mut component, manifest) = match self.language {
            _ if let Some(reusable) = last.reusable() => Ok(reusable),
            Language::Rust => rust::build(self, &toolchains),
            Language::Python => python::build(self, &toolchains),
            Language::Js => js::build(self, &toolchains),
            Language::C => c::build(self, &toolchains),
            Language::Other => other::build(self, &toolchains),
        }?;
        last.keep(&component, &manifest)?;
        dsh_pack::stamp(
            &mut component,
            self.complete_manifest(serde_json::from_slice(&manifest)?).to_string().as_bytes(),
        );
        embedded::write(&self.component(), &component)?;
        Ok(component.len() as u64)
    }

    /// dsh reads and writes the generated files outside the sandbox, so a link among them could lead it anywhere.
    pub(crate) fn refuse_links(&self) -> Result<()> {
        let mut pending = vec![self.scratch(), self.folder.join("Cargo.lock")];
        while let Some(path) = pending.pop() {
            anyhow::ensure!(!path.is_symlink(), "{} is a link, and a build writes there; remove it", path.display());
            pending.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
        Ok(())
    }

    /// Adds what `plugin.yml` says to the manifest that the code gave.
    fn complete_manifest(&self, mut manifest: Value) -> Value {
        if let Some(description) = &self.description {
            manifest["description"] = description.as_str().into();
        }
        manifest["grants"] = self.grants.clone().into();
        let optional = manifest["optional"].as_array().cloned().unwrap_or_default();
        manifest["optional"] =
            optional.into_iter().chain(self.optional.iter().map(|name| name.as_str().into())).collect();
        let services = manifest["services"].as_object().cloned().unwrap_or_default();
        manifest["services"] = services.into_iter().chain(self.services.clone()).collect();
        for (name, app) in &self.apps {
            manifest["apps"][name] = app.clone();
        }
        manifest
    }

    pub(crate) fn files_in(&self, folder: &str, extension: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.folder.join(folder)).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<_> = entries.filter(|path| path.extension().is_some_and(|its| its == extension)).collect();
        files.sort();
        files
    }
}
