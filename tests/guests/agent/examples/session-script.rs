//! Takes the runner's place, and runs the scripts of session commands in its config. It prints each script's results as
//! one line.

use dsh_sdk::agent::{AgentInfo, ForkPoint, Revived, agents, default_model, revival};
use dsh_sdk::host::{app, console};
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::session::archive_types::LogNotice;
use dsh_sdk::session::projection_types::Folded;
use dsh_sdk::session::{self, Event, Header, InboxQueue, archive, custody, format, projection, projections};
use dsh_sdk::task::{self, Signal};
use futures::StreamExt;
use serde_json::{Value, json};
use std::cell::RefCell;

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// Several run at once.
    scripts: Vec<Vec<Command>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Command {
    List(Option<String>),
    Resolve(String),
    Inspect(String),
    Remove(String),
    Create(String),
    Resume(String),
    /// The source, the child, and a turn: 0 for the last that has ended, or none for all.
    Fork(String, String, Option<u32>),
    /// Runs the turns that a message leads to.
    Say(String, String),
    /// Leaves a message pending.
    Queue(String, String),
    /// A batch of events, each with a `type` and `data`.
    Append(String, Vec<Value>),
    Close(String),
    /// Registers a projection that counts the events of one type, under that name.
    Count(String),
    Snapshot(String),
    /// Waits to be told that a projection has this view.
    Hear(String, u64),
    /// The data of the last event of a type, by way of the SDK's watch.
    Watched(String, String),
    /// Keeps waking itself until a timer has gone off.
    Fidget(u64),
}

#[derive(Default)]
struct SessionScript {
    changes: RefCell<Vec<(String, String)>>,
    changed: Signal,
}
impl State for SessionScript {}
export!(SessionScript: session::projection, session::projected);

impl Plugin for SessionScript {
    type Config = Config;

    async fn apply(cx: Context, Config { scripts }: Config) -> Result<()> {
        let this = Self::default().install();
        session::projected::listen(&cx, async |_, change| {
            this.changes.borrow_mut().push((change.value.key, change.value.view));
            this.changed.notify();
            Ok(())
        })?;
        task::spawn(async move {
            app::ready().await;
            let mut results = futures::stream::iter(scripts).map(|script| run(&cx, script)).buffered(8);
            while let Some(results) = results.next().await {
                console::print(&format!("{results}\n")).unwrap();
            }
            app::exit(0);
        });
        Ok(())
    }
}

async fn run(cx: &Context, script: Vec<Command>) -> Value {
    let mut results = Vec::new();
    for command in script {
        results.push(
            execute(cx, command).await.unwrap_or_else(|error| json!({"code": error.code, "message": error.message})),
        );
    }
    results.into()
}

async fn execute(cx: &Context, command: Command) -> Result<Value> {
    let (config, owner) = (default_model::config(cx).await?, Callback::lifetime(cx)?);
    let agent = |id, cwd| AgentInfo { header: Header::new(id, cwd), config: config.clone(), extra: None };
    let revived = |revived: Revived| json!({"notices": notices(revived.notices)});
    match command {
        Command::List(cwd) => {
            let listing = archive::list_sessions(cx, cwd).await?;
            let sessions: Vec<_> = listing.sessions.into_iter().map(|session| session.header.id).collect();
            let unreadable: Value = listing.unreadable.into_iter().map(|log| (log.id, log.error.code)).collect();
            return Ok(json!({"sessions": sessions, "unreadable": unreadable}));
        }
        Command::Resolve(prefix) => return Ok(archive::resolve(cx, prefix).await?.header.id.into()),
        Command::Inspect(id) => {
            let log = archive::inspect(cx, id).await?;
            return Ok(json!({"notices": notices(log.notices), "lines": log.lines, "closers": log.closers}));
        }
        Command::Remove(id) => custody::remove(cx, id).await?,
        Command::Create(id) => agents::create(cx, agent(id, Some(app::cwd())), None, owner).await?,
        Command::Resume(id) => return revival::resume(cx, id, config, owner).await.map(revived),
        Command::Fork(source, child, turn) => {
            let point = |turn| if turn == 0 { ForkPoint::LastEndedTurn } else { ForkPoint::Turn(turn) };
            return revival::fork(cx, source, turn.map_or(ForkPoint::End, point), agent(child, None), owner)
                .await
                .map(revived);
        }
        Command::Say(id, text) => {
            agents::send(cx, id.clone(), Message::user(text), InboxQueue::NextTurn, true).await?;
            agents::when_idle(cx, id).await?;
        }
        Command::Queue(id, text) => agents::send(cx, id, Message::user(text), InboxQueue::NextTurn, false).await?,
        Command::Append(id, events) => {
            let drafts = events.iter().map(|event| Ok(format::Line::parse(&event.to_string())?.data()?.into()));
            session::store::append(cx, id, drafts.collect::<Result<_>>()?).await?;
        }
        Command::Close(id) => agents::dispose(cx, id).await?,
        Command::Count(event_type) => {
            let fold = Callback::new(cx, projection::NAME, ())?;
            projections::register(cx, event_type.clone(), vec![event_type], fold).await?;
        }
        Command::Snapshot(id) => {
            let snapshot = projections::snapshot(cx, id).await?;
            let views: Value = snapshot.values.into_iter().map(|value| (value.key, value.view)).collect();
            return Ok(json!({"next": snapshot.next, "views": views}));
        }
        Command::Watched(id, event_type) => {
            return Ok(session::watched::latest_data(cx, &id, &event_type).await?.unwrap_or_default());
        }
        Command::Fidget(milliseconds) => {
            let busy = std::future::poll_fn(|task| {
                task.waker().wake_by_ref();
                std::task::Poll::Pending
            });
            task::race(busy, task::sleep(std::time::Duration::from_millis(milliseconds))).await;
        }
        Command::Hear(key, view) => {
            let (this, wanted) = (SessionScript::get(), (key, view.to_string()));
            this.changed.until(|| this.changes.borrow().contains(&wanted)).await;
        }
    }
    Ok(Value::Null)
}

fn notices(notices: Vec<LogNotice>) -> Value {
    notices.into_iter().map(|notice| (notice.code, notice.message)).collect()
}

impl projection::Guest for SessionScript {
    async fn fold(_: &Callback, _: &Context, state: Option<String>, events: Vec<Event>) -> Result<Folded> {
        let count = state.map_or(0, |state| state.parse().unwrap()) + events.len();
        Ok(Folded { state: count.to_string(), view: Some(count.to_string()) })
    }
}
