use crate::library::{self, Library};
use crate::surface::Surface;
use crate::{Capabilities, Manifest, State, api, forward};
use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use wasmparser::Parser;
use wasmtime::component::{Component, InstancePre, Linker};

const MAX_MEGABYTES: u64 = 128;

/// A component's bytes and their digest.
pub struct Source {
    pub(crate) bytes: Cow<'static, [u8]>,
    pub(crate) digest: Cow<'static, str>,
    /// As `dsh_engine` packs it, or empty.
    pub(crate) compiled: &'static [u8],
    /// A copy of its manifest section.
    manifest: Option<&'static str>,
}

impl Source {
    /// `digest` must be the BLAKE3 hash of `bytes` in hex, and `manifest` theirs. Taking both on trust keeps the bytes
    /// from being paged in.
    ///
    /// # Safety
    /// `compiled` is run as native code, so it must be empty or what `dsh_engine::Precompiler` made of `bytes`.
    pub unsafe fn embedded(
        bytes: &'static [u8],
        digest: &'static str,
        manifest: &'static str,
        compiled: &'static [u8],
    ) -> Self {
        Self { bytes: bytes.into(), digest: digest.into(), compiled, manifest: Some(manifest) }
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
        Self::of_bytes(bytes, &path.display().to_string())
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
        Ok(Self { digest: blake3::hash(&bytes).to_string().into(), bytes: bytes.into(), compiled: &[], manifest: None })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }
}

/// A compiled and linked component. Any number of rows may mount it.
pub struct Plugin {
    pub manifest: Manifest,
    pub digest: String,
    pub(crate) surface: Surface,
    pub(crate) linked: InstancePre<State>,
    pub(crate) library: Option<Library>,
}

impl Plugin {
    pub(crate) fn link(source: &Source, component: &Component, host: &dyn Capabilities) -> Result<Self, String> {
        let manifest =
            source.manifest.map_or_else(|| Manifest::read(&source.bytes), |json| Manifest::parse(json.as_bytes()))?;
        let surface = Surface::read(component, |name| host.offers(name))?;
        if surface.entry_point("apply").is_none() {
            let ty = component.component_type();
            let other = ty.exports(component.engine()).find(|(name, _)| name.starts_with("dsh:kernel/plugin@"));
            let but = other.map(|(name, _)| format!(" but `{name}`")).unwrap_or_default();
            return Err(format!(
                "it does not export `dsh:kernel/plugin@1.0.0`{but}; build it against this version's WIT"
            ));
        }
        let link = || {
            let mut linker = Linker::new(component.engine());
            api::link(&mut linker)?;
            host.link(&mut linker, &surface.capabilities)?;
            forward::link(&mut linker, &surface)?;
            linker.instantiate_pre(component)
        };
        let linked = link().map_err(|error| format!("{error:#}; build it against this version's WIT"))?;
        Ok(Self { manifest, digest: source.digest().into(), surface, linked, library: None })
    }

    /// Makes this plugin, the adapter, stand for a library.
    pub(crate) fn adapting(
        mut self,
        source: &Source,
        component: &Component,
        functions: Vec<library::Function>,
        host: &dyn Capabilities,
    ) -> Result<Self, String> {
        let ty = component.component_type();
        let imports = ty.imports(component.engine()).map(|(name, _)| name.to_string());
        let capabilities: Vec<_> = imports.filter(|name| host.offers(name)).collect();
        let mut linker = Linker::new(component.engine());
        let linked = host.link(&mut linker, &capabilities).and_then(|()| linker.instantiate_pre(component));
        let linked =
            linked.map_err(|error| format!("{error:#}; a component that is no plugin may import only WASI 0.2"))?;
        self.surface.capabilities.extend(capabilities);
        self.manifest.description = None;
        Ok(Self { digest: source.digest().into(), library: Some(Library { linked, functions }), ..self })
    }

    /// The services that it provides, as grants spell them.
    pub fn provides(&self) -> impl Iterator<Item = &str> {
        self.surface.services_provided().map(|service| service.key.short())
    }

    /// Whether it provides the service that a pending row's status calls `name`.
    pub fn offers(&self, name: &str) -> bool {
        self.surface.services_provided().any(|service| self.manifest.calls(&service.key, name))
    }
}
