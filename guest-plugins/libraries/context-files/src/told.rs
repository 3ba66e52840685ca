use dsh_sdk::llm::{Block, Message, Role, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::{Other, session};
use serde::de::DeserializeOwned;

/// A message for the model whose source, of the given kind, records what it says.
pub fn note(kind: &str, source: &impl Serialize, text: String) -> Result<Message> {
    let source = Source::Other(Other { kind: kind.into(), data: serde_json::to_string(source)? });
    Ok(Message::new(Role::User, source, vec![Block::Text(text)]))
}

/// Finds a plugin's own notes in a conversation. The history is the only record of them, so a resume repeats none,
/// and one that compaction took or that a rejected step never logged is known to be missing.
#[derive(Default)]
pub struct Told {
    generation: Option<u64>,
    /// Where the history stood when it was last looked at.
    end: u32,
    expects_note: bool,
}

pub struct News<T> {
    /// The history is another than last time, so forget the earlier notes.
    pub is_fresh: bool,
    pub sources: Vec<T>,
}

impl Told {
    /// Call this when handing a note to a step. Other steps then cost no reading.
    pub fn expect_note(&mut self) {
        self.expects_note = true;
    }

    /// The sources of the notes of this kind that have come since the last call.
    pub async fn catch_up<T: DeserializeOwned>(&mut self, cx: &Context, agent: &str, kind: &str) -> Result<News<T>> {
        let mut prompts = session::watched::prompts(cx, agent).await?;
        let is_fresh = self.generation != Some(prompts.generation);
        if !is_fresh {
            prompts.start = if self.expects_note { self.end } else { prompts.end };
        }
        let mut sources = Vec::new();
        let note = |message: Message| match &message.source {
            Source::Other(other) if other.kind == kind => sources.extend(serde_json::from_str(&other.data).ok()),
            _ => {}
        };
        prompts.for_each(cx, note).await?;
        *self = Self { generation: Some(prompts.generation), end: prompts.end, expects_note: false };
        Ok(News { is_fresh, sources })
    }
}
