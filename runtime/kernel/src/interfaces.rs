//! Reads a component's type: which interfaces it imports and exports, and of what kind each is.

use crate::key::Key;
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};
use wasmtime::component::types::{ComponentFunc, ComponentInstance, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, ResourceType, Type};

const KERNEL: &str = "dsh:kernel/";
const KERNEL_TYPES: &str = "dsh:kernel/types@1";
const MOUNTING: [&str; 2] = ["dsh:kernel/children@1", "dsh:kernel/workers@1"];
const ENTRY_POINTS: [&str; 3] = ["dsh:kernel/plugin@1", "dsh:kernel/injection@1", "dsh:kernel/cleanup@1"];

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub(crate) enum Kind {
    Service,
    Event,
    Callback,
}

pub(crate) struct Interface {
    pub key: Key,
    /// The interface's name, with its full version.
    pub name: String,
    pub kind: Kind,
    pub functions: Vec<Arc<Function>>,
}

pub(crate) struct Function {
    pub key: Key,
    /// The interface's name, with its full version.
    pub interface: Arc<str>,
    pub name: String,
    /// A hash of the function's type. Calls compare it, because a caller built against different WIT would otherwise
    /// trap the callee.
    pub type_hash: u128,
    pub parameters: usize,
    pub has_result: bool,
    /// Whether its `result` holds a value when it succeeds.
    pub returns_value: bool,
    /// The index of an export in its component, which is looked up at the first call.
    pub export: OnceLock<Option<ComponentExportIndex>>,
}

impl Function {
    pub fn is_entry_point(&self) -> bool {
        self.interface.starts_with(KERNEL)
    }
}

#[derive(Default)]
pub(crate) struct Interfaces {
    pub imports: Vec<Interface>,
    pub exports: Vec<Interface>,
    /// Imports that the embedder supplies, by full name.
    pub capabilities: Vec<String>,
    pub mounts_children: bool,
    /// The functions that the kernel itself calls.
    pub entry_points: Vec<Arc<Function>>,
}

impl Interfaces {
    pub fn read(component: &Component, is_capability: impl Fn(&str) -> bool) -> Result<Self, String> {
        let (engine, ty) = (component.engine(), component.component_type());
        let mut reader = TypeReader { component, resources: Vec::new() };
        let mut interfaces = Self::default();
        for (name, import) in ty.imports(engine) {
            match import.ty {
                ComponentItem::ComponentInstance(instance) if name.starts_with(KERNEL) => {
                    reader.record_resources(name, &instance);
                    interfaces.mounts_children |= MOUNTING.contains(&Key::of(name).as_str());
                }
                ComponentItem::ComponentInstance(_) if is_capability(name) => interfaces.capabilities.push(name.into()),
                ComponentItem::ComponentInstance(instance) => {
                    let unknown = |why| {
                        let cause = format!("it imports `{name}`, which dsh does not offer and no plugin could");
                        format!("{cause} ({why}); build it against dsh's WIT")
                    };
                    interfaces.imports.extend(reader.interface(name, &instance).map_err(unknown)?);
                }
                ComponentItem::Type(_) | ComponentItem::Resource(_) => {}
                _ => return Err(format!("it imports `{name}`, which is not an interface; build it against dsh's WIT")),
            }
        }
        for (name, export) in ty.exports(engine) {
            let ComponentItem::ComponentInstance(instance) = export.ty else { continue };
            // An interface without a package has no key. Toolchains export such interfaces for their own use.
            if !name.contains(':') {
                continue;
            }
            if ENTRY_POINTS.contains(&Key::of(name).as_str()) {
                let functions = reader.functions(&instance).map(|(function, ty)| describe(name, function, &ty));
                interfaces.entry_points.extend(functions.map(Arc::new));
            } else if !name.starts_with(KERNEL) && !is_capability(name) {
                let unusable = |why| format!("it exports `{name}`, which no plugin could call: {why}");
                interfaces.exports.extend(reader.interface(name, &instance).map_err(unusable)?);
            }
        }
        Ok(interfaces)
    }

