//! Caches session titles in the row's private folder, since finding a title means reading a whole log.

use dsh_sdk::prelude::*;
use dsh_sdk::session::archive;
use dsh_sdk::session::archive_types::StoredSession;
use dsh_sdk::{debug, stash};
use std::collections::{BTreeMap, BTreeSet};

const FILE: &str = "titles.json";
/// The most logs that one refresh reads, which bounds the time of a large archive's first listing.
const MAX_READS: usize = 100;

#[derive(Serialize, Deserialize)]
struct CachedTitle {
    /// The log's size and time when it was read.
    version: (u64, u64),
    title: Option<String>,
}

pub struct Titles {
    by_id: BTreeMap<String, CachedTitle>,
    /// The sessions that were in a turn when their logs were last read.
    running: BTreeSet<String>,
    has_changed: bool,
}

impl Titles {
    pub async fn load() -> Self {
        Self { by_id: stash::load(FILE).await.unwrap_or_default(), running: BTreeSet::new(), has_changed: false }
    }

    pub fn get(&self, id: &str) -> Option<&str> {
        self.by_id.get(id)?.title.as_deref()
    }

    pub fn is_running(&self, id: &str) -> bool {
        self.running.contains(id)
    }

    pub fn forget(&mut self, id: &str) {
        self.has_changed |= self.by_id.remove(id).is_some();
    }

    pub fn keep_only(&mut self, sessions: &[StoredSession]) {
        let (before, ids) = (self.by_id.len(), BTreeSet::from_iter(sessions.iter().map(|session| &session.header.id)));
        self.by_id.retain(|id, _| ids.contains(id));
        self.has_changed |= self.by_id.len() < before;
    }

    /// Reads the titles of logs that are new or have changed: the first `MAX_READS` of them, or with `all`, every one.
    pub async fn refresh(&mut self, cx: &Context, sessions: &[StoredSession], all: bool) {
        let version = |session: &StoredSession| (session.bytes, session.modified_at);
        let is_stale = |session: &&StoredSession| {
            self.by_id.get(&session.header.id).is_none_or(|known| known.version != version(session))
        };
        let stale: Vec<_> = sessions.iter().filter(is_stale).take(if all { usize::MAX } else { MAX_READS }).collect();
        for session in stale {
            let (id, log) = (&session.header.id, archive::inspect(cx, session.header.id.clone()).await.ok());
            let title = log.as_ref().and_then(|log| crate::title(&log.lines));
            if log.is_some_and(|log| log.notices.iter().any(|notice| notice.code == "IN_USE")) {
                self.running.insert(id.clone());
            } else {
                self.running.remove(id);
            }
            // A running session is read again each time, since a run that is killed leaves its log as it was.
            let version = if self.is_running(id) { (0, 0) } else { version(session) };
            self.by_id.insert(id.clone(), CachedTitle { version, title });
            self.has_changed = true;
        }
    }

    /// A failure to save is ignored, since it only makes the next listing slower.
    pub async fn save(&mut self) {
        if std::mem::take(&mut self.has_changed) {
            _ = stash::save(FILE, &self.by_id).await.inspect_err(|error| debug!("the titles were not kept: {error}"));
        }
    }
}
