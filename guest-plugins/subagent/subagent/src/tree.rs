//! Tracks the live children of each agent.

use crate::descriptor::Descriptor;
use dsh_sdk::Canceller;
use dsh_sdk::PerAgent;
use dsh_sdk::agent::{AgentInfo, agents};
use dsh_sdk::prelude::*;
use dsh_sdk::task::{Mutex, Signal};
use futures::future::join_all;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

pub struct Tree {
    max_live: usize,
    /// Each parent's live children, by the parent's id.
    groups: PerAgent<Rc<ChildGroup>>,
    live_children: RefCell<BTreeMap<String, Rc<LiveChild>>>,
}
impl State for Tree {}

/// The live children of one agent.
pub struct ChildGroup {
    pub parent: String,
    /// The parent's own context.
    pub cx: Context,
    info: OnceCell<AgentInfo>,
    /// This lock is held while sending a child a message and while deciding that a child is done, so that the two can't
    /// race.
    pub message_lock: Mutex<()>,
    /// Cancelled by `close`, and also when the parent is disposed of.
    closing: Canceller,
    size: Cell<usize>,
    events: Cell<u64>,
    changed: Signal,
}

pub struct LiveChild {
    pub id: String,
    pub group: Rc<ChildGroup>,
    pub descriptor: Descriptor,
    /// Cancelled when the child must stop.
    pub stop: Canceller,
    pub is_stopped_by_user: Cell<bool>,
    /// Set once the child accepts no more messages.
    pub is_closing: Cell<bool>,
}

/// A child counts as live for as long as this guard is held: from before it exists until its parent has been notified.
pub struct LiveGuard(Rc<LiveChild>);

impl Tree {
    pub fn new(max_live: usize) -> Self {
        Self { max_live, groups: PerAgent::default(), live_children: RefCell::default() }
    }

    /// An agent that is resumed under the same id starts without a group.
    pub fn find_group(&self, parent: &str) -> Option<Rc<ChildGroup>> {
        self.groups.get(parent)
    }

    pub async fn group(&self, cx: &Context, parent: &str) -> Result<Rc<ChildGroup>> {
        let cx = agents::context_of(cx, parent.into()).await.map_err(|_| parent_unavailable(parent))?;
        if let Some(group) = self.find_group(parent) {
            return Ok(group);
        }
        let group = Rc::new(ChildGroup {
            parent: parent.into(),
            closing: Canceller::new(&cx),
            cx,
            info: OnceCell::new(),
            message_lock: Mutex::new(()),
            size: Cell::new(0),
            events: Cell::new(0),
            changed: Signal::default(),
        });
        self.groups.insert_scoped(&group.cx, parent, group.clone());
        Ok(group)
    }

    pub fn live_child(&self, id: &str) -> Option<Rc<LiveChild>> {
        self.live_children.borrow().get(id).cloned()
    }

    pub fn register(&self, group: &Rc<ChildGroup>, id: String, descriptor: Descriptor) -> Result<LiveGuard> {
        if group.is_closing() {
            return Err(Error::new("DRAINING", format!("the agent {} is closing", group.parent)));
        }
        let mut live_children = self.live_children.borrow_mut();
        if live_children.len() >= self.max_live {
            let message =
                format!("{} subagents are live, which is `maxLive`; wait for some to finish", live_children.len());
            return Err(Error::new("TOO_MANY_SUBAGENTS", message));
        }
        let stop = Canceller::new(&group.closing.context());
        let (is_stopped_by_user, is_closing) = Default::default();
        let live_child =
            Rc::new(LiveChild { id, group: group.clone(), descriptor, stop, is_stopped_by_user, is_closing });
        live_children.insert(live_child.id.clone(), live_child.clone());
        group.size.update(|size| size + 1);
        Ok(LiveGuard(live_child))
    }

    /// Stops the children that `is_meant` picks, and returns once they have closed. Their parents can start others.
    pub async fn stop_for_user(&self, is_meant: impl Fn(&LiveChild) -> bool) {
        let children = Vec::from_iter(self.live_children.borrow().values().filter(|child| is_meant(child)).cloned());
        for child in &children {
            child.is_stopped_by_user.set(true);
            child.stop.cancel();
        }
        for child in children {
            child
                .group
                .changed
                .until(|| self.live_child(&child.id).is_none_or(|live| !Rc::ptr_eq(&live, &child)))
                .await;
        }
    }

    pub async fn close(&self) {
        let groups = self.groups.filter_map(|_, group| Some(group.clone()));
        join_all(groups.iter().map(|group| group.close())).await;
    }
}

pub fn parent_unavailable(parent: &str) -> Error {
    Error::new("PARENT_UNAVAILABLE", format!("there is no live agent {parent}"))
}

impl ChildGroup {
    /// The result is cached, since finding it means listing every live agent.
    pub async fn parent_info(&self) -> Result<AgentInfo> {
        if let Some(known) = self.info.get() {
            return Ok(known.clone());
        }
        let found = agents::all(&self.cx).await?.into_iter().find(|agent| agent.header.id == self.parent);
        let found = found.ok_or_else(|| parent_unavailable(&self.parent))?;
        Ok(self.info.get_or_init(|| found).clone())
    }

    pub fn is_empty(&self) -> bool {
        self.size.get() == 0
    }

    pub fn is_closing(&self) -> bool {
        self.closing.context().is_cancelled()
    }

    /// Stops every child, refuses new ones, and returns once all have closed.
    pub async fn close(&self) {
        self.closing.cancel();
        self.changed.until(|| self.is_empty()).await;
    }

    /// Returns the next time that a child closes or sends the parent a message.
    pub async fn wait_for_change(&self) {
        let seen = self.events.get();
        self.changed.until(|| self.events.get() != seen).await;
    }

    pub fn notify_change(&self) {
        self.events.update(|events| events + 1);
        self.changed.notify();
    }
}

impl LiveChild {
    pub fn descends_from(&self, agent: &str) -> bool {
        let parent = &self.group.parent;
        parent == agent || Tree::get().live_child(parent).is_some_and(|parent| parent.descends_from(agent))
    }
}

impl LiveGuard {
    pub fn live_child(&self) -> Rc<LiveChild> {
        self.0.clone()
    }
}

impl Deref for LiveGuard {
    type Target = LiveChild;

    fn deref(&self) -> &LiveChild {
        &self.0
    }
}

impl Drop for LiveGuard {
    fn drop(&mut self) {
        Tree::get().live_children.borrow_mut().remove(&self.id);
        self.group.size.update(|size| size - 1);
        self.group.notify_change();
    }
}
