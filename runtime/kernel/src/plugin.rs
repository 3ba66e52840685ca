//! A plugin: what a component is, and its linked code.

use crate::interfaces::{Function, Interfaces};
use crate::kernel::Shared;
use crate::library::{self, Library};
use crate::loading::Unmapped;
use crate::{Capabilities, Manifest, Source, State, forward};
use std::sync::OnceLock;
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker};

/// A component that is known to compile and link. Any number of rows may mount it.
pub struct Plugin {
    pub manifest: Manifest,
    pub digest: String,
    pub(crate) interfaces: Interfaces,
    pub(crate) library: Option<Library>,
    linked: OnceLock<Result<InstancePre<State>, String>>,
    pub(crate) unmapped: Option<Unmapped>,
}

fn link(kernel: &Shared, component: &Component, interfaces: &Interfaces) -> Result<InstancePre<State>, String> {
    let link = || {
        let mut linker = kernel.linker()?;
        kernel.capabilities.link(&mut linker, &interfaces.capabilities)?;
        forward::link(&mut linker, interfaces)?;
        linker.instantiate_pre(component)
    };
    link().map_err(|error| format!("{error:#}; build it against this version's WIT"))
}

impl Plugin {
    /// A plugin whose code is mapped and linked when it is first needed.
    pub(crate) fn unmapped(manifest: Manifest, digest: String, interfaces: Interfaces, code: Unmapped) -> Self {
        Self { manifest, digest, interfaces, library: None, linked: OnceLock::new(), unmapped: Some(code) }
    }

    pub(crate) fn code(&self, kernel: &Shared) -> Result<&InstancePre<State>, &String> {
        let map = || {
            let unmapped = self.unmapped.as_ref().expect("a plugin has its code, or knows where that is");
            link(kernel, &kernel.map(unmapped)?, &self.interfaces)
        };
        self.linked.get_or_init(map).as_ref()
    }

    /// `function` must be one of this plugin's exports, and the plugin must have been instantiated.
    pub(crate) fn export_index(&self, function: &Function) -> Option<ComponentExportIndex> {
        *function.export.get_or_init(|| {
            let component = self.linked.get()?.as_ref().ok()?.component();
            component.get_export_index(Some(&component.get_export_index(None, &*function.interface)?), &function.name)
        })
    }

    pub(crate) fn link(kernel: &Shared, source: &Source, component: &Component) -> Result<Self, String> {
        let manifest = source.manifest()?;
        let interfaces = Interfaces::read(component, |name| kernel.capabilities.offers(name))?;
        if interfaces.entry_point("apply").is_none() {
            let ty = component.component_type();
            let other = ty.exports(component.engine()).find(|(name, _)| name.starts_with("dsh:kernel/plugin@"));
            let but = other.map(|(name, _)| format!(" but `{name}`")).unwrap_or_default();
            return Err(format!(
                "it does not export version 1 of `dsh:kernel/plugin`{but}; build it against this version's WIT"
            ));
        }
        let (linked, digest) = (Ok(link(kernel, component, &interfaces)?).into(), source.digest().into());
        Ok(Self { manifest, digest, interfaces, library: None, linked, unmapped: None })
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
