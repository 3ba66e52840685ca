//! What an instance has done that must be undone. The kernel keeps it, since a guest that trapped can't tidy up.

use futures::future::BoxFuture;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

type Undo = BoxFuture<'static, ()>;

#[derive(Default)]
pub(crate) struct Ledger(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    next: u64,
    live: BTreeMap<u64, (String, Undo)>,
}

/// An entry in an instance's ledger. Dropping it strikes the entry out, for an effect that ended by itself.
pub struct Effect {
    ledger: Weak<Mutex<Entries>>,
    id: u64,
}

impl Ledger {
    pub fn record(&self, label: String, undo: Undo) -> Effect {
        let mut entries = self.0.lock();
        entries.next += 1;
        let id = entries.next;
        entries.live.insert(id, (label, undo));
        Effect { ledger: Arc::downgrade(&self.0), id }
    }

    pub fn len(&self) -> usize {
        self.0.lock().live.len()
    }

    pub fn labels(&self) -> Vec<String> {
        self.0.lock().live.values().map(|(label, _)| label.clone()).collect()
    }

    /// Newest first, each finished before the next begins.
    pub async fn undo_all(&self) {
        loop {
            let Some((_, (_, undo))) = self.0.lock().live.pop_last() else { return };
            undo.await;
        }
    }
}

impl Drop for Effect {
    fn drop(&mut self) {
        if let Some(ledger) = self.ledger.upgrade() {
            // Dropped outside the lock, since what it holds may be an effect too.
            let _entry = ledger.lock().live.remove(&self.id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn live_effects_are_undone_newest_first_and_one_at_a_time() {
        let (ledger, undone) = (Ledger::default(), Arc::new(Mutex::new(Vec::new())));
        let mut effects = Vec::from_iter((0..4).map(|n| {
            let undone = undone.clone();
            let undo = async move {
                for _ in 0..n {
                    tokio::task::yield_now().await;
                }
                undone.lock().push(n);
            };
            ledger.record(n.to_string(), Box::pin(undo))
        }));
        drop(effects.remove(1));
        assert_eq!(ledger.labels(), ["0", "2", "3"]);
        ledger.undo_all().await;
        assert_eq!((undone.lock().clone(), ledger.len()), (vec![3, 2, 0], 0));
    }
}
