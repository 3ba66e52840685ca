//! A component's bytes, from a file, a blob or the embedder's binary.

use crate::Manifest;
use crate::cache::stamp;
use std::borrow::Cow;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;
use wasmparser::Parser;

const MAX_MEGABYTES: u64 = 128;
const SETTLED_SECONDS: i64 = 1;

#[derive(Clone)]
pub struct Source {
    /// Those of an embedded component are unpacked when they are first needed, which for most is never.
    bytes: OnceLock<Arc<Vec<u8>>>,
    digest: Cow<'static, str>,
    /// Leaves out a manifest at the end, so that a change to that needs no compiling.
    pub(crate) code_digest: Cow<'static, str>,
    pub(crate) embedded: Option<Embedded>,
    /// The path and the state of the file that it was read from.
    pub(crate) file: Option<(PathBuf, String)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Embedded {
    component: &'static [u8],
    pub manifest: &'static str,
    pub compiled: &'static [u8],
}

impl Source {
    /// `digest` must be the BLAKE3 hash of the component in hex, and `manifest` must be its manifest section. Neither is
    /// checked, so that the bytes need not be paged in. `component` is packed by `dsh_engine::pack`, unless `compiled`
    /// is empty.
    ///
    /// # Safety
    /// `compiled` is run as native code, so it must be empty or what `dsh_engine::Precompiler` made of the component.
    pub unsafe fn embedded(
        component: &'static [u8],
        digest: &'static str,
        manifest: &'static str,
        compiled: &'static [u8],
    ) -> Self {
        let embedded = Some(Embedded { component, manifest, compiled });
        Self { bytes: OnceLock::new(), digest: digest.into(), code_digest: digest.into(), embedded, file: None }
    }

    pub fn read(path: &Path) -> Result<Self, String> {
        let unreadable = |error| format!("can't read {}: {error}; check the row's `name`", path.display());
        let metadata = path.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(format!("{} is not a file; the row's `name` must be a component", path.display()));
        }
        if metadata.len() > MAX_MEGABYTES << 20 {
            return Err(format!("{} is over the limit of {MAX_MEGABYTES} MB; build it for release", path.display()));
        }
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes))
            .map_err(unreadable)?;
        // A file that changed a moment ago could change again within one tick of the file system's clock.
        let has_settled =
            metadata.ctime() + SETTLED_SECONDS < SystemTime::UNIX_EPOCH.elapsed().map_or(0, |it| it.as_secs() as i64);
        let file = has_settled.then(|| (path.into(), stamp(&metadata)));
        Ok(Self { file, ..Self::of_bytes(bytes, &path.display().to_string())? })
    }

    pub fn of_bytes(bytes: Vec<u8>, name: &str) -> Result<Self, String> {
        if bytes.is_empty() {
            return Err(format!("{name} is empty; download or build it again"));
        }
        if Parser::is_core_wasm(&bytes) {
            return Err(format!(
                "{name} is a core module, not a component; make it one with `wasm-tools component new`"
            ));
        }
        if !Parser::is_component(&bytes) {
            return Err(format!("{name} is not WebAssembly; a plugin must be a component"));
        }
        let code_end = Manifest::start_if_last(&bytes).unwrap_or(bytes.len());
        let mut hasher = blake3::Hasher::new();
        let code_digest = hasher.update(&bytes[..code_end]).finalize().to_string().into();
        let digest = hasher.update(&bytes[code_end..]).finalize().to_string().into();
        Ok(Self { bytes: Arc::new(bytes).into(), digest, code_digest, embedded: None, file: None })
    }

    pub fn bytes(&self) -> &Arc<Vec<u8>> {
        self.bytes.get_or_init(|| match self.embedded.expect("any other source has its bytes") {
            Embedded { component, compiled: [], .. } => component.to_vec().into(),
            Embedded { component, .. } => dsh_engine::unpack(component).expect("the build packed it").into(),
        })
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The JSON text of the manifest, which may hold keys that the kernel ignores.
    pub fn manifest_json(&self) -> Result<&[u8], String> {
        match self.embedded {
            Some(embedded) => Ok(embedded.manifest.as_bytes()),
            None => Ok(Manifest::section(self.bytes())?.map_or(b"{}", |(_, json)| json)),
        }
    }

    /// Reads the manifest without compiling the component.
    pub fn manifest(&self) -> Result<Manifest, String> {
        Manifest::parse(self.manifest_json()?)
    }
}
