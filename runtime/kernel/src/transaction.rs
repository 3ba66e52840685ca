//! Changing the list of rows as a whole: all of a change takes effect, or none.

use crate::usage::top_level;
use crate::wiring::Wiring;
use crate::{FiberState, Kernel, Row, Status, settings};
use std::collections::BTreeSet;
use std::sync::Arc;

/// Why a change was not made.
#[derive(Debug)]
pub enum ReconcileError {
    /// The row with this id is invalid for this reason. Nothing was changed.
    Invalid(String, String),
    /// These rows did not start, so the previous list was restored.
    RolledBack(Vec<Status>),
}

/// What stands in the way of stopping a row.
#[derive(Default)]
pub struct Dependence {
    /// A row that holds live state and would stop with it: the row itself, a child, or a dependent of either.
    pub holds_state: Option<String>,
    /// The other required rows that would stop with it.
    pub needed_by: Vec<String>,
}

impl Kernel {
    pub fn dependence(&self, id: &str) -> Dependence {
        self.0.wiring.lock().dependence(id)
    }

    /// Checks a row's config and grants, as they would be beside `rows`, without starting it.
    pub async fn check_row(&self, row: &Row, rows: &[Arc<Row>]) -> Result<(), String> {
        let Ok(providers) = self.0.wiring.lock().resolve(row) else { return Ok(()) };
        let settings = settings::evaluate(row, &providers).await?;
        self.check_grants(row, &settings, rows.iter().map(|row| &row.plugin))?;
        self.0.capabilities.admit(row, &row.plugin.interfaces.capabilities, &settings.grants).map(drop)
    }

    /// Makes `rows` the mounted list, in this order. A row that is the same `Arc` as the mounted one is untouched.
    pub async fn reconcile(&self, rows: Vec<Arc<Row>>) -> Result<(), ReconcileError> {
        let _exclusive = self.0.transaction.lock().await;
        let outcome = self.apply_or_roll_back(&rows).await;
        self.unblock_events();
        outcome
    }

    /// Restarts a row and waits for its dependents to follow. Fails if that would lose live state.
    pub async fn restart_if_stateless(&self, id: &str) -> Result<(), String> {
        let _exclusive = self.0.transaction.lock().await;
        self.0.wiring.lock().check_stateless(id)?;
        self.restart(id);
        self.settled().await;
        Ok(())
    }

    async fn apply_or_roll_back(&self, rows: &[Arc<Row>]) -> Result<(), ReconcileError> {
        let statuses = self.settled().await;
        let former = self.0.wiring.lock().top_level_rows();
        let changed: Vec<_> = rows.iter().filter(|row| !former.iter().any(|old| Arc::ptr_eq(old, row))).collect();
        self.check(rows, &former, &changed).await?;
        self.apply(rows).await;
        let was_active = |id: &str| statuses.iter().any(|status| status.id == id && status.state == FiberState::Active);
        let is_failure = |status: &Status| match (&status.state, changed.iter().any(|row| row.id == status.id)) {
            (FiberState::Active, _) => false,
            (FiberState::Failed(_), true) => true,
            (_, is_changed) => !status.optional && (is_changed || was_active(&status.id)),
        };
        let failures: Vec<_> = self.settled().await.into_iter().filter(is_failure).collect();
        if failures.is_empty() {
            return Ok(());
        }
        self.apply(&former).await;
        Err(ReconcileError::RolledBack(failures))
    }

    /// Makes the checks that are possible without disturbing a running plugin.
    async fn check(&self, rows: &[Arc<Row>], former: &[Arc<Row>], changed: &[&Arc<Row>]) -> Result<(), ReconcileError> {
        let mut ids = BTreeSet::new();
        if let Some(twice) = rows.iter().find(|row| !ids.insert(&row.id)) {
            return Err(ReconcileError::Invalid(twice.id.clone(), "two rows have this id".into()));
        }
        for old in former.iter().filter(|old| !rows.iter().any(|row| Arc::ptr_eq(old, row))) {
            self.0
                .wiring
                .lock()
                .check_stateless(&old.id)
                .map_err(|why| ReconcileError::Invalid(old.id.clone(), why))?;
        }
        for row in changed {
            self.check_row(row, rows).await.map_err(|why| ReconcileError::Invalid(row.id.clone(), why))?;
        }
        Ok(())
    }

    /// Mounts `rows` and unmounts the rest. A removed row that provides a service is unmounted first. Any other stays
    /// until the new rows are up.
    async fn apply(&self, rows: &[Arc<Row>]) {
        let mounted = self.0.wiring.lock().top_level_rows();
        let leaving = mounted.iter().rev().filter(|old| !rows.iter().any(|row| row.id == old.id));
        let (providers, others): (Vec<_>, Vec<_>) = leaving.partition(|old| old.plugin.provides().next().is_some());
        for old in providers {
            self.unmount(&old.id).await;
        }
        rows.iter().for_each(|row| self.mount(row.clone()));
        self.reorder(&Vec::from_iter(rows.iter().map(|row| row.id.as_str())));
        self.settled().await;
        for old in &others {
            self.unmount(&old.id).await;
        }
        // A new row may have failed because a removed row still held a name that it wanted.
        if !others.is_empty() {
            let is_new =
                |id: &str| rows.iter().any(|row| row.id == id && !mounted.iter().any(|old| Arc::ptr_eq(old, row)));
            let failed = self.statuses().into_iter().filter(|status| matches!(status.state, FiberState::Failed(_)));
            failed.filter(|status| is_new(&status.id)).for_each(|status| self.restart(&status.id));
        }
        self.settled().await;
    }
}

impl Wiring {
    /// The mounted rows in order, without children.
    fn top_level_rows(&self) -> Vec<Arc<Row>> {
        let mut slots: Vec<_> = self.slots.values().filter(|slot| slot.parent.is_none()).collect();
        slots.sort_by_key(|slot| slot.order);
        slots.into_iter().map(|slot| slot.row.clone()).collect()
    }

    /// Fails if restarting the row `id` would lose live state.
    fn check_stateless(&self, id: &str) -> Result<(), String> {
        self.dependence(id).holds_state.map_or(Ok(()), |stateful| {
            Err(format!("changing it would restart {stateful}, which holds live state; start dsh again instead"))
        })
    }

    pub fn dependence(&self, id: &str) -> Dependence {
        let mut reached = Vec::from_iter(self.instances().filter(|instance| top_level(instance.id()) == id));
        let (own, mut next) = (reached.len(), 0);
        while let Some(instance) = reached.get(next).copied() {
            for dependent in self.dependents(instance) {
                if !reached.iter().any(|seen| Arc::ptr_eq(seen, dependent)) {
                    reached.push(dependent);
                }
            }
            next += 1;
        }
        let is_worker = |fiber| self.slots.get(fiber).is_some_and(|slot| slot.is_worker);
        let required = reached[own..].iter().filter(|it| !it.row.optional && !is_worker(&it.fiber));
        Dependence {
            holds_state: reached.iter().find(|instance| !instance.row.restart).map(|instance| instance.id().into()),
            needed_by: required.map(|instance| instance.id().into()).collect(),
        }
    }
}
