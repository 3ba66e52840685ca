//! Calls in JSON to the services that their providers mark as remote.

use crate::interfaces::Function;
use crate::json::{self, camel_case};
use crate::payload::{Handle, PassedHandle, Payload};
use crate::{Context, Error, Instance, schema};
use serde_json::Value;
use std::sync::Arc;
use wasmtime::component::Type;
use wasmtime::component::types::{ComponentFunc, ComponentItem};

/// A function of a remote service.
pub struct Method {
    pub path: String,
    pub loopback_only: bool,
    provider: Arc<Instance>,
    function: Arc<Function>,
}

impl Method {
    fn ty(&self) -> Option<ComponentFunc> {
        let component = self.provider.row.plugin.code(&self.provider.kernel).ok()?.component();
        let interface = component.get_export_index(None, &*self.function.interface)?;
        match component.get_export(Some(&interface), &self.function.name)? {
            (ComponentItem::ComponentFunc(ty), _) => Some(ty),
            _ => None,
        }
    }

    /// The schemas of the method's parameters and result, or `None` if it passes a handle.
    pub fn schemas(&self) -> Option<(Value, Value)> {
        let ty = self.ty()?;
        let Some(Type::Result(result)) = ty.results().next() else { return None };
        Some((schema::of_fields(ty.params().skip(1))?, schema::of_payload(result.ok())?))
    }

    pub async fn call(&self, caller: &Instance, cx: Context, arguments: &str) -> Result<Value, Error> {
        let invalid = |why| Error::new("INVALID_ARGS", format!("invalid arguments for {}: {why}", self.path));
        let parsed = serde_json::from_str(arguments).map_err(|error| invalid(error.to_string()))?;
        let ty = self.ty().expect("a method is listed only if it has schemas");
        let values = json::fields_to_vals(&parsed, ty.params().skip(1)).map_err(invalid)?;
        let _waiting = cx.waiting();
        let handles = vec![PassedHandle { handle: Handle::Context(cx), owned: false }];
        let mut payload = Payload::new(handles, values.into_iter().map(|(_, value)| value));
        payload.size = arguments.len();
        let reply = self.provider.call(caller, &self.function, payload).await?;
        if reply.size > caller.limits().message_bytes() {
            return Err(crate::call::too_large("result", caller));
        }
        Ok(reply.result()?.map(json::from_val).unwrap_or_default())
    }
}

impl Instance {
    /// Lists the methods whose paths `wanted` accepts, among the services that this row can see now.
    pub fn remote_methods(&self, wanted: impl Fn(&str) -> bool) -> Vec<Method> {
        let (wiring, mut methods) = (self.kernel.wiring.lock(), Vec::new());
        for provider in wiring.instances() {
            let (manifest, interfaces) = (&provider.row.plugin.manifest, &provider.row.plugin.interfaces);
            let is_seen = |key| wiring.provider(&self.row, key).is_some_and(|seen| Arc::ptr_eq(seen, provider));
            for service in interfaces.services_provided().filter(|it| manifest.is_remote(&it.key) && is_seen(&it.key)) {
                // The route is derived from the interface's name alone, so that no plugin can take another's.
                let namespace = service.key.short().replace([':', '/'], ".");
                let paths = service.functions.iter().map(|it| (format!("{namespace}/{}", camel_case(&it.name)), it));
                methods.extend(paths.filter(|(path, _)| wanted(path)).map(|(path, function)| Method {
                    path,
                    loopback_only: manifest.is_loopback_only(&service.key),
                    provider: provider.clone(),
                    function: function.clone(),
                }));
            }
        }
        drop(wiring);
        methods.retain(|method| method.schemas().is_some());
        methods.sort_by(|one, other| one.path.cmp(&other.path));
        methods
    }
}
