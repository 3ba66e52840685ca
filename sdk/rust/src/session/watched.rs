//! Reads for every step, of what seldom changes. An answer is kept for as long as `log.watch` vouches for it, so it is
//! never out of date, and mostly costs no call.

use super::{Event, log};
use crate::llm::HistoryRange;
use crate::{Callback, Context, Result};
use serde::de::DeserializeOwned;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::thread::LocalKey;

/// By session and event type.
type Answers<T> = RefCell<BTreeMap<(String, String), (Callback, T)>>;

thread_local! {
    static LATEST: Answers<Option<Event>> = const { RefCell::new(BTreeMap::new()) };
    static PROMPTS: Answers<HistoryRange> = const { RefCell::new(BTreeMap::new()) };
}

/// As [`log::latest`].
pub async fn latest(cx: &Context, session: &str, event_type: &str) -> Result<Option<Event>> {
    recall(&LATEST, cx, session, event_type, async || log::latest(cx, session.into(), event_type.into()).await).await
}

/// As [`latest_data`](super::latest_data).
pub async fn latest_data<T: DeserializeOwned>(cx: &Context, session: &str, event_type: &str) -> Result<Option<T>> {
    super::own_data(latest(cx, session, event_type).await?)
}

/// As [`log::prompts`].
pub async fn prompts(cx: &Context, session: &str) -> Result<HistoryRange> {
    recall(&PROMPTS, cx, session, "user/message", async || log::prompts(cx, session.into()).await).await
}

async fn recall<T: Clone>(
    answers: &'static LocalKey<Answers<T>>,
    cx: &Context,
    session: &str,
    event_type: &str,
    read: impl AsyncFnOnce() -> Result<T>,
) -> Result<T> {
    let key = (session.to_owned(), event_type.to_owned());
    let known = answers.with_borrow(|answers| Some(answers.get(&key).filter(|(watch, _)| watch.alive())?.1.clone()));
    if let Some(known) = known {
        return Ok(known);
    }
    let watch = log::watch(cx, session.into(), event_type.into()).await?;
    let answer = read().await?;
    answers.with_borrow_mut(|answers| {
        answers.retain(|_, (watch, _)| watch.alive());
        answers.insert(key, (watch, answer.clone()));
    });
    Ok(answer)
}
