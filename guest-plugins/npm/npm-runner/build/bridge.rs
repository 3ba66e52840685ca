//! Generates the Rust that passes calls and values between WIT and JavaScript. To use another of dsh's interfaces, add
//! it to a list here.

use anyhow::Result;
use heck::{ToLowerCamelCase, ToUpperCamelCase};
use wit_bindgen_core::dealias;
use wit_bindgen_core::wit_parser::{
    Function, FunctionKind, Handle, InterfaceId, Resolve, Type, TypeDefKind, TypeId, TypeOwner,
};
use wit_bindgen_rust::to_rust_ident;

/// The interfaces whose async functions JavaScript can call.
const IMPORTS: &str = "kernel/wait host/entries host/files host/http host/key-value host/named-services host/process \
    host/websocket agent/agents agent/default-model approval/approval attachments/attachments code/bindings \
    commands/commands commands/registry fs/fs jobs/jobs jobs/launcher llm/chunks llm/history llm/llm llm/registry \
    questions/questions session/log session/store settings/settings settings/store shell/shell skill/registry \
    skill/skills spill/spill spill/writer subagent/run subagent/subagents system-prompt/registry \
    system-prompt/system-prompt tools/catalog tools/executor tools/registry tools/scoping ui/extensions web/registry \
    web/web";
/// Functions of those that the facade has no use for.
const UNUSED: &str = "walk search probe causes create close admit read-lines prompts reached watch build \
    dispose register-defaults mutate update owners schemas add-panel";
/// Those of them that it does use, in one interface.
const USED: [&str; 2] = ["spill/spill.create", "web/web.search"];
/// The callbacks that JavaScript can hand out.
const CALLBACKS: &str = "code/bindings commands/command jobs/work llm/adapter llm/chunks skill/provider \
    system-prompt/text tools/tool ui/route web/fetcher web/searcher";
/// The events that JavaScript can listen to.
const EVENTS: &str = "agent/created agent/disposed agent/error agent/inbox agent/pre-step agent/request \
    agent/request-error agent/session-start agent/status agent/turn-stopping approval/request commands/change \
    fs/edit-intent fs/observed fs/write-intent jobs/done llm/adapters-updated llm/stream session/created \
    session/disposed session/event session/flush settings/updated subagent/end subagent/start system-prompt/assemble \
    system-prompt/change tools/change tools/execute tools/guard tools/post-execute tools/pre-execute tools/result";
/// The types that cross in the form that they have in a session's log, which is also the reference's. `values.rs`
/// converts them.
const LOGGED: &str = "call-config cancel-cause chunk content draft event failure header image message";

pub struct Wit(pub Resolve);

