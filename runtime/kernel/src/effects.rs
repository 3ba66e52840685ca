//! The effects of an instance that must be undone when it stops. The kernel keeps the list, because a guest that
//! trapped can't clean up.

use futures::future::BoxFuture;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

type Undo = BoxFuture<'static, ()>;

#[derive(Default)]
pub(crate) struct EffectList(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    next: u64,
    live: BTreeMap<u64, (String, Undo)>,
}

/// An entry in an instance's list of effects. Drop it when the effect ends by itself, which removes the entry without
/// undoing it.
pub struct Effect {
    effects: Weak<Mutex<Entries>>,
    id: u64,
}

impl EffectList {
    pub fn record(&self, label: String, undo: Undo) -> Effect {
        let mut entries = self.0.lock();
        entries.next += 1;
        let id = entries.next;
        entries.live.insert(id, (label, undo));
        Effect { effects: Arc::downgrade(&self.0), id }
    }

    pub fn len(&self) -> usize {
        self.0.lock().live.len()
    }

    pub fn labels(&self) -> Vec<String> {
        self.0.lock().live.values().map(|(label, _)| label.clone()).collect()
    }

    /// Undoes the effects one at a time, newest first.
    pub async fn undo_all(&self) {
        loop {
            let Some((_, (_, undo))) = self.0.lock().live.pop_last() else { return };
            undo.await;
        }
    }
}

impl Drop for Effect {
    fn drop(&mut self) {
        if let Some(effects) = self.effects.upgrade() {
            // The entry is dropped outside the lock, because it may own another effect.
            let _entry = effects.lock().live.remove(&self.id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn live_effects_are_undone_newest_first_and_one_at_a_time() {
        let (list, undone) = (EffectList::default(), Arc::new(Mutex::new(Vec::new())));
        let mut effects = Vec::from_iter((0..4).map(|n| {
            let undone = undone.clone();
            let undo = async move {
                for _ in 0..n {
                    tokio::task::yield_now().await;
                }
                undone.lock().push(n);
            };
            list.record(n.to_string(), Box::pin(undo))
        }));
        drop(effects.remove(1));
        assert_eq!(list.labels(), ["0", "2", "3"]);
        list.undo_all().await;
        assert_eq!((undone.lock().clone(), list.len()), (vec![3, 2, 0], 0));
    }
}
