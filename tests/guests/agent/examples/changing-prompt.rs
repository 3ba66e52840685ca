//! A part of the prompt that says how often it was computed, and a tool that only reads but changes things for the test.

use dsh_sdk::agent::pre_step;
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::system_prompt::{self, Part};
use dsh_sdk::tools::{self, Call, Tool, ToolKind};
use dsh_sdk::{Changes, Effect, ListenOptions};
use std::cell::Cell;

#[derive(Deserialize, JsonSchema)]
struct Config {
    caches: bool,
    /// Has a listener that waits for the tool's first call, in place of the part.
    #[serde(default)]
    waits: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    action: String,
}

struct ChangingPrompt {
    cx: Context,
    computed: Cell<u32>,
    changes: Changes,
    added_part: Cell<Option<Effect>>,
}
impl State for ChangingPrompt {}
export!(ChangingPrompt: tools::tool, system_prompt::text, pre_step);

impl Plugin for ChangingPrompt {
    type Config = Config;

    async fn apply(cx: Context, Config { caches, waits }: Config) -> Result<()> {
        let (computed, changes, added_part) = Default::default();
        let this = Self { cx, computed, changes, added_part }.install();
        let text = async move |cx: &Context, _| {
            this.changes.track(cx)?;
            if caches {
                cx.allow_caching(None);
            }
            this.computed.update(|count| count + 1);
            Ok(format!("Computed {} times.", this.computed.get()))
        };
        match waits {
            true => listen(ListenOptions::default().once_used())?,
            false => _ = Part::section("count", 10).register_computed(&this.cx, text).await?,
        }
        Tool::new("act", "Acts.").read_only().kind(ToolKind::Read).register(&this.cx, act).await
    }
}

async fn act(_: &Context, _: &Call, Arguments { action }: Arguments) -> Result<String> {
    let this = ChangingPrompt::get();
    match action.as_str() {
        "notify" => this.changes.notify(),
        "add part" => this.added_part.set(Some(Part::section("added", 11).register(&this.cx, "Added.").await?)),
        "remove part" => this.added_part.take().into_iter().for_each(Effect::dispose),
        "add tool" => Tool::new("added", "Acts too.").register(&this.cx, idle).await?,
        "listen" => listen(ListenOptions::default())?,
        _ => {}
    }
    Ok("done".into())
}

fn listen(options: ListenOptions) -> Result<()> {
    let listening = pre_step::listen_with(&ChangingPrompt::get().cx, options, async |cx, mut step, next| {
        step.messages.push(Message::notice("changing-prompt", "heard", format!("Heard {}.", step.at.step)));
        next.run(cx, step).await
    });
    listening.map(drop)
}

async fn idle(_: &Context, _: &Call, _: Arguments) -> Result<String> {
    Ok("done".into())
}
