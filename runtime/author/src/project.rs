//! A project's `plugin.yml`, and the steps that all languages share.

use crate::toolchain::{RunConfined, Toolchains};
use crate::{c, embedded, js, python, rust};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

const SETTINGS: &str = "plugin.yml";
const PLACEHOLDER: &str = "my-plugin";
const GITIGNORE: &str = "/.dsh\n/plugin.wasm\n/target\n__pycache__\nnode_modules\n";

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub enum Language {
    Rust,
    Python,
    Js,
    C,
}

impl TryFrom<String> for Language {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.to_lowercase().as_str() {
            "rust" | "rs" => Ok(Self::Rust),
            "python" | "py" => Ok(Self::Python),
            "js" | "javascript" | "ts" | "typescript" => Ok(Self::Js),
            "c" => Ok(Self::C),
            _ => Err(format!("there is no SDK for {name:?}; choose rust, python, js or c")),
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

impl Project {
    /// Creates a project in `folder`. The last part of the path is the plugin's name.
    pub fn create(folder: &Path, language: Language) -> Result<Self> {
        let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy();
        check_name(&name)?;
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

    fn unpack(&self) -> Result<()> {
        match self.language {
            Language::Rust => rust::unpack(self),
            Language::Python => embedded::unpack("sdk/python", &self.scratch()),
            Language::Js => js::unpack(self).map(drop),
            Language::C => embedded::unpack("sdk/c", &self.scratch().join("sdk")),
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
        let (mut component, manifest) = match self.language {
            Language::Rust => rust::build(self, &toolchains),
            Language::Python => python::build(self, &toolchains),
            Language::Js => js::build(self, &toolchains),
            Language::C => c::build(self, &toolchains),
        }?;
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
