//! Who is whose live child.

use crate::descriptor::Descriptor;
use dsh_sdk::Canceller;
use dsh_sdk::agent::{AgentInfo, agents};
use dsh_sdk::prelude::*;
use dsh_sdk::task::{self, Mutex, Signal};
use futures::future::join_all;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

pub struct Tree {
    max_live: usize,
    /// By the parent's id.
    families: RefCell<BTreeMap<String, Rc<Family>>>,
    members: RefCell<BTreeMap<String, Rc<Member>>>,
}
impl State for Tree {}

/// The live children of one agent.
pub struct Family {
    pub parent: String,
    /// The parent's own.
    pub cx: Context,
    info: OnceCell<AgentInfo>,
    /// Held to pass a message to a child, and to decide that a child is done, so that neither overtakes the other.
    pub door: Mutex<()>,
    /// Also cancelled when the parent is disposed of.
    closing: Canceller,
    size: Cell<usize>,
    events: Cell<u64>,
    changed: Signal,
}

pub struct Member {
    pub id: String,
    pub family: Rc<Family>,
    pub descriptor: Descriptor,
    /// Cancelled when the child must stop.
    pub stop: Canceller,
    /// It takes no more messages.
    pub is_leaving: Cell<bool>,
}

/// A child counts as live for as long as this is held: from before it exists until its parent has been told.
pub struct Seat(Rc<Member>);

impl Tree {
    pub fn new(max_live: usize) -> Self {
        Self { max_live, families: RefCell::default(), members: RefCell::default() }
    }

    /// An agent may be loaded again under its id, and then starts with a new family.
    pub fn find_family(&self, parent: &str) -> Option<Rc<Family>> {
        self.families.borrow().get(parent).filter(|family| !family.cx.is_cancelled()).cloned()
    }

    pub async fn family(&'static self, cx: &Context, parent: &str) -> Result<Rc<Family>> {
        let cx = agents::context_of(cx, parent.into()).await.map_err(|_| parent_unavailable(parent))?;
        if let Some(family) = self.find_family(parent) {
            return Ok(family);
        }
        let family = Rc::new(Family {
            parent: parent.into(),
            closing: Canceller::new(&cx),
            cx,
            info: OnceCell::new(),
            door: Mutex::new(()),
            size: Cell::new(0),
            events: Cell::new(0),
            changed: Signal::default(),
        });
        self.families.borrow_mut().insert(parent.into(), family.clone());
        let watched = family.clone();
        task::spawn(async move {
            watched.cx.cancelled().await;
            self.families.borrow_mut().retain(|_, other| !Rc::ptr_eq(other, &watched));
        });
        Ok(family)
    }

    pub fn member(&self, id: &str) -> Option<Rc<Member>> {
        self.members.borrow().get(id).cloned()
    }

    pub fn admit(&self, family: &Rc<Family>, id: String, descriptor: Descriptor) -> Result<Seat> {
        if family.is_closing() {
            return Err(Error::new("DRAINING", format!("the agent {} is closing", family.parent)));
        }
        let mut members = self.members.borrow_mut();
        if members.len() >= self.max_live {
            let message = format!("{} subagents are live, which is `maxLive`; wait for some to finish", members.len());
            return Err(Error::new("TOO_MANY_SUBAGENTS", message));
        }
        let stop = Canceller::new(&family.closing.context());
        let member = Rc::new(Member { id, family: family.clone(), descriptor, stop, is_leaving: Cell::new(false) });
        members.insert(member.id.clone(), member.clone());
        family.size.update(|size| size + 1);
        Ok(Seat(member))
    }

    pub async fn close(&self) {
        let families: Vec<_> = self.families.borrow().values().cloned().collect();
        join_all(families.iter().map(|family| family.close())).await;
    }
}

pub fn parent_unavailable(parent: &str) -> Error {
    Error::new("PARENT_UNAVAILABLE", format!("there is no live agent {parent}"))
}

impl Family {
    /// Kept, since finding it takes a list of every live agent.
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

    /// Stops every child, admits no more, and returns once all are gone.
    pub async fn close(&self) {
        self.closing.cancel();
        self.changed.until(|| self.is_empty()).await;
    }

    /// Returns when a child next leaves or writes to the parent.
    pub async fn news(&self) {
        let seen = self.events.get();
        self.changed.until(|| self.events.get() != seen).await;
    }

    pub fn announce(&self) {
        self.events.update(|events| events + 1);
        self.changed.notify();
    }
}

impl Member {
    pub fn descends_from(&self, agent: &str) -> bool {
        let parent = &self.family.parent;
        parent == agent || Tree::get().member(parent).is_some_and(|parent| parent.descends_from(agent))
    }
}

impl Seat {
    pub fn member(&self) -> Rc<Member> {
        self.0.clone()
    }
}

impl Deref for Seat {
    type Target = Member;

    fn deref(&self) -> &Member {
        &self.0
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        Tree::get().members.borrow_mut().remove(&self.id);
        self.family.size.update(|size| size - 1);
        self.family.announce();
    }
}
