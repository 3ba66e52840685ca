//! The session store. It holds live sessions in memory; whoever listens to `session/flush` keeps them for longer.

mod conversation;
mod fifo_lock;
mod live;
mod log;
mod projections;
#[cfg(test)]
mod tests;
mod watches;

use conversation::Conversation;
use dsh_sdk::llm::{self, HistoryRange, Message};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Draft, Durability, Event, EventPage, Header, LogText};
use dsh_sdk::{Blob, Registry, debug, now, task, warn};
use dsh_session_rules::shape;
use dsh_session_rules::stored::Seed;
use live::Session;
use log::Log;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Default)]
struct Store {
    sessions: RefCell<BTreeMap<String, Rc<Session>>>,
    projections: Registry<projections::EventTypes>,
}
impl State for Store {}
export!(Store: session::store, session::log, session::projections, llm::history);

impl Plugin for Store {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Self::default().install();
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(session::store::NAME, "sessions").name(session::projections::NAME, "sessionProjections");
    }
}

fn find(id: &str) -> Result<Rc<Session>> {
    Store::get().sessions.borrow().get(id).cloned().ok_or_else(|| live::not_found(id))
}

async fn close(session: &Session) -> Result<()> {
    if !session.begin_closing().await {
        session.closed().await;
        return Ok(());
    }
    let flushed = session.flush(Durability::Disk).await;
    forget(session).await;
    flushed
}

async fn forget(session: &Session) {
    let id = &session.header.id;
    Store::get().sessions.borrow_mut().remove(id);
    session.finish_closing();
    if let Err(error) = session::disposed::dispatch(&session.cx, None, || id.clone()).await {
        debug!("could not announce the end of session {id}: {error}");
    }
}

async fn close_with_owner(session: Rc<Session>, owner: Callback) {
    task::race(owner.gone(), session.closed()).await;
    if let Err(error) = close(&session).await {
        warn!("{error}");
    }
}

/// Most of a long log is never read again, so it stays in the host, compressed.
fn seeded(seed: Blob) -> Result<Log> {
    let seed = seed.followed_by(&[]);
    Log::seeded(Seed::new(move |offset, length| seed.read(offset, length)), now())
}

impl session::store::Guest for Store {
    async fn create(cx: &Context, header: Header, seed: Option<Blob>, owner: Callback) -> Result<()> {
        shape::header(&header)?;
        let id = header.id.clone();
        if find(&id).is_ok() {
            return Err(Error::new("SESSION_ALREADY_EXISTS", format!("the session {id} is open already")));
        }
        let log = seed.map_or_else(|| Ok(Log::default()), seeded)?;
        let session = Rc::new(Session::new(cx.detach(), header, log));
        Self::get().sessions.borrow_mut().insert(id, session.clone());
        if let Err(veto) = session::created::dispatch(&session.cx, None, || session.header.clone()).await {
            if session.begin_closing().await {
                forget(&session).await;
            }
            return Err(veto);
        }
        task::spawn(close_with_owner(session, owner));
        Ok(())
    }

    async fn append(cx: &Context, session: String, drafts: Vec<Draft>) -> Result<u64> {
        find(&session)?.append(cx, drafts, None).await
    }

    async fn append_at(cx: &Context, session: String, seq: u64, drafts: Vec<Draft>) -> Result<()> {
        find(&session)?.append(cx, drafts, Some(seq)).await.map(drop)
    }

    async fn append_for_request(cx: &Context, session: String, drafts: Vec<Draft>) -> Result<(u64, HistoryRange)> {
        let session = find(&session)?;
        Ok((session.append(cx, drafts, None).await?, session.history()?))
    }

    async fn flush(_: &Context, session: String, durability: Durability) -> Result<()> {
        find(&session)?.flush(durability).await
    }

    async fn close(_: &Context, session: String) -> Result<()> {
        close(&*find(&session)?).await
    }
}

impl session::log::Guest for Store {
    async fn sessions(_: &Context) -> Result<Vec<Header>> {
        Ok(Self::get().sessions.borrow().values().map(|session| session.header.clone()).collect())
    }

    async fn header_of(_: &Context, session: String) -> Result<Header> {
        Ok(find(&session)?.header.clone())
    }

    async fn read(_: &Context, session: String, start: u64, types: Vec<String>) -> Result<EventPage> {
        find(&session)?.log.borrow_mut().read(start, &types)
    }

    async fn latest(_: &Context, session: String, event_type: String) -> Result<Option<Event>> {
        find(&session)?.log.borrow_mut().latest(&event_type)
    }

    async fn read_lines(_: &Context, session: String, start: u64) -> Result<LogText> {
        find(&session)?.log.borrow_mut().read_lines(start)
    }

    async fn reached(cx: &Context, session: String, seq: u64) -> Result<bool> {
        cx.until_cancelled(find(&session)?.reached(seq)).await
    }

    async fn history(_: &Context, session: String) -> Result<HistoryRange> {
        find(&session)?.history()
    }

    async fn history_seqs(_: &Context, session: String) -> Result<(Vec<u64>, u64)> {
        let session = find(&session)?;
        let log = session.log.borrow();
        Ok((log.history_seqs(), log.next()))
    }

    async fn prompts(_: &Context, session: String) -> Result<HistoryRange> {
        find(&session)?.prompts()
    }

    async fn watch(_: &Context, session: String, event_type: String) -> Result<Callback> {
        let session = find(&session)?;
        session.watches.of(&session.cx, event_type)
    }

    async fn watch_growth(_: &Context, session: String, bytes: u64, request_tokens: u64) -> Result<Callback> {
        let session = find(&session)?;
        session.watches.of_growth(&session.cx, bytes, request_tokens)
    }
}

impl llm::history::Guest for Store {
    async fn read(via: &Callback, _: &Context, start: u32, end: u32) -> Result<Vec<Message>> {
        via.target::<Conversation>()?.read(start as usize, end as usize)
    }
}
