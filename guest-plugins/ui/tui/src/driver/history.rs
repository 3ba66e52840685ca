//! Keeps what the user has sent, for later runs.

use super::Driver;
use dsh_sdk::task::Mutex;
use dsh_sdk::{debug, stash};
use std::rc::Rc;

const FILE: &str = "history.json";
const MAX_ENTRIES: usize = 500;
/// A longer message is remembered only until the run ends.
const MAX_ENTRY_BYTES: usize = 8 << 10;

thread_local!(static SAVING: Rc<Mutex<()>> = Rc::default());

/// A damaged history is no reason to stop, and the next message replaces it.
async fn load() -> Vec<String> {
    stash::load(FILE).await.inspect_err(|error| debug!("can't read {FILE}: {error}")).unwrap_or_default()
}

/// The file is read again each time, since another dsh may share it.
pub async fn save(text: String) {
    if text.len() > MAX_ENTRY_BYTES {
        return;
    }
    let saving = SAVING.with(Rc::clone);
    let _lock = saving.lock().await;
    let mut history = load().await;
    history.retain(|other| *other != text);
    history.push(text);
    let kept = &history[history.len().saturating_sub(MAX_ENTRIES)..];
    _ = stash::save(FILE, &kept).await.inspect_err(|error| debug!("can't write {FILE}: {error}"));
}

impl Driver {
    pub(super) async fn load_history(&'static self) {
        let earlier = load().await;
        self.app.borrow_mut().composer.add_earlier(earlier);
    }
}
