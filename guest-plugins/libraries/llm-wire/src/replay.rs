//! What a server must be given back with a reply, such as the signatures of its reasoning. It is logged in the
//! reference's format, so that a session can go on in either harness.

use dsh_sdk::llm::{Block, CallConfig, FinishReason, Message, Source};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Who made a reply. Nobody else can verify its state.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Origin {
    api: String,
    provider: String,
    model: String,
}

/// The state of one block.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Seal {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_signature: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking_signature: Option<String>,
    /// The signature is the whole block, encrypted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
    /// A call's second id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_id: Option<String>,
}

#[derive(Deserialize)]
struct State {
    response: Origin,
    blocks: Vec<Seal>,
}

impl Origin {
    pub fn new(api: &str, call: &CallConfig) -> Self {
        Self { api: api.into(), provider: call.provider.clone(), model: call.model.clone() }
    }

    /// A seal for each block of `message`, if it is a whole reply of this origin.
    pub fn seals(&self, message: &Message) -> Option<Vec<Seal>> {
        let Source::Model(source) = &message.source else { return None };
        let State { response, blocks } = serde_json::from_str(source.replay_state.as_ref()?).ok()?;
        (response == *self && blocks.len() == message.content.len()).then_some(blocks)
    }

    pub(crate) fn state(&self, blocks: &[(Block, Seal)], reason: &FinishReason) -> String {
        let blocks = blocks.iter().map(|(block, seal)| {
            let mut entry = json!(seal);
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
