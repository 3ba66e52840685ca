//! Runs one task, prints the answer and exits.

use dsh_sdk::agent::{AgentInfo, agents, default_model};
use dsh_sdk::headless::{progress, startup};
use dsh_sdk::host::app::{self, StopSignal};
use dsh_sdk::host::console::{self, Channel};
use dsh_sdk::llm::{CallConfig, Message};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, CancelCause, Event, EventData, Header, InboxQueue, TurnEndReason};
use dsh_sdk::{SandboxMode, task, text, uuid, warn};

/// The provider that the bundle makes of `--base-url`.
const COMMAND_LINE: &str = "command-line";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    task: String,
}

struct Runner;
export!(Runner);

impl Plugin for Runner {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        task::spawn(async move {
            app::ready().await;
            app::exit(run(&cx, config).await.unwrap_or_else(|error| fail(&error.message)));
        });
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(progress::NAME);
    }
}

/// Gives the exit code.
async fn run(cx: &Context, Config { task }: Config) -> Result<u8> {
    // Asked for here rather than taken from config, where a patch would replace them.
    let provider =
        if startup::base_url(cx).await?.is_some() { Some(COMMAND_LINE.into()) } else { startup::provider(cx).await? };
    let model = startup::model(cx).await?;
    let permission = startup::permission(cx).await?.and_then(|name| SandboxMode::from_name(&name));
    let id = format!("session-{}", uuid());
    let config = match (default_model::config(cx).await?, provider, model) {
        // The default's settings may mean nothing to another provider.
        (default, Some(provider), model) if provider != default.provider => {
            CallConfig::new(provider, model.unwrap_or(default.model))
        }
        (default, _, model) => CallConfig { model: model.unwrap_or(default.model.clone()), ..default },
    };
    let agent = AgentInfo { header: Header::new(&id, Some(app::cwd())), config, extra: None };
    agents::create(cx, agent, None, Callback::lifetime(cx)?).await?;
    if let Some(mode) = permission {
        set_mode(cx, &id, mode).await?;
    }
    let worked = work(cx, &id, task).await;
    let is_on_screen = progress::finish(cx).await == Ok(true);
    let answer = last_answer(cx, &id).await?;
    let is_silent = answer.is_none();
    if let Some(answer) = answer.filter(|_| !is_on_screen) {
        let answer = if console::is_terminal(Channel::Stdout) { text::harmless(&answer).into() } else { answer };
        console::print(&(answer + "\n"))?;
    }
    let ending = session::log::latest(cx, id.clone(), "turn/end".into()).await?;
    let stored = agents::dispose(cx, id).await;
    let code = match (worked?, ending) {
        (Some(StopSignal::Interrupt), _) => 130,
        (Some(StopSignal::Terminate), _) => 143,
        (None, Some(Event { data: EventData::TurnEnd(end), .. })) => complaint(end.reason).map_or(0, |why| fail(&why)),
        (None, _) => fail("the agent loop ended no turn"),
    };
    if code == 0 && is_silent {
        warn!("the model ended its turn without an answer");
    }
    stored.map(|()| code)
}

/// A patch or a default preset may have pinned another mode, and must not outrank the command line.
async fn set_mode(cx: &Context, id: &str, mode: SandboxMode) -> Result<()> {
    #[derive(Serialize, Deserialize, PartialEq)]
    struct ModeSet {
        mode: SandboxMode,
    }
    if session::latest_data(cx, id, "sandbox/mode").await? != Some(ModeSet { mode }) {
        session::append(cx, id, EventData::other("sandbox/mode", &ModeSet { mode })?).await?;
    }
    Ok(())
}

/// Returns once the agent is idle, with the signal that cut its work short, if one did.
async fn work(cx: &Context, id: &str, task: String) -> Result<Option<StopSignal>> {
    agents::send(cx, id.into(), Message::user(task), InboxQueue::NextTurn, true).await?;
    let idle = async { agents::when_idle(cx, id.into()).await.map(|()| None) };
    let signal = task::race(idle, async { Ok(Some(app::stop_requested().await)) }).await?;
    if signal.is_some() {
        agents::cancel(cx, id.into(), CancelCause::User, false).await?;
        agents::when_idle(cx, id.into()).await?;
    }
    Ok(signal)
}

async fn last_answer(cx: &Context, id: &str) -> Result<Option<String>> {
    const REPLY: &str = "assistant/message";
    let answer = |event: &Event| event.data.message().map(Message::text).filter(|text| !text.trim().is_empty());
    match session::log::latest(cx, id.into(), REPLY.into()).await?.as_ref().and_then(answer) {
        None => Ok(session::read_all(cx, id, 0, &[REPLY]).await?.iter().rev().find_map(answer)),
        found => Ok(found),
    }
}

fn complaint(reason: TurnEndReason) -> Option<String> {
    Some(match reason {
        TurnEndReason::Completed => return None,
        TurnEndReason::Error(failure) => format!("{}: {}", failure.code, failure.message),
        TurnEndReason::MaxTokens => "the reply was cut off at the model's token limit; raise `maxTokens`".into(),
        TurnEndReason::Blocked => "a plugin blocked the step".into(),
        TurnEndReason::Aborted(CancelCause::Hook(reason)) => format!("a hook cancelled the turn: {reason}"),
        TurnEndReason::Aborted(_) | TurnEndReason::Interrupted => "the turn was cancelled".into(),
        TurnEndReason::Other(other) => format!("the turn ended as {}", other.kind),
    })
}

fn fail(why: &str) -> u8 {
    console::print_error(&format!("dsh: {}\n", text::harmless(why)));
    1
}
