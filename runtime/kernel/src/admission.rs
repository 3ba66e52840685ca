//! What must hold before any of a plugin's code runs: its types match the others', and its imports are granted.

use crate::grants::{self, Grants};
use crate::instance::Providers;
use crate::kernel::Shared;
use crate::key::Key;
use crate::surface::Interface;
use crate::wiring::{FiberId, Slot, Wiring};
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
        let is_closed = |key: &Key| match wiring.provider(row, key) {
            Some(provider) => !provider.row.plugin.manifest.is_open(key),
            None => is_closed(key, wiring.slots.values().map(|slot| &slot.row.plugin)),
        };
        check_grants(kernel, row, granted, is_closed)?
    };
    Ok(Admitted { grants, capabilities: kernel.capabilities.admit(row, &row.plugin.surface.capabilities, granted)? })
}

/// Whether these plugins offer the service, but none of them to all. Each call checks its real provider again.
pub(crate) fn is_closed<'a>(key: &Key, plugins: impl Iterator<Item = &'a Arc<Plugin>>) -> bool {
    let mut offering = plugins.filter(|plugin| plugin.surface.export(key).is_some()).peekable();
    offering.peek().is_some() && offering.all(|plugin| !plugin.manifest.is_open(key))
}

pub(crate) fn check_grants(
    kernel: &Shared,
    row: &Row,
    granted: &Map<String, Value>,
    is_closed: impl Fn(&Key) -> bool,
) -> Result<Grants, String> {
    let known = || Grants::KEYS.iter().chain(kernel.capabilities.grant_keys());
    if let Some(unknown) = granted.keys().find(|key| !known().any(|known| known == key)) {
        let nearest = known().min_by_key(|known| strsim::osa_distance(known, &unknown.to_lowercase()));
        return Err(format!("there is no grant `{unknown}`; the nearest is `{}`", nearest.expect("there are some")));
    }
    let grants = Grants::read(granted)?;
    let surface = &row.plugin.surface;
    let calls = surface
        .services_needed()
        .map(|service| &service.key)
        .filter(|key| !grants.call.allows(key))
        .filter(|key| is_closed(key));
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

/// Where rows disagree on a function's type, the earliest required one is right, or else the earliest.
fn check_types(wiring: &Wiring, fiber: FiberId, row: &Row) -> Result<(), String> {
    let rank = |slot: &Slot| (slot.row.optional, slot.order);
    let mut earlier: Vec<_> = wiring.slots.values().filter(|slot| rank(slot) < rank(&wiring.slots[&fiber])).collect();
    earlier.sort_by_key(|slot| rank(slot));
    for ours in row.plugin.surface.interfaces() {
        let interfaces =
            earlier.iter().flat_map(|slot| slot.row.plugin.surface.interfaces().map(|theirs| (&slot.row.id, theirs)));
        let namesakes = interfaces.filter(|(_, theirs)| theirs.key == ours.key);
        for function in &ours.functions {
            let first =
                namesakes.clone().find_map(|(id, theirs)| Some((id, theirs, theirs.function(&function.name)?.shape)));
            if let Some((id, theirs, _)) = first.filter(|(.., shape)| *shape != function.shape) {
                return Err(mismatch(&function.name, "has another type", ours, theirs, id));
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
            check_functions(ours, theirs, provider.id(), true)?;
        }
    }
    Ok(())
}

pub(crate) fn check_functions(ours: &Interface, theirs: &Interface, id: &str, needs_all: bool) -> Result<(), String> {
    ours.functions.iter().try_for_each(|function| match theirs.function(&function.name) {
        None if needs_all => Err(mismatch(&function.name, "is missing", ours, theirs, id)),
        Some(other) if other.shape != function.shape => {
            Err(mismatch(&function.name, "has another type", ours, theirs, id))
        }
        _ => Ok(()),
    })
}

fn mismatch(function: &str, problem: &str, ours: &Interface, theirs: &Interface, other_row: &str) -> String {
    let (ours, theirs) = (&ours.name, &theirs.name);
    format!(
        "it uses `{function}` of {ours}, which {problem} in {other_row}'s {theirs}; build both against the same WIT"
    )
}
