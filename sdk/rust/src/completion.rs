//! One whole reply, for a request that a plugin makes outside an agent's steps, such as for a summary or a title.

use crate::Context;
use crate::llm::{self, Block, Chunk, Failure, FinishReason, Request, Usage};

pub struct Completion {
    pub text: String,
    /// Never `Error` or `Aborted`.
    pub reason: FinishReason,
    pub usage: Option<Usage>,
}

/// Sends `request` and waits for the end of its reply. Nothing is logged or retried.
pub async fn complete(cx: &Context, request: Request) -> Result<Completion, Failure> {
    let stream = llm::llm::open(cx, request).await?;
    let (mut text, mut usage) = (String::new(), None);
    loop {
        let chunks = llm::chunks::next(&stream, cx).await?;
        if chunks.is_empty() {
            return Err(Failure::new("STREAM_CLOSED", "the reply ended without a finish"));
        }
        for chunk in chunks {
            match chunk {
                Chunk::BlockEnd(llm::BlockEnd { block: Block::Text(part), .. }) => text.push_str(&part),
                Chunk::Usage(counted) => usage = Some(counted),
                Chunk::Finish(finish) => {
                    return match finish.reason {
                        FinishReason::Error(failure) | FinishReason::Aborted(failure) => Err(failure),
                        reason => Ok(Completion { text, reason, usage }),
                    };
                }
                _ => {}
            }
        }
    }
}
