//! Makes plugins of components, and does as little of that as the run turns out to need.

use crate::cache::stamp;
use crate::kernel::Shared;
use crate::outline::{Outline, StoredInterfaces};
use crate::{Kernel, Manifest, Plugin, Source, State, library};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use wasmtime::component::{Component, InstancePre};

/// For a component that is not embedded. A crafted one could otherwise hold up every start.
const COMPILE_TIMEOUT_MS: u64 = 300_000;

/// Names a plugin that may have been loaded before.
#[derive(Clone, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub enum PluginRef {
    Bundled(String),
    File(OsString),
}

/// Where to find the code of a plugin that was loaded from its outline.
pub(crate) struct Unmapped {
    code_digest: String,
    origin: Origin,
}

enum Origin {
    Embedded(Source),
    File(PathBuf),
}

fn outline_of_embedded(source: &Source) -> Option<String> {
    source.embedded.map(|_| format!("outline-{}", source.digest()))
}

fn outline_of_file(path: &Path) -> String {
    format!("outline-{}", blake3::hash(path.as_os_str().as_encoded_bytes()))
}

impl Kernel {
    /// Finds the component's code in the cache, or else calls `compiling` and compiles it, which can take seconds.
    pub fn load(&self, source: &Source, compiling: impl FnOnce()) -> Result<Arc<Plugin>, String> {
        if let Some(recalled) = self.0.recall_embedded(source) {
            return Ok(recalled);
        }
        let component = self.0.component(source, compiling)?;
        let functions = library::functions(&component);
        if let Some(adapter) = (self.0.bundled)(library::ADAPTER).filter(|_| !functions.is_empty()) {
            let adapter = Plugin::link(&self.0, &adapter, &self.0.component(&adapter, || ())?)?;
            return adapter.with_library(source, &component, functions, &*self.0.capabilities).map(Arc::new);
        }
        let plugin = Plugin::link(&self.0, source, &component)?;
        let name = outline_of_embedded(source).or_else(|| Some(outline_of_file(&source.file.as_ref()?.0)));
        if let Some((name, code_stamp)) = name.zip(self.0.cache.entry_stamp(&source.code_digest)) {
            let manifest = String::from_utf8_lossy(source.manifest_json()?);
            let outline = Outline {
                source_stamp: source.file.clone().map(|(_, stamp)| stamp),
                digest: plugin.digest.clone(),
                code_digest: source.code_digest.to_string(),
                code_stamp,
                manifest: source.embedded.is_none().then(|| manifest.into()),
                interfaces: StoredInterfaces::of(&plugin.interfaces),
            };
            self.0.cache.write(&name, &outline);
        }
        Ok(Arc::new(plugin))
    }

    /// The plugin as it was once loaded, if it has not changed since. This reads neither the component nor its code.
    pub fn recall(&self, plugin: &PluginRef) -> Option<Arc<Plugin>> {
        self.0.prefetch.recall(&self.0, plugin)
    }
}

impl Shared {
    pub fn recall(&self, plugin: &PluginRef) -> Option<Arc<Plugin>> {
        match plugin {
            PluginRef::Bundled(name) => self.recall_embedded(&(self.bundled)(name)?),
            PluginRef::File(path) => {
                let path = Path::new(path);
                self.outlined(&outline_of_file(path), Some(stamp(&path.metadata().ok()?)), Origin::File(path.into()))
            }
        }
    }

    fn recall_embedded(&self, source: &Source) -> Option<Arc<Plugin>> {
        self.outlined(&outline_of_embedded(source)?, None, Origin::Embedded(source.clone()))
    }

    fn outlined(&self, name: &str, source_stamp: Option<String>, origin: Origin) -> Option<Arc<Plugin>> {
        let outline = self.cache.read::<Outline>(name).filter(|outline| outline.source_stamp == source_stamp)?;
        self.cache.entry_stamp(&outline.code_digest).filter(|stamp| *stamp == outline.code_stamp)?;
        let manifest = match &origin {
            Origin::Embedded(source) => source.manifest(),
            Origin::File(_) => Manifest::parse(outline.manifest?.as_bytes()),
        };
        let unmapped = Unmapped { code_digest: outline.code_digest, origin };
        Some(Arc::new(Plugin::unmapped(manifest.ok()?, outline.digest, outline.interfaces.restore(), unmapped)))
    }

    fn component(&self, source: &Source, compiling: impl FnOnce()) -> Result<Component, String> {
        if let Some(component) = self.cache.get(&source.code_digest).or_else(|| self.cache.unpack(source)) {
            return Ok(component);
        }
        compiling();
        let limit = std::env::var("DSH_COMPILE_TIMEOUT_MS").map_or(Ok(COMPILE_TIMEOUT_MS), |text| text.trim().parse());
        let limit = limit.map_err(|_| "DSH_COMPILE_TIMEOUT_MS must be a whole number of milliseconds")?;
        let (cache, digest, bytes) = (self.cache.clone(), source.code_digest.to_string(), source.bytes().clone());
        let (sender, compiled) = std::sync::mpsc::channel();
        // The compiler can't be interrupted, so a thread that takes too long is left to end with the process.
        std::thread::spawn(move || sender.send(cache.compile(&digest, &bytes)));
        let limit = if source.embedded.is_some() { u64::MAX } else { limit };
        match compiled.recv_timeout(Duration::from_millis(limit)) {
            Ok(Ok(component)) => Ok(component),
            Ok(Err(error)) => Err(format!("it is not a valid component ({}); build it again", error.root_cause())),
            Err(_) => Err(format!("it did not compile in {limit} ms; if you trust it, raise DSH_COMPILE_TIMEOUT_MS")),
        }
    }

    /// The cache may have been emptied since the plugin was loaded, and then the code is made again.
    pub fn map(&self, Unmapped { code_digest, origin }: &Unmapped) -> Result<Component, String> {
        match origin {
            Origin::Embedded(source) => self.component(source, || ()),
            Origin::File(_) if let Some(component) = self.cache.get(code_digest) => Ok(component),
            Origin::File(path) => match Source::read(path)? {
                source if source.code_digest == *code_digest => self.component(&source, || ()),
                _ => Err(format!("{} has changed since dsh started; start dsh again", path.display())),
            },
        }
    }

    pub fn code_in_use<'a>(&self, plugin: &'a Plugin) -> wasmtime::Result<&'a InstancePre<State>> {
        self.prefetch.note_use(plugin);
        plugin.code(self).map_err(|why| wasmtime::format_err!("{why}"))
    }
}
