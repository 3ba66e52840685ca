//! Flattens a WIT folder into named items that can be compared across versions.

use semver::Version;
use std::collections::BTreeMap;
use std::path::Path;
use wit_parser::{Function, Handle, InterfaceId, Resolve, Stability, Type, TypeDefKind, TypeId, TypeOwner, WorldItem};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Interface,
    Function,
    Record,
    Variant,
    /// An enum or a set of flags.
    Enum,
    Resource,
    Alias,
    /// A type that `use` brings into an interface.
    Use,
    World,
    Import,
    Export,
}

pub struct Item {
    pub kind: Kind,
    /// The item's structure, without versions, comments or aliases.
    pub definition: String,
    pub since: Option<Version>,
    /// The name of the interface, resource or world that contains the item.
    pub parent: Option<String>,
}

pub struct Wit {
    /// The version of the root package.
    pub version: Version,
    pub packages: Vec<(String, Option<Version>)>,
    /// The keys are names without versions, such as `dsh:host/yaml.parse`.
    pub items: BTreeMap<String, Item>,
}

impl Wit {
    pub fn read(folder: &Path) -> Self {
        let mut resolve = Resolve::default();
        let (root, _) = resolve.push_dir(folder).unwrap_or_else(|error| panic!("{}", resolve.render_error(&error)));
        let mut reader = Reader { resolve: &resolve, items: BTreeMap::new() };
        resolve.interfaces.iter().for_each(|(id, _)| reader.add_interface(id));
        reader.add_worlds();
        let names = resolve.packages.iter().map(|(_, package)| &package.name);
        Self {
            version: resolve.packages[root].name.version.clone().expect("the root package has a version"),
            packages: names.map(|it| (format!("{}:{}", it.namespace, it.name), it.version.clone())).collect(),
            items: reader.items,
        }
    }
}

struct Reader<'a> {
    resolve: &'a Resolve,
    items: BTreeMap<String, Item>,
}

impl Reader<'_> {
    fn add(&mut self, name: String, kind: Kind, definition: String, stability: &Stability, parent: Option<&str>) {
        let since = if let Stability::Stable { since, .. } = stability { Some(since.clone()) } else { None };
        self.items.insert(name, Item { kind, definition, since, parent: parent.map(String::from) });
    }

    fn add_interface(&mut self, id: InterfaceId) {
        let (interface, path) = (&self.resolve.interfaces[id], self.interface_name(id));
        self.add(path.clone(), Kind::Interface, "interface".into(), &interface.stability, None);
        for (name, id) in &interface.types {
            let (kind, definition) = self.type_definition(*id);
            self.add(format!("{path}.{name}"), kind, definition, &self.resolve.types[*id].stability, Some(&path));
        }
        for (name, function) in &interface.functions {
            let parent = function.kind.resource().map_or(path.clone(), |resource| self.type_name(resource));
            let signature = self.signature(function);
            self.add(format!("{path}.{name}"), Kind::Function, signature, &function.stability, Some(&parent));
        }
    }

    fn add_worlds(&mut self) {
        for (_, world) in &self.resolve.worlds {
            let package = &self.resolve.packages[world.package.expect("worlds are in packages")].name;
            let path = format!("{}:{}/{}", package.namespace, package.name, world.name);
            self.add(path.clone(), Kind::World, "world".into(), &world.stability, None);
            for (kind, word, items) in
                [(Kind::Import, "import", &world.imports), (Kind::Export, "export", &world.exports)]
            {
                for item in items.values() {
                    let WorldItem::Interface { id, stability, .. } = item else {
                        panic!("the world {path} may only import and export interfaces");
                    };
                    let name = format!("{word} {} in {path}", self.interface_name(*id));
                    self.add(name, kind, word.into(), stability, Some(&path));
                }
            }
        }
    }

    fn interface_name(&self, id: InterfaceId) -> String {
        let name = self.resolve.id_of(id).expect("interfaces are named");
        name.split('@').next().unwrap_or_default().into()
    }

    fn type_name(&self, id: TypeId) -> String {
        let ty = &self.resolve.types[id];
        let (TypeOwner::Interface(owner), Some(name)) = (ty.owner, &ty.name) else {
            panic!("the comparison does not know how to describe a {}", ty.kind.as_str());
        };
        format!("{}.{name}", self.interface_name(owner))
    }

    fn type_definition(&self, id: TypeId) -> (Kind, String) {
        let braced = |keyword: &str, members: Vec<String>| format!("{keyword} {{ {} }}", members.join(", "));
        let ty = &self.resolve.types[id];
        match &ty.kind {
            TypeDefKind::Record(record) => {
                let fields = record.fields.iter().map(|field| format!("{}: {}", field.name, self.describe(field.ty)));
                (Kind::Record, braced("record", fields.collect()))
            }
            TypeDefKind::Variant(variant) => {
                let cases = variant.cases.iter().map(|case| match case.ty {
                    Some(payload) => format!("{}({})", case.name, self.describe(payload)),
                    None => case.name.clone(),
                });
                (Kind::Variant, braced("variant", cases.collect()))
            }
            TypeDefKind::Enum(it) => (Kind::Enum, braced("enum", it.cases.iter().map(|it| it.name.clone()).collect())),
            TypeDefKind::Flags(it) => {
                (Kind::Enum, braced("flags", it.flags.iter().map(|it| it.name.clone()).collect()))
            }
            TypeDefKind::Resource => (Kind::Resource, "resource".into()),
            TypeDefKind::Type(Type::Id(target)) if self.resolve.types[*target].owner != ty.owner => {
                (Kind::Use, self.describe(Type::Id(id)))
            }
            _ => (Kind::Alias, self.describe(Type::Id(id))),
        }
    }

    fn signature(&self, function: &Function) -> String {
        let parameters = function.params.iter().map(|it| format!("{}: {}", it.name, self.describe(it.ty)));
        let result = function.result.map(|ty| format!(" -> {}", self.describe(ty))).unwrap_or_default();
        let keyword = if function.kind.is_async() { "async func" } else { "func" };
        format!("{keyword}({}){result}", Vec::from_iter(parameters).join(", "))
    }

    /// Records, variants, enums and resources are described by name, so a change to one is reported only once.
    fn describe(&self, ty: Type) -> String {
        let Type::Id(id) = ty else { return format!("{ty:?}").to_lowercase() };
        let optional = |ty: Option<Type>| ty.map_or("_".into(), |ty| self.describe(ty));
        match &self.resolve.types[id].kind {
            TypeDefKind::Type(target) => self.describe(*target),
            TypeDefKind::List(item) => format!("list<{}>", self.describe(*item)),
            TypeDefKind::Option(item) => format!("option<{}>", self.describe(*item)),
            TypeDefKind::Result(result) => format!("result<{}, {}>", optional(result.ok), optional(result.err)),
            TypeDefKind::Tuple(tuple) => {
                format!("tuple<{}>", Vec::from_iter(tuple.types.iter().map(|ty| self.describe(*ty))).join(", "))
            }
            TypeDefKind::Handle(Handle::Own(resource)) => self.describe(Type::Id(*resource)),
            TypeDefKind::Handle(Handle::Borrow(resource)) => format!("borrow<{}>", self.describe(Type::Id(*resource))),
            TypeDefKind::Record(_)
            | TypeDefKind::Variant(_)
            | TypeDefKind::Enum(_)
            | TypeDefKind::Flags(_)
            | TypeDefKind::Resource => self.type_name(id),
            other => panic!("the comparison does not know how to describe a {}", other.as_str()),
        }
    }
}
