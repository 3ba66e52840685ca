//! Keeps compiled components on disk, by content and engine, and beside them what the kernel has learnt of components
//! and rows. All of it is as trusted as native code, so only this module may write it.

use crate::Source;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::{self, DirBuilder, Metadata};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;
use wasmtime::Engine;
use wasmtime::component::Component;

const MAX_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone)]
pub(crate) struct Cache {
    engine: Engine,
    folder: Option<PathBuf>,
    /// Stands for this program. Another build may link and record differently, so a note is valid for one alone.
    program: Option<String>,
}

/// Changes whenever the file does. No program can set a file's time of change.
pub(crate) fn stamp(file: &Metadata) -> String {
    format!("{}-{}-{}-{}.{}", file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

/// Removes what no run has read for a long time, such as the code of earlier builds and releases.
fn prune(root: &Path) {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let engines = entries(root).filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()) && is_engine(entry));
    for entry in engines.flat_map(|engine| entries(&engine.path())) {
        let last_use = entry.metadata().and_then(|it| Ok(it.accessed()?.max(it.modified()?)));
        if last_use.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_UNUSED)) {
            _ = fs::remove_file(entry.path());
        }
    }
}

fn is_engine(entry: &fs::DirEntry) -> bool {
    entry.file_name().to_str().is_some_and(|name| name.len() == 16 && u64::from_str_radix(name, 16).is_ok())
}

impl Cache {
    pub fn new(engine: &Engine, root: Option<&Path>) -> Self {
        Self {
            engine: engine.clone(),
            folder: root.map(|root| root.join(dsh_engine::fingerprint(engine))),
            program: std::env::current_exe().and_then(fs::metadata).ok().as_ref().map(stamp),
        }
    }

    /// Reads a note. One that is torn, or that another build wrote, counts as missing.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let stored = fs::read(self.folder.as_ref()?.join(name)).ok()?;
        let (checksum, note) = stored.split_first_chunk()?;
        (self.checksum(name, note)? == *checksum).then(|| postcard::from_bytes(note).ok())?
    }

    /// A note is not synced, since its checksum shows if a crash has torn it.
    pub fn write(&self, name: &str, note: &impl Serialize) {
        let note = postcard::to_stdvec(note).expect("a note is plain data");
        if let Some(checksum) = self.checksum(name, &note) {
            self.store(name, &[checksum.as_bytes(), &note[..]].concat(), false);
        }
    }

    fn checksum(&self, name: &str, note: &[u8]) -> Option<blake3::Hash> {
        let heading = format!("{} {name}\n", self.program.as_ref()?);
        Some(blake3::Hasher::new().update(heading.as_bytes()).update(note).finalize())
    }

    pub fn entry_stamp(&self, digest: &str) -> Option<String> {
        Some(stamp(&self.entry(digest)?.metadata().ok()?))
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
        let code = dsh_engine::unpack(source.embedded?.compiled).ok().filter(|code| !code.is_empty())?;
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

    fn insert(&self, digest: &str, code: &[u8]) {
        static PRUNED: Once = Once::new();
        PRUNED.call_once(|| _ = self.folder.as_deref().and_then(Path::parent).map(prune));
        self.store(&format!("{digest}.cwasm"), code, true);
    }

    /// A failure is only logged, because a missing file costs nothing but time.
    fn store(&self, name: &str, bytes: &[u8], is_synced: bool) {
        let Some(folder) = &self.folder else { return };
        let store = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut staged = tempfile::NamedTempFile::new_in(folder)?;
            staged.write_all(bytes)?;
            if is_synced {
                staged.as_file().sync_data()?;
            }
            std::io::Result::Ok(staged.persist(folder.join(name))?)
        };
        if let Err(error) = store() {
            tracing::info!("can't write the compile cache in {}: {error}", folder.display());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

    #[test]
    fn only_the_long_unused_files_of_engines_are_pruned() {
        let (root, now) = (tempfile::tempdir().unwrap(), std::time::SystemTime::now());
        let long_ago = now - MAX_UNUSED * 2;
        let files = [("0123456789abcdef/old", long_ago), ("0123456789abcdef/read", now), ("other/old", long_ago)];
        let paths = files.map(|(name, accessed)| {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let times = fs::FileTimes::new().set_accessed(accessed).set_modified(long_ago);
            fs::File::create(&path).unwrap().set_times(times).unwrap();
            path
        });
        prune(root.path());
        assert_eq!(paths.map(|path| path.exists()), [false, true, true]);
    }

    #[test]
    fn precompiled_code_loads_whatever_state_the_cache_is_in() {
        let system = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-gnu" };
        let precompiler = dsh_engine::Precompiler::new(&format!("{}-{system}", std::env::consts::ARCH)).unwrap();
        let packed = dsh_engine::pack(EMPTY_COMPONENT).unwrap().leak();
        // SAFETY: the precompiler produced the code from these bytes.
        let source = unsafe { Source::embedded(packed, "d", "{}", precompiler.pack(EMPTY_COMPONENT).unwrap().leak()) };
        assert_eq!(**source.bytes(), EMPTY_COMPONENT);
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
