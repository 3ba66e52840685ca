//! Generates the types of the bridge's JavaScript side, which `./x lint` checks `js/` against.

use crate::bridge::Wit;
use heck::{ToLowerCamelCase, ToUpperCamelCase};
use wit_bindgen_core::wit_parser::{Function, Handle, Type, TypeDefKind, TypeId};

const PRELUDE: &str = r#"import type { Frame } from "./host.ts";
import type { Loose } from "./native.d.ts";
export interface Handle<Kind extends string> { readonly kind: Kind }
export type Context = Handle<"context">;
export type Callback = Handle<"callback">;
"#;
/// The packages whose types have the name of another's, and take their package's name as a prefix.
const PREFIXED: [(&str, &str); 9] = [
    ("commands", "definition"),
    ("host", "message"),
    ("host", "request"),
    ("questions", "question"),
    ("questions", "answer"),
    ("subagent", "outcome"),
    ("subagent", "provider-info"),
    ("subagent", "request"),
    ("web", "source"),
];

fn type_name(wit: &Wit, id: TypeId) -> String {
    let (package, name) = (wit.package(id), wit.name(id).unwrap_or_default());
    if PREFIXED.contains(&(package, name)) { format!("{package}-{name}") } else { name.into() }.to_upper_camel_case()
}

fn spell(wit: &Wit, ty: Option<Type>) -> String {
    let Some(ty) = ty else { return "void".into() };
    let inner = |ty: &Type| spell(wit, Some(*ty));
    match (ty, wit.kind(ty)) {
        (Type::Id(id), _) if wit.name(id) == Some("event") => "Loose[]".into(),
        (Type::Id(id), _) if wit.is_logged(id) => "Loose".into(),
        (_, Some(TypeDefKind::Type(ty))) => inner(ty),
        (_, Some(TypeDefKind::Option(ty))) => format!("({} | undefined)", inner(ty)),
        (_, Some(TypeDefKind::List(Type::U8))) => "Uint8Array".into(),
        (_, Some(TypeDefKind::List(ty))) => format!("{}[]", inner(ty)),
        (_, Some(TypeDefKind::Tuple(tuple))) => {
            format!("[{}]", Vec::from_iter(tuple.types.iter().map(inner)).join(", "))
        }
        (_, Some(TypeDefKind::Handle(Handle::Own(id) | Handle::Borrow(id)))) => match wit.name(*id).unwrap_or_default()
        {
            "blob" => "Uint8Array".into(),
            name => format!("Handle<{name:?}>"),
        },
        (Type::Id(id), _) => type_name(wit, id),
        (Type::String, _) => "string".into(),
        (Type::Bool, _) => "boolean".into(),
        _ => "number".into(),
    }
}

fn definition(wit: &Wit, id: TypeId) -> String {
    let member = |name: &str, ty: Type| {
        let (name, ty) = (name.to_lower_camel_case(), spell(wit, Some(ty)));
        format!("{name}{}: {ty}; ", if ty.ends_with("| undefined)") { "?" } else { "" })
    };
    let body: String = match &wit.0.types[id].kind {
        TypeDefKind::Record(it) => {
            format!("{{ {}}}", String::from_iter(it.fields.iter().map(|it| member(&it.name, it.ty))))
        }
        TypeDefKind::Variant(it) => {
            let payload = |ty: Option<Type>| ty.map(|ty| member("val", ty)).unwrap_or_default();
            it.cases.iter().map(|case| format!("| {{ tag: {:?}; {}}}", case.name, payload(case.ty))).collect()
        }
        TypeDefKind::Enum(it) => it.cases.iter().map(|case| format!("| {:?}", case.name)).collect(),
        other => panic!("{other:?} has no definition of its own"),
    };
    format!("export type {} = {body};\n", type_name(wit, id))
}

fn parameters(wit: &Wit, function: &Function, skipped: usize) -> String {
    let params = function.params.iter().enumerate().skip(skipped);
    params.map(|(index, param)| format!("p{index}: {}, ", spell(wit, Some(param.ty)))).collect()
}

pub fn declarations(wit: &Wit) -> String {
    let result = |function| spell(wit, wit.success(function));
    let mut text =
        String::from_iter([PRELUDE.into()].into_iter().chain(wit.types().into_iter().map(|id| definition(wit, id))));
    text += "export interface Imports {\n";
    for (name, _, function) in wit.imports() {
        text += &format!("{name:?}({}): {};\n", parameters(wit, function, 0), result(function));
    }
    // The events that `bridge.rs` lets JavaScript send.
    for ((name, _), on) in wit.events().into_iter().filter(|((name, _), _)| name.starts_with("fs/")) {
        text += &format!("{name:?}({}): {};\n", parameters(wit, on, 1), result(on));
    }
    text += "}\nexport interface Callbacks {\n";
    for (name, id) in wit.callbacks() {
        let methods = wit.0.interfaces[id].functions.values().map(|it| {
            let (name, params, result) = (it.name.to_lower_camel_case(), parameters(wit, it, 2), result(it));
            format!("{name}(frame: Frame, {params}): {result} | Promise<{result}>; ")
        });
        text += &format!("{name:?}: {{ {}}};\n", String::from_iter(methods));
    }
    text += "}\nexport interface Events {\n";
    for ((name, _), on) in wit.events() {
        text += &format!("{name:?}: {{ event: {}; result: {} }};\n", spell(wit, Some(on.params[2].ty)), result(on));
    }
    text + "}\n"
}
