//! The list of workspaces and sessions.

use crate::Sessions;
use dsh_agent_control::ModelChoice;
use dsh_sdk::agent::{Activity, agents};
use dsh_sdk::host::app;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Header, archive, log};
use dsh_sdk::task::{self, Mutex};
use dsh_sdk::title::titles;
use dsh_sdk::ui::{Overview, SessionSummary};
use dsh_sdk::{extra, monotonic, now, stash};
use dsh_transcript::titles::Titles;
use serde_json::json;
use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const FILE: &str = "shelf.json";
/// How long to wait for further changes, since they come in bursts.
const DEBOUNCE: Duration = Duration::from_millis(50);
/// How often to list the sessions again, since other processes write sessions without notifying this one.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// A slow listing is repeated less often, so that it takes at most one part in this many of the time.
const POLL_SHARE: u32 = 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedState {
    pub workspaces: BTreeSet<String>,
    archived: BTreeSet<String>,
    /// When each was archived. A session that is written to later, by any process, is in use again.
    archived_at: BTreeMap<String, u64>,
}

impl SavedState {
    pub fn set_archived(&mut self, id: &str, is_archived: bool) {
        if is_archived {
            self.archived.insert(id.into());
            self.archived_at.insert(id.into(), now());
        } else {
            self.archived.remove(id);
            self.archived_at.remove(id);
        }
    }

    pub fn is_archived(&self, id: &str, modified_at: u64) -> bool {
        self.archived.contains(id) && self.archived_at.get(id).is_none_or(|time| modified_at <= *time)
    }
}

pub struct SessionList {
    /// This lock is held while the file changes. The file is read again each time, since another dsh may share it.
    changing: Mutex<()>,
    titles: Mutex<Titles>,
    /// The sessions as they were last listed, with the revision then, and how long that took.
    listed: RefCell<(u64, Vec<SessionSummary>)>,
    listing_time: Cell<Duration>,
}

pub async fn load_saved() -> Result<SavedState> {
    let unreadable =
        |error| Error::new("CORRUPT", format!("{FILE} in the row's data folder: {error}; mend or remove it"));
    stash::load(FILE).await.map_err(unreadable)
}

impl SessionList {
    pub async fn load() -> Result<Self> {
        load_saved().await?;
        let (changing, listed, listing_time) = Default::default();
        Ok(Self { changing, titles: Mutex::new(Titles::load().await), listed, listing_time })
    }

    pub async fn change(&self, change: impl FnOnce(&mut SavedState)) -> Result<()> {
        let _lock = self.changing.lock().await;
        let mut saved = load_saved().await?;
        change(&mut saved);
        stash::save(FILE, &saved).await.and(Sessions::get().changed())
    }

    pub async fn watch(&self, cx: &Context, seen: u64) -> Result<Overview> {
        let Sessions { revision, manager, .. } = Sessions::get();
        let (revision, saved, sessions) = loop {
            if seen != 0 {
                let pause = POLL_INTERVAL.max(self.listing_time.get() * POLL_SHARE);
                cx.until_cancelled(task::race(revision.changed_since(seen), task::sleep(pause))).await?;
                task::sleep(DEBOUNCE).await;
            }
            let (before, began, saved) = (revision.current(), monotonic(), load_saved().await?);
            let sessions = self.sessions(cx, &saved).await?;
            self.listing_time.set(monotonic() - began);
            let (listed_at, listed) = self.listed.replace((before, sessions.clone()));
            if listed_at == before && listed != sessions {
                revision.advance();
            }
            if before != seen {
                break (before, saved, sessions);
            }
        };
        let in_use = sessions.iter().filter(|session| !session.is_archived).filter_map(|session| session.cwd.clone());
        let mut listed = BTreeSet::new();
        let mut workspaces: Vec<_> = [app::cwd()].into_iter().chain(in_use).chain(saved.workspaces).collect();
        workspaces.retain(|folder| listed.insert(folder.clone()));
        let mut overview = Overview { revision, workspaces, sessions, extra: None };
        let ModelChoice { provider, model, .. } = &*manager.model_choice.borrow();
        extra::set(&mut overview.extra, "modelFromFlags", provider.is_some() || model.is_some());
        Ok(overview)
    }

    async fn sessions(&self, cx: &Context, saved: &SavedState) -> Result<Vec<SessionSummary>> {
        let summary = |header: &Header, modified_at| SessionSummary {
            id: header.id.clone(),
            title: None,
            cwd: header.cwd.clone(),
            modified_at,
            parent: header.parent_agent().map(String::from),
            is_archived: saved.is_archived(&header.id, modified_at),
            is_running: false,
            model: None,
            extra: header
                .parent_session
                .as_ref()
                .filter(|_| !header.is_subagent())
                .map(|id| json!({"forkOf": id}).to_string()),
        };
        let mut live = BTreeMap::new();
        for header in log::sessions(cx).await? {
            let id = &header.id;
            let session = SessionSummary {
                title: titles::title_of(cx, id.clone()).await.unwrap_or_default(),
                is_running: agents::status(cx, id.clone()).await == Ok(Activity::Running),
                is_archived: false,
                model: Sessions::get().manager.get(id).map(|agent| agent.config),
                ..summary(&header, header.created_at)
            };
            live.insert(header.id, session);
        }
        let (mut stored, mut titles) = (archive::list_sessions(cx, None).await?.sessions, self.titles.lock().await);
        titles.keep_only(&stored);
        stored.retain(|stored| live.get_mut(&stored.header.id).map(|it| it.modified_at = stored.modified_at).is_none());
        let (subagents, own): (Vec<_>, Vec<_>) = stored.into_iter().partition(|stored| stored.header.is_subagent());
        titles.refresh(cx, &own, false).await;
        titles.save().await;
        let stored = own.iter().chain(&subagents).map(|stored| {
            let mut session = summary(&stored.header, stored.modified_at);
            if titles.is_running(&session.id) {
                session.is_running = true;
                extra::set(&mut session.extra, "runsElsewhere", true);
            }
            session
        });
        let mut sessions: Vec<_> = live.into_values().chain(stored).collect();
        for session in sessions.iter_mut().filter(|session| session.title.is_none()) {
            session.title = titles.get(&session.id).map(String::from);
        }
        sessions.sort_by_key(|session| Reverse(session.modified_at));
        Ok(sessions)
    }
}
