//! Explains why rows are not running, starting from the causes.

use crate::bundled;
use crate::load::{self, LoadedPlugins, with_position};
use dsh_config::{Plugin as PluginName, Row};
use dsh_kernel::{FiberState, Kernel, Status};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Gives one message for each failed row among `inactive`, and one for each missing service that they wait for. A row
/// that only waits for another of them is left out, unless there is nothing else to say.
pub fn explain(kernel: &Kernel, known: &LoadedPlugins, rows: &[Arc<Row>], inactive: &[&Status]) -> Vec<String> {
    let mut messages = Vec::new();
    let mut waiting = BTreeMap::<&str, Vec<&str>>::new();
    for status in inactive {
        match (&status.state, rows.iter().find(|row| row.id == status.id)) {
            (FiberState::Failed(why), Some(row)) => messages.push(failure(row, why, rows)),
            (FiberState::Failed(why), None) => messages.push(format!("{}: {why}", status.id)),
            _ => status.missing.iter().for_each(|service| waiting.entry(service).or_default().push(&status.id)),
        }
    }
    if waiting.is_empty() {
        return messages;
    }
    let plugins = load::plugins(kernel, rows.iter().map(|row| &row.plugin), known);
    let providers = |service: &str| -> Vec<&Arc<Row>> {
        rows.iter().filter(|row| plugins[&row.plugin].as_ref().is_ok_and(|plugin| plugin.offers(service))).collect()
    };
    let has_inactive_provider =
        |service: &str| providers(service).iter().any(|row| inactive.iter().any(|status| status.id == row.id));
    let has_cause = !messages.is_empty() || !waiting.keys().all(|service| has_inactive_provider(service));
    for (service, waiters) in waiting.iter().filter(|(service, _)| !has_cause || !has_inactive_provider(service)) {
        let remedy = match providers(service).into_iter().min_by_key(|row| row.disabled) {
            Some(row) if row.disabled => format!("The row \"{}\" would provide it, but is disabled", row.id),
            Some(row) if has_inactive_provider(service) => {
                format!("The row \"{}\" would provide it, but waits too", row.id)
            }
            Some(row) => format!("The row \"{}\" would provide it, but is not running or is isolated", row.id),
            None => bundled_provider(kernel, service).map_or("Add a row whose plugin provides it".into(), |name| {
                format!("Add a row with the plugin \"{name}\"")
            }),
        };
        messages.push(format!("{} can't start without the service `{service}`. {remedy}", waiters.join(", ")));
    }
    messages
}

/// Of two rows that want the same name, either may be the one that fails. The user's settings are then the likelier
/// cause, even if they are the other row's.
fn failure(row: &Row, why: &str, rows: &[Arc<Row>]) -> String {
    let mut named = rows.iter().filter(|other| why.contains(&format!("the row {} ", other.id)));
    match named.find_map(|other| other.settings_position()) {
        Some(settings) => format!("{settings}: row \"{}\": {why}", row.id),
        None => with_position(row, why),
    }
}

fn bundled_provider(kernel: &Kernel, service: &str) -> Option<&'static str> {
    let names: Vec<_> = bundled::names().map(|name| PluginName::Bundled(name.into())).collect();
    let plugins = load::plugins(kernel, &names, &LoadedPlugins::new());
    let offers = |name: &PluginName| plugins[name].as_ref().is_ok_and(|plugin| plugin.offers(service));
    bundled::names().zip(&names).find(|(_, name)| offers(name)).map(|(name, _)| name)
}
