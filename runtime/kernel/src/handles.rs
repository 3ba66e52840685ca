//! The kernel's resources, as they lie in a store's table.

use crate::dispatch::Chain;
use crate::registration::Registration;
use crate::{Charge, Context, Effect, Error, Instance};
use parking_lot::Mutex;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use tokio_util::sync::CancellationToken;

const MAX_SCOPE_DEPTH: usize = 64;

/// Immutable bytes, which count as host memory of the instance that made them.
#[derive(Clone)]
pub struct Blob(Arc<(Vec<u8>, Charge)>);

impl Blob {
    pub fn new(bytes: Vec<u8>, maker: &Arc<Instance>) -> Result<Self, Error> {
        let charge = maker.charge(bytes.capacity())?;
        Ok(Self(Arc::new((bytes, charge))))
    }
}

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0.0
    }
}

#[derive(Clone)]
pub struct Callback {
    target: Arc<EndOnDrop>,
    /// Each copy counts against whoever made it, wherever it goes, so that nobody can fill another's table.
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

    /// False if the scope has closed.
    pub fn adopt(&self, registration: &Arc<Registration>) -> bool {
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

/// An event's mode handle: the topic for a dispatcher, the token for a listener.
#[derive(Clone)]
pub(crate) struct Via {
    pub topic: Option<Arc<str>>,
    pub token: u32,
}

#[derive(Clone)]
pub struct Emit(pub(crate) Via);

#[derive(Clone)]
pub struct Parallel(pub(crate) Via);

#[derive(Clone)]
pub struct Serial(pub(crate) Via);

/// A listener's handle also has the rest of the chain.
#[derive(Clone)]
pub struct Waterfall(pub(crate) Via, pub(crate) Option<Arc<Chain>>);
