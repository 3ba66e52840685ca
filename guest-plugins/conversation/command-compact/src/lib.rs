//! `/compact`, for whichever plugin provides the `compaction` seam.

use dsh_sdk::commands::{self, Command, Invocation, Reply};
use dsh_sdk::compaction::{Compacted, compaction};
use dsh_sdk::prelude::*;

struct CommandCompact;
export!(CommandCompact: commands::command);

impl Plugin for CommandCompact {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Command::new("compact", "Replace the conversation so far with a summary.")
            .input("[what to keep]")
            .register(&cx, compact)
            .await
    }
}

async fn compact(cx: &Context, Invocation { id, agent, input, .. }: Invocation) -> Result<Reply> {
    let compacted = match input.is_empty() {
        true => compaction::compact_now(cx, agent, Some(id)).await?,
        false => compaction::compact_with_note(cx, agent, Some(id), input).await?,
    };
    let Some(Compacted { summary_seq, messages, tokens_before, tokens_after, .. }) = compacted else {
        return Ok(String::from("There is nothing to compact yet.").into());
    };
    let messages = if messages == 1 { "1 message".into() } else { format!("{messages} messages") };
    let text = format!("Compacted {messages} from about {tokens_before} tokens to {tokens_after}.");
    Ok(Reply { source_seq: Some(summary_seq), ..text.into() })
}
