//! The lifetimes that `log.watch` has handed out for one session.

use dsh_sdk::prelude::*;
use std::cell::RefCell;
use std::collections::BTreeMap;

/// Readers choose the types, so these bound what they can make the store hold.
const MAX_WATCHES: usize = 64;
const MAX_TYPE_BYTES: usize = 256;

/// One shared lifetime for each watched event type.
#[derive(Default)]
pub struct Watches(RefCell<BTreeMap<String, Callback>>);

impl Watches {
    pub fn of(&self, cx: &Context, event_type: String) -> Result<Callback> {
        if event_type.len() > MAX_TYPE_BYTES {
            return Err(Error::new("INVALID", format!("a watched type can have at most {MAX_TYPE_BYTES} bytes")));
        }
        if let Some(shared) = self.0.borrow().get(&event_type) {
            return Ok(shared.clone());
        }
        if self.0.borrow().len() == MAX_WATCHES {
            self.end_all();
        }
        let watch = Callback::lifetime(cx)?;
        self.0.borrow_mut().insert(event_type, watch.clone());
        Ok(watch)
    }

    pub fn end(&self, event_type: &str) {
        self.0.borrow_mut().remove(event_type).inspect(|watch| watch.effect().dispose());
    }

    pub fn end_all(&self) {
        self.0.take().values().for_each(|watch| watch.effect().dispose());
    }
}