    pub fn all(&self) -> impl Iterator<Item = &Interface> + Clone {
        self.imports.iter().chain(&self.exports)
    }

    pub fn services_needed(&self) -> impl Iterator<Item = &Interface> {
        self.imports.iter().filter(|interface| interface.kind == Kind::Service)
    }

    pub fn services_provided(&self) -> impl Iterator<Item = &Interface> {
        self.exports.iter().filter(|interface| interface.kind == Kind::Service)
    }

    pub fn export(&self, key: &Key) -> Option<&Interface> {
        self.exports.iter().find(|interface| interface.key == *key)
    }

    pub fn entry_point(&self, name: &str) -> Option<&Arc<Function>> {
        self.entry_points.iter().find(|function| function.name == name)
    }
}

impl Interface {
    pub fn function(&self, name: &str) -> Option<&Arc<Function>> {
        self.functions.iter().find(|function| function.name == name)
    }
}

/// Finds the interface of this kind that `name` refers to. If the guest has two versions of it, an exact version wins.
pub(crate) fn find<'a>(interfaces: &'a [Interface], kind: Kind, name: &str) -> Option<&'a Interface> {
    let mut candidates = interfaces.iter().filter(|interface| interface.kind == kind);
    let exact = candidates.clone().find(|interface| interface.name == name);
    exact.or_else(|| candidates.find(|interface| interface.key.is_called(name)))
}

struct TypeReader<'a> {
    component: &'a Component,
    /// The names of the kernel's resources. A component's type identifies a resource but does not name it.
    resources: Vec<(ResourceType, String)>,
}

