use crate::{Callback, task};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Named things that other plugins register. Each lives in the scope of its callback, for as long as that does.
pub struct Registry<T> {
    by_name: Rc<Entries<T>>,
    /// The last entry of each name that a required row has held. No other, optional row may take such a name, so none can
    /// slip in while the holder restarts.
    reserved: RefCell<BTreeMap<String, Rc<Entry<T>>>>,
}

type Entries<T> = RefCell<BTreeMap<String, Vec<Rc<Entry<T>>>>>;

pub struct Entry<T> {
    pub name: String,
    pub scope: Option<u64>,
    pub handle: Callback,
    pub value: T,
}

impl<T> Entry<T> {
    /// How far out from `scopes` (nearest first) it was registered, if it is visible there.
    pub fn distance(&self, scopes: &[u64]) -> Option<usize> {
        self.scope.map_or(Some(scopes.len()), |own| scopes.iter().position(|scope| *scope == own))
    }
}

impl<T> Default for Registry<T> {
    fn default() -> Self {
        Self { by_name: Rc::default(), reserved: RefCell::default() }
    }
}

impl<T: 'static> Registry<T> {
    /// `removed` runs after the entry has gone. If its scope has the name already, gives that entry instead.
    pub fn insert(
        &self,
        name: &str,
        handle: Callback,
        value: T,
        removed: impl Future<Output = ()> + 'static,
    ) -> Result<(), Rc<Entry<T>>> {
        let entry = Rc::new(Entry { name: name.into(), scope: handle.scope(), handle, value });
        let is_required = entry.handle.is_required();
        let is_away = |holder: &&Rc<Entry<T>>| !holder.handle.alive() && holder.handle.owner() != entry.handle.owner();
        if let Some(holder) = self.reserved.borrow().get(name).filter(|_| !is_required).filter(is_away) {
            return Err(holder.clone());
        }
        let mut by_name = self.by_name.borrow_mut();
        let namesakes = by_name.entry(name.into()).or_default();
        if let Some(holder) = namesakes.iter().find(|other| other.scope == entry.scope && other.handle.alive()) {
            return Err(holder.clone());
        }
        namesakes.push(entry.clone());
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

    /// The nearest entry with this name. `scopes` are those of a context.
    pub fn get(&self, scopes: &[u64], name: &str) -> Option<Rc<Entry<T>>> {
        nearest(self.by_name.borrow().get(name)?, scopes)
    }

    /// The nearest entry of each name, in name order.
    pub fn visible(&self, scopes: &[u64]) -> Vec<Rc<Entry<T>>> {
        self.by_name.borrow().values().filter_map(|namesakes| nearest(namesakes, scopes)).collect()
    }
}

/// Removal follows a death by a moment; asking the handle closes that gap.
fn nearest<T>(namesakes: &[Rc<Entry<T>>], scopes: &[u64]) -> Option<Rc<Entry<T>>> {
    let visible = namesakes.iter().filter_map(|entry| Some((entry.distance(scopes)?, entry)));
    visible.filter(|(_, entry)| entry.handle.alive()).min_by_key(|(distance, _)| *distance).map(|(_, e)| e.clone())
}

/// By identity, since a reloaded plugin may hold the name again already.
fn remove<T>(by_name: &Entries<T>, entry: &Rc<Entry<T>>) {
    let mut by_name = by_name.borrow_mut();
    if let Some(namesakes) = by_name.get_mut(&entry.name) {
        namesakes.retain(|other| !Rc::ptr_eq(other, entry));
        if namesakes.is_empty() {
            by_name.remove(&entry.name);
        }
    }
}
