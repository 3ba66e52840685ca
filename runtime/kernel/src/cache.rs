//! Compiled components on disk, keyed by content and engine. They are native code: only this module writes them.

use std::fs::DirBuilder;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use wasmtime::Engine;
use wasmtime::component::Component;

pub(crate) struct Cache {
    engine: Engine,
    folder: Option<PathBuf>,
}

impl Cache {
    pub fn new(engine: &Engine, root: Option<&Path>) -> Self {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { engine: engine.clone(), folder: root.map(|root| root.join(format!("{:016x}", hasher.finish()))) }
    }

    fn entry(&self, digest: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{digest}.cwasm")))
    }

    /// Maps the entry. One that is missing or can't be loaded is a miss.
    pub fn get(&self, digest: &str) -> Option<Component> {
        // SAFETY: entries come from `compile`, are replaced only by renaming, and lie in a private folder that the
        // host keeps from plugins and commands.
        unsafe { Component::deserialize_file(&self.engine, self.entry(digest)?) }.ok()
    }

    /// A cache that can't be written only costs time.
    pub fn compile(&self, digest: &str, bytes: &[u8]) -> wasmtime::Result<Component> {
        let component = Component::new(&self.engine, bytes)?;
        if let (Some(folder), Some(entry)) = (&self.folder, self.entry(digest))
            && let Err(error) = store(folder, &entry, &component.serialize()?)
        {
            tracing::info!("can't write the compile cache in {}: {error}", folder.display());
        }
        Ok(component)
    }
}

fn store(folder: &Path, entry: &Path, code: &[u8]) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    staged.write_all(code)?;
    staged.as_file().sync_data()?;
    staged.persist(entry)?;
    Ok(())
}
