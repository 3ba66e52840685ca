//! The lifetimes that `log.watch` and `log.watch-growth` have handed out for one session.

use dsh_sdk::prelude::*;
use dsh_sdk::session::{Event, EventData, SurfaceOp};
use std::cell::RefCell;
use std::collections::BTreeMap;

/// Readers choose the types, so these bound what they can make the store hold.
const MAX_WATCHES: usize = 64;
const MAX_TYPE_BYTES: usize = 256;

#[derive(Default)]
pub struct Watches {
    /// One shared lifetime for each watched event type.
    by_type: RefCell<BTreeMap<String, Callback>>,
    growth: RefCell<Vec<GrowthWatch>>,
}

struct GrowthWatch {
    lifetime: Callback,
    bytes_left: u64,
    request_tokens: u64,
}

impl Watches {
    pub fn of(&self, cx: &Context, event_type: String) -> Result<Callback> {
        if event_type.len() > MAX_TYPE_BYTES {
            return Err(Error::new("INVALID", format!("a watched type can have at most {MAX_TYPE_BYTES} bytes")));
        }
        if let Some(shared) = self.by_type.borrow().get(&event_type) {
            return Ok(shared.clone());
        }
        if self.by_type.borrow().len() == MAX_WATCHES {
            self.end_all();
        }
        let watch = Callback::lifetime(cx)?;
        self.by_type.borrow_mut().insert(event_type, watch.clone());
        Ok(watch)
    }

    pub fn of_growth(&self, cx: &Context, bytes: u64, request_tokens: u64) -> Result<Callback> {
        if self.growth.borrow().len() == MAX_WATCHES {
            self.end_all();
        }
        let lifetime = Callback::lifetime(cx)?;
        self.growth.borrow_mut().push(GrowthWatch { lifetime: lifetime.clone(), bytes_left: bytes, request_tokens });
        Ok(lifetime)
    }

    /// Ends the watches that a batch concerns. `history_bytes` is the size of its lines that join the history.
    pub fn end_for(&self, events: &[Event], history_bytes: u64) {
        for event in events {
            match event.surface {
                Some(SurfaceOp::Replace(_)) => self.end_all(),
                _ => self.by_type.borrow_mut().remove(event.data.event_type()).iter().for_each(end),
            }
        }
        let is_over = |watch: &mut GrowthWatch| {
            watch.bytes_left = watch.bytes_left.saturating_sub(history_bytes);
            watch.bytes_left == 0 || events.iter().any(|event| outgrows(&event.data, watch.request_tokens))
        };
        self.growth.borrow_mut().extract_if(.., is_over).for_each(|watch| end(&watch.lifetime));
    }

    pub fn end_all(&self) {
        self.by_type.take().values().for_each(end);
        self.growth.take().iter().for_each(|watch| end(&watch.lifetime));
    }
}

fn end(lifetime: &Callback) {
    lifetime.effect().dispose();
}

/// Whether an event says that requests grow by more than its size shows.
fn outgrows(event: &EventData, request_tokens: u64) -> bool {
    match event {
        EventData::RequestHeader(_) => true,
        EventData::AssistantMessage(reply) if reply.usage.iter().any(|it| it.request_tokens() > request_tokens) => true,
        _ => event.message().is_some_and(|message| message.images().next().is_some()),
    }
}
