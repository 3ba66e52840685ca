//! One agent: waking it, driving its turns, aborting them and closing it.

use crate::inbox::Inbox;
use dsh_sdk::agent::{self as api, Activity, AfterTurn, AgentInfo, SessionOpening, StatusChange};
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, CancelCause, Event, EventData, InboxQueue};
use dsh_sdk::task::{self, Signal};
use dsh_sdk::{Blob, Canceller, Scope};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub struct Agent {
    pub info: AgentInfo,
    pub inbox: Inbox,
    cx: Context,
    scope: Cell<Option<Scope>>,
    driver: Callback,
    last_turn: Cell<u32>,
    /// Present while the agent is running.
    turn: RefCell<Option<Turn>>,
    loop_error: RefCell<Option<Error>>,
    /// No message wakes the agent meanwhile.
    pub is_held: Cell<bool>,
    disposing: Cell<bool>,
    changed: Signal,
}

struct Turn {
    canceller: Canceller,
    cause: Option<CancelCause>,
    /// Input that wakes the agent came after the abort. It runs once the aborted turn has ended.
    woken_again: bool,
}

impl Agent {
    pub async fn open(parent: &Context, info: AgentInfo, seed: Option<Blob>, driver: Callback) -> Result<Rc<Self>> {
        let scope = Scope::new(parent);
        let (cx, header, seeded) = (scope.context(), &info.header, seed.is_some());
        session::store::create(&cx, header.clone(), seed, Callback::lifetime(&cx)?).await?;
        let inbox = Inbox::new(cx.clone(), header.id.clone());
        let mut last_turn = 0;
        if seeded {
            inbox.restore(header.seed_length.unwrap_or(0)).await?;
            if let Some(Event { data: EventData::TurnStart(turn), .. }) =
                session::log::latest(&cx, header.id.clone(), "turn/start".into()).await?
            {
                last_turn = turn;
            }
        }
        Ok(Rc::new(Self {
            info,
            inbox,
            cx,
            scope: Cell::new(Some(scope)),
            driver,
            last_turn: Cell::new(last_turn),
            turn: RefCell::default(),
            loop_error: RefCell::default(),
            is_held: Cell::new(false),
            disposing: Cell::new(false),
            changed: Signal::default(),
        }))
    }

    pub async fn announce(&self, source: &str) -> Result<()> {
        let topic = if source == "startup" { "startup\nnew" } else { source };
        api::created::dispatch(&self.cx, Some(topic), || self.info.clone()).await?;
        let opening = || SessionOpening { agent: self.id().into(), source: source.into(), extra: None };
        api::session_start::dispatch(&self.cx, None, opening).await
    }

    pub fn id(&self) -> &str {
        &self.info.header.id
    }

    pub fn context(&self) -> &Context {
        &self.cx
    }

    pub fn activity(&self) -> Activity {
        if self.turn.borrow().is_some() { Activity::Running } else { Activity::Idle }
    }

    pub fn cancel_cause(&self) -> CancelCause {
        self.turn.borrow().as_ref().and_then(|turn| turn.cause.clone()).unwrap_or(CancelCause::Disposed)
    }

    pub async fn send(self: &Rc<Self>, message: Message, queue: InboxQueue, wake: bool) -> Result<()> {
        let message = Message::admit(&self.cx, self.id(), vec![message]).await?.pop();
        if self.disposing.get() {
            return Err(Error::new("AGENT_NOT_FOUND", format!("the agent {} is closing", self.id())));
        }
        let message =
            message.ok_or_else(|| Error::new("INVALID", "a listener of agent/incoming dropped the message"))?;
        let is_aborted = self.turn.borrow().as_ref().is_some_and(|turn| turn.cause.is_some());
        let wake = wake && !self.is_held.get();
        self.inbox.push(if wake && is_aborted { InboxQueue::NextTurn } else { queue }, message).await?;
        if wake && !self.is_held.get() && !self.disposing.get() {
            let mut turn = self.turn.borrow_mut();
            match &mut *turn {
                Some(turn) => turn.woken_again |= is_aborted,
                None => {
                    *turn = Some(self.new_turn());
                    task::spawn(self.clone().drive());
                }
            }
        }
        Ok(())
    }

    fn new_turn(&self) -> Turn {
        Turn { canceller: Canceller::new(&self.cx), cause: None, woken_again: false }
    }

    fn turn_context(&self) -> Option<Context> {
        self.turn.borrow().as_ref().map(|turn| turn.canceller.context())
    }

    async fn drive(self: Rc<Self>) {
        self.loop_error.take();
        self.announce_status(Activity::Running).await;
        while let Some(cx) = self.turn_context() {
            self.last_turn.update(|turn| turn + 1);
            let after = api::driver::run_turn(&self.driver, &cx, self.info.clone(), self.last_turn.get()).await;
            let woken_again = self.turn.borrow().as_ref().is_some_and(|turn| turn.woken_again);
            let continues =
                after.as_ref().is_ok_and(|after| *after == AfterTurn::Proceed && !cx.is_cancelled() || woken_again);
            self.loop_error.replace(after.err());
            if !continues || self.disposing.get() || self.inbox.is_empty() {
                break;
            }
            self.turn.replace(Some(self.new_turn()));
        }
        self.turn.take();
        self.changed.notify();
        self.announce_status(Activity::Idle).await;
    }

    async fn announce_status(&self, status: Activity) {
        _ = api::status::dispatch(&self.cx, None, || StatusChange { agent: self.id().into(), status, extra: None })
            .await;
    }

    /// Aborts the running turn. The first cause is kept, and later turns are not affected.
    pub fn abort(&self, cause: CancelCause) {
        if let Some(turn) = &mut *self.turn.borrow_mut() {
            turn.cause.get_or_insert(cause);
            turn.woken_again = false;
            turn.canceller.cancel();
        }
    }

    pub async fn when_idle(&self) -> Result<()> {
        self.changed.until(|| self.activity() == Activity::Idle).await;
        self.loop_error.borrow().clone().map_or(Ok(()), Err)
    }

    /// Pending input stays in the log, for a resume to find.
    pub async fn dispose(&self) -> Result<()> {
        if self.disposing.replace(true) {
            self.cx.cancelled().await;
            return Ok(());
        }
        self.abort(CancelCause::Disposed);
        _ = self.when_idle().await;
        let announced = api::disposed::dispatch(&self.cx, None, || self.id().into()).await;
        let closed = session::store::close(&self.cx, self.id().into()).await;
        drop(self.scope.take());
        announced.and(closed)
    }
}
