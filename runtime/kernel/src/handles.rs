//! The host's side of the kernel's WIT resources, as they are stored in a guest's resource table.

use crate::dispatch::Chain;
use crate::registration::Registration;
use crate::{Charge, Context, Effect, Error, Instance};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use tokio_util::sync::CancellationToken;

const MAX_SCOPE_DEPTH: usize = 64;

#[derive(Clone)]
pub struct Callback {
    target: Arc<EndOnDrop>,
    /// Each copy counts against the limit of the instance that made it, wherever it is passed, so that no plugin can
    /// fill another's table.
    _copy: Arc<Charge>,
}

struct EndOnDrop(Arc<Registration>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl Callback {
    pub(crate) fn new(registration: Arc<Registration>, copy: Charge) -> Self {
        Self { target: Arc::new(EndOnDrop(registration)), _copy: Arc::new(copy) }
    }

    pub(crate) fn copy(&self, copy: Charge) -> Self {
        Self { target: self.target.clone(), _copy: Arc::new(copy) }
    }

    pub fn is_alive(&self) -> bool {
        self.registration().is_alive()
    }

    pub(crate) fn registration(&self) -> &Arc<Registration> {
        &self.target.0
    }
}

/// Holds the context that it cancels.
pub struct Canceller(pub(crate) Context);

pub struct Scope {
    pub(crate) context: Context,
    node: Arc<ScopeNode>,
    _effect: Effect,
}

/// Registrations that end together.
pub(crate) struct ScopeNode {
    pub id: u64,
    pub parent: Option<Arc<ScopeNode>>,
    pub closed: CancellationToken,
    members: Mutex<Vec<Weak<Registration>>>,
}

impl Scope {
    pub(crate) fn open(owner: &Instance, parent: &Context) -> Result<Self, Error> {
        if parent.scopes().count() >= MAX_SCOPE_DEPTH {
            return Err(Error::invalid(format!("it nested scopes more than {MAX_SCOPE_DEPTH} deep")));
        }
        let node = ScopeNode::new(parent.scope.clone());
        let context = Context { scope: Some(node.clone()), cancel: node.closed.child_token(), ..parent.clone() };
        let undone = node.clone();
        Ok(Self { context, node, _effect: owner.effect("scope".into(), async move { undone.close() }) })
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.node.close();
    }
}

impl ScopeNode {
    pub fn new(parent: Option<Arc<Self>>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            parent,
            closed: CancellationToken::new(),
            members: Mutex::default(),
        })
    }

    /// Adds a registration that ends with the scope. Returns false if the scope has already closed.
    pub fn add_member(&self, registration: &Arc<Registration>) -> bool {
        let mut members = self.members.lock();
        if members.len() == members.capacity() {
            members.retain(|member| member.strong_count() > 0);
        }
        members.push(Arc::downgrade(registration));
        !self.closed.is_cancelled()
    }

    pub fn close(&self) {
        self.closed.cancel();
        let members = std::mem::take(&mut *self.members.lock());
        members.iter().rev().filter_map(Weak::upgrade).for_each(|member| member.end());
    }
}

/// The data in an event's mode handle. A dispatcher sets the topic, and a listener reads the token.
#[derive(Clone)]
pub(crate) struct ModeData {
    pub topic: Option<Arc<str>>,
    pub token: u32,
    /// Present if each dispatch goes to one listener.
    pub remaining: Option<Arc<Remaining>>,
}

/// The listeners that have yet to be called. They are unknown until the first dispatch.
pub(crate) type Remaining = parking_lot::Mutex<Option<std::vec::IntoIter<Arc<crate::registration::Registration>>>>;

#[derive(Clone)]
pub struct Emit(pub(crate) ModeData);

#[derive(Clone)]
pub struct Parallel(pub(crate) ModeData);

#[derive(Clone)]
pub struct Serial(pub(crate) ModeData);

/// The handle that a listener receives also carries the rest of the chain.
#[derive(Clone)]
pub struct Waterfall(pub(crate) ModeData, pub(crate) Option<Arc<Chain>>);
