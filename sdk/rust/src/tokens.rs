//! The kernel knows a listener or callback by a number. This table holds what each number stands for.

use crate::wit::kernel::fiber;
use crate::{Error, Result};
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

thread_local! {
    static NEXT: Cell<u32> = const { Cell::new(0) };
    static TARGETS: RefCell<BTreeMap<u32, Rc<dyn Any>>> = const { RefCell::new(BTreeMap::new()) };
}

/// A listener or callback of this plugin. Dropping this value doesn't end it: it lasts until `dispose`, or until the
/// plugin unloads.
#[derive(Clone, Copy, Debug)]
pub struct Effect(pub(crate) u32);

impl Effect {
    pub fn dispose(self) {
        fiber::dispose(self.0);
    }
}

pub fn insert(target: Rc<dyn Any>) -> u32 {
    let token = NEXT.replace(NEXT.get().wrapping_add(1));
    TARGETS.with_borrow_mut(|targets| targets.insert(token, target));
    token
}

/// Gives `target` a token for as long as the kernel keeps what `register` makes of it.
pub fn register<T>(target: Rc<dyn Any>, register: impl FnOnce(u32) -> Result<T>) -> Result<T> {
    let token = insert(target);
    register(token).inspect_err(|_| remove(token))
}

pub fn get<T: 'static>(token: u32) -> Result<Rc<T>> {
    let target = TARGETS.with_borrow(|targets| targets.get(&token).cloned());
    target.and_then(|target| target.downcast().ok()).ok_or_else(|| Error::new("INVALID", "the handle has ended"))
}

pub fn remove(token: u32) {
    // Dropped outside the borrow, since a destructor may use the table.
    let _target = TARGETS.with_borrow_mut(|targets| targets.remove(&token));
}
