use crate::{Context, Effect, Result, agent, session, task};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

/// A value for each live agent, by the agent's id, that is dropped when the agent is gone.
///
/// The map learns of an agent's end in one of two ways:
///
/// - A plugin that has the agent's own context adds values with [`PerAgent::insert_scoped`]. This needs no grant, and
///   an agent that is resumed under the same id never meets its earlier value.
/// - Any other plugin calls [`PerAgent::forget_disposed_agents`] once, in `apply`.
///
/// ```no_run
/// use dsh_sdk::{Context, PerAgent, Result, tools};
///
/// fn count_calls(cx: &Context) -> Result<()> {
///     let counts = PerAgent::<u32>::default();
///     counts.forget_disposed_agents(cx)?;
///     tools::result::listen(cx, async move |_, finished| {
///         counts.with_or_default(finished.call.agent()?, |count| *count += 1);
///         Ok(())
///     })?;
///     Ok(())
/// }
/// ```
pub struct PerAgent<T> {
    entries: Rc<RefCell<BTreeMap<String, Entry<T>>>>,
    /// Starts listening for ends. That waits for the first value, so that an agent's end does not wake an idle plugin.
    listen: Cell<Option<Listen>>,
}

type Listen = Box<dyn FnOnce() -> Result<Effect>>;

struct Entry<T> {
    value: T,
    /// The agent's own context, for a value from `insert_scoped`.
    scope: Option<Rc<Context>>,
}

impl<T> Entry<T> {
    /// An entry is removed a moment after its scope has closed. Asking the context covers that gap.
    fn is_live(&self) -> bool {
        self.scope.as_ref().is_none_or(|scope| !scope.is_cancelled())
    }
}

impl<T> Default for PerAgent<T> {
    fn default() -> Self {
        Self { entries: Rc::default(), listen: Cell::new(None) }
    }
}

impl<T: 'static> PerAgent<T> {
    /// Drops an agent's value when the agent is disposed. Export `agent::disposed`, and grant the row
    /// `listen: [agent/disposed]`.
    pub fn forget_disposed_agents(&self, cx: &Context) -> Result<()> {
        let (cx, remover) = (cx.clone(), self.remover());
        self.listen.set(Some(Box::new(move || agent::disposed::listen(&cx, remover))));
        Ok(())
    }

    /// Drops a value when the session with its id closes, for a plugin that also serves sessions without an agent.
    /// Export `session::disposed`, and grant the row `listen: [session/disposed]`.
    pub fn forget_closed_sessions(&self, cx: &Context) -> Result<()> {
        let (cx, remover) = (cx.clone(), self.remover());
        self.listen.set(Some(Box::new(move || session::disposed::listen(&cx, remover))));
        Ok(())
    }

    fn share(&self) -> Self {
        Self { entries: self.entries.clone(), listen: Cell::new(None) }
    }

    fn remover(&self) -> impl AsyncFn(&Context, String) -> Result<()> + use<T> {
        let map = self.share();
        async move |_, id| {
            map.remove(&id);
            Ok(())
        }
    }

    /// Keeps `value` until `scope` is cancelled, and returns the value that it replaces. `scope` is the agent's own
    /// context, from `agents::context_of`.
    pub fn insert_scoped(&self, scope: &Context, agent: &str, value: T) -> Option<T> {
        let (map, scope, id) = (self.share(), Rc::new(scope.clone()), agent.to_owned());
        let replaced = self.entries.borrow_mut().insert(id.clone(), Entry { value, scope: Some(scope.clone()) });
        task::spawn(async move {
            scope.cancelled().await;
            // By now a resumed agent may have a value under the same id.
            let has_ended = map.entries.borrow().get(&id).is_some_and(|entry| !entry.is_live());
            if has_ended {
                map.remove(&id);
            }
        });
        replaced.map(|entry| entry.value)
    }

    /// Keeps `value` until the agent is forgotten, and returns the value that it replaces.
    pub fn insert(&self, agent: &str, value: T) -> Option<T> {
        if let Some(Err(error)) = self.listen.take().map(|listen| listen()) {
            crate::warn!("it can't tell when an agent has gone, and so keeps its values: {error}");
        }
        self.entries.borrow_mut().insert(agent.into(), Entry { value, scope: None }).map(|entry| entry.value)
    }

    /// Takes the agent's value out of the map, such as to hold it across an `await`.
    pub fn remove(&self, agent: &str) -> Option<T> {
        let entry = self.entries.borrow_mut().remove(agent);
        entry.filter(Entry::is_live).map(|entry| entry.value)
    }

    /// Runs `work` on the agent's value, if there is one. `work` must not use the map.
    pub fn with<R>(&self, agent: &str, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.entries.borrow_mut().get_mut(agent).filter(|entry| entry.is_live()).map(|entry| work(&mut entry.value))
    }

    /// Like [`PerAgent::with`], but first inserts the default if the agent has no value.
    pub fn with_or_default<R>(&self, agent: &str, work: impl FnOnce(&mut T) -> R) -> R
    where
        T: Default,
    {
        if self.with(agent, |_| ()).is_none() {
            self.insert(agent, T::default());
        }
        self.with(agent, work).expect("the agent has a value now")
    }

    /// The results of `select` for every agent, in the order of their ids. `select` must not use the map.
    pub fn filter_map<R>(&self, mut select: impl FnMut(&str, &T) -> Option<R>) -> Vec<R> {
        let entries = self.entries.borrow();
        entries.iter().filter(|(_, entry)| entry.is_live()).filter_map(|(id, entry)| select(id, &entry.value)).collect()
    }

    /// A copy of the agent's value.
    pub fn get(&self, agent: &str) -> Option<T>
    where
        T: Clone,
    {
        self.with(agent, |value| value.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agent_has_its_own_value_and_starts_afresh_once_removed() {
        let counts = PerAgent::<u32>::default();
        for agent in ["b", "a", "b"] {
            counts.with_or_default(agent, |count| *count += 1);
        }
        assert_eq!(counts.filter_map(|agent, count| Some(format!("{agent}{count}"))), ["a1", "b2"]);
        assert_eq!((counts.insert("a", 7), counts.get("a")), (Some(1), Some(7)));
        assert_eq!((counts.remove("b"), counts.get("b")), (Some(2), None));
        assert_eq!(counts.with_or_default("b", |count| *count), 0);
    }
}
