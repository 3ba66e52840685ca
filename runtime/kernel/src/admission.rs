//! What must hold before any of a plugin's code runs: its types match the others', and its imports are granted.

use crate::grants::{self, Grants};
use crate::instance::Providers;
use crate::kernel::Shared;
use crate::surface::Interface;
use crate::wiring::{FiberId, Wiring};
use crate::{Row, missing_grants};
use serde_json::{Map, Value};
use std::any::Any;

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
    let known = || Grants::KEYS.iter().chain(kernel.capabilities.grant_keys());
    if let Some(unknown) = granted.keys().find(|key| !known().any(|known| known == key)) {
        let nearest = known().min_by_key(|known| strsim::osa_distance(known, &unknown.to_lowercase()));
        return Err(format!("there is no grant `{unknown}`; the nearest is `{}`", nearest.expect("there are some")));
    }
    let grants = Grants::read(granted)?;
    let surface = &row.plugin.surface;
    let mut missing = {
        let wiring = kernel.wiring.lock();
        wiring.check_vacant(row)?;
        check_types(&wiring, fiber, row)?;
        // An optional service that nobody offers may turn out to be open; the call checks again.
        let is_closed = |service: &&Interface| {
            let mut offering = wiring.slots.values().map(|slot| &slot.row.plugin);
            offering.any(|other| other.surface.export(&service.key).is_some() && !other.manifest.is_open(&service.key))
        };
        let calls = surface.services_needed().filter(|service| !grants.call.allows(&service.key)).filter(is_closed);
        let provides = surface.services_provided().filter(|service| !grants.provide.allows(&service.key));
        let lines = [grants::line("call", calls.map(|s| &s.key)), grants::line("provide", provides.map(|s| &s.key))];
        lines.into_iter().flatten().collect::<Vec<_>>()
    };
    missing.extend(kernel.capabilities.missing_grants(&surface.capabilities, granted));
    if !missing.is_empty() {
        missing.iter().for_each(|line| {
            tracing::trace!(target: "audit", row = row.id, capability = "import", subject = line, allowed = false);
        });
        return Err(missing_grants(missing.iter().map(String::as_str)));
    }
    Ok(Admitted { grants, capabilities: kernel.capabilities.admit(row, &surface.capabilities, granted)? })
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
