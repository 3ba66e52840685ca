//! Computes the config and the grants that a row starts its plugin with.

use crate::instance::Providers;
use crate::interfaces::Interface;
use crate::internal::{is_update_vetoed, kernel_context};
use crate::payload::{Handle, PassedHandle, Payload};
use crate::{Context, Instance, Row, ServiceValues, Settings, admission, json};
use serde_json::Value;
use std::sync::Arc;

/// `providers` must be the providers that the wiring resolved for `row`.
pub(crate) async fn evaluate(row: &Row, providers: &Providers) -> Result<Settings, String> {
    admission::check_providers(row, providers)?;
    (row.evaluate)(&read_services(row, providers).await?)
}

/// Returns true if a running instance can continue under the row `updated`. Only the config may differ, and it must
/// either evaluate to the same value or be taken over by a listener.
pub(crate) async fn update_in_place(instance: &Instance, updated: &Row) -> bool {
    if !instance.row.differs_only_in_settings(updated) {
        return false;
    }
    let Ok(settings) = evaluate(updated, &instance.providers).await else { return false };
    let config = Value::Object(settings.config).to_string();
    let former = std::mem::replace(&mut *instance.config.lock(), config.clone());
    settings.grants == instance.grants.written && (former == config || is_update_vetoed(instance, &config).await)
}

async fn read_services(row: &Row, providers: &Providers) -> Result<ServiceValues, String> {
    let mut values = ServiceValues::new();
    for (service, field) in &row.reads {
        let named = providers.iter().find(|(key, provider)| provider.row.plugin.manifest.calls(key, service));
        let (key, provider) = named.expect("reads are injects");
        let value = read(provider, provider.row.plugin.interfaces.export(key).into_iter(), field, &row.id).await;
        values
            .insert((service.clone(), field.clone()), value.map_err(|why| format!("`ctx.{service}.{field}`: {why}"))?);
    }
    Ok(values)
}

/// Calls the function without arguments whose name in camel case is `field`.
pub(crate) async fn read<'a>(
    provider: &Arc<Instance>,
    services: impl Iterator<Item = &'a Interface>,
    field: &str,
    caller: &str,
) -> Result<Value, String> {
    let functions = services.flat_map(|service| &service.functions).filter(|function| function.parameters == 1);
    let (names, functions): (Vec<_>, Vec<_>) =
        functions.map(|function| (json::camel_case(&function.name), function)).unzip();
    let place = names
        .iter()
        .position(|name| name == field)
        .ok_or_else(|| format!("{} has only {}", provider.id(), names.join(", ")))?;
    let cx = Handle::Context(Context { caller: caller.into(), ..kernel_context() });
    let reply =
        provider.send(functions[place], Payload::new(vec![PassedHandle { handle: cx, owned: false }], [])).await;
    reply.and_then(|reply| Ok(reply.result()?.map(json::from_val).unwrap_or_default())).map_err(|error| error.message)
}
