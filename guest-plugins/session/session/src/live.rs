//! A live session: its log, and the events around each change to it.

use crate::conversation::Conversation;
use crate::fifo_lock::FifoLock;
use crate::log::Log;
use crate::projections::{self, Progress};
use crate::watches::Watches;
use dsh_sdk::llm::{self, HistoryRange};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, Draft, Durability, Event, FlushRequest, Header, LoggedEvent, ProposedEvent};
use dsh_sdk::task::Signal;
use dsh_sdk::{Scope, debug, now, random};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub struct Session {
    /// A context in the session's scope that is never cancelled.
    pub cx: Context,
    /// The scopes of `cx`.
    pub scopes: Vec<u64>,
    pub header: Header,
    pub log: RefCell<Log>,
    pub progress: Progress,
    pub watches: Watches,
    phase: Cell<Phase>,
    write_lock: FifoLock,
    /// The scope in which the listeners of `appending` are running, which identifies the appends that they make
    /// themselves.
    appending_scope: Cell<Option<u64>>,
    history: RefCell<Option<Generation>>,
    prompts: RefCell<Option<Generation>>,
    grown_or_closed: Signal,
    closed: Signal,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Open,
    Closing,
    Closed,
}

/// A conversation as it is handed out.
struct Generation {
    number: u64,
    conversation: Rc<Conversation>,
    source: Callback,
}

pub fn not_found(id: &str) -> Error {
    Error::new("SESSION_NOT_FOUND", format!("no session {id} is open"))
}

impl Session {
    pub fn new(cx: Context, header: Header, log: Log) -> Self {
        Self {
            scopes: cx.scopes(),
            cx,
            header,
            log: log.into(),
            progress: Progress::default(),
            watches: Watches::default(),
            phase: Phase::Open.into(),
            write_lock: FifoLock::default(),
            appending_scope: Cell::default(),
            history: RefCell::default(),
            prompts: RefCell::default(),
            grown_or_closed: Signal::default(),
            closed: Signal::default(),
        }
    }

    pub async fn append(self: &Rc<Self>, caller: &Context, drafts: Vec<Draft>, seq: Option<u64>) -> Result<u64> {
        if self.appending_scope.get().is_some_and(|scope| caller.scopes().contains(&scope)) {
            let message = "a listener of session/appending can't append to that session; listen to session/event";
            return Err(Error::new("INVALID_EVENT", message));
        }
        let _guard = self.write_lock.acquire().await;
        if self.phase.get() != Phase::Open {
            return Err(not_found(&self.header.id));
        }
        let (first, (batch, events)) = {
            let log = self.log.borrow();
            (log.next(), log.prepare(drafts, now())?)
        };
        if seq.is_some_and(|seq| seq != first) {
            return Err(Error::new("SEQ_TAKEN", format!("the next seq of {} is {first}", self.header.id)));
        }
        for event in &events {
            self.run_appending_listeners(event).await?;
        }
        self.watches.end_for(&events, batch.history_bytes);
        self.log.borrow_mut().commit(batch);
        self.grown_or_closed.notify();
        projections::push(self, &events);
        for event in events {
            self.announce(event).await;
        }
        Ok(first)
    }

    async fn run_appending_listeners(&self, event: &Event) -> Result<()> {
        let topic = Some(event.data.event_type());
        if !dsh_sdk::event::has_listeners(&self.cx, session::appending::NAME, topic) {
            return Ok(());
        }
        let scope = Scope::new(&self.cx);
        let cx = scope.context();
        let Event { data, surface, sources, extra, .. } = event.clone();
        let draft = Draft { data, surface, sources, extra };
        self.appending_scope.set(cx.scopes().first().copied());
        let proposed = || ProposedEvent { session: self.header.id.clone(), seq: event.seq, draft };
        let verdict = session::appending::dispatch(&cx, topic, proposed).await;
        self.appending_scope.set(None);
        verdict
    }

    async fn announce(&self, event: Event) {
        let topic = event.data.event_type().to_owned();
        let logged = || LoggedEvent { session: self.header.id.clone(), event };
        if let Err(error) = session::event::dispatch(&self.cx, Some(&topic), logged).await {
            debug!("could not announce {topic}: {error}");
        }
    }

    pub async fn flush(&self, durability: Durability) -> Result<()> {
        let (next, closing) = (self.log.borrow().next(), self.phase.get() != Phase::Open);
        let durability = if closing { Durability::Disk } else { durability };
        let request = || FlushRequest { session: self.header.id.clone(), durability, next, closing, extra: None };
        session::flush::dispatch(&self.cx, None, request).await
    }

    pub async fn reached(&self, seq: u64) -> bool {
        let has_seq = || self.log.borrow().next() > seq;
        self.grown_or_closed.until(|| has_seq() || self.phase.get() == Phase::Closed).await;
        has_seq()
    }

    pub fn history(&self) -> Result<HistoryRange> {
        self.range_of(self.log.borrow().conversation(), &mut self.history.borrow_mut())
    }

    pub fn prompts(&self) -> Result<HistoryRange> {
        self.range_of(self.log.borrow().prompts(), &mut self.prompts.borrow_mut())
    }

    fn range_of(&self, conversation: Rc<Conversation>, current: &mut Option<Generation>) -> Result<HistoryRange> {
        let generation = match current {
            Some(generation) if Rc::ptr_eq(&generation.conversation, &conversation) => generation,
            outdated => {
                let source = Callback::shared(&self.cx, llm::history::NAME, conversation.clone())?;
                // Random, since an adapter's cache may outlive this instance or serve another store too.
                outdated.insert(Generation { number: random() as u64, conversation, source })
            }
        };
        let end = generation.conversation.len() as u32;
        Ok(HistoryRange { source: generation.source.clone(), generation: generation.number, start: 0, end })
    }

    /// Lets the appends under way finish and refuses later ones. False if another call did so first.
    pub async fn begin_closing(&self) -> bool {
        let _guard = self.write_lock.acquire().await;
        let was_open = self.phase.get() == Phase::Open;
        if was_open {
            self.phase.set(Phase::Closing);
        }
        was_open
    }

    pub fn finish_closing(&self) {
        self.phase.set(Phase::Closed);
        self.watches.end_all();
        self.grown_or_closed.notify();
        self.closed.notify();
    }

    pub async fn closed(&self) {
        self.closed.until(|| self.phase.get() == Phase::Closed).await;
    }
}
