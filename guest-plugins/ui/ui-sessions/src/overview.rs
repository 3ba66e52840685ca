//! The list of workspaces and sessions.

use crate::Sessions;
use dsh_sdk::agent::{Activity, agents};
use dsh_sdk::host::app;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Header, archive, log};
use dsh_sdk::stash;
use dsh_sdk::task::{self, Mutex};
use dsh_sdk::title::titles;
use dsh_sdk::ui::{Overview, SessionSummary};
use dsh_transcript::titles::Titles;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const FILE: &str = "shelf.json";
/// How long to wait for further changes, since they come in bursts.
const DEBOUNCE: Duration = Duration::from_millis(50);
/// How often to list the sessions again, since other processes write sessions without notifying this one.
const POLL_INTERVAL: Duration = Duration::from_secs(20);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedState {
    pub workspaces: BTreeSet<String>,
    pub archived: BTreeSet<String>,
}

pub struct SessionList {
    /// This lock is held while the file changes. The file is read again each time, since another dsh may share it.
    changing: Mutex<()>,
    titles: Mutex<Titles>,
}

async fn load_saved() -> Result<SavedState> {
    let unreadable =
        |error| Error::new("CORRUPT", format!("{FILE} in the row's data folder: {error}; mend or remove it"));
    stash::load(FILE).await.map_err(unreadable)
}

impl SessionList {
    pub async fn load() -> Result<Self> {
        load_saved().await?;
        Ok(Self { changing: Mutex::new(()), titles: Mutex::new(Titles::load().await) })
    }

    pub async fn change(&self, change: impl FnOnce(&mut SavedState)) -> Result<()> {
        let _lock = self.changing.lock().await;
        let mut saved = load_saved().await?;
        change(&mut saved);
        stash::save(FILE, &saved).await.and(Sessions::get().changed())
    }

    pub async fn watch(&self, cx: &Context, seen: u64) -> Result<Overview> {
        let revision = &Sessions::get().revision;
        if seen != 0 {
            cx.until_cancelled(task::race(revision.changed_since(seen), task::sleep(POLL_INTERVAL))).await?;
            task::sleep(DEBOUNCE).await;
        }
        let (revision, saved) = (revision.current(), load_saved().await?);
        let sessions = self.sessions(cx, &saved).await?;
        let in_use = sessions.iter().filter(|session| !session.is_archived).filter_map(|session| session.cwd.clone());
        let mut listed = BTreeSet::new();
        let mut workspaces: Vec<_> = [app::cwd()].into_iter().chain(in_use).chain(saved.workspaces).collect();
        workspaces.retain(|folder| listed.insert(folder.clone()));
        Ok(Overview { revision, workspaces, sessions, extra: None })
    }

    async fn sessions(&self, cx: &Context, saved: &SavedState) -> Result<Vec<SessionSummary>> {
        let summary = |header: &Header, modified_at| SessionSummary {
            id: header.id.clone(),
            title: None,
            cwd: header.cwd.clone(),
            modified_at,
            parent: header.parent_agent().map(String::from),
            is_archived: saved.archived.contains(&header.id),
            is_running: false,
            model: None,
            extra: None,
        };
        let mut live = BTreeMap::new();
        for header in log::sessions(cx).await? {
            let id = &header.id;
            let session = SessionSummary {
                title: titles::title_of(cx, id.clone()).await.unwrap_or_default(),
                is_running: agents::status(cx, id.clone()).await == Ok(Activity::Running),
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
        let stored = own.iter().chain(&subagents).map(|stored| summary(&stored.header, stored.modified_at));
        let mut sessions: Vec<_> = live.into_values().chain(stored).collect();
        for session in sessions.iter_mut().filter(|session| session.title.is_none()) {
            session.title = titles.get(&session.id).map(String::from);
        }
        sessions.sort_by_key(|session| Reverse(session.modified_at));
        Ok(sessions)
    }
}
