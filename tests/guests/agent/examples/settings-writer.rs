//! Changes a setting, as an app would.

use dsh_sdk::prelude::*;
use dsh_sdk::settings::{settings, store};
use dsh_sdk::tools::{self, Call, Tool};

#[derive(Deserialize, JsonSchema)]
struct Choice {
    model: String,
    /// Writes a second time against the same revision.
    twice: bool,
}

struct SettingsWriter;
export!(SettingsWriter: tools::tool);

impl Plugin for SettingsWriter {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Tool::new("choose_model", "").register(&cx, choose).await
    }
}

async fn choose(cx: &Context, _: &Call, Choice { model, twice }: Choice) -> Result<String> {
    let before = settings::get(cx, "agent-default-model".into()).await?;
    let write = |model: &str| {
        let patch = serde_json::json!({"model": model}).to_string();
        store::update(cx, before.namespace.clone(), patch, Some(before.revision.clone()))
    };
    let after = write(&model).await?;
    if twice {
        write("stale").await?;
    }
    Ok(after.value)
}
