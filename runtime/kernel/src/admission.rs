//! What must hold before any of a plugin's code runs: its types match the others', and its imports are granted.

use crate::grants::{self, Grants};
use crate::instance::Providers;
use crate::kernel::Shared;
use crate::key::Key;
use crate::surface::Interface;
use crate::wiring::{FiberId, Wiring};
use crate::{Plugin, Row, missing_grants};
use serde_json::{Map, Value};
use std::any::Any;
use std::sync::Arc;

pub(crate) struct Admitted {
    pub grants: Grants,
    pub capabilities: Box<dyn Any + Send>,
}

pub(crate) fn admit(
    kernel: &Shared,
    fiber: FiberId,
    row: &Row,
    granted: &Map<String, Value>,
) -> Result<Admitted, String> {
    let grants = {
        let wiring = kernel.wiring.lock();
        wiring.check_vacant(row)?;
        check_types(&wiring, fiber, row)?;
        check_grants(kernel, row, granted, wiring.slots.values().map(|slot| &slot.row.plugin))?
    };
    Ok(Admitted { grants, capabilities: kernel.capabilities.admit(row, &row.plugin.surface.capabilities, granted)? })
}

/// `others` are the plugins beside it, which may offer services to all.
pub(crate) fn check_grants<'a>(
    kernel: &Shared,
    row: &Row,
    granted: &Map<String, Value>,
    others: impl Iterator<Item = &'a Arc<Plugin>> + Clone,
) -> Result<Grants, String> {
    let known = || Grants::KEYS.iter().chain(kernel.capabilities.grant_keys());
    if let Some(unknown) = granted.keys().find(|key| !known().any(|known| known == key)) {
        let nearest = known().min_by_key(|known| strsim::osa_distance(known, &unknown.to_lowercase()));
        return Err(format!("there is no grant `{unknown}`; the nearest is `{}`", nearest.expect("there are some")));
    }
    let grants = Grants::read(granted)?;
    let surface = &row.plugin.surface;
    // An optional service that nobody offers may turn out to be open; the call checks again.
    let is_closed =
        |key: &&Key| others.clone().any(|other| other.surface.export(key).is_some() && !other.manifest.is_open(key));
    let calls =
        surface.services_needed().map(|service| &service.key).filter(|key| !grants.call.allows(key)).filter(is_closed);
    let provides = surface.services_provided().map(|service| &service.key).filter(|key| !grants.provide.allows(key));
    let mut missing: Vec<_> =
        [grants::line("call", calls), grants::line("provide", provides)].into_iter().flatten().collect();
    missing.extend((surface.mounts_children && !grants.mount).then(|| "mount: true".into()));
    missing.extend(kernel.capabilities.missing_grants(&surface.capabilities, granted));
    if !missing.is_empty() {
        missing.iter().for_each(|line| {
            tracing::trace!(target: "audit", row = row.id, capability = "import", subject = line, allowed = false);
        });
        return Err(missing_grants(missing.iter().map(String::as_str)));
    }
    Ok(grants)
}

/// Where two rows disagree on a function's type, the earlier row is right.
fn check_types(wiring: &Wiring, fiber: FiberId, row: &Row) -> Result<(), String> {
    let order = wiring.slots[&fiber].order;
    for earlier in wiring.slots.values().filter(|slot| slot.order < order).map(|slot| &slot.row) {
        for ours in row.plugin.surface.interfaces() {
            for theirs in earlier.plugin.surface.interfaces().filter(|theirs| theirs.key == ours.key) {
                let shape = |name| theirs.function(name).map(|function| function.shape);
                if let Some(function) = ours.functions.iter().find(|f| shape(&f.name).is_some_and(|s| s != f.shape)) {
                    return Err(mismatch(&function.name, "has another type", ours, theirs, &earlier.id));
                }
            }
        }
    }
    Ok(())
}

/// A provider of an older minor version may lack a function.
pub(crate) fn check_providers(row: &Row, providers: &Providers) -> Result<(), String> {
    for ours in row.plugin.surface.services_needed() {
        for (_, provider) in providers.iter().filter(|(key, _)| *key == ours.key) {
            let Some(theirs) = provider.row.plugin.surface.export(&ours.key) else { continue };
            for function in &ours.functions {
                let problem = match theirs.function(&function.name) {
                    None => "is missing",
                    Some(other) if other.shape != function.shape => "has another type",
                    Some(_) => continue,
                };
                return Err(mismatch(&function.name, problem, ours, theirs, provider.id()));
            }
        }
    }
    Ok(())
}

fn mismatch(function: &str, problem: &str, ours: &Interface, theirs: &Interface, other_row: &str) -> String {
    let (ours, theirs) = (&ours.name, &theirs.name);
    format!(
        "it uses `{function}` of {ours}, which {problem} in {other_row}'s {theirs}; build both against the same WIT"
    )
}