/// An interface, with the name that JavaScript knows it by.
pub type Named = (&'static str, InterfaceId);

impl Wit {
    pub fn read(folder: &str) -> Result<Self> {
        println!("cargo::rerun-if-changed={folder}");
        let mut resolve = Resolve::default();
        resolve.push_dir(folder)?;
        Ok(Self(resolve))
    }

    fn named(&self, names: &'static str) -> Vec<Named> {
        let find = |name: &str| {
            let is_it = |id: &InterfaceId| self.0.id_of(*id).is_some_and(|id| id.starts_with(&format!("dsh:{name}@")));
            self.0.interfaces.iter().map(|(id, _)| id).find(is_it).unwrap_or_else(|| panic!("there is no {name}"))
        };
        names.split_whitespace().map(|name| (name, find(name))).collect()
    }

    pub fn callbacks(&self) -> Vec<Named> {
        self.named(CALLBACKS)
    }

    pub fn events(&self) -> Vec<(Named, &Function)> {
        self.named(EVENTS).into_iter().map(|named| (named, &self.0.interfaces[named.1].functions["on"])).collect()
    }

    /// Each function with its name in JavaScript, such as `host/http.response.read`.
    pub fn imports(&self) -> Vec<(String, InterfaceId, &Function)> {
        let mut imports = Vec::new();
        for (interface, id) in self.named(IMPORTS) {
            for function in self.0.interfaces[id].functions.values().filter(|function| function.kind.is_async()) {
                let name = format!("{interface}.{}", function.name.rsplit(']').next().unwrap_or_default());
                if USED.contains(&name.as_str()) || !UNUSED.split_whitespace().any(|unused| unused == function.name) {
                    imports.push((name, id, function));
                }
            }
        }
        imports
    }

    pub fn kind(&self, ty: Type) -> Option<&TypeDefKind> {
        let Type::Id(id) = ty else { return None };
        Some(&self.0.types[dealias(&self.0, id)].kind)
    }

    pub fn name(&self, id: TypeId) -> Option<&str> {
        self.0.types[dealias(&self.0, id)].name.as_deref()
    }

    pub fn is_logged(&self, id: TypeId) -> bool {
        self.package(id) != "host" && self.name(id).is_some_and(|name| LOGGED.split(' ').any(|logged| logged == name))
    }

    /// The package that defines a type, without its namespace.
    pub fn package(&self, id: TypeId) -> &str {
        let TypeOwner::Interface(owner) = self.0.types[dealias(&self.0, id)].owner else { return "" };
        self.0.interfaces[owner].package.map_or("", |package| &self.0.packages[package].name.name)
    }

    /// What a function gives if it succeeds.
    pub fn success(&self, function: &Function) -> Option<Type> {
        if let Some(TypeDefKind::Result(result)) = self.kind(function.result?) { result.ok } else { function.result }
    }

    /// The records, variants and enums that cross.
    pub fn types(&self) -> Vec<TypeId> {
        let exported = self.callbacks().into_iter().flat_map(|(_, id)| self.0.interfaces[id].functions.values());
        let functions =
            exported.chain(self.imports().into_iter().map(|it| it.2)).chain(self.events().into_iter().map(|it| it.1));
        let mut unvisited: Vec<_> =
            functions.flat_map(|it| it.params.iter().map(|param| param.ty).chain(it.result)).collect();
        let confinement = self.0.types.iter().find(|(_, ty)| ty.name.as_deref() == Some("confinement"));
        unvisited.extend(confinement.map(|(id, _)| Type::Id(id)));
        let mut found = Vec::new();
        while let Some(ty) = unvisited.pop() {
            let Type::Id(id) = ty else { continue };
            let id = dealias(&self.0, id);
            if self.is_logged(id) || found.contains(&id) {
                continue;
            }
            let kind = &self.0.types[id].kind;
            found.extend(
                matches!(kind, TypeDefKind::Record(_) | TypeDefKind::Variant(_) | TypeDefKind::Enum(_)).then_some(id),
            );
            match kind {
                TypeDefKind::Record(record) => unvisited.extend(record.fields.iter().map(|field| field.ty)),
                TypeDefKind::Variant(variant) => unvisited.extend(variant.cases.iter().filter_map(|case| case.ty)),
                TypeDefKind::Result(result) => unvisited.extend(result.ok.into_iter().chain(result.err)),
                TypeDefKind::Option(inner) | TypeDefKind::List(inner) => unvisited.push(*inner),
                _ => {}
            }
        }
        found
    }

    fn module(&self, id: InterfaceId) -> String {
        let interface = &self.0.interfaces[id];
        let package = &self.0.packages[interface.package.expect("interfaces are in packages")].name.name;
        format!(
            "dsh_sdk::wit::{}::{}",
            to_rust_ident(package),
            to_rust_ident(interface.name.as_deref().unwrap_or_default())
        )
    }

    fn path(&self, id: TypeId) -> String {
        let ty = &self.0.types[dealias(&self.0, id)];
        let (TypeOwner::Interface(owner), Some(name)) = (ty.owner, &ty.name) else { panic!("{ty:?} has no name") };
        format!("{}::{}", self.module(owner), name.to_upper_camel_case())
    }

    /// The spelling of the types that callbacks take and return.
    fn spell(&self, ty: Type) -> String {
        match (ty, self.kind(ty)) {
            (_, Some(TypeDefKind::Type(inner))) => self.spell(*inner),
            (_, Some(TypeDefKind::Option(inner))) => format!("Option<{}>", self.spell(*inner)),
            (_, Some(TypeDefKind::List(inner))) => format!("Vec<{}>", self.spell(*inner)),
            (_, Some(TypeDefKind::Handle(Handle::Own(id))))
            | (Type::Id(_), Some(TypeDefKind::Handle(Handle::Borrow(id)))) => self.path(*id),
            (Type::Id(id), _) => self.path(id),
            (Type::String, _) => "String".into(),
            _ => format!("{ty:?}").to_lowercase(),
        }
    }

    fn conversion(&self, id: TypeId) -> String {
        let case = |name: &str, payload: &str| format!("{name:?} => {}{payload},", name.to_upper_camel_case());
        let (form, members): (_, String) = match &self.0.types[id].kind {
            TypeDefKind::Record(record) => {
                let field = |name: &str| format!("{:?} => {},", name.to_lower_camel_case(), to_rust_ident(name));
                ("record", record.fields.iter().map(|it| field(&it.name)).collect())
            }
            TypeDefKind::Variant(variant) => (
                "variant",
                variant.cases.iter().map(|it| case(&it.name, if it.ty.is_some() { "(val)" } else { "" })).collect(),
            ),
            TypeDefKind::Enum(cases) => ("enumeration", cases.cases.iter().map(|it| case(&it.name, "")).collect()),
            other => panic!("{other:?} needs no conversion of its own"),
        };
        format!("{form}!({}, {members});\n", self.path(id))
    }

    fn import(&self, (name, interface, function): &(String, InterfaceId, &Function)) -> String {
        let (mut taken, mut passed) = (String::new(), String::new());
        for (index, param) in function.params.iter().enumerate() {
            let (take, lend) = match self.kind(param.ty) {
                Some(TypeDefKind::Handle(Handle::Borrow(id))) if self.name(*id) == Some("blob") => {
                    ("next::<dsh_sdk::Blob>".into(), "&")
                }
                Some(TypeDefKind::Handle(Handle::Borrow(id))) => (format!("next::<Rc<{}>>", self.path(*id)), "&"),
                _ => ("next".into(), ""),
            };
            taken += &format!("let p{index} = args.{take}()?; ");
            passed += &format!("{lend}p{index}, ");
        }
        let owner = if let FunctionKind::AsyncMethod(resource) | FunctionKind::AsyncStatic(resource) = function.kind {
            self.path(resource)
        } else {
            self.module(*interface)
        };
        let call = format!("{owner}::{}({passed}).await", to_rust_ident(function.item_name()));
        let result =
            if function.result.is_some() { format!("{call}?.into_js()") } else { format!("{call}; ().into_js()") };
        format!("{name:?} => {{ {taken}Box::pin(async move {{ {result} }}) }}\n")
    }

    fn callback(&self, id: InterfaceId) -> String {
        let method = |function: &Function| {
            let params = function.params.iter().skip(2).map(|param| (to_rust_ident(&param.name), self.spell(param.ty)));
            let (declared, passed): (String, String) =
                params.map(|(name, ty)| (format!("{name}: {ty}, "), format!("{name}.into_js()?, "))).unzip();
            let (result, name) = (self.success(function).map_or("()".into(), |ty| self.spell(ty)), &function.name);
            format!(
                "async fn {}(via: &Callback, cx: &Context, {declared}) -> Result<{result}> {{ \
                 via.target::<Target>()?.invoke({:?}, cx, vec![{passed}]).await }}\n",
                to_rust_ident(name),
                name.to_lower_camel_case()
            )
        };
        let methods: String = self.0.interfaces[id].functions.values().map(method).collect();
        format!("impl {0}::Guest for Target {{\n{methods}}}\n{0}::export!(Target);\n", self.module(id))
    }

    fn listener(&self, ((name, id), on): &(Named, &Function)) -> String {
        let is_waterfall = match self.kind(on.params[0].ty) {
            Some(TypeDefKind::Handle(Handle::Borrow(via))) => self.name(*via) == Some("waterfall"),
            _ => false,
        };
        let (next, method) = if is_waterfall { (", next", "wrap") } else { ("", "hear") };
        let listener = format!("async move |cx, event{next}| target.{method}(cx, event{next}).await");
        format!("{name:?} => {}::listen_with(cx, options, {listener}),\n", self.module(*id))
    }

    pub fn rust(&self) -> String {
        let conversions: String = self.types().into_iter().map(|id| self.conversion(id)).collect();
        let imports: String = self.imports().iter().map(|import| self.import(import)).collect();
        let callbacks: String = self.callbacks().iter().map(|(_, id)| self.callback(*id)).collect();
        let listeners: String = self.events().iter().map(|event| self.listener(event)).collect();
        let exported: String = self.events().iter().map(|((_, id), _)| self.module(*id) + ", ").collect();
        let is_service = |id: &InterfaceId| {
            let first = self.0.interfaces[*id].functions.values().next().and_then(|it| self.kind(it.params[0].ty));
            matches!(first, Some(TypeDefKind::Handle(Handle::Borrow(via))) if self.name(*via) == Some("context"))
        };
        let services =
            self.named(IMPORTS).into_iter().filter(|(name, id)| !name.starts_with("host/") && is_service(id));
        let services: String = services.map(|(_, id)| self.module(id) + "::NAME, ").collect();
        format!(
            "{conversions}{callbacks}dsh_sdk::export!(Runner: {exported});
            pub const SERVICES: &[&str] = &[{services}];
            fn import(name: &str, mut args: Arguments) -> Result<Reply> {{
                Ok(match name {{ {imports} _ => return dispatch(name, args) }})
            }}
            pub fn listen(cx: &Context, name: &str, options: ListenOptions, target: Target) -> Result<Effect> {{
                match name {{ {listeners} _ => Err(unknown(name)) }}
            }}"
        )
    }
}
