//! Caches compiled components on disk, keyed by content and engine. Entries are native code, so only this module may
//! write them.

use crate::Source;
use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use wasmtime::Engine;
use wasmtime::component::Component;

#[derive(Clone)]
pub(crate) struct Cache {
    engine: Engine,
    folder: Option<PathBuf>,
}

impl Cache {
    pub fn new(engine: &Engine, root: Option<&Path>) -> Self {
        Self { engine: engine.clone(), folder: root.map(|root| root.join(dsh_engine::fingerprint(engine))) }
    }

    fn entry(&self, digest: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{digest}.cwasm")))
    }

    /// Maps an entry into memory. An entry that is missing or can't be loaded counts as a miss.
    pub fn get(&self, digest: &str) -> Option<Component> {
        // SAFETY: entries are written by `insert`, are replaced only by renaming, and are in a private folder that the
        // host hides from plugins and commands.
        unsafe { Component::deserialize_file(&self.engine, self.entry(digest)?) }.ok()
    }

    /// Loads the precompiled code that came with a component, if it suits this processor. The code is written to the
    /// cache and mapped from there, because only the used pages of a mapped file take memory.
    pub fn unpack(&self, source: &Source) -> Option<Component> {
        let code = dsh_engine::unpack(source.compiled).ok().filter(|code| !code.is_empty())?;
        self.insert(source.digest(), &code);
        // SAFETY: the caller of `Source::embedded` guaranteed that the precompiler produced this code.
        self.get(source.digest()).or_else(|| unsafe { Component::deserialize(&self.engine, &code) }.ok())
    }

    pub fn compile(&self, digest: &str, bytes: &[u8]) -> wasmtime::Result<Component> {
        tracing::debug!("compiling the component {digest}");
        let component = Component::new(&self.engine, bytes)?;
        self.insert(digest, &component.serialize()?);
        Ok(component)
    }

    /// A failure to write is only logged, because a missing entry costs nothing but time.
    fn insert(&self, digest: &str, code: &[u8]) {
        if let (Some(folder), Some(entry)) = (&self.folder, self.entry(digest))
            && let Err(error) = store(folder, &entry, code)
        {
            tracing::info!("can't write the compile cache in {}: {error}", folder.display());
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

    #[test]
    fn precompiled_code_loads_whatever_state_the_cache_is_in() {
        let system = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-gnu" };
        let precompiler = dsh_engine::Precompiler::new(&format!("{}-{system}", std::env::consts::ARCH)).unwrap();
        // SAFETY: the precompiler produced the code from these bytes.
        let source =
            unsafe { Source::embedded(EMPTY_COMPONENT, "d", "{}", precompiler.pack(EMPTY_COMPONENT).unwrap().leak()) };
        let (engine, scratch) = (Engine::new(&dsh_engine::config()).unwrap(), tempfile::tempdir().unwrap());
        for unusable in [None, Some(Path::new("/dev/null"))] {
            assert!(Cache::new(&engine, unusable).unpack(&source).is_some());
        }
        let cache = Cache::new(&engine, Some(scratch.path()));
        cache.insert("d", b"damaged");
        assert!(cache.get("d").is_none() && cache.unpack(&source).is_some() && cache.get("d").is_some());
        assert!(cache.unpack(&Source::of_bytes(EMPTY_COMPONENT.into(), "").unwrap()).is_none());
    }
}
