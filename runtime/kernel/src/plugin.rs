//! Reads a component's bytes, and links the compiled component into a plugin.

use crate::interfaces::Interfaces;
use crate::library::{self, Library};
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
    /// The precompiled code as `dsh_engine` packs it, or empty.
    pub(crate) compiled: &'static [u8],
    /// A copy of the component's manifest section.
    manifest: Option<&'static str>,
}

impl Source {
    /// `digest` must be the BLAKE3 hash of `bytes` in hex, and `manifest` must be their manifest section. Neither is
    /// checked, so that the bytes need not be paged in.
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

    /// Reads the manifest without compiling the component.
    pub fn manifest(&self) -> Result<Manifest, String> {
        self.manifest.map_or_else(|| Manifest::read(&self.bytes), |json| Manifest::parse(json.as_bytes()))
    }
}

/// A compiled and linked component. Any number of rows may mount it.
pub struct Plugin {
    pub manifest: Manifest,
    pub digest: String,
    pub(crate) interfaces: Interfaces,
    pub(crate) linked: InstancePre<State>,
    pub(crate) library: Option<Library>,
}

impl Plugin {
    pub(crate) fn link(source: &Source, component: &Component, host: &dyn Capabilities) -> Result<Self, String> {
        let manifest = source.manifest()?;
        let interfaces = Interfaces::read(component, |name| host.offers(name))?;
        if interfaces.entry_point("apply").is_none() {
            let ty = component.component_type();
            let other = ty.exports(component.engine()).find(|(name, _)| name.starts_with("dsh:kernel/plugin@"));
            let but = other.map(|(name, _)| format!(" but `{name}`")).unwrap_or_default();
            return Err(format!(
                "it does not export version 1 of `dsh:kernel/plugin`{but}; build it against this version's WIT"
            ));
        }
        let link = || {
            let mut linker = Linker::new(component.engine());
            api::link(&mut linker)?;
            host.link(&mut linker, &interfaces.capabilities)?;
            forward::link(&mut linker, &interfaces)?;
            linker.instantiate_pre(component)
        };
        let linked = link().map_err(|error| format!("{error:#}; build it against this version's WIT"))?;
        Ok(Self { manifest, digest: source.digest().into(), interfaces, linked, library: None })
    }

    /// Attaches a library to this plugin, which must be the library adapter.
    pub(crate) fn with_library(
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
        self.interfaces.capabilities.extend(capabilities);
        self.manifest.description = None;
        Ok(Self { digest: source.digest().into(), library: Some(Library { linked, functions }), ..self })
    }

    /// The short names of the services that the plugin provides.
    pub fn provides(&self) -> impl Iterator<Item = &str> {
        self.interfaces.services_provided().map(|service| service.key.short())
    }

    /// Whether the plugin provides the service that a pending row's status lists as `name`.
    pub fn offers(&self, name: &str) -> bool {
        self.interfaces.services_provided().any(|service| self.manifest.calls(&service.key, name))
    }
}
