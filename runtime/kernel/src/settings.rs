//! Works out what a row starts its plugin with.

use crate::instance::Providers;
use crate::internal::{is_update_vetoed, kernel_context};
use crate::parcel::{Handle, Parcel, Slot};
use crate::surface::Interface;
use crate::{Context, Instance, Row, ServiceValues, Settings, admission, json};
use serde_json::Value;
use std::sync::Arc;

/// `providers` are the row's own, as the wiring resolved them.
pub(crate) async fn evaluate(row: &Row, providers: &Providers) -> Result<Settings, String> {
    admission::check_providers(row, providers)?;
    (row.evaluate)(&read_services(row, providers).await?)
}

/// Whether a running instance can go on as `updated`: nothing but its config differs, and either that comes to the
/// same or a listener takes it over. `config` is what the instance has, and follows.
pub(crate) async fn absorbs(instance: &Instance, updated: &Row, config: &mut String) -> bool {
    if !instance.row.is_mounted_like(updated) {
        return false;
    }
    let Ok(settings) = evaluate(updated, &instance.providers).await else { return false };
    let former = std::mem::replace(config, Value::Object(settings.config).to_string());
    settings.grants == instance.grants.written && (former == *config || is_update_vetoed(instance, config).await)
}

async fn read_services(row: &Row, providers: &Providers) -> Result<ServiceValues, String> {
    let mut values = ServiceValues::new();
    for (service, field) in &row.reads {
        let named = providers.iter().find(|(key, provider)| provider.row.plugin.manifest.calls(key, service));
        let (key, provider) = named.expect("reads are injects");
        let value = read(provider, provider.row.plugin.surface.export(key).into_iter(), field, &row.id).await;
        values
            .insert((service.clone(), field.clone()), value.map_err(|why| format!("`ctx.{service}.{field}`: {why}"))?);
    }
    Ok(values)
}

/// Calls the function of no arguments that JavaScript would spell `field`.
pub(crate) async fn read<'a>(
    provider: &Arc<Instance>,
    services: impl Iterator<Item = &'a Interface>,
    field: &str,
    caller: &str,
) -> Result<Value, String> {
    let functions = services.flat_map(|service| &service.functions).filter(|function| function.ty.params().len() == 1);
    let (names, functions): (Vec<_>, Vec<_>) =
        functions.map(|function| (json::camel_case(&function.name), function)).unzip();
    let place = names
        .iter()
        .position(|name| name == field)
        .ok_or_else(|| format!("{} has only {}", provider.id(), names.join(", ")))?;
    let cx = Handle::Context(Context { caller: caller.into(), ..kernel_context() });
    let reply = provider.send(functions[place], Parcel::new(vec![Slot { handle: cx, owned: false }], [])).await;
    reply.and_then(|reply| Ok(reply.result()?.map(json::from_val).unwrap_or_default())).map_err(|error| error.message)
}