impl TypeReader<'_> {
    fn record_resources(&mut self, name: &str, instance: &ComponentInstance) {
        if Key::of(name).as_str() == KERNEL_TYPES {
            for (name, item) in instance.exports(self.component.engine()) {
                if let ComponentItem::Resource(resource) = item.ty {
                    self.resources.push((resource, name.into()));
                }
            }
        }
    }

    fn functions<'b>(&'b self, instance: &'b ComponentInstance) -> impl Iterator<Item = (&'b str, ComponentFunc)> {
        instance.exports(self.component.engine()).filter_map(|(name, item)| match item.ty {
            ComponentItem::ComponentFunc(ty) => Some((name, ty)),
            _ => None,
        })
    }

    /// Returns `None` for an interface that only has types.
    fn interface(&self, name: &str, instance: &ComponentInstance) -> Result<Option<Interface>, String> {
        let (mut kind, mut functions) = (None, Vec::new());
        for (function, ty) in self.functions(instance) {
            let (its_kind, type_hash) = self.signature(&ty).map_err(|why| format!("`{function}` {why}"))?;
            if *kind.get_or_insert(its_kind) != its_kind {
                return Err(format!("`{function}` starts with another kind of handle than the functions before it"));
            }
            functions.push(Arc::new(Function { type_hash, ..describe(name, function, &ty) }));
        }
        Ok(kind.map(|kind| Interface { key: Key::of(name), name: name.into(), kind, functions }))
    }

    fn resource(&self, resource: &ResourceType) -> Option<&str> {
        self.resources.iter().find(|(known, _)| known == resource).map(|(_, name)| name.as_str())
    }

    fn signature(&self, ty: &ComponentFunc) -> Result<(Kind, u128), &'static str> {
        let mut parameters = ty.params().map(|(_, ty)| ty);
        let mut next_borrow = || match parameters.next() {
            Some(Type::Borrow(resource)) => self.resource(&resource),
            _ => None,
        };
        let first = next_borrow();
        let kind = match first {
            Some("context") => Kind::Service,
            Some("callback") => Kind::Callback,
            Some("emit" | "parallel" | "serial" | "bail" | "waterfall") => Kind::Event,
            _ => return Err("must take a borrowed context, callback or event mode first"),
        };
        if kind != Kind::Service && next_borrow() != Some("context") {
            return Err("must take a borrowed context second");
        }
        let result = match ty.results().next() {
            Some(Type::Result(result)) if ty.async_() && result.err().is_some_and(|ty| is_error(&ty)) => result,
            _ => return Err("must be async and return `result<_, error>`"),
        };
        match (first, result.ok()) {
            (Some("emit" | "parallel"), Some(_)) => return Err("can't return a value in its mode"),
            (Some("serial" | "bail"), Some(ok)) if !matches!(ok, Type::Option(_)) => {
                return Err("can only return an option in its mode");
            }
            _ => {}
        }
        let mut hasher = BufferedHasher(Vec::with_capacity(4096));
        (first.map(|mode| if mode == "bail" { "serial" } else { mode }), ty.params().len()).hash(&mut hasher);
        parameters.map(Some).chain([result.ok()]).try_for_each(|ty| self.hash(ty, &mut hasher))?;
        // The hash is cryptographic, so that a plugin can't craft a type that collides with another.
        Ok((kind, u128::from_le_bytes(*blake3::hash(&hasher.0).as_bytes().first_chunk().expect("it has 32 bytes"))))
    }

    fn hash(&self, ty: Option<Type>, hasher: &mut BufferedHasher) -> Result<(), &'static str> {
        ty.as_ref().map(std::mem::discriminant).hash(hasher);
        let Some(ty) = ty else { return Ok(()) };
        let mut member = |name: &str, ty| {
            name.hash(hasher);
            self.hash(ty, hasher)
        };
        match ty {
            Type::Own(resource) | Type::Borrow(resource) => match self.resource(&resource) {
                Some(name @ ("context" | "callback" | "blob")) => member(name, None)?,
                _ => return Err("passes a resource that can't cross between plugins; hand out a `callback` instead"),
            },
            Type::List(list) => member("", Some(list.ty()))?,
            Type::Option(option) => member("", Some(option.ty()))?,
            Type::Result(result) => [result.ok(), result.err()].into_iter().try_for_each(|ty| member("", ty))?,
            Type::Tuple(tuple) => tuple.types().try_for_each(|ty| member("", Some(ty)))?,
            Type::Record(record) => record.fields().try_for_each(|field| member(field.name, Some(field.ty)))?,
            Type::Variant(variant) => variant.cases().try_for_each(|case| member(case.name, case.ty))?,
            Type::Enum(cases) => cases.names().try_for_each(|name| member(name, None))?,
            Type::Flags(flags) => flags.names().try_for_each(|name| member(name, None))?,
            Type::Stream(_) | Type::Future(_) | Type::ErrorContext | Type::Map(_) | Type::FixedLengthList(_) => {
                return Err("passes a type that can't cross between plugins, such as a stream or a future");
            }
            _ => return Ok(()),
        }
        hasher.write_u8(u8::MAX);
        Ok(())
    }
}

/// Collects its input and hashes it in one pass, which is faster for a type that is written in thousands of small
/// pieces.
struct BufferedHasher(Vec<u8>);

impl Hasher for BufferedHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Only enum discriminants are hashed as `isize`, and they fit in a byte.
    fn write_isize(&mut self, case: isize) {
        self.0.push(case as u8);
    }

    fn finish(&self) -> u64 {
        unreachable!("the bytes are hashed whole")
    }
}

fn describe(interface: &str, name: &str, ty: &ComponentFunc) -> Function {
    Function {
        key: Key::of(interface),
        interface: interface.into(),
        name: name.into(),
        type_hash: 0,
        parameters: ty.params().len(),
        has_result: ty.results().len() > 0,
        returns_value: ty.results().any(|result| matches!(result, Type::Result(result) if result.ok().is_some())),
        export: OnceLock::new(),
    }
}

fn is_error(ty: &Type) -> bool {
    let Type::Record(record) = ty else { return false };
    record.fields().map(|field| (field.name, field.ty)).eq([("code", Type::String), ("message", Type::String)])
}
