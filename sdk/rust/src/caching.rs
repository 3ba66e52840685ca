//! Keeping an answer for as long as it holds, which saves the calls that would only repeat it.

use crate::{Callback, Context, Result};
use std::cell::RefCell;

/// The last answer to a question `K`. It is kept only if every plugin behind it has called [`Context::allow_caching`].
pub struct Cached<K, T>(RefCell<Option<(K, Context, T)>>);

impl<K, T> Default for Cached<K, T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: PartialEq, T: Clone> Cached<K, T> {
    /// `ask` must make its calls with the context that it is given. Always pass a `cx` of the same scope.
    pub async fn get(&self, cx: &Context, key: K, ask: impl AsyncFnOnce(&Context, &K) -> Result<T>) -> Result<T> {
        if let Some((_, _, answer)) = self.0.borrow().as_ref().filter(|(known, cx, _)| *known == key && cx.is_fresh()) {
            return Ok(answer.clone());
        }
        let caching = cx.caching();
        let answer = ask(&caching, &key).await?;
        self.0.replace(caching.is_fresh().then(|| (key, caching, answer.clone())));
        Ok(answer)
    }

    pub fn clear(&self) {
        self.0.take();
    }
}

/// Ends the cached answers that derive from some state of this plugin's.
#[derive(Default)]
pub struct Changes(RefCell<Option<Callback>>);

impl Changes {
    /// Makes the answer to this call hold only until the next [`Changes::notify`]. Call it before you read the state.
    pub fn track(&self, cx: &Context) -> Result<()> {
        let current = self.0.take().filter(Callback::alive).map_or_else(|| Callback::lifetime(cx), Ok)?;
        cx.depend_on(self.0.borrow_mut().insert(current));
        Ok(())
    }

    pub fn notify(&self) {
        // A lifetime ends with its last handle.
        self.0.take();
    }
}
