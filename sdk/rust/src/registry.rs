use crate::{Callback, Changes, Context, task};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Named things that other plugins register. Each lives in the scope of its callback, for as long as that does.
pub struct Registry<T> {
    by_name: Rc<Entries<T>>,
    /// The last entry of each name that a required row has held. No optional row may take such a name, even while its
    /// holder restarts.
    reserved: RefCell<BTreeMap<String, Rc<Entry<T>>>>,
    additions: Changes,
}

type Entries<T> = RefCell<BTreeMap<String, Vec<Rc<Entry<T>>>>>;

pub struct Entry<T> {
    pub name: String,
    pub scope: Option<u64>,
    pub handle: Callback,
    pub value: T,
}

impl<T> Entry<T> {
    /// How many scopes out the entry was registered, if it is visible from `scopes` (nearest first).
    pub fn distance(&self, scopes: &[u64]) -> Option<usize> {
        self.scope.map_or(Some(scopes.len()), |own| scopes.iter().position(|scope| *scope == own))
    }
}

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Self { by_name: Rc::default(), reserved: RefCell::default(), additions: Changes::default() }
    }
}

impl<T: 'static> Registry<T> {
    /// Adds an entry, and runs `removed` after it has gone. If the name is taken in that scope, the error is the entry
    /// that holds it.
    pub fn insert(
        &self,
        name: &str,
        handle: Callback,
        value: T,
        removed: impl Future<Output = ()> + 'static,
    ) -> Result<(), Rc<Entry<T>>> {
        let entry = Rc::new(Entry { name: name.into(), scope: handle.scope(), handle, value });
        let is_required = entry.handle.is_required();
        let is_restarting =
            |holder: &&Rc<Entry<T>>| !holder.handle.alive() && holder.handle.owner() != entry.handle.owner();
        if let Some(holder) = self.reserved.borrow().get(name).filter(|_| !is_required).filter(is_restarting) {
            return Err(holder.clone());
        }
        let mut by_name = self.by_name.borrow_mut();
        let same_name = by_name.entry(name.into()).or_default();
        if let Some(holder) = same_name.iter().find(|other| other.scope == entry.scope && other.handle.alive()) {
            return Err(holder.clone());
        }
        same_name.push(entry.clone());
        self.additions.notify();
        if is_required && entry.scope.is_none() {
            self.reserved.borrow_mut().insert(name.into(), entry.clone());
        }
        let by_name = self.by_name.clone();
        task::spawn(async move {
            entry.handle.gone().await;
            remove(&by_name, &entry);
            removed.await;
        });
        Ok(())
    }

    /// Makes the answer to this call hold only while the scope of `cx` sees the same entries.
    pub fn track(&self, cx: &Context) -> crate::Result<()> {
        self.visible(&cx.scopes()).iter().for_each(|entry| cx.depend_on(&entry.handle));
        self.additions.track(cx)
    }

    /// The nearest entry with this name. `scopes` are those of a context.
    pub fn get(&self, scopes: &[u64], name: &str) -> Option<Rc<Entry<T>>> {
        nearest(self.by_name.borrow().get(name)?, scopes)
    }

    /// The nearest entry of each name, in name order.
    pub fn visible(&self, scopes: &[u64]) -> Vec<Rc<Entry<T>>> {
        self.by_name.borrow().values().filter_map(|same_name| nearest(same_name, scopes)).collect()
    }
}

/// An entry is removed a moment after its handle dies. Asking the handle covers that gap.
fn nearest<T>(same_name: &[Rc<Entry<T>>], scopes: &[u64]) -> Option<Rc<Entry<T>>> {
    let visible = same_name.iter().filter_map(|entry| Some((entry.distance(scopes)?, entry)));
    visible.filter(|(_, entry)| entry.handle.alive()).min_by_key(|(distance, _)| *distance).map(|(_, e)| e.clone())
}

/// Compares by identity, since a reloaded plugin may already hold the name again.
fn remove<T>(by_name: &Entries<T>, entry: &Rc<Entry<T>>) {
    let mut by_name = by_name.borrow_mut();
    if let Some(same_name) = by_name.get_mut(&entry.name) {
        same_name.retain(|other| !Rc::ptr_eq(other, entry));
        if same_name.is_empty() {
            by_name.remove(&entry.name);
        }
    }
}
