//! Children to which an agent hands a task.

pub use crate::wit::subagent::{types::*, *};
use crate::{Context, Result};

impl Request {
    /// A task for a child that is set up as its parent is.
    pub fn new(parent: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self {
            parent: parent.into(),
            label: None,
            prompt: vec![Content::Text(prompt.into())],
            model: None,
            output_schema: None,
            max_depth: None,
            tool_filter: None,
            persona: None,
            extra: None,
        }
    }
}

impl Started {
    /// Returns once the child has stopped and is disposed.
    pub async fn finish(self, cx: &Context) -> Result<Outcome> {
        run::finish(&self.run, cx).await
    }
}

impl Outcome {
    /// The outcome of a child that stopped without any output.
    pub fn of(stop_reason: StopReason) -> Self {
        Self { stop_reason, output: Vec::new(), structured: None, diagnostic: None, extra: None }
    }

    /// The text of the child's output.
    pub fn text(&self) -> String {
        self.output.iter().filter_map(Content::as_text).collect()
    }

    /// For a child that did not complete: why, and what it had said. Empty if neither is known.
    pub fn failure_details(&self) -> String {
        let cause = self.diagnostic.as_ref().map(|why| format!("Cause: {why}"));
        let text = Some(self.text()).filter(|text| !text.is_empty()).map(|text| format!("Partial output:\n{text}"));
        cause.into_iter().chain(text).collect::<Vec<_>>().join("\n")
    }
}

impl StopReason {
    /// The words that complete a sentence which starts with "the subagent".
    pub fn verb(self) -> &'static str {
        match self {
            Self::Completed => "finished",
            Self::Aborted => "was stopped",
            Self::Error => "failed",
            Self::MaxTokens => "reached the model's token limit",
            Self::Refusal => "refused the task",
        }
    }

    /// The reason's name in logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Aborted => "aborted",
            Self::Error => "error",
            Self::MaxTokens => "max-tokens",
            Self::Refusal => "refusal",
        }
    }
}
