//! Makes plugins of components, and does as little of that as the run turns out to need.

use crate::cache::stamp;
use crate::kernel::Shared;
use crate::outline::{Outline, StoredInterfaces};
use crate::{Kernel, Manifest, Plugin, Row, Source, State, library};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use wasmtime::component::{Component, InstancePre};

/// For a component that is not embedded. A crafted one could otherwise hold up every start.
const COMPILE_TIMEOUT_MS: u64 = 300_000;
/// Code that is first needed later than this is not mapped ahead of time at the next start.
const START: Duration = Duration::from_secs(1);

/// Which plugins a start needs. It is only a hint for the next start with the same plugins.
pub(crate) struct Needs {
    name: String,
    began: Instant,
    /// Digests, in the order of their first use.
    former: Vec<String>,
    current: Vec<String>,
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

fn outline_of_file(path: &Path) -> String {
    format!("outline-{}", blake3::hash(path.as_os_str().as_encoded_bytes()))
}

impl Kernel {
    /// Finds the component in the cache, or else calls `compiling` and compiles it, which can take seconds.
    pub fn load(&self, source: &Source, compiling: impl FnOnce()) -> Result<Arc<Plugin>, String> {
        let of_embedded = source.embedded.map(|_| format!("outline-{}", source.digest()));
        let outlined = |name: &String| self.outlined(name, None, Origin::Embedded(source.clone()));
        if let Some(plugin) = of_embedded.as_ref().and_then(outlined) {
            return Ok(plugin);
        }
        let component = self.0.component(source, compiling)?;
        let functions = library::functions(&component);
        if let Some(adapter) = (self.0.bundled)(library::ADAPTER).filter(|_| !functions.is_empty()) {
            let adapter = Plugin::link(&self.0, &adapter, &self.0.component(&adapter, || ())?)?;
            return adapter.with_library(source, &component, functions, &*self.0.capabilities).map(Arc::new);
        }
        let plugin = Plugin::link(&self.0, source, &component)?;
        let name = of_embedded.or_else(|| Some(outline_of_file(&source.file.as_ref()?.0)));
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

    /// The plugin that was once loaded from this file, if the file has not changed since. It is not read.
    pub fn recall(&self, path: &Path) -> Option<Arc<Plugin>> {
        self.outlined(&outline_of_file(path), Some(stamp(&path.metadata().ok()?)), Origin::File(path.into()))
    }

    fn outlined(&self, name: &str, source_stamp: Option<String>, origin: Origin) -> Option<Arc<Plugin>> {
        let outline = self.0.cache.read::<Outline>(name).filter(|outline| outline.source_stamp == source_stamp)?;
        self.0.cache.entry_stamp(&outline.code_digest).filter(|stamp| *stamp == outline.code_stamp)?;
        let manifest = match &origin {
            Origin::Embedded(source) => source.manifest(),
            Origin::File(_) => Manifest::parse(outline.manifest?.as_bytes()),
        };
        let unmapped = Unmapped { code_digest: outline.code_digest, origin };
        Some(Arc::new(Plugin::unmapped(manifest.ok()?, outline.digest, outline.interfaces.restore(), unmapped)))
    }

    /// Maps, on another thread, the code that the last start of these rows together needed. It then reads the records of
    /// the optional rows, which start last.
    pub fn prefetch(&self, rows: &[Arc<Row>]) {
        let plugins = Vec::from_iter(rows.iter().map(|row| &row.plugin));
        let digests = String::from_iter(plugins.iter().map(|plugin| plugin.digest.as_str()));
        let name = format!("needs-{}", blake3::hash(digests.as_bytes()));
        let former: Vec<String> = self.0.cache.read(&name).unwrap_or_default();
        let find = |digest: &String| plugins.iter().find(|plugin| plugin.digest == *digest).copied().cloned();
        let (needed, kernel) = (Vec::from_iter(former.iter().filter_map(find)), self.0.clone());
        *self.0.needs.lock() = Some(Needs { name, began: Instant::now(), former, current: Vec::new() });
        // Last first, so that this thread and the rows' own meet in the middle if it is late.
        let records = kernel.records.expect(rows.iter().rev().filter(|row| row.optional).map(Arc::as_ref));
        tokio::task::spawn_blocking(move || {
            needed.iter().for_each(|plugin| _ = plugin.code(&kernel));
            records.iter().for_each(|name| kernel.records.read(&kernel.cache, name));
        });
    }
}

impl Shared {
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
        // A plugin's first start instantiates it whether it is needed or not.
        if let Some(needs) = &mut *self.needs.lock()
            && plugin.unmapped.is_some()
            && needs.began.elapsed() < START
            && !needs.current.contains(&plugin.digest)
        {
            needs.current.push(plugin.digest.clone());
        }
        plugin.code(self).map_err(|why| wasmtime::format_err!("{why}"))
    }

    pub fn save_needs(&self) {
        let Some(Needs { name, former, current, .. }) = self.needs.lock().take() else { return };
        if BTreeSet::from_iter(&former) != BTreeSet::from_iter(&current) {
            self.cache.write(&name, &current);
        }
    }
}
