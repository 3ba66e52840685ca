//! Uses the compaction, goal and title seams as another surface would, and adds a command.

use dsh_sdk::commands::{self, Command, Invocation};
use dsh_sdk::compaction::{compaction, meter};
use dsh_sdk::goal::{Change, Terms, goals};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, SeqRange};
use dsh_sdk::title::titles;
use dsh_sdk::tools::{self, Call, Tool};

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// The name to register its command under.
    command: Option<String>,
}

/// Both ends are counted back from the newest message.
#[derive(Deserialize, JsonSchema)]
struct Region {
    first: usize,
    last: usize,
}

struct SeamClient;
export!(SeamClient: tools::tool, commands::command);

impl Plugin for SeamClient {
    type Config = Config;

    async fn apply(cx: Context, Config { command }: Config) -> Result<()> {
        let shout = Command::new(command.as_deref().unwrap_or("shout"), "Repeats a text.");
        shout.input("<text>").hide_input().register(&cx, repeat).await?;
        Tool::new("compact_region", "").register(&cx, compact_region).await?;
        Tool::new("compact_now", "").register(&cx, compact_now).await?;
        Tool::new("park_goal", "").register(&cx, park_goal).await?;
        Tool::new("await_title", "").register(&cx, await_title).await
    }
}

async fn repeat(_: &Context, Invocation { input, .. }: Invocation) -> Result<String> {
    if input.is_empty() { Err(Error::new("SILENCE", "there is nothing to shout")) } else { Ok(input.to_uppercase()) }
}

async fn compact_region(cx: &Context, call: &Call, Region { first, last }: Region) -> Result<String> {
    let entries = meter::entries(cx, call.agent()?.into()).await?;
    let [first, last] = [first, last].map(|back| entries[entries.len() - 1 - back].seq);
    let compacted = compaction::compact_region(cx, call.agent()?.into(), SeqRange { first, last }).await?;
    Ok(format!("compacted {} messages", compacted.messages))
}

async fn compact_now(cx: &Context, call: &Call, _: NoConfig) -> Result<String> {
    Ok(format!("{:?}", compaction::compact_now(cx, call.agent()?.into(), None).await?))
}

async fn park_goal(cx: &Context, call: &Call, _: NoConfig) -> Result<String> {
    let agent = call.agent()?;
    let goal =
        goals::create(cx, agent.into(), Terms { objective: Some("later".into()), max_rounds: None, extra: None })
            .await?;
    goals::update(cx, agent.into(), goal.id, goal.revision, Change::Pause).await?;
    let goal = goals::current(cx, agent.into()).await?.expect("it was not cleared");
    Ok(format!("revision {} of up to {} rounds, armed: {}", goal.revision, goal.max_rounds, goal.armed))
}

/// Returns the title once the first has been replaced.
async fn await_title(cx: &Context, call: &Call, _: NoConfig) -> Result<String> {
    while session::read_all(cx, call.agent()?, 0, &["session/title"]).await?.len() < 2 {
        cx.until_cancelled(dsh_sdk::task::sleep(std::time::Duration::from_millis(5))).await?;
    }
    Ok(titles::title_of(cx, call.agent()?.into()).await?.unwrap_or_default())
}
