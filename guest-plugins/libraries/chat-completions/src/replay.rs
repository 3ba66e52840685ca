//! What must go back to a server with one of its earlier replies. The reply's source holds it in the log.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplayState {
    pub response: Response,
    /// OpenRouter's signed or encrypted reasoning.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasoning_details: Vec<Value>,
    /// Google's signatures, by the id of their call. That of the reply itself has an empty id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra_content: BTreeMap<String, Value>,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Response {
    pub reasoning_field: ReasoningField,
}

/// Where a reply's reasoning came. It is sent back in the same place.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasoningField {
    #[default]
    ReasoningContent,
    Reasoning,
    /// In the text, between `<think>` tags.
    Content,
    /// In a `content` that is a list.
    ContentList,
}

impl ReplayState {
    pub fn encode(&self) -> Option<String> {
        (*self != Self::default()).then(|| serde_json::to_string(self).expect("plain data serializes"))
    }

    /// A detail's text is streamed in pieces, and its signature holds only for the whole. Encrypted details are whole.
    pub fn push_detail(&mut self, detail: Value) {
        let Value::Object(fields) = &detail else { return };
        let is_continued = |last: &&mut Value| {
            let has_same_index = detail["index"].is_null() || last["index"] == detail["index"];
            last["type"] == detail["type"] && detail["type"] != "reasoning.encrypted" && has_same_index
        };
        let Some(last) = self.reasoning_details.last_mut().filter(is_continued) else {
            return self.reasoning_details.push(detail);
        };
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_null() && *value != "") {
            match (&mut last[name], value) {
                (Value::String(text), Value::String(more)) if name == "text" || name == "summary" => *text += more,
                (known, _) => *known = value.clone(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn pieces_of_text_are_joined_and_encrypted_details_stay_apart() {
        let text =
            |text: &str, signature: &str| json!({"type": "reasoning.text", "text": text, "signature": signature});
        let sealed = json!({"type": "reasoning.encrypted", "data": "x"});
        let mut state = ReplayState::default();
        for detail in [text("a", ""), text("b", ""), text("", "signed"), sealed.clone(), sealed.clone(), json!(null)] {
            state.push_detail(detail);
        }
        assert_eq!(state.reasoning_details, [text("ab", "signed"), sealed.clone(), sealed]);
    }
}
