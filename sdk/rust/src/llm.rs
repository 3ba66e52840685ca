//! Messages, models and their adapters.

pub use crate::wit::llm::{types::*, *};
use crate::{Error, uuid};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::borrow::Cow;

/// The [`ToolList`] of a request without tools.
pub const NO_TOOLS: &str = "[]";

/// One item of a [`ToolList`].
#[derive(Serialize, Deserialize)]
pub struct ToolSchema<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub description: Cow<'a, str>,
    #[serde(borrow)]
    pub parameters: &'a RawValue,
}

impl<'a> ToolSchema<'a> {
    /// Parses a [`ToolList`]. Code: `INVALID_REQUEST`.
    pub fn list(tools: &'a str) -> crate::Result<Vec<Self>> {
        serde_json::from_str(tools)
            .map_err(|error| Error::new("INVALID_REQUEST", format!("the list of tools is not valid: {error}")))
    }
}

/// Fails with `IMAGES_UNSUPPORTED` unless this model takes images.
pub async fn require_images(cx: &crate::Context, config: CallConfig) -> crate::Result<()> {
    let ModelInfo { takes_images: false, config, .. } = llm::describe(cx, config).await? else { return Ok(()) };
    let remedy = "choose another, or list `image` among its inputs in the provider's `models`";
    Err(Error::new("IMAGES_UNSUPPORTED", format!("the model {} takes no images; {remedy}", config.model)))
}

impl Message {
    /// Passes messages for an agent through `agent/incoming`, and returns them as they are to be logged.
    pub async fn admit(cx: &crate::Context, agent: &str, messages: Vec<Self>) -> crate::Result<Vec<Self>> {
        if messages.is_empty() {
            return Ok(messages);
        }
        let event = crate::agent::IncomingMessages { agent: agent.into(), messages, extra: None };
        Ok(crate::agent::incoming::dispatch(cx, None, event, async |_, event| Ok(event)).await?.messages)
    }

    /// A message with a fresh id.
    pub fn new(role: Role, source: Source, content: Vec<Block>) -> Self {
        Self { id: uuid(), role, content, source, extra: None }
    }

    /// What a person typed.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, Source::User, vec![Block::Text(text.into())])
    }

    /// What a plugin tells the model. `summary` is the one line that a person is shown of it.
    pub fn notice(plugin: &str, summary: &str, text: impl Into<String>) -> Self {
        let extra = Some(serde_json::json!({"summary": crate::text::head(summary, 120)}).to_string());
        let source = PluginSource { plugin: plugin.into(), form: Some("notice".into()), extra };
        Self::new(Role::User, Source::Plugin(source), vec![Block::Text(text.into())])
    }

    /// The message's text blocks, joined.
    pub fn text(&self) -> String {
        let texts = self.content.iter().map(|block| if let Block::Text(text) = block { text.as_str() } else { "" });
        texts.collect()
    }

    /// The message's images, including those in its tool results.
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.content.iter().flat_map(|block| {
            let (own, results) = match block {
                Block::Image(image) => (Some(image), &[][..]),
                Block::ToolResult(result) => (None, &result.content[..]),
                _ => (None, &[][..]),
            };
            let inner = results
                .iter()
                .filter_map(|content| if let Content::Image(image) = content { Some(image) } else { None });
            own.into_iter().chain(inner)
        })
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCallBlock> {
        self.content.iter().filter_map(|block| if let Block::ToolCall(call) = block { Some(call) } else { None })
    }
}

impl Clone for HistoryRange {
    fn clone(&self) -> Self {
        Self { source: self.source.clone(), ..*self }
    }
}

impl HistoryRange {
    /// Gives `visit` each message from `start` on.
    pub async fn for_each(&self, cx: &crate::Context, mut visit: impl FnMut(Message)) -> crate::Result<()> {
        let mut next = self.start;
        while next < self.end {
            let messages = history::read(&self.source, cx, next, self.end).await?;
            next += messages.len() as u32;
            messages.into_iter().for_each(&mut visit);
        }
        Ok(())
    }
}

impl Content {
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl CallConfig {
    pub fn new(provider: impl Into<String>, model: impl Into<String>) -> Self {
        Self {
            provider: provider.into(),
            model: model.into(),
            reasoning_effort: None,
            temperature: None,
            max_tokens: None,
            stop: Vec::new(),
            extra: None,
        }
    }
}

impl Usage {
    /// The size of the request, with what was cached.
    pub fn request_tokens(&self) -> u64 {
        let cached = [self.cache_read_tokens, self.cache_write_tokens].into_iter().flatten();
        cached.fold(self.input_tokens, u64::saturating_add)
    }

    /// What the request cost in US dollars, if the model's prices are known.
    pub fn cost_usd(&self) -> Option<f64> {
        crate::extra::get(&self.extra, "costUsd").as_f64()
    }

    /// The cost is rounded to a billionth, so that it has no long tail of digits in the log.
    pub fn set_cost_usd(&mut self, cost: f64) {
        crate::extra::set(&mut self.extra, "costUsd", (cost * 1e9).round() / 1e9);
    }
}

impl Failure {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Error::new(code, message).into()
    }
}

impl From<Error> for Failure {
    fn from(Error { code, message }: Error) -> Self {
        Self { code, message, status: None, retry_after_ms: None, request_id: None, extra: None }
    }
}

impl Chunk {
    pub fn finish(reason: FinishReason) -> Self {
        Self::Finish(Finish { reason, replay_state: None })
    }

    /// The finish of a reply that failed, or was aborted if that is the failure's code.
    pub fn failed(failure: Failure) -> Self {
        Self::finish(if failure.code == "ABORTED" {
            FinishReason::Aborted(failure)
        } else {
            FinishReason::Error(failure)
        })
    }

    pub fn deltas(&self) -> Option<&Deltas> {
        match self {
            Self::TextDeltas(deltas) | Self::ReasoningDeltas(deltas) => Some(deltas),
            Self::ToolCallDeltas(call) => Some(&call.arguments),
            _ => None,
        }
    }

    /// How many seqs the chunk takes in a log.
    pub fn seq_count(&self) -> u64 {
        self.deltas().map_or(1, |deltas| deltas.ends.len() as u64)
    }
}

impl Deltas {
    /// A run that holds one delta.
    pub fn new(index: u32, first: &str) -> Self {
        Self { index, text: first.into(), ends: vec![first.len() as u32] }
    }

    pub fn push(&mut self, delta: &str) {
        self.text.push_str(delta);
        self.ends.push(self.text.len() as u32);
    }

    /// The single deltas, or nothing if `ends` does not cut `text` into them.
    pub fn split(&self) -> Option<Vec<&str>> {
        self.is_well_cut().then(|| self.parts().collect())
    }

    pub(crate) fn is_well_cut(&self) -> bool {
        self.ends.last().is_some_and(|&last| last as usize == self.text.len())
            && self.ends.is_sorted()
            && self.ends.iter().all(|&end| self.text.is_char_boundary(end as usize))
    }

    /// Panics unless the deltas are well cut.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.text[std::mem::replace(&mut start, end as usize)..end as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deltas_split_as_they_were_pushed() {
        let mut deltas = Deltas::new(0, "é");
        deltas.push("");
        deltas.push("中x");
        assert_eq!(deltas.split(), Some(vec!["é", "", "中x"]));
    }

    #[test]
    fn ends_that_do_not_fit_the_text_are_refused() {
        for ends in [vec![], vec![1, 3], vec![2], vec![3, 2, 3], vec![4]] {
            assert_eq!(Deltas { index: 0, text: "éa".into(), ends }.split(), None);
        }
    }
}
