//! Components that know nothing of dsh, and the interface through which their adapter calls them.

use crate::api::bindings::dsh::kernel::library::{Function as Description, Host, HostWithStore};
use crate::{Error, State, json, schema};
use serde_json::Value;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Accessor, Component, ComponentExportIndex, HasSelf, InstancePre, Type, Val};
use wasmtime::{AsContextMut, Result};

/// The bundled plugin that runs beside a library.
pub(crate) const ADAPTER: &str = "library-adapter";

pub(crate) struct Library {
    pub linked: InstancePre<State>,
    pub functions: Vec<Function>,
}

pub(crate) struct Function {
    pub description: Description,
    export: ComponentExportIndex,
    parameters: Vec<(String, Type)>,
    result_count: usize,
}

/// Lists the exported functions that can be called with JSON. A component that exports any `dsh:` interface is not a
/// library, so it has none.
pub(crate) fn functions(component: &Component) -> Vec<Function> {
    let (engine, ty) = (component.engine(), component.component_type());
    if ty.exports(engine).any(|(name, _)| name.starts_with("dsh:")) {
        return Vec::new();
    }
    let mut functions = Vec::new();
    for (name, export) in ty.exports(engine).filter(|(name, _)| !name.starts_with("wasi:")) {
        match export.ty {
            ComponentItem::ComponentFunc(ty) => functions.extend(describe(component, None, name, &ty)),
            // Toolchains export interfaces without a package for their own use.
            ComponentItem::ComponentInstance(instance) if name.contains(':') => {
                functions.extend(instance.exports(engine).filter_map(|(function, item)| match item.ty {
                    ComponentItem::ComponentFunc(ty) => describe(component, Some(name), function, &ty),
                    _ => None,
                }));
            }
            _ => {}
        }
    }
    functions
}

fn describe(component: &Component, interface: Option<&str>, name: &str, ty: &ComponentFunc) -> Option<Function> {
    let parent = interface.and_then(|interface| component.get_export_index(None, interface));
    let parameters: Vec<_> = ty.params().map(|(name, ty)| (name.to_string(), ty)).collect();
    let output = match ty.results().next() {
        Some(Type::Result(result)) => schema::of_payload(result.err()).and(schema::of_payload(result.ok())),
        result => schema::of_payload(result),
    };
    let description = Description {
        interface: interface.map(String::from),
        name: name.into(),
        parameters: schema::of_fields(parameters.iter().map(|(name, ty)| (name.as_str(), ty.clone())))?.to_string(),
        output: output?.to_string(),
    };
    let export = component.get_export_index(parent.as_ref(), name)?;
    Some(Function { description, export, parameters, result_count: ty.results().len() })
}

impl Host for State {
    fn functions(&mut self) -> Result<Vec<Description>> {
        let functions = self.instance.row.plugin.library.iter().flat_map(|library| &library.functions);
        Ok(functions.map(|function| function.description.clone()).collect())
    }
}

impl<T: Send> HostWithStore<T> for HasSelf<State> {
    async fn call(accessor: &Accessor<T, Self>, index: u32, arguments: String) -> Result<Result<String, Error>> {
        let (plugin, exports) =
            accessor.with(|mut access| (access.get().instance.row.plugin.clone(), access.get().library));
        accessor.with(|mut access| access.get().instance.note_side_effect("it ran its library"));
        let function = plugin.library.as_ref().and_then(|library| library.functions.get(index as usize));
        let Some((function, exports)) = function.zip(exports) else {
            return Ok(Err(Error::invalid(format!("there is no function {index}"))));
        };
        let arguments = match function.read(&arguments) {
            Ok(arguments) => arguments,
            Err(why) => return Ok(Err(Error::new("INVALID_ARGS", format!("invalid arguments: {why}")))),
        };
        let func = accessor.with(|mut access| exports.get_func(access.as_context_mut(), function.export));
        let mut results = vec![Val::Bool(false); function.result_count];
        func.expect("it was listed as a function").call_concurrent(accessor, &arguments, &mut results).await?;
        let json = |value: Option<&Val>| value.map(json::from_val).unwrap_or_default();
        Ok(match results.first() {
            Some(Val::Result(Err(error))) => Err(Error::new(
                "FUNCTION_FAILED",
                match json(error.as_deref()) {
                    Value::String(text) => text,
                    Value::Null => format!("{} failed", function.description.name),
                    other => other.to_string(),
                },
            )),
            Some(Val::Result(Ok(value))) => Ok(json(value.as_deref()).to_string()),
            value => Ok(json(value).to_string()),
        })
    }
}

impl Function {
    fn read(&self, arguments: &str) -> Result<Vec<Val>, String> {
        let arguments = serde_json::from_str(arguments).map_err(|error| error.to_string())?;
        let fields = json::fields_to_vals(&arguments, self.parameters.iter().map(|(name, ty)| (&**name, ty.clone())))?;
        Ok(fields.into_iter().map(|(_, value)| value).collect())
    }
}
