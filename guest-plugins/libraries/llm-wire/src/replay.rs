//! The state that must be sent back to a server with an earlier reply, such as the signatures of its reasoning. It is
//! logged in the reference's format, so that a session can continue in either harness.

use dsh_sdk::llm::{Block, CallConfig, FinishReason, Message, Source};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The API, provider and model that made a reply. No other can verify the reply's state.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Origin {
    api: String,
    provider: String,
    model: String,
}

/// The replay state of one block.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BlockState {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_signature: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking_signature: Option<String>,
    /// Whether the signature holds the whole block in encrypted form.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
    /// The id of a tool call's item, in protocols that have one besides the call id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_id: Option<String>,
}

#[derive(Deserialize)]
struct ReplayState {
    response: Origin,
    blocks: Vec<BlockState>,
}

impl Origin {
    pub fn new(api: &str, call: &CallConfig) -> Self {
        Self { api: api.into(), provider: call.provider.clone(), model: call.model.clone() }
    }

    /// Returns the state of each block of `message`, if the message is a complete reply from this origin.
    pub fn block_states(&self, message: &Message) -> Option<Vec<BlockState>> {
        let Source::Model(source) = &message.source else { return None };
        let ReplayState { response, blocks } = serde_json::from_str(source.replay_state.as_ref()?).ok()?;
        (response == *self && blocks.len() == message.content.len()).then_some(blocks)
    }

    pub(crate) fn encode_state(&self, blocks: &[(Block, BlockState)], reason: &FinishReason) -> String {
        let blocks = blocks.iter().map(|(block, state)| {
            let mut entry = json!(state);
            entry["type"] = json!(match block {
                Block::Reasoning(_) => "reasoning",
                Block::ToolCall(_) => "tool-call",
                _ => "text",
            });
            entry
        });
        let stop_reason = match reason {
            FinishReason::ToolCalls => "toolUse",
            FinishReason::MaxTokens => "length",
            _ => "stop",
        };
        let Self { api, provider, model } = self;
        let response = json!({
            "kind": "pi-ai", "version": 2, "api": api, "provider": provider, "model": model, "stopReason": stop_reason,
        });
        json!({"response": response, "blocks": blocks.collect::<Vec<_>>()}).to_string()
    }
}
