//! The `terminals` seam, over `subprocess`.

mod screen;
mod session;

use dsh_sdk::prelude::*;
use dsh_sdk::terminals::{Opening, Scrollback, Terminal, Viewport, terminals};
use session::Session;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// The command line of each type of terminal.
    types: BTreeMap<String, Vec<String>>,
    /// The silence after which a send returns.
    idle_ms: u64,
    /// The longest that a send waits.
    timeout_ms: u64,
    max_terminals_per_agent: usize,
}
impl State for Config {}

impl Default for Config {
    fn default() -> Self {
        let bash = ["bash", "--noprofile", "--norc", "--noediting", "-i"].map(String::from).into();
        Self { types: [("shell".into(), bash)].into(), idle_ms: 3000, timeout_ms: 30_000, max_terminals_per_agent: 16 }
    }
}

impl Config {
    fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }
}

#[derive(Default)]
struct Terminals {
    sessions: RefCell<Vec<Rc<Session>>>,
    opened: Cell<u64>,
}
impl State for Terminals {}
export!(Terminals: terminals);

impl Plugin for Terminals {
    type Config = Config;

    async fn apply(_: Context, config: Config) -> Result<()> {
        config.install();
        Self::default().install();
        Ok(())
    }
}

fn sessions_of(agent: &str) -> Vec<Rc<Session>> {
    let mut sessions = Terminals::get().sessions.borrow_mut();
    sessions.retain(|session| session.is_alive());
    sessions.iter().filter(|session| session.opening.agent == agent).cloned().collect()
}

fn find(agent: &str, id: &str) -> Result<Rc<Session>> {
    let found =
        sessions_of(agent).into_iter().find(|session| session.id == id || session.opening.name.as_deref() == Some(id));
    found.ok_or_else(|| Error::new("NO_SESSION", format!("you have no terminal {id:?}; terminal_list shows yours")))
}

impl terminals::Guest for Terminals {
    async fn open(cx: &Context, opening: Opening) -> Result<Viewport> {
        let (this, config) = (Self::get(), Config::get());
        let argv = config.types.get(&opening.kind).ok_or_else(|| {
            let known = Vec::from_iter(config.types.keys().map(String::as_str)).join(", ");
            Error::new("NO_BACKEND", format!("there is no terminal type {:?}; there are: {known}", opening.kind))
        })?;
        if let Some(name) = opening.name.as_ref().filter(|name| find(&opening.agent, name).is_ok()) {
            return Err(Error::new("DUPLICATE_NAME", format!("you have a terminal {name:?} already")));
        }
        if sessions_of(&opening.agent).len() >= config.max_terminals_per_agent {
            return Err(Error::new("TOO_MANY_TERMINALS", "you have as many terminals as are allowed; close one"));
        }
        this.opened.update(|count| count + 1);
        let session = Session::start(cx, format!("pty-{}", this.opened.get()), opening, argv).await?;
        this.sessions.borrow_mut().push(session.clone());
        session.wait(cx, 0, false).await
    }

    async fn send(cx: &Context, agent: String, id: String, text: String, patient: bool) -> Result<Viewport> {
        let session = find(&agent, &id)?;
        if cx.sandbox_mode() < session.cx.sandbox_mode() {
            let (then, now) = (session.cx.sandbox_mode().name(), cx.sandbox_mode().name());
            return Err(Error::new(
                "MODE_NARROWED",
                format!("{id} was opened under {then} and the mode is now {now}; open another"),
            ));
        }
        session.send(cx, &text, patient).await
    }

    async fn read(_: &Context, agent: String, id: String, offset: u32, count: u32) -> Result<Scrollback> {
        let session = find(&agent, &id)?;
        let lines = &session.screen.borrow().lines;
        let ((text, truncated), total) = (lines.read_back(offset as usize, count as usize), lines.count() as u32);
        Ok(Scrollback {
            text,
            total,
            begin: offset.min(total),
            end: offset.saturating_add(count).min(total),
            truncated,
            extra: None,
        })
    }

    async fn signal(_: &Context, agent: String, id: String, name: String) -> Result<u32> {
        find(&agent, &id)?.signal(&name).await
    }

    async fn close(_: &Context, agent: String, id: String) -> Result<()> {
        let session = find(&agent, &id)?;
        Self::get().sessions.borrow_mut().retain(|other| !Rc::ptr_eq(other, &session));
        session.close().await
    }

    async fn all(_: &Context, agent: String) -> Result<Vec<Terminal>> {
        Ok(sessions_of(&agent).iter().map(|session| session.describe()).collect())
    }
}
