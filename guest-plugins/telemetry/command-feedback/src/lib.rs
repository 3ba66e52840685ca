//! `/feedback` puts the user's remark in the session log, and tells them whether the remark leaves the machine.

use dsh_sdk::available;
use dsh_sdk::commands::{self, Command, Invocation, Reply};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData};
use dsh_sdk::session_telemetry::{SharingMode, sharing};
use serde_json::json;

struct CommandFeedback;
export!(CommandFeedback: commands::command);

impl Plugin for CommandFeedback {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        let command = Command::new("feedback", "Note what went well or badly in this session.");
        command.input("<text>").hide_input().register(&cx, record).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(sharing::NAME);
    }
}

async fn record(cx: &Context, Invocation { agent, input, .. }: Invocation) -> Result<Reply> {
    if input.is_empty() {
        return Err(Error::new("USAGE", "there is no feedback to note; write it after the command: /feedback <text>"));
    }
    let mode = if available(sharing::NAME) { sharing::mode(cx).await? } else { SharingMode::Disabled };
    let seq = session::append(cx, &agent, EventData::other("feedback/record", &json!({"text": input}))?).await?;
    let destination = match mode {
        SharingMode::Disabled => "Telemetry is off, so it stays on this machine.",
        SharingMode::FeedbackOnly => "It goes to your collector, with the session up to here.",
        SharingMode::Full => "It goes to your collector, like the rest of the session.",
    };
    Ok(Reply { source_seq: Some(seq), ..format!("Noted in {agent}. {destination}").into() })
}
