use std::any::{Any, TypeId};
use std::cell::RefCell;

thread_local!(static STATES: RefCell<Vec<(TypeId, &'static dyn Any)>> = const { RefCell::new(Vec::new()) });

/// The one value of its type in this instance: made in `apply`, and reached from exports, which have no `self`.
/// It is never dropped, since the instance's whole memory goes at once.
pub trait State: Any + Sized {
    fn install(self) -> &'static Self {
        let state = Box::leak(Box::new(self));
        STATES.with_borrow_mut(|states| states.push((TypeId::of::<Self>(), state)));
        state
    }

    /// # Panics If it is called before `install`. No service is called until `apply` has returned.
    fn get() -> &'static Self {
        let found = STATES.with_borrow(|states| states.iter().rfind(|(id, _)| *id == TypeId::of::<Self>()).copied());
        found.and_then(|(_, state)| state.downcast_ref()).expect("`apply` installs the state")
    }
}
