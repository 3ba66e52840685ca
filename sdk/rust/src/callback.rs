use crate::wit::kernel::{fiber, wait};
use crate::{Callback, Context, Effect, Result, tokens};
use std::rc::Rc;

impl Callback {
    /// A handle through which others call this plugin's export of `interface`, in the scope of `cx`.
    /// `target` is dropped when the handle dies or its last copy is dropped.
    pub fn new<T: 'static>(cx: &Context, interface: &str, target: T) -> Result<Self> {
        Self::shared(cx, interface, Rc::new(target))
    }

    /// Like [`Callback::new`], for a target that the plugin also keeps.
    pub fn shared<T: 'static>(cx: &Context, interface: &str, target: Rc<T>) -> Result<Self> {
        tokens::register(target, |token| Self::create(cx, Some(interface), token))
    }

    /// A handle that can't be called, and only lives as long as this plugin and the scope of `cx`.
    pub fn lifetime(cx: &Context) -> Result<Self> {
        tokens::register(Rc::new(()), |token| Self::create(cx, None, token))
    }

    /// The target that this plugin made the handle for.
    pub fn target<T: 'static>(&self) -> Result<Rc<T>> {
        tokens::get(self.token())
    }

    /// Drops the target now, which saves the call that would drop it later. The handle can still be called.
    pub fn drop_target(&self) {
        let token = self.token();
        fiber::forget(token);
        tokens::remove(token);
    }

    /// Lets the plugin that made the handle end it after giving it away.
    pub fn effect(&self) -> Effect {
        Effect(self.token())
    }

    pub async fn gone(&self) {
        wait::gone(self).await;
    }
}

impl Clone for Callback {
    fn clone(&self) -> Self {
        self.copy()
    }
}
