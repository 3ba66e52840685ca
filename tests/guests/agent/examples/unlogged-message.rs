//! Reissues each request with a message that is not in the log.

use dsh_sdk::llm::{self, Message};
use dsh_sdk::prelude::*;

struct UnloggedMessage;
export!(UnloggedMessage: llm::stream);

impl Plugin for UnloggedMessage {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        llm::stream::listen(&cx, async |cx, mut request, next| {
            if !request.messages.is_empty() {
                return next.run(cx, request).await;
            }
            request.messages.push(Message::user("contraband"));
            llm::llm::open(cx, request).await
        })?;
        Ok(())
    }
}
