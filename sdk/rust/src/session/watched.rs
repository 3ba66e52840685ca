//! Cached reads of the log, for values that are needed at every step and seldom change. A value is kept for as long as
//! its `log.watch` handle is alive, so it is never out of date, and most reads cost no call. An answer that
//! derives from it can be cached for as long.

use super::{Event, log};
use crate::llm::HistoryRange;
use crate::{Callback, Context, Result};
use serde::de::DeserializeOwned;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::thread::LocalKey;

/// Each value with its watch, by session and event type.
type Cache<T> = RefCell<BTreeMap<(String, String), (Callback, T)>>;

thread_local! {
    static LATEST: Cache<Option<Event>> = const { RefCell::new(BTreeMap::new()) };
    static PROMPTS: Cache<HistoryRange> = const { RefCell::new(BTreeMap::new()) };
}

/// As [`log::latest`].
pub async fn latest(cx: &Context, session: &str, event_type: &str) -> Result<Option<Event>> {
    cached(&LATEST, cx, session, event_type, async |cx| log::latest(cx, session.into(), event_type.into()).await).await
}

/// As [`latest_data`](super::latest_data).
pub async fn latest_data<T: DeserializeOwned>(cx: &Context, session: &str, event_type: &str) -> Result<Option<T>> {
    super::plugin_data(latest(cx, session, event_type).await?)
}

/// As [`log::prompts`].
pub async fn prompts(cx: &Context, session: &str) -> Result<HistoryRange> {
    cached(&PROMPTS, cx, session, "user/message", async |cx| log::prompts(cx, session.into()).await).await
}

async fn cached<T: Clone>(
    cache: &'static LocalKey<Cache<T>>,
    cx: &Context,
    session: &str,
    event_type: &str,
    read: impl AsyncFnOnce(&Context) -> Result<T>,
) -> Result<T> {
    let key = (session.to_owned(), event_type.to_owned());
    let hit = cache.with_borrow(|cache| {
        let (watch, value) = cache.get(&key).filter(|(watch, _)| watch.alive())?;
        cx.depend_on(watch);
        Some(value.clone())
    });
    if let Some(hit) = hit {
        return Ok(hit);
    }
    // The watch answers for these calls, so they are made without the caller's caching.
    let plain = cx.detach();
    let watch = log::watch(&plain, session.into(), event_type.into()).await?;
    let value = read(&plain).await?;
    cx.depend_on(&watch);
    cache.with_borrow_mut(|cache| {
        cache.retain(|_, (watch, _)| watch.alive());
        cache.insert(key, (watch, value.clone()));
    });
    Ok(value)
}
