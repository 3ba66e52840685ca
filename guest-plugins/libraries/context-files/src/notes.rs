use dsh_sdk::llm::{Block, Message, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::{Other, session};
use serde::de::DeserializeOwned;

/// Builds a note: a message for the model whose source, of the given kind, records what the message says.
pub fn note(kind: &str, source: &impl Serialize, text: String) -> Result<Message> {
    let source = Source::Other(Other { kind: kind.into(), data: serde_json::to_string(source)? });
    Ok(Message::new(Role::User, source, vec![Block::Text(text)]))
}

/// Finds a plugin's own notes in a conversation. The history is the only record of them, so a resumed session repeats
/// no note. For the same reason, a note that compaction removed or that a rejected step never logged counts as missing.
#[derive(Default)]
pub struct NoteTracker {
    generation: Option<u64>,
    /// The end of the history when it was last read.
    end: u32,
    expects_note: bool,
}

pub struct NewNotes<T> {
    /// The history has been replaced since the last call, so the caller must forget the earlier notes.
    pub is_reset: bool,
    pub sources: Vec<T>,
}

impl NoteTracker {
    /// Call this when adding a note to a step. The history is not read again after steps that had no note.
    pub fn expect_note(&mut self) {
        self.expects_note = true;
    }

    /// Returns the sources of the notes of this kind that were logged since the last call.
    pub async fn catch_up<T: DeserializeOwned>(
        &mut self,
        cx: &Context,
        agent: &str,
        kind: &str,
    ) -> Result<NewNotes<T>> {
        let mut prompts = session::watched::prompts(cx, agent).await?;
        let is_reset = self.generation != Some(prompts.generation);
        if !is_reset {
            prompts.start = if self.expects_note { self.end } else { prompts.end };
        }
        let mut sources = Vec::new();
        let note = |message: Message| match &message.source {
            Source::Other(other) if other.kind == kind => sources.extend(serde_json::from_str(&other.data).ok()),
            _ => {}
        };
        prompts.for_each(cx, note).await?;
        *self = Self { generation: Some(prompts.generation), end: prompts.end, expects_note: false };
        Ok(NewNotes { is_reset, sources })
    }
}
