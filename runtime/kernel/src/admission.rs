//! The checks that run before any of a plugin's code: its types match those of other rows, and its imports are granted.

use crate::grants::{self, Grants};
use crate::instance::Providers;
use crate::interfaces::Interface;
use crate::kernel::Shared;
use crate::key::Key;
use crate::wiring::{FiberId, FiberSlot, Wiring};
use crate::{Plugin, Row, missing_grants};
use serde_json::{Map, Value};
use std::any::Any;
use std::sync::Arc;

pub(crate) struct Admission {
    pub grants: Grants,
    pub capabilities: Box<dyn Any + Send>,
}

pub(crate) fn admit(
    kernel: &Shared,
    fiber: FiberId,
    row: &Row,
    granted: &Map<String, Value>,
) -> Result<Admission, String> {
    let grants = {
        let wiring = kernel.wiring.lock();
        wiring.check_no_other_provider(row)?;
        if wiring.has_disputed_types {
            check_types(&wiring, fiber, row)?;
        }
        let is_closed = |key: &Key| match wiring.provider(row, key) {
            Some(provider) => !provider.row.plugin.manifest.is_open(key),
            None => is_closed(key, wiring.slots.values().map(|slot| &slot.row.plugin)),
        };
        check_grants(kernel, row, granted, is_closed)?
    };
    Ok(Admission {
        grants,
        capabilities: kernel.capabilities.admit(row, &row.plugin.interfaces.capabilities, granted)?,
    })
}

/// Whether the service has a provider among `plugins` and none of its providers marks it as open. Each call checks its
/// actual provider again.
pub(crate) fn is_closed<'a>(key: &Key, plugins: impl Iterator<Item = &'a Arc<Plugin>>) -> bool {
    let mut offering = plugins.filter(|plugin| plugin.interfaces.export(key).is_some()).peekable();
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
    let interfaces = &row.plugin.interfaces;
    let calls = interfaces
        .services_needed()
        .map(|service| &service.key)
        .filter(|key| !grants.call.allows(key) && !row.plugin.manifest.needs_no_grant(key))
        .filter(|key| is_closed(key));
    let provides = interfaces.services_provided().map(|service| &service.key).filter(|key| !grants.provide.allows(key));
    let mut missing: Vec<_> =
        [grants::line("call", calls), grants::line("provide", provides)].into_iter().flatten().collect();
    missing.extend((interfaces.mounts_children && !grants.mount).then(|| "mount: true".into()));
    missing.extend(kernel.capabilities.missing_grants(&interfaces.capabilities, granted));
    if !missing.is_empty() {
        missing.iter().for_each(|line| {
            tracing::trace!(target: "audit", row = row.id, capability = "import", subject = line, allowed = false);
        });
        return Err(missing_grants(missing.iter().map(String::as_str)));
    }
    Ok(grants)
}

/// When rows disagree on a function's type, the earliest required row wins, or else the earliest row.
fn check_types(wiring: &Wiring, fiber: FiberId, row: &Row) -> Result<(), String> {
    let rank = |slot: &FiberSlot| (slot.row.optional, slot.order);
    let mut earlier: Vec<_> = wiring.slots.values().filter(|slot| rank(slot) < rank(&wiring.slots[&fiber])).collect();
    earlier.sort_by_key(|slot| rank(slot));
    for ours in row.plugin.interfaces.all() {
        let others =
            earlier.iter().flat_map(|slot| slot.row.plugin.interfaces.all().map(|theirs| (&slot.row.id, theirs)));
        let same_key = others.filter(|(_, theirs)| theirs.key == ours.key);
        for function in &ours.functions {
            let first = same_key
                .clone()
                .find_map(|(id, theirs)| Some((id, theirs, theirs.function(&function.name)?.type_hash)));
            if let Some((id, theirs, _)) = first.filter(|(.., type_hash)| *type_hash != function.type_hash) {
                return Err(mismatch(&function.name, ours, theirs, id));
            }
        }
    }
    Ok(())
}

/// Checks the types of the functions that the row calls. A provider may lack a function, which then fails when called.
pub(crate) fn check_providers(row: &Row, providers: &Providers) -> Result<(), String> {
    for ours in row.plugin.interfaces.services_needed() {
        for (_, provider) in providers.iter().filter(|(key, _)| *key == ours.key) {
            let Some(theirs) = provider.row.plugin.interfaces.export(&ours.key) else { continue };
            check_functions(ours, theirs, provider.id())?;
        }
    }
    Ok(())
}

/// Fails if a function that both interfaces have differs in its type.
pub(crate) fn check_functions(ours: &Interface, theirs: &Interface, other_row: &str) -> Result<(), String> {
    ours.functions.iter().try_for_each(|function| match theirs.function(&function.name) {
        Some(other) if other.type_hash != function.type_hash => Err(mismatch(&function.name, ours, theirs, other_row)),
        _ => Ok(()),
    })
}

fn mismatch(function: &str, ours: &Interface, theirs: &Interface, other_row: &str) -> String {
    let (ours, theirs) = (&ours.name, &theirs.name);
    format!(
        "it uses `{function}` of {ours}, which has another type in {other_row}'s {theirs}; build both against the \
         same WIT"
    )
}
