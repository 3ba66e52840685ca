//! Explains why rows are not running, starting from the causes.

use crate::bundled;
use crate::load::{self, Loaded, located};
use dsh_config::{Plugin as Named, Row};
use dsh_kernel::{FiberState, Kernel, Status};
use std::collections::BTreeMap;

/// One message for each failed row among `troubled`, and for each service that they wait for in vain. A row that
/// only waits for another of them goes unmentioned, unless there is nothing else to say.
pub fn explain(kernel: &Kernel, known: &Loaded, rows: &[Row], troubled: &[&Status]) -> Vec<String> {
    let mut messages = Vec::new();
    let mut waiting = BTreeMap::<&str, Vec<&str>>::new();
    for status in troubled {
        match (&status.state, rows.iter().find(|row| row.id == status.id)) {
            (FiberState::Failed(why), Some(row)) => messages.push(located(row, why)),
            (FiberState::Failed(why), None) => messages.push(format!("{}: {why}", status.id)),
            _ => status.missing.iter().for_each(|service| waiting.entry(service).or_default().push(&status.id)),
        }
    }
    if waiting.is_empty() {
        return messages;
    }
    let plugins = load::plugins(kernel, rows.iter().map(|row| &row.plugin), known);
    let offering = |service: &str| -> Vec<&Row> {
        rows.iter().filter(|row| plugins[&row.plugin].as_ref().is_ok_and(|plugin| plugin.offers(service))).collect()
    };
    let is_knock_on =
        |service: &str| offering(service).iter().any(|row| troubled.iter().any(|status| status.id == row.id));
    let has_cause = !messages.is_empty() || !waiting.keys().all(|service| is_knock_on(service));
    for (service, waiters) in waiting.iter().filter(|(service, _)| !has_cause || !is_knock_on(service)) {
        let remedy = match offering(service).into_iter().min_by_key(|row| row.disabled) {
            Some(row) if row.disabled => format!("The row \"{}\" would provide it, but is disabled", row.id),
            Some(row) if is_knock_on(service) => format!("The row \"{}\" would provide it, but waits too", row.id),
            Some(row) => format!("The row \"{}\" would provide it, but is not running or is isolated", row.id),
            None => bundled_offering(kernel, service).map_or("Add a row whose plugin provides it".into(), |name| {
                format!("Add a row with the plugin \"{name}\"")
            }),
        };
        messages.push(format!("{} can't start without the service `{service}`. {remedy}", waiters.join(", ")));
    }
    messages
}

fn bundled_offering(kernel: &Kernel, service: &str) -> Option<&'static str> {
    let names: Vec<_> = bundled::names().map(|name| Named::Bundled(name.into())).collect();
    let plugins = load::plugins(kernel, &names, &Loaded::new());
    let offers = |name: &Named| plugins[name].as_ref().is_ok_and(|plugin| plugin.offers(service));
    bundled::names().zip(&names).find(|(_, name)| offers(name)).map(|(name, _)| name)
}
